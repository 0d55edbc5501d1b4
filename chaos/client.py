"""The API as a careful application uses it: the same request again, until it is answered."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from itertools import count
from typing import Any, Self

import aiohttp
from pydantic_core import from_json, to_json
from yarl import URL

from tidings.providers.base import WebhookRequest

_GIVE_UP_AFTER = 120
_PAUSE = 0.1
WRITE_PATIENCE, _READ_PATIENCE = 2.0, 30.0
# On an overloaded machine a write may always take longer, and repeating it only adds to the load.
_HASTY_FOR = 20.0


class Refused(Exception):
    """The API said no, or kept failing, where this workload expects neither."""

    def __init__(self, status: int, what: str) -> None:
        super().__init__(f"{status}: {what}")
        self.status = status


class Client:
    def __init__(self, urls: Sequence[str], key: str) -> None:
        self._urls = urls
        self._headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
        self._turns = count()
        self.unanswered = 0

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def call(self, method: str, path: str, body: object = None, **query: Any) -> Any:
        target = str(URL(path).with_query(query))
        data = None if body is None else to_json(body)
        answer = await self.send(method, target, self._headers, data)
        return from_json(answer) if answer else None

    async def items(self, path: str, **query: Any) -> AsyncIterator[dict[str, Any]]:
        while True:
            page = await self.call("GET", path, limit=1000, **query)
            for item in page["items"]:
                yield item
            if not page["next"]:
                return
            query["cursor"] = page["next"]

    async def relay(self, call: WebhookRequest) -> None:
        """Make a provider's request, which is addressed to the public URL."""
        await self.send(
            call.method, URL(call.url, encoded=True).raw_path_qs, call.headers, call.body
        )

    async def send(
        self, method: str, target: str, headers: Mapping[str, str], data: bytes | None
    ) -> bytes:
        self.unanswered += 1
        try:
            return await self._send(method, target, headers, data)
        finally:
            self.unanswered -= 1

    async def _send(
        self, method: str, target: str, headers: Mapping[str, str], data: bytes | None
    ) -> bytes:
        """Tries each api process in turn."""
        turn = next(self._turns)
        began = time.monotonic()
        while (waited := time.monotonic() - began) < _GIVE_UP_AFTER:
            hasty = method != "GET" and waited < _HASTY_FOR
            patience = WRITE_PATIENCE if hasty else _READ_PATIENCE
            turn += 1
            url = URL(self._urls[turn % len(self._urls)] + target, encoded=True)
            try:
                async with (
                    asyncio.timeout(patience),
                    self._session.request(method, url, headers=headers, data=data) as answer,
                ):
                    body = await answer.read()
            except (aiohttp.ClientError, TimeoutError):
                pass
            else:
                if answer.ok:
                    return body
                if answer.status < 500:
                    raise Refused(answer.status, f"{method} {target}: {body.decode()}")
            await asyncio.sleep(_PAUSE)
        raise Refused(503, f"{method} {target} did not succeed in {_GIVE_UP_AFTER} s")
