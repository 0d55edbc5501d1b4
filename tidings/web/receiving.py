"""Providers' webhooks, in plain ASGI: FastAPI would cost more than a receipt does."""

from typing import Any
from urllib.parse import quote

from starlette.types import Receive, Scope

from tidings.model.errors import Invalid
from tidings.model.keys import Tenant
from tidings.providers.base import BadSignature, Provider, WebhookRequest
from tidings.runtime.live import Runtime
from tidings.runtime.providers import LiveProviders
from tidings.telemetry.logs import log
from tidings.tracking.receipts import Receiver
from tidings.web.asgi import Answer, headers_of
from tidings.web.bodies import MIB, read_body
from tidings.web.problems import Refusal

_LIMIT = 4 * MIB


class Receiving:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._providers, self._receiver = LiveProviders(runtime), Receiver(runtime)

    async def answer(self, provider: str, owner: Tenant, scope: Scope, receive: Receive) -> Answer:
        try:
            adapter = await self._providers.of(provider, owner)
        except Invalid as error:
            log.error("cannot take receipts", provider=provider, cause=str(error))
            raise Refusal(503, "This provider is not set up here; the log has the cause.") from None
        with self._providers.using(adapter):
            return await self._receive(adapter, owner, scope, receive)

    async def close(self) -> None:
        await self._receiver.close()
        await self._providers.close()

    async def _receive(
        self, adapter: Provider[Any], owner: Tenant, scope: Scope, receive: Receive
    ) -> Answer:
        runtime, provider, headers = self._runtime, adapter.name, headers_of(scope)
        body = await read_body(receive, headers, _LIMIT)
        # Behind a proxy the request's own URL is not the one that was signed.
        query = quote(scope["query_string"], safe=bytes(range(33, 127)))
        call = WebhookRequest(
            method=scope["method"],
            url=runtime.links.receipts(provider, owner) + (f"?{query}" if query else ""),
            headers={
                name.decode("latin-1"): value.decode("latin-1") for name, value in headers.items()
            },
            body=body,
            now=runtime.db.clock.now(),
        )
        try:
            await self._receiver.receive(adapter, owner, call)
        except BadSignature as error:
            raise Refusal(
                401, f"This request is not proven to come from {provider}: {error}."
            ) from None
        media_type, text = adapter.answer_to(call)
        if media_type.startswith("text/") and "charset=" not in media_type.lower():
            media_type += "; charset=utf-8"
        return Answer(200, text, media_type)
