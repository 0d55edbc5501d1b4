"""Request bodies, read within a limit. Content-Type is ignored: `curl -d` sends a wrong one."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.types import Receive

from tidings.model.errors import FieldError, TooLarge
from tidings.web.problems import Refusal

MIB = 2**20
# Well within the time that a connection gives its request.
_LONGEST_WAIT = 10.0


async def read_body(receive: Receive, headers: dict[bytes, bytes], limit: int = MIB) -> bytes:
    declared = headers.get(b"content-length", b"").lstrip(b"0")
    if declared.isdigit() and (len(declared) > 18 or int(declared) > limit):
        raise _too_large(limit)
    if headers.get(b"content-encoding", b"identity").lower() != b"identity":
        raise Refusal(415, "Send the body uncompressed, without a Content-Encoding.")
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] != "http.request":
            raise Refusal(400, "The connection closed before the whole body came.")
        body += message.get("body", b"")
        if len(body) > limit:
            raise _too_large(limit)
        if not message.get("more_body"):
            return bytes(body)


def _too_large(limit: int) -> TooLarge:
    return TooLarge([FieldError("body", f"this request is at most {limit / MIB:g} MiB")])


class Room:
    """Bounds the bytes of large bodies that are in memory together. The others wait, unread."""

    def __init__(self, size: int) -> None:
        self._free, self._freed = size, asyncio.Event()

    @asynccontextmanager
    async def taken(self, size: int) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(_LONGEST_WAIT):
                while size > self._free:
                    self._freed.clear()
                    await self._freed.wait()
        except TimeoutError:
            raise Refusal(503, "Too many uploads are under way.", {"Retry-After": "1"}) from None
        self._free -= size
        try:
            yield
        finally:
            self._free += size
            self._freed.set()
