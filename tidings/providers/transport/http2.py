"""HTTP/2 connections, on httpx's transport."""

import ssl
from collections.abc import Iterable, Sequence

import httpcore
import httpx

from tidings.providers.transport.guard import Network
from tidings.providers.transport.proxy import Proxy, connect

_IDLE_SECONDS = 60.0


def http2_transport(
    tls: ssl.SSLContext, guard: Sequence[Network] | None, proxy: Proxy | None
) -> httpx.AsyncHTTPTransport:
    # No limit: httpcore leaks a slot when a request that waits for one is cancelled.
    limits = httpx.Limits(max_connections=None, keepalive_expiry=_IDLE_SECONDS)
    transport = httpx.AsyncHTTPTransport(verify=tls, http1=False, http2=True, limits=limits)
    if guard is not None or proxy:
        # httpx takes no backend. Reading the old one first fails loudly if its name changes.
        pool = transport._pool
        pool._network_backend = _Routed(pool._network_backend, guard, proxy)
    return transport


class _Routed(httpcore.AsyncNetworkBackend):
    def __init__(
        self,
        backend: httpcore.AsyncNetworkBackend,
        guard: Sequence[Network] | None,
        proxy: Proxy | None,
    ) -> None:
        self._backend, self._guard, self._proxy = backend, guard, proxy

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore.SOCKET_OPTION] | None = None,
    ) -> httpcore.AsyncNetworkStream:
        async def dial(host: str, port: int) -> httpcore.AsyncNetworkStream:
            return await self._backend.connect_tcp(
                host, port, timeout, local_address, socket_options
            )

        return await connect(dial, host, port, self._guard, self._proxy)
