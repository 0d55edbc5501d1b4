"""A loopback TCP proxy that can drop connections, or swallow them without a word."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self, cast
from urllib.parse import urlsplit

from tidings.dev.server import HOST


class Proxy:
    """Forwards inside `async with`. `target` gives the server's URL, which is on loopback."""

    def __init__(self, target: Callable[[], str]) -> None:
        self._target = target
        self._links: set[_Link] = set()
        self._swallowing = False

    async def __aenter__(self) -> Self:
        self._server = await asyncio.get_running_loop().create_server(self._accept, HOST, 0)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        self.drop()

    @property
    def url(self) -> str:
        """The server's URL, by way of this proxy."""
        parts, port = urlsplit(self._target()), self._server.sockets[0].getsockname()[1]
        login, at, _ = parts.netloc.rpartition("@")
        return parts._replace(netloc=f"{login}{at}{HOST}:{port}").geturl()

    def drop(self) -> None:
        """Cut every connection, losing whatever is on its way."""
        for link in list(self._links):
            link.cut()

    @contextmanager
    def black_hole(self) -> Iterator[None]:
        """As when a firewall forgets its table: what was open meanwhile never answers again."""
        self._swallowing = True
        for link in self._links:
            link.silent = True
        try:
            yield
        finally:
            self._swallowing = False

    def _accept(self) -> asyncio.Protocol:
        link = _Link(self._links, urlsplit(self._target()).port or 0, silent=self._swallowing)
        return link.client


class _Link:
    def __init__(self, links: set["_Link"], port: int, *, silent: bool) -> None:
        self.silent = silent
        self.client, self.server = _End(self), _End(self)
        self._links, self._port = links, port
        self._dialling: asyncio.Task[None] | None = None

    def opened(self, end: "_End") -> None:
        if end is self.client:
            self._links.add(self)
            if not self.silent:
                self._dialling = asyncio.create_task(self._dial())

    def carry(self, source: "_End", data: bytes) -> None:
        if not self.silent:
            self._other(source).write(data)

    def closed(self, end: "_End") -> None:
        other = self._other(end).transport
        if other is None or other.is_closing():
            self.cut()
        elif not self.silent:
            other.close()

    def cut(self) -> None:
        self._links.discard(self)
        if self._dialling:
            self._dialling.cancel()
        for end in (self.client, self.server):
            if end.transport:
                end.transport.abort()

    def _other(self, end: "_End") -> "_End":
        return self.server if end is self.client else self.client

    async def _dial(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            await loop.create_connection(lambda: self.server, HOST, self._port)
        except OSError:
            self.cut()


class _End(asyncio.Protocol):
    def __init__(self, link: _Link) -> None:
        self.transport: asyncio.Transport | None = None
        self._link = link
        self._early = b""

    def write(self, data: bytes) -> None:
        if self.transport is None:
            self._early += data
        elif not self.transport.is_closing():
            self.transport.write(data)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.write(self._early)
        self._link.opened(self)

    def data_received(self, data: bytes) -> None:
        self._link.carry(self, data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._link.closed(self)
