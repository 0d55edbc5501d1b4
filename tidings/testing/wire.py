"""Requests and replies as a stand-in sees them, and the HTTP/1.1 server that carries them."""

import asyncio
import base64
import contextlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any
from urllib.parse import parse_qsl, unquote

from aiohttp import web


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    # The path and query, as sent.
    target: str
    # By lower-case name.
    headers: Mapping[str, str]
    body: bytes

    @property
    def path(self) -> str:
        return unquote(self.target.partition("?")[0])

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))

    def json(self) -> Any:
        self._expect("application/json")
        return json.loads(self.body)

    def form(self) -> dict[str, str]:
        self._expect("application/x-www-form-urlencoded")
        return dict(parse_qsl(self.body.decode(), keep_blank_values=True))

    def has_bearer(self, token: str) -> bool:
        return self.headers.get("authorization") == f"Bearer {token}"

    def has_basic(self, user: str, password: str) -> bool:
        pair = base64.b64encode(f"{user}:{password}".encode()).decode()
        return self.headers.get("authorization") == f"Basic {pair}"

    def _expect(self, media_type: str) -> None:
        if not self.headers.get("content-type", "").startswith(media_type):
            raise ValueError(f"the content type must be {media_type}")


class Then(Enum):
    """What a server does in place of an honest reply."""

    HANG = auto()
    DROP = auto()
    DRIP = auto()
    FLOOD = auto()


@dataclass(frozen=True, slots=True)
class Reply:
    status: int = 200
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    then: Then | None = None

    @classmethod
    def json(
        cls, value: object, status: int = 200, headers: Mapping[str, str] | None = None
    ) -> "Reply":
        body = json.dumps(value).encode()
        return cls(status, body, {"content-type": "application/json", **(headers or {})})


Handler = Callable[[Request], Awaitable[Reply]]


async def bad_body(then: Then) -> AsyncIterator[bytes]:
    """A reply that drips for ever, or floods with 4 MiB."""
    while then is Then.DRIP:
        yield b" "
        await asyncio.sleep(0.02)
    for _ in range(16):
        yield b" " * 2**18


@contextlib.asynccontextmanager
async def serve_http1(handler: Handler, port: int) -> AsyncIterator[int]:
    """Serve on loopback, and yield the port."""

    async def serve(raw: web.BaseRequest) -> web.StreamResponse:
        if raw.headers.get("expect", "").lower() == "100-continue":
            await raw.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        headers = {name.lower(): value for name, value in raw.headers.items()}
        reply = await handler(Request(raw.method, raw.raw_path, headers, await raw.content.read()))
        match reply.then:
            case Then.HANG:
                await asyncio.Event().wait()
            case Then.DROP if raw.transport:
                raw.transport.abort()
            case Then.DRIP | Then.FLOOD:
                stream = web.StreamResponse(headers={"content-type": "application/json"})
                with contextlib.suppress(ConnectionError):
                    await stream.prepare(raw)
                    async for chunk in bad_body(reply.then):
                        await stream.write(chunk)
                return stream
        return web.Response(status=reply.status, body=reply.body, headers=reply.headers)

    server = web.Server(serve, handler_cancellation=True, access_log=None)
    runner = web.ServerRunner(server, shutdown_timeout=0.05)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port, backlog=1024).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
