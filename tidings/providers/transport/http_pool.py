"""One provider's HTTP connections. A failed exchange says whether the request had left."""

import asyncio
import os
import socket
import ssl
from collections.abc import Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any, cast

import aiohttp
import httpx
from aiohttp.http import HttpProcessingError

from tidings.model.outcomes import Refused, Unavailable, Unknown
from tidings.providers.details import clean
from tidings.providers.transport.guard import Network, NotPublic, is_allowed
from tidings.providers.transport.http1 import Http1
from tidings.providers.transport.http2 import http2_transport
from tidings.providers.transport.proxy import Proxy, ProxyFailed
from tidings.providers.transport.replies import MAX_REPLY, Failure, Progress, Reply
from tidings.providers.transport.requests import Request, for_httpx
from tidings.providers.transport.tls import tls_context
from tidings.providers.transport.tunnels import Tunnels

# Many servers close an idle connection after five seconds. A request that crosses that close
# ends in doubt, so we let go first.
_IDLE_SECONDS = 4.0
_ERRORS = (
    TimeoutError,
    OSError,
    httpx.HTTPError,
    aiohttp.ClientError,
    HttpProcessingError,
    aiohttp.EofStream,
    ValueError,
)


# The exchange that is connecting, for the guard to report to.
_progress: ContextVar[Progress] = ContextVar("progress")


class HttpPool:
    """Sends requests, with no cookies or redirects, through the outbound proxy if any.

    HTTP/1.1 goes over aiohttp, whose pool does not slow down as it grows. With `guard`, it
    connects only to public addresses and to those networks.
    """

    def __init__(
        self, size: int, *, http2: bool = False, guard: Sequence[Network] | None = None
    ) -> None:
        self._size, self._guard = size, guard
        self._proxy = Proxy.from_env()
        self._send = self._over_http2 if http2 else self._over_http1
        self._http1: Http1 | None = None
        self._transport: httpx.AsyncHTTPTransport | None = None

    async def exchange(
        self,
        request: Request,
        deadline: float,
        *,
        local: bool = False,
        limit: int = MAX_REPLY,
    ) -> Reply | Failure:
        """Send one request and read its reply, by `deadline` on the event loop's clock."""
        progress, flaw = Progress(limit=limit), None
        token = _progress.set(progress)
        try:
            async with asyncio.timeout_at(deadline):
                await self._send(request, progress, deadline)
        except _ERRORS as error:
            if progress.status is None:
                return _failure(request.host, progress, error, local)
            flaw = f"the reply was incomplete: {_cause(error)}"
        finally:
            _progress.reset(token)
        if len(progress.body) > limit:
            del progress.body[limit:]
            flaw = "the reply was too long"
        return Reply(progress.status or 0, progress.headers, bytes(progress.body), flaw)

    async def close(self) -> None:
        http1, transport = self._http1, self._transport
        self._http1 = self._transport = None
        if http1:
            await http1.close()
        if transport:
            await transport.aclose()

    async def _over_http1(self, request: Request, progress: Progress, _: float) -> None:
        if self._http1 is None:
            proxy = self._proxy
            connector = partial(Tunnels, proxy, self._guard) if proxy else aiohttp.TCPConnector
            self._http1 = Http1(
                connector(
                    limit=self._size,
                    keepalive_timeout=_IDLE_SECONDS,
                    ssl=tls_context(),
                    socket_factory=None if self._guard is None else self._guarded_socket,
                )
            )
        await self._http1.send(request, progress)

    async def _over_http2(self, request: Request, progress: Progress, until: float) -> None:
        if self._transport is None:
            self._transport = http2_transport(tls_context(http2=True), self._guard, self._proxy)
        # Only its own read timeout makes httpcore give up a silent connection.
        patience = (until - asyncio.get_running_loop().time()) * 0.95
        outgoing = for_httpx(request)
        outgoing.extensions = {"trace": progress.trace, "timeout": {"read": patience}}
        response = await self._transport.handle_async_request(outgoing)
        progress.status, progress.headers = response.status_code, response.headers.raw
        stream = cast(httpx.AsyncByteStream, response.stream)
        try:
            async for chunk in stream:
                progress.body += chunk
                if len(progress.body) > progress.limit:
                    break
        finally:
            await stream.aclose()

    def _guarded_socket(self, info: tuple[Any, ...]) -> socket.socket:
        # This sees the very address being dialled, so a changed DNS answer cannot slip past.
        family, kind, protocol, _, address = info
        if not is_allowed(address[0], self._guard or ()):
            _progress.get().stopped = True
            raise PermissionError("the address is not public")
        _progress.get().passed = True
        return socket.socket(family, kind, protocol)


def _failure(host: str, progress: Progress, error: Exception, local: bool) -> Failure:
    host = clean(host)
    if progress.left:
        return Unknown(f"no usable answer from {host}: {_cause(error)}", local=local)
    if isinstance(error, NotPublic) or (progress.stopped and not progress.passed):
        detail = f"{host} is not a public address; to send there, list it in allow_networks"
        return Refused(detail, bad_address=True)
    return Unavailable(f"cannot reach {host}: {_cause(error)}", local=local)


def _cause(error: BaseException) -> str:
    """Why it failed, in our own words: the libraries' messages quote URLs and headers."""
    link: BaseException | None = error
    while link is not None:
        match link:
            case ProxyFailed():
                return str(link)
            case TimeoutError() | httpx.TimeoutException():
                return "timed out"
            case ssl.SSLCertVerificationError(verify_message=reason):
                return f"its TLS certificate is not trusted ({clean(reason)})"
            case ssl.SSLError() | aiohttp.ClientSSLError() if link.__cause__ is None:
                return "TLS failed"
            case socket.gaierror() | aiohttp.ClientConnectorDNSError():
                return "the name does not resolve"
            case HttpProcessingError() if link is error:
                return "the reply is not valid HTTP"
            case OSError(errno=int(number)) if link.__cause__ is None:
                return os.strerror(number).lower()
            case ValueError() if link is error and link.__cause__ is None:
                return "the request or its reply is malformed"
        link = link.__cause__
    return "the connection was closed"
