"""A mail server's URL."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Literal
from urllib.parse import unquote

# The password runs to the last @, since people paste it without percent-encoding.
AUTHORITY = (
    r"(?:(?P<user>[^:]*)(?::(?P<password>.*))?@)?"
    r"(?P<host>[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|\[[0-9a-f:.]+\])(?::(?P<port>\d{1,5}))?"
)
OPTION = r"(?:\?tls=(?P<tls>on|off))?"
_URL = re.compile(rf"smtp(?P<secure>s)?://{AUTHORITY}/?{OPTION}", re.I)


@dataclass(frozen=True, slots=True)
class Server:
    host: str
    port: int
    tls: Literal["implicit", "starttls", "off"]
    user: str = ""
    password: str = field(default="", repr=False)

    @classmethod
    def parse(cls, url: str) -> "Server":
        found = _URL.fullmatch(url.strip())
        if not (server := found and cls.of(found, "smtp", 465, 587)):
            raise ValueError(
                "write smtp://user:password@host:587 or smtps://user:password@host:465; "
                "the only option is ?tls=off or ?tls=on"
            )
        return server

    @classmethod
    def of(cls, found: re.Match[str], scheme: str, tls_port: int, port: int) -> "Server | None":
        """From a URL's `secure`, `AUTHORITY` and `OPTION`. None if its port cannot be one."""
        if not 0 < int(found["port"] or 1) < 65536:
            return None
        host, option = found["host"].strip("[]").lower(), (found["tls"] or "").lower()
        login = unquote(found["user"] or ""), unquote(found["password"] or "")
        if found["secure"]:
            if option == "off":
                raise ValueError(
                    f"{scheme}s:// always uses TLS; for none, write {scheme}:// with ?tls=off"
                )
            return cls(host, int(found["port"] or tls_port), "implicit", *login)
        plain = option == "off" or (not option and _is_loopback(host))
        return cls(host, int(found["port"] or port), "off" if plain else "starttls", *login)


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
