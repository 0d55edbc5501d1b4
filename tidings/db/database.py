"""Transactions that cannot outlive a lease."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from datetime import UTC, datetime
from math import inf
from typing import Any, TypeVar

import asyncpg
from sqlalchemy import MetaData, TextClause, text
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_random

from tidings.db.connecting import (
    Contention,
    DiskFull,
    ReadOnly,
    TookTooLong,
    connect_supported,
    outage,
)
from tidings.db.hosts import Hosts
from tidings.db.pool import Pool
from tidings.db.signals import Signals
from tidings.db.transaction import AnyRow, Transaction
from tidings.db.urls import dsn_of
from tidings.db.watchdog import Watchdog
from tidings.model.errors import ServiceUnavailable
from tidings.telemetry.metrics import TRANSACTIONS_FAILED
from tidings.telemetry.outcomes import Observer

T = TypeVar("T")

metadata = MetaData()

# Set for each transaction, not each connection, so that they survive a transaction pooler.
# The timeouts free the row locks of a frozen process before its lease lapses.
_OPENING = """SELECT clock_timestamp(), set_config('jit', 'off', true),
    set_config('lock_timeout', :for_locks, true), set_config('statement_timeout', :longest, true),
    set_config('idle_in_transaction_session_timeout', :patience, true)"""
# Hot tables swing between empty and huge faster than statistics follow, and a plan made while one
# was empty would scan it for ever. Every write finds its rows by key, so insist on that.
_BY_KEY = """,
    set_config('enable_seqscan', 'off', true), set_config('enable_hashjoin', 'off', true),
    set_config('enable_mergejoin', 'off', true), set_config('enable_bitmapscan', 'off', true),
    set_config('enable_material', 'off', true),
    set_config('plan_cache_mode', 'force_generic_plan', true)"""
_BY_VALUE = ", set_config('plan_cache_mode', 'force_custom_plan', true)"
_WRITING = ", set_config('application_name', 'tidings writing', true)"
_OPEN_WRITE, _OPEN_READ = text(_OPENING + _BY_KEY + _WRITING), text(_OPENING + _BY_VALUE)
# Those timeouts miss a client that falls silent within a statement, as between preparing and
# running it: the server counts that as active, and waits for ever.
_END_STALLED = text("""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = session_user
    AND application_name = 'tidings writing' AND state = 'active' AND wait_event_type = 'Client'
    AND state_change < clock_timestamp() - make_interval(secs => :patience)""")

_LEAST_PATIENCE = 2.0
# A wait for a lock ends a little before its statement's time, so that the error tells which it was.
_FOR_LOCKS = 0.8
_AGAIN = AsyncRetrying(
    retry=retry_if_exception_type(Contention),
    stop=stop_after_attempt(3),
    wait=wait_random(0, 0.05),
    reraise=True,
)
_CAUSES: dict[type, str] = {
    Contention: "contention",
    DiskFull: "disk_full",
    ReadOnly: "read_only",
    TookTooLong: "too_long",
    ServiceUnavailable: "unavailable",
}
# Prometheus sees no increase in a series' first value.
for _cause in _CAUSES.values():
    TRANSACTIONS_FAILED.labels(_cause)


class Clock:
    """The database's time between transactions. The process's own calendar is never read."""

    def __init__(self) -> None:
        self._offset = 0.0

    def set(self, now: datetime) -> None:
        # The reading is already a little old, so this clock runs behind and never ahead.
        self._offset = now.timestamp() - time.monotonic()

    def seconds(self) -> float:
        return time.monotonic() + self._offset

    def now(self) -> datetime:
        return datetime.fromtimestamp(self.seconds(), UTC)


class Database:
    """Any method raises `ServiceUnavailable` when the server is the trouble, or time ran out."""

    def __init__(self, url: str, *, lease: float = 30.0, pool_size: int = 10) -> None:
        self.hosts = Hosts(dsn_of(url), connect_supported)
        self._patience = max(lease / 2, _LEAST_PATIENCE)
        self._pool = Pool(self.hosts, pool_size, self._patience)
        self.clock = Clock()
        self.signals = Signals(self.hosts, self.ask)
        # Append to hear of the statuses that this process's transactions commit.
        self.observers: list[Observer] = []
        # For each kind of change, the names of those to whom a transaction must report it.
        self.listeners: Mapping[str, Sequence[str]] = {}

    def transaction(self, for_locks: float = inf) -> AbstractAsyncContextManager[Transaction]:
        """For work that finds its rows by key. Prefer `run`, which also retries deadlocks.

        It raises `Contention` rather than wait for a lock for more than `for_locks` seconds.
        """
        return self._begin(_OPEN_WRITE, self._patience, for_locks)

    def read(self, seconds: float = 30.0) -> AbstractAsyncContextManager[Transaction]:
        """For searches and reports: planned freely, and allowed `seconds` for each statement."""
        return self._begin(_OPEN_READ, seconds)

    async def run(self, work: Callable[[Transaction], Awaitable[T]]) -> T:
        began = time.monotonic()
        try:
            return await self._once(work)
        except Contention:
            # A lock that was held for all that time is unlikely to be free now.
            if time.monotonic() - began > self._patience * _FOR_LOCKS:
                raise
            result: T = await _AGAIN.copy()(self._once, work)
            return result

    async def _once(self, work: Callable[[Transaction], Awaitable[T]]) -> T:
        async with self.transaction() as tx:
            return await work(tx)

    async def ask(self, statement: TextClause, /, **params: Any) -> Sequence[AnyRow]:
        """One quick statement that commits by itself: a third of the round trips."""
        async with self._watched(self._patience) as tx:
            return await tx.rows(statement, **params)

    async def end_stalled(self) -> None:
        """Free the locks of any process that froze or was cut off in the middle of a statement."""
        await self.ask(_END_STALLED, patience=self._patience)

    @asynccontextmanager
    async def _begin(
        self, opening: TextClause, longest: float, for_locks: float = inf
    ) -> AsyncIterator[Transaction]:
        for_locks = min(for_locks, min(self._patience, longest) * _FOR_LOCKS)
        async with self._watched(longest) as tx:
            await tx.driver.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
            tx.now = await tx.value(
                opening,
                patience=f"{self._patience:.1f}s",
                for_locks=f"{for_locks:.2f}s",
                longest=f"{longest:.1f}s",
            )
            self.clock.set(tx.now)
            yield tx
            tx.mark_active()
            # A transaction in which an error was swallowed answers COMMIT with ROLLBACK.
            if await tx.driver.execute("COMMIT") != "COMMIT":
                raise RuntimeError("The transaction had failed, and was rolled back")
        # An action may refer to its transaction. That cycle would keep each batch until the
        # collector came, and freeing them together stops the event loop.
        actions, tx.committed = tx.committed, []
        for action in actions:
            action()

    @asynccontextmanager
    async def _watched(self, seconds: float) -> AsyncIterator[Transaction]:
        try:
            async with self._pool.connection() as driver:
                tx = Transaction(driver, self.signals, self.observers, self.listeners)
                watchdog = Watchdog(tx, seconds + 1)
                try:
                    yield tx
                except Exception as error:
                    too_long = self._too_long(tx, error, seconds, watchdog)
                    if not driver.is_closed():
                        with suppress(Exception):
                            await driver.execute("ROLLBACK")
                    if too_long:
                        raise too_long from None
                    # Connections as old may be cut off too. One stays read-only for as long as it
                    # is open, and a new one may reach the server that has taken over.
                    if driver.is_closed() or isinstance(outage(error), ReadOnly):
                        self._pool.renew()
                    raise
                except BaseException:
                    # Cancelled, perhaps within a statement: only closing is sure to free its locks.
                    driver.terminate()
                    raise
                finally:
                    watchdog.cancel()
                    if not driver.is_closed() and driver.is_in_transaction():
                        driver.terminate()
        except Exception as error:
            failure = outage(error) or error
            if cause := _CAUSES.get(type(failure)):
                TRANSACTIONS_FAILED.labels(cause).inc()
            if failure is error:
                raise
            raise failure from None

    def _too_long(
        self, tx: Transaction, error: Exception, seconds: float, watchdog: Watchdog
    ) -> TookTooLong | None:
        elapsed = time.monotonic() - tx.last_active
        if isinstance(error, asyncpg.QueryCanceledError):
            # An operator's cancel has the same code, but comes at any time.
            return TookTooLong(seconds) if elapsed > seconds - 0.1 else None
        # The server hangs up on one that goes quiet, which looks like any lost connection.
        quiet = max(tx.longest_gap, 0 if watchdog.cut_on_time else elapsed)
        if quiet >= self._patience and type(outage(error)) is ServiceUnavailable:
            return TookTooLong(self._patience)
        return None

    async def close(self) -> None:
        await self.signals.close()
        self._pool.renew()
        self.hosts.close()
