"""Following the primary among the hosts of a URL.

The driver would try them in turn, and so wait on a frozen one for ever. Nor does a frozen server
close its connections: its kernel even answers keepalives. So every host is asked what it is, all
the time, and the connections to one that has been replaced are cut from this side.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakSet

import asyncpg

from tidings.db.connecting import connect, outage
from tidings.db.urls import each_host, place_of
from tidings.model.errors import ServiceUnavailable
from tidings.telemetry.logs import log

_ASK_EVERY = 0.5
_TIMEOUT = 5.0
# The first choice waits this long for every host, since the quickest may be a replaced primary.
_FIRST_ROUND = 1.0
# An older timeline is believed only once the newer has been gone this long, as after a restore.
_MEMORY = 60.0
_ROLE = "SELECT pg_is_in_recovery(), current_setting('default_transaction_read_only') = 'off'"
_TIMELINE = "SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)"


class _Claim(NamedTuple):
    """What a host says of being the primary. The greatest is believed."""

    # Each promotion starts a higher one.
    timeline: int
    writable: bool


class Hosts:
    """Opens connections to the primary. With one host, it only opens them."""

    def __init__(
        self, dsn: str, opener: Callable[[str, float], Awaitable[asyncpg.Connection]] = connect
    ) -> None:
        self._dsns, self._open = each_host(dsn), opener
        self._primary: str | None = None
        # Each host's last word: its claim, or why it has none.
        self._said: dict[str, _Claim | str] = {}
        self._timeline, self._timeline_seen = 0, 0.0
        self._news = asyncio.Event()
        self._scouts: list[asyncio.Task[None]] = []
        self._began = 0.0
        self._opened: WeakSet[asyncpg.Connection] = WeakSet()
        self._opening: set[asyncio.Timeout] = set()

    async def connect(self, timeout: float) -> asyncpg.Connection:
        if len(self._dsns) == 1:
            return await self._open(self._dsns[0], timeout)
        dsn = await self._find(timeout)
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as opening:
                self._opening.add(opening)
                try:
                    connection = await self._open(dsn, timeout)
                finally:
                    self._opening.discard(opening)
            if dsn == self._primary:
                self._opened.add(connection)
                return connection
            connection.terminate()
        raise ServiceUnavailable(f"PostgreSQL at {place_of(dsn)} is no longer the primary")

    def close(self) -> None:
        for scout in self._scouts:
            scout.cancel()
        self._scouts, self._said, self._primary = [], {}, None

    async def _find(self, timeout: float) -> str:
        if not self._scouts:
            self._began = time.monotonic()
            self._scouts = [asyncio.create_task(self._scout(dsn)) for dsn in self._dsns]
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while not self._primary and len(self._said) < len(self._dsns):
                    self._news.clear()
                    await self._news.wait()
        if not self._primary:
            why = "; ".join(map(self._account_of, self._dsns))
            raise ServiceUnavailable(f"No host is PostgreSQL's primary: {why}")
        return self._primary

    def _account_of(self, dsn: str) -> str:
        said = self._said.get(dsn, f"{place_of(dsn)} has not answered")
        return said if isinstance(said, str) else f"{place_of(dsn)} has been replaced"

    async def _scout(self, dsn: str) -> None:
        while True:
            connection = None
            try:
                connection = await connect(dsn, _TIMEOUT)
                while True:
                    async with asyncio.timeout(_TIMEOUT):
                        claim = await _claim_of(connection)
                    if not claim and dsn == self._primary:
                        self._move(None)
                    self._hear(dsn, claim or f"{place_of(dsn)} is a replica")
                    await asyncio.sleep(_ASK_EVERY)
            except ServiceUnavailable as error:
                self._hear(dsn, str(error))
            except Exception as error:
                self._hear(dsn, f"{place_of(dsn)}: {outage(error) or error}")
            finally:
                if connection:
                    connection.terminate()
            await asyncio.sleep(_ASK_EVERY)

    def _hear(self, dsn: str, word: _Claim | str) -> None:
        self._said[dsn], now = word, time.monotonic()
        self._news.set()
        if len(self._said) < len(self._dsns) and now < self._began + _FIRST_ROUND:
            return
        least = self._timeline if now < self._timeline_seen + _MEMORY else 0
        claims = {
            each: said
            for each in self._dsns
            if isinstance(said := self._said.get(each), _Claim) and said.timeline >= least
        }
        # A primary that is silent may only be busy, so it is kept until another takes its place.
        if claims:
            best = max(claims, key=lambda each: (claims[each], each == self._primary))
            if best != self._primary:
                self._move(best)
            self._timeline, self._timeline_seen = claims[best].timeline, now

    def _move(self, dsn: str | None) -> None:
        if dsn and self._timeline_seen:
            log.warning("PostgreSQL has a new primary", host=place_of(dsn))
        self._primary = dsn
        while self._opened:
            self._opened.pop().terminate()
        while self._opening:
            self._opening.pop().reschedule(0)


async def _claim_of(connection: asyncpg.Connection) -> _Claim | None:
    [(replica, writable)] = await connection.fetch(_ROLE)
    if replica:
        return None
    try:
        return _Claim(int(await connection.fetchval(_TIMELINE), 16), writable)
    except asyncpg.PostgresError as error:
        # Some hosted servers keep their log to themselves.
        if (error.sqlstate or "").startswith(("0A", "42", "55")):
            return _Claim(0, writable)
        raise
