"""Signed webhooks, as Standard Webhooks defines them."""

import asyncio
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from pydantic import Field
from pydantic_core import to_json

from tidings.model.delivery import Channel
from tidings.model.outcomes import Accepted, Outcome, Refused, Throttled, Unavailable
from tidings.model.times import format_instant
from tidings.providers.base import Message, has_key
from tidings.providers.details import clean
from tidings.providers.transport.guard import Network, destination_of, host_of, parse_url
from tidings.providers.transport.http import HttpProvider, HttpSpec, SecretUrl, throttle_reach
from tidings.providers.transport.replies import Failure, Reply
from tidings.providers.transport.requests import JSON_HEADERS, Request
from tidings.providers.webhook.signing import SigningSecret, sign

_DELIVERED = Accepted(delivered=True)


class WebhookSpec(HttpSpec):
    concurrency: int = Field(default=64, ge=1, le=10_000)
    url: SecretUrl | None = None
    secret: SigningSecret | None = None


class Webhook(HttpProvider[WebhookSpec]):
    spec_type = WebhookSpec
    channel = Channel.WEBHOOK
    has_idempotency_key = True
    tenant_keys = ("url", "secret")
    needed_tenant_keys = ("url",)

    def __init__(self, name: str, spec: WebhookSpec, receipt_url: str | None = None) -> None:
        super().__init__(name, spec, receipt_url)
        self._url = spec.url.get_secret_value() if spec.url else spec.base_url
        self._own_secrets = (spec.secret.get_secret_value(),) if spec.secret else ()

    @classmethod
    def fixed_address(cls, spec: Mapping[str, Any]) -> str | None:
        if has_key(spec, "url") and not spec.get("url"):
            return "tenant's webhook"
        url = clean(spec.get("url") or spec.get("base_url") or "")
        # A leading variable holds the host, so what is written after it may be a secret.
        variable = re.match(r"\$\{\w+\}", url)
        return variable[0] if variable else url or None

    @classmethod
    def tenant_hosts(cls, spec: WebhookSpec) -> Iterable[tuple[str, str]]:
        if "url" in spec.per_tenant and spec.url:
            yield "url", host_of(spec.url.get_secret_value())

    def destination(self, address: str) -> str | None:
        return None if self._url else destination_of(address)

    def guard(self) -> Sequence[Network] | None:
        return None if self._url else self.spec.allow_networks

    async def send(self, message: Message) -> Outcome:
        payload = message.content.payload
        if payload is None:
            payload = _envelope(message)
        # The provider's own endpoint must be able to verify, whoever the recipient is.
        secrets = (*self._own_secrets, *message.secrets) if self._url else message.secrets
        if "url" in self.spec.per_tenant:
            # A tenant could replay what a recipient's secret signed to that recipient's endpoint.
            secrets = ()
        url = self._url or message.address
        return await self.post(message.id, url, payload, message.now, secrets)

    async def ask(
        self,
        id: str,
        url: str,
        payload: object,
        now: datetime,
        secrets: Sequence[str],
        timeout: timedelta,
    ) -> Reply | Failure:
        """POST `payload` as JSON, signed by each of `secrets`, else by the provider's.

        The address guard applies unless the config gives this provider a `url`.
        """
        try:
            parse_url(url)
        except ValueError as error:
            return Refused(f"the address is not a URL: {error}", bad_address=True)
        timestamp = str(int(now.timestamp()))
        try:
            body = to_json(payload)
            signatures = [sign(each, id, timestamp, body) for each in secrets or self._own_secrets]
        except ValueError as error:
            return Refused(self.clean(f"cannot build the request: {error}"))
        headers = JSON_HEADERS | {"webhook-id": id, "webhook-timestamp": timestamp}
        if signatures:
            headers["webhook-signature"] = " ".join(signatures)
        request = Request("POST", url, headers, body)
        deadline = asyncio.get_running_loop().time() + timeout.total_seconds()
        return await self.exchange(request, deadline, local=self._url is None)

    async def post(
        self, id: str, url: str, payload: object, now: datetime, secrets: Sequence[str] = ()
    ) -> Outcome:
        """The same, for a message that needs no answer."""
        reply = await self.ask(id, url, payload, now, secrets, self.spec.timeout)
        if not isinstance(reply, Reply):
            return reply
        if reply.ok:
            return _DELIVERED
        # A fault at a recipient's endpoint says nothing of the others.
        local, target = self._url is None, parse_url(url)
        # Error pages like to repeat the path, which may hold a token.
        detail = self.describe(reply, clean(reply.text, [target.raw_path.decode(), target.path]))
        if self._url and self.spec.per_tenant and reply.status in (401, 403, 404, 410):
            return Unavailable(detail, account=True)
        if reply.status == 410:
            return Refused(detail, bad_address=True, gone=local)
        if reply.status == 429:
            return Throttled(detail, reply.retry_after, reach=throttle_reach(local))
        return Unavailable(detail, local=local, retry_after=reply.retry_after)


def _envelope(message: Message) -> dict[str, Any]:
    content = message.content
    payload = {
        "id": message.id,
        "type": message.event_type,
        "timestamp": format_instant(message.event_time or message.now),
        "event_id": message.event_id,
        "recipient": message.recipient,
        "title": content.title,
        "body": content.body,
        "url": content.url,
        "count": message.count,
        "data": message.data,
    }
    if message.tenant is not None:
        payload["tenant"] = message.tenant
    return payload


ADAPTER = Webhook
