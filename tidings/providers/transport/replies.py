"""A provider's HTTP reply, which may be anything at all."""

import json
import math
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from tidings.model.outcomes import Refused, Unavailable, Unknown

Failure = Refused | Unavailable | Unknown

MAX_REPLY = 1 << 20
_LONGEST_WAIT = 86_400.0


@dataclass(slots=True)
class Progress:
    """How far an exchange has come, which says what its failure means."""

    left: bool = False
    # Whether the guard let any of the host's addresses pass, and whether it stopped any.
    passed: bool = False
    stopped: bool = False
    # As much of the reply as has come.
    status: int | None = None
    headers: Sequence[tuple[bytes, bytes]] = ()
    body: bytearray = field(default_factory=bytearray)
    # The most of it that is wanted.
    limit: int = MAX_REPLY

    async def trace(self, event: str, _: object) -> None:
        self.left = self.left or event.endswith("send_request_headers.started")


@dataclass(slots=True)
class Reply:
    status: int
    raw_headers: Sequence[tuple[bytes, bytes]]
    raw: bytes
    # Why the body is incomplete, if it is: too long, too slow or broken off.
    flaw: str | None = None

    def header(self, name: str) -> str:
        """By its lower-case name. Empty if there is none."""
        key = name.encode()
        values = [value for each, value in self.raw_headers if each.lower() == key]
        return b", ".join(values).decode(errors="replace")

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def body(self) -> bytes:
        # We ask for no compression, which some servers ignore.
        if self.header("content-encoding").lower() not in ("gzip", "deflate"):
            return self.raw
        try:
            return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(self.raw, MAX_REPLY)
        except zlib.error:
            return b""

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        """The body as JSON, or None."""
        return read_json(self.body)

    @property
    def retry_after(self) -> float | None:
        """The seconds that `Retry-After` asks for, as a number or a date."""
        value = self.header("retry-after")
        if (seconds := wait_seconds(value)) is not None:
            return seconds
        # Against the server's own clock where it gives one, so that skew does not count.
        now = _http_date(self.header("date")) or datetime.now(UTC)
        until = _http_date(value)
        return wait_seconds((until - now).total_seconds()) if until else None


def read_json(text: bytes | str) -> Any:
    """JSON, or None. Half an emoji in a quoted reply must not cost us the rest."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def wait_seconds(value: Any) -> float | None:
    """A provider's number of seconds to wait, held between zero and a day. None if no number."""
    try:
        seconds = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return min(max(seconds, 0.0), _LONGEST_WAIT) if math.isfinite(seconds) else None


def wait_until(epoch: Any, per_second: int = 1) -> float | None:
    """The wait until a time given as a count since 1970. None if it is no number."""
    try:
        return wait_seconds(float(epoch) / per_second - time.time())
    except (TypeError, ValueError, OverflowError):
        return None


def dig(value: Any, *path: str | int) -> Any:
    """What lies at a path in JSON of any shape, or None."""
    for step in path:
        if not isinstance(value, dict | list):
            return None
        try:
            value = value[step]  # type: ignore[index]
        except (LookupError, TypeError):
            return None
    return value


def dig_text(value: Any, *path: str | int) -> str | None:
    """The id, address or name at a path: short printable text, or None."""
    found = dig(value, *path)
    return (
        found if isinstance(found, str) and 0 < len(found) < 1000 and found.isprintable() else None
    )


def dig_list(value: Any, *path: str | int) -> list[Any]:
    """The list at a path, or an empty one."""
    found = dig(value, *path)
    return found if isinstance(found, list) else []


def _http_date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
