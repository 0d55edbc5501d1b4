"""The address guard: a host that a recipient or a tenant chose must not reach our own network."""

import asyncio
import socket
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import TYPE_CHECKING, Annotated

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from tidings.model.fields import OneOrMany
from tidings.model.outcomes import Unavailable

if TYPE_CHECKING:
    import httpx

Network = IPv4Network | IPv6Network

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Not public, though some Python releases say so. The last is Azure's host service.
_SPECIAL = tuple(
    map(ip_network, ["192.0.0.0/24", "192.88.99.0/24", "2001::/23", "3fff::/20", "168.63.129.16"])
)


def _network(value: object) -> Network:
    try:
        return ip_network(str(value).strip(), strict=False)
    except ValueError:
        raise ValueError("write an IP address or a network, such as 10.0.0.0/8") from None


# The type of an `allow_networks` key.
Networks = OneOrMany[
    Annotated[
        Network,
        PlainValidator(_network),
        PlainSerializer(str, return_type=str),
        WithJsonSchema({"type": "string", "examples": ["10.0.0.0/8"]}),
    ]
]


def is_allowed(address: str, allow_networks: Iterable[Network] = ()) -> bool:
    """Whether an IP address is public, or inside one of the networks."""
    try:
        ip = ip_address(address)
    except ValueError:
        return False
    if isinstance(ip, IPv6Address):
        # These forms are routed to the IPv4 address inside them.
        nat64 = IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else None
        ip = ip.ipv4_mapped or ip.sixtofour or nat64 or ip
    if any(ip in network for network in allow_networks):
        return True
    if ip.version == 6 and ip not in _GLOBAL_UNICAST:
        return False
    return ip.is_global and not ip.is_multicast and not any(ip in each for each in _SPECIAL)


class NotPublic(PermissionError):
    """None of a host's addresses passes the guard."""


async def _addresses(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(each[4][0]) for each in found))


async def allowed_addresses(host: str, allow_networks: Sequence[Network]) -> list[str]:
    """Those that pass, or `NotPublic`. Dial these and not the name, whose answer may change."""
    if allowed := [each for each in await _addresses(host) if is_allowed(each, allow_networks)]:
        return allowed
    raise NotPublic("the address is not public")


async def connect(host: str, port: int, allow_networks: Sequence[Network]) -> socket.socket:
    """A socket that is connected to the first of the allowed addresses to answer."""
    return await _first_to_answer(await allowed_addresses(host, allow_networks), port)


async def connect_to_any(host: str, port: int) -> socket.socket:
    """The same, for a host that the operator chose."""
    return await _first_to_answer(await _addresses(host), port)


async def _first_to_answer(addresses: Sequence[str], port: int) -> socket.socket:
    *others, last = addresses
    for address in others:
        with suppress(OSError):
            return await _dial(address, port)
    return await _dial(last, port)


async def _dial(address: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    sock = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        sock.setblocking(False)
        await asyncio.get_running_loop().sock_connect(sock, (address, port))
    except BaseException:
        sock.close()
        raise
    return sock


def tenant_refusal(key: str, host: str) -> Unavailable:
    advice = "to send there, list it in allow_networks"
    return Unavailable(f"{key}: {host} is not a public address; {advice}", account=True)


def host_of(url: str) -> str:
    return parse_url(url).raw_host.decode()


@lru_cache(maxsize=4096)
def parse_url(text: str) -> "httpx.URL":
    """An http(s) URL, or a `ValueError` that does not repeat it."""
    import httpx

    try:
        url = httpx.URL(text.strip())
        host = url.raw_host.decode("ascii")
        host.encode("idna")  # The resolver does this too, and fails on an empty or long label.
        if url.scheme in ("http", "https") and url.host and 0 < port_of(url) < 65536:
            with suppress(OSError):
                # 2130706433 and 0x7f.1 are both 127.0.0.1.
                url = url.copy_with(host=socket.inet_ntoa(socket.inet_aton(host)))
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise ValueError("write a full http or https URL, such as https://example.com/hook")


def port_of(url: "httpx.URL") -> int:
    return url.port if url.port is not None else 443 if url.scheme == "https" else 80


@lru_cache(maxsize=4096)
def destination_of(text: str) -> str | None:
    """The `host:port` of a URL, or None if it is not one."""
    try:
        url = parse_url(text)
    except ValueError:
        return None
    host = url.raw_host.decode().rstrip(".")
    return f"[{host}]:{port_of(url)}" if ":" in host else f"{host}:{port_of(url)}"
