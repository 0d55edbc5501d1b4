"""aiohttp's connections, made through the outbound proxy."""

import asyncio
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler

from tidings.providers.transport.guard import Network, connect_to_any
from tidings.providers.transport.proxy import Proxy, connect
from tidings.providers.transport.tls import tls_context


@dataclass(frozen=True, slots=True)
class SocketStream:
    sock: socket.socket

    @classmethod
    async def dial(cls, host: str, port: int) -> "SocketStream":
        return cls(await connect_to_any(host, port))

    async def read(self, max_bytes: int) -> bytes:
        return await asyncio.get_running_loop().sock_recv(self.sock, max_bytes)

    async def write(self, buffer: bytes) -> None:
        await asyncio.get_running_loop().sock_sendall(self.sock, buffer)

    async def aclose(self) -> None:
        self.sock.close()


class Tunnels(aiohttp.TCPConnector):
    """aiohttp's own use of a proxy would give it the host's name, past the guard."""

    def __init__(self, proxy: Proxy, guard: Sequence[Network] | None, **options: Any) -> None:
        super().__init__(**options)
        self._proxy, self._guard = proxy, guard

    async def _create_connection(
        self, req: aiohttp.ClientRequest, traces: list[Any], timeout: aiohttp.ClientTimeout
    ) -> ResponseHandler:
        host, port = req.url.raw_host or "", req.port or 0
        if not self._proxy.covers(host, port):
            return await super()._create_connection(req, traces, timeout)
        stream = await connect(SocketStream.dial, host, port, self._guard, self._proxy)
        tls, name = (tls_context(), host.rstrip(".")) if req.is_ssl() else (None, None)
        # It closes the socket if the handshake fails.
        _, protocol = await asyncio.get_running_loop().create_connection(
            self._factory, sock=stream.sock, ssl=tls, server_hostname=name
        )
        return protocol
