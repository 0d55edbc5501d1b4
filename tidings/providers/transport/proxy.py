"""The outbound proxy: which hosts go through it, and the tunnel to one of them.

A guarded host is resolved and checked here, and the proxy is told the address. Given the name, it
would ask DNS again, and might get another answer. That is also why plain HTTP is tunnelled: a
proxy that forwards a request replaces its Host header with the address.
"""

import os
import re
from base64 import b64encode
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from typing import Protocol, TypeVar

import httpcore
import httpx

from tidings.model.environment import setting
from tidings.model.errors import Invalid
from tidings.providers.transport.guard import Network, allowed_addresses, parse_url, port_of

PROXY_URL, NO_PROXY = "TIDINGS_PROXY_URL", "TIDINGS_NO_PROXY"
# To the proxy, these would mean its own machine.
_OURSELVES = ("localhost", "127.0.0.1", "::1")
_LONGEST_ANSWER = 16_384
_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):(\d{1,5})")
_NAME = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_UNREACHED = (OSError, httpcore.NetworkError)


class Stream(Protocol):
    async def read(self, max_bytes: int, /) -> bytes: ...
    async def write(self, buffer: bytes, /) -> None: ...
    async def aclose(self) -> None: ...


S = TypeVar("S", bound=Stream)
Dial = Callable[[str, int], Awaitable[S]]


class ProxyFailed(ConnectionError):
    """Its text is our own, so it never holds the proxy's password."""


@dataclass(frozen=True, slots=True)
class _Exclusion:
    # A domain with all that is under it, or a network. The empty domain is every host.
    hosts: str | Network
    port: int | None

    def matches(self, host: str, port: int) -> bool:
        if self.port not in (None, port):
            return False
        if isinstance(self.hosts, str):
            return not self.hosts or f".{host}".endswith(f".{self.hosts}")
        try:
            return ip_address(host) in self.hosts
        except ValueError:
            return False


def _exclusion(entry: str) -> _Exclusion:
    found = _WITH_PORT.fullmatch(entry)
    host, port = (found[1], int(found[2])) if found else (entry, None)
    with suppress(ValueError):
        return _Exclusion(ip_network(host.strip("[]"), strict=False), port)
    domain = host.lower().removeprefix("*").strip(".")
    if host != "*" and not _NAME.fullmatch(domain):
        advice = "list domains, addresses and networks, such as corp.example,10.0.0.0/8"
        raise Invalid.at(NO_PROXY, advice)
    return _Exclusion(domain, port)


@dataclass(frozen=True, slots=True)
class Proxy:
    url: httpx.URL = field(repr=False)
    exclusions: tuple[_Exclusion, ...]

    @classmethod
    def from_env(cls, environ: Mapping[str, str] = os.environ) -> "Proxy | None":
        """`HTTPS_PROXY` is not read: platforms set it for all, and it would reroute messages."""
        if not (text := setting(PROXY_URL, environ)):
            return None
        try:
            url = parse_url(text if "://" in text else f"http://{text}")
        except ValueError:
            url = None
        if url is None or url.scheme != "http" or url.raw_path != b"/" or url.fragment:
            advice = "write http://HOST:PORT or http://USER:PASSWORD@HOST:PORT"
            raise Invalid.at(PROXY_URL, f"{advice}, with any / ? or # in the password escaped")
        listed = setting(NO_PROXY, environ).replace(",", " ").split()
        return cls(url, tuple(map(_exclusion, [*_OURSELVES, *listed])))

    def covers(self, host: str, port: int) -> bool:
        host = host.lower().rstrip(".")
        return not any(each.matches(host, port) for each in self.exclusions)

    async def reach(self, dial: Dial[S]) -> S:
        try:
            return await dial(self.url.raw_host.decode(), port_of(self.url))
        except _UNREACHED:
            raise ProxyFailed("the proxy cannot be reached") from None

    async def tunnel(self, dial: Dial[S], host: str, port: int) -> S:
        target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        lines = [f"CONNECT {target} HTTP/1.1", f"Host: {target}"]
        if self.url.userinfo:
            login = b64encode(f"{self.url.username}:{self.url.password}".encode()).decode()
            lines.append(f"Proxy-Authorization: Basic {login}")
        stream = await self.reach(dial)
        try:
            await stream.write("\r\n".join([*lines, "", ""]).encode())
            status = await _status(stream)
            if not 200 <= status < 300:
                # Tinyproxy answers 401 to a wrong password.
                refused = status in (401, 407)
                hint = f"; check the user and password in {PROXY_URL}" if refused else ""
                raise ProxyFailed(f"the proxy answered {status}{hint}")
        except BaseException:
            await stream.aclose()
            raise
        return stream


async def _status(stream: Stream) -> int:
    head = bytearray()
    # A byte at a time, since what follows the head is the host's.
    while not head.endswith((b"\n\r\n", b"\n\n")) and len(head) < _LONGEST_ANSWER:
        if not (byte := await stream.read(1)):
            raise ProxyFailed("the proxy closed the connection")
        head += byte
    if len(head) < _LONGEST_ANSWER and (found := re.match(rb"HTTP/1\.[01] (\d{3})\b", head)):
        return int(found[1])
    raise ProxyFailed("the proxy's answer is not valid HTTP")


async def connect(
    dial: Dial[S], host: str, port: int, guard: Sequence[Network] | None, proxy: Proxy | None
) -> S:
    """A stream to the host. With `guard`, to the first of its allowed addresses to answer."""

    async def to(address: str) -> S:
        if proxy and proxy.covers(host, port) and proxy.covers(address, port):
            return await proxy.tunnel(dial, address, port)
        return await dial(address, port)

    *others, last = [host] if guard is None else await allowed_addresses(host, guard)
    for address in others:
        with suppress(*_UNREACHED):
            return await to(address)
    return await to(last)
