"""HTTP/1.1 on aiohttp's connections.

aiohttp connects, pools and parses. Its session is left out: we want none of its redirects, cookies
or proxies, and it was two fifths of a call's CPU. These parts of aiohttp are not documented, so
pyproject.toml allows only the minor versions on which the tests have passed.
"""

import asyncio
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from typing import Any

import aiohttp
import yarl
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError

from tidings.providers.transport.body import SLICE, write
from tidings.providers.transport.guard import parse_url
from tidings.providers.transport.replies import Progress
from tidings.providers.transport.requests import Request

# The caller has one deadline for the whole exchange.
_NO_TIMEOUT = aiohttp.ClientTimeout()
_MOST_INTERIM_REPLIES = 16


@dataclass(frozen=True, slots=True)
class _Target:
    # What the connector needs to find or make a connection.
    route: aiohttp.ClientRequest
    request_line: str
    # Host, Accept and the like, and Authorization if the URL has a user.
    headers: dict[str, str]


def _target(method: str, url: str) -> _Target:
    parsed = yarl.URL(str(parse_url(url)), encoded=True)
    route = aiohttp.ClientRequest(method, parsed, loop=asyncio.get_running_loop())
    headers = {name.lower(): value for name, value in route.headers.items()}
    if method in route.POST_METHODS:
        headers |= {"content-type": "application/octet-stream", "content-length": "0"}
    return _Target(route, f"{method} {parsed.raw_path_qs} HTTP/1.1", headers)


def _head(target: _Target, request: Request, length: int) -> bytes:
    headers = {**target.headers, **request.headers}
    if length:
        headers["content-length"] = str(length)
    lines = [target.request_line, *map(": ".join, headers.items())]
    if not "".join(lines).isprintable():
        raise ValueError("a header holds a control character")
    return "\r\n".join(lines).encode() + b"\r\n\r\n"


class _Replies(ResponseHandler):
    """aiohttp queues replies without limit, even those that come while a connection is idle."""

    def feed_data(self, data: Any, size: int = 0) -> None:
        if len(self) <= _MOST_INTERIM_REPLIES:
            super().feed_data(data, size)
        elif self.transport:
            self.transport.abort()


class Http1:
    def __init__(self, connector: aiohttp.TCPConnector) -> None:
        replies: type[ResponseHandler] = _Replies
        connector._factory = partial(replies, loop=asyncio.get_running_loop())
        self._connector = connector
        self._target = lru_cache(maxsize=1024)(_target)

    async def send(self, request: Request, progress: Progress) -> None:
        try:
            await self._exchange(request, progress)
        except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError):
            # It may have crossed the closing of an idle connection. Only a GET is safe to repeat.
            if request.method != "GET" or not progress.left or progress.status:
                raise
            await self._exchange(request, progress)

    async def _exchange(self, request: Request, progress: Progress) -> None:
        target, body = self._target(request.method, request.url), request.body
        head = _head(target, request, length := len(body))
        chunks = [head, body] if isinstance(body, bytes) else chain([head], body)
        connection, protocol, transport = await self._connect(target)
        reusable, writing = False, None
        try:
            protocol.set_response_params(
                skip_payload=request.method == "HEAD", read_until_eof=True, auto_decompress=False
            )
            progress.left = True
            if length <= SLICE:
                transport.write(b"".join(chunks))
            else:
                writing = asyncio.create_task(write(transport, chunks))
            status = await _read(protocol, progress)
            # A server may answer before it has read the body, and TLS hides what is still unsent.
            early = writing and (status >= 300 or not writing.done())
            reusable = not (early or transport.is_closing() or transport.get_write_buffer_size())
        finally:
            if writing:
                writing.cancel()
            if reusable:
                # aiohttp still closes it unless the whole reply has been read.
                connection.release()
            else:
                if not transport.is_closing():
                    transport.abort()
                connection.close()

    async def _connect(
        self, target: _Target
    ) -> tuple[Connection, ResponseHandler, asyncio.Transport]:
        while True:
            connection = await self._connector.connect(target.route, [], _NO_TIMEOUT)
            protocol, transport = connection.protocol, connection.transport
            if protocol is None or transport is None or transport.is_closing():
                connection.close()
                raise ConnectionResetError
            # A reply that came unasked while it was idle must not be taken for ours.
            if len(protocol) == 0:
                return connection, protocol, transport
            connection.close()

    async def close(self) -> None:
        await self._connector.close()


async def _read(protocol: ResponseHandler, progress: Progress) -> int:
    # Skip interim answers, such as 103 Early Hints.
    for _ in range(_MOST_INTERIM_REPLIES + 1):
        message, body = await protocol.read()
        if message.code >= 200 or message.code == 101:
            break
    else:
        raise HttpProcessingError(message="too many interim replies")
    progress.status, progress.headers = message.code, message.raw_headers
    while not body.at_eof() and len(progress.body) <= progress.limit:
        progress.body += await body.readany()
    return message.code
