"""What someone has typed into a search, as SQL wants it."""

import re
from contextlib import suppress

from tidings.model import addresses


def starting(typed: str) -> str:
    """As a pattern for `LIKE`."""
    return re.sub(r"([\\%_])", r"\\\1", typed) + "%"


def stored_address(address: str, region: str) -> str:
    """An address as people type it. In a query, an unescaped `+` arrives as a space."""
    with suppress(ValueError):
        if "@" in address and "://" not in address:
            return addresses.parse_email(re.sub(r"^(\S+) (\S+@[^>]+)$", r"\1+\2", address.strip()))
        if re.fullmatch(r"[\d\s().+-]+", address):
            return addresses.parse_phone(re.sub(r"^ (?=\d)", "+", address), region)
    return address.strip()


def phone_start(typed: str) -> str | None:
    """As a stored number starts, if it looks like the start of one."""
    return "+" + re.sub(r"\D", "", typed) if re.fullmatch(r"[+(]*\d[\d\s().-]*", typed) else None
