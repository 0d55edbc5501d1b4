"""The connection pool. Some of it is kept for accepting events, and some for critical work."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from enum import IntEnum

import asyncpg
from pydantic_core import from_json
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from tidings.db.hosts import Hosts
from tidings.model import documents
from tidings.model.errors import ServiceUnavailable


class Rank(IntEnum):
    """Work leaves some connections free for each rank above its own."""

    ORDINARY = 0
    ACCEPTING = 1
    CRITICAL = 2


# The connections that ordinary work leaves free, and those that accepting does.
_LEFT_FREE = (3, 1)
_RANK = ContextVar("rank", default=Rank.ORDINARY)


@contextmanager
def ranked(rank: Rank) -> Iterator[None]:
    """For the transactions in this block, and in the tasks that it starts."""
    token = _RANK.set(rank)
    try:
        yield
    finally:
        _RANK.reset(token)


class Pool:
    def __init__(self, hosts: Hosts, size: int, patience: float) -> None:
        self._patience = patience
        self._engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=lambda: hosts.connect(min(patience, 5.0)),
            pool_size=size,
            max_overflow=0,
            pool_timeout=patience,
            # Transactions are opened and ended on the driver.
            isolation_level="AUTOCOMMIT",
            pool_use_lifo=True,
            pool_reset_on_return=None,
            hide_parameters=True,
            json_serializer=documents.dump,
            json_deserializer=from_json,
        )
        self._shares = [asyncio.Semaphore(max(size - free, 1)) for free in _LEFT_FREE]
        self._renewed_at = 0.0

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[tuple[AsyncConnection, asyncpg.Connection]]:
        held = []
        try:
            for share in self._shares[_RANK.get() :]:
                await (self._wait_for(share) if share.locked() else share.acquire())
                held.append(share)
            async with self._engine.connect() as connection:
                yield connection, await self._driver_of(connection)
        finally:
            for share in held:
                share.release()

    def renew(self) -> None:
        """Replace each connection that is open now, at its next use."""
        self._renewed_at = time.monotonic()

    async def close(self) -> None:
        await self._engine.dispose()

    async def _wait_for(self, share: asyncio.Semaphore) -> None:
        try:
            async with asyncio.timeout(self._patience):
                await share.acquire()
        except TimeoutError:
            raise ServiceUnavailable("This process's database connections are all in use") from None

    async def _driver_of(self, connection: AsyncConnection) -> asyncpg.Connection:
        assert connection.sync_connection
        pooled = connection.sync_connection.connection
        while True:
            driver: asyncpg.Connection = pooled.driver_connection
            opened_at = pooled.info.setdefault("opened_at", time.monotonic())
            if opened_at > self._renewed_at and not driver.is_closed():
                return driver
            driver.terminate()
            await connection.invalidate()
            pooled = await connection.get_raw_connection()
