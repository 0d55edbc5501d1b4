"""The connection pool. Some of it is kept for accepting events, and some for critical work."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext
from contextvars import ContextVar
from enum import IntEnum
from functools import partial

import asyncpg
from pydantic_core import from_json

from tidings.db.hosts import Hosts
from tidings.model.errors import ServiceUnavailable


class Rank(IntEnum):
    """Work leaves some connections free for each rank above its own."""

    ORDINARY = 0
    ACCEPTING = 1
    CRITICAL = 2


# The connections that each rank leaves free.
_LEFT_FREE = (3, 1, 0)
_RANK = ContextVar("rank", default=Rank.ORDINARY)
_NEWCOMER = ContextVar("newcomer", default=False)


@contextmanager
def ranked(rank: Rank) -> Iterator[None]:
    """For the transactions in this block, and in the tasks that it starts."""
    token = _RANK.set(rank)
    try:
        yield
    finally:
        _RANK.reset(token)


def begin_request() -> None:
    """Call it in a request's task. Until it has had a connection, work that has begun goes first.

    Under overload, a request of several transactions would otherwise be refused at one of them,
    time after time.
    """
    _NEWCOMER.set(True)


class Pool:
    def __init__(self, hosts: Hosts, size: int, patience: float) -> None:
        self._hosts, self._patience = hosts, patience
        self._shares = [asyncio.Semaphore(max(size - free, 1)) for free in _LEFT_FREE]
        # Only this many newcomers queue among the others. The rest wait behind it.
        self._door = asyncio.Semaphore(size)
        # The last one used is used next, since it has its statements prepared.
        self._idle: list[asyncpg.Connection] = []
        self._generation = 0

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[asyncpg.Connection]:
        """It must be left outside any transaction, or closed."""
        held = []
        try:
            for share in self._shares[_RANK.get() :]:
                await (self._wait_for(share) if share.locked() else share.acquire())
                held.append(share)
            # Drawing from a key's rate is no start on the request's own work.
            if _NEWCOMER.get() and _RANK.get() is Rank.ORDINARY:
                _NEWCOMER.set(False)
            generation, connection = self._generation, self._take_idle() or await self._open()
            try:
                yield connection
            finally:
                if generation == self._generation:
                    self._idle.append(connection)
                else:
                    connection.terminate()
        finally:
            for share in held:
                share.release()

    def renew(self) -> None:
        """Close each connection that is open now, as soon as it is not in use."""
        self._generation += 1
        while self._idle:
            self._idle.pop().terminate()

    def _take_idle(self) -> asyncpg.Connection | None:
        while self._idle:
            if not (connection := self._idle.pop()).is_closed():
                return connection
        return None

    async def _wait_for(self, share: asyncio.Semaphore) -> None:
        new = _NEWCOMER.get() and share is self._shares[Rank.ORDINARY]
        try:
            async with asyncio.timeout(self._patience), self._door if new else nullcontext():
                await share.acquire()
        except TimeoutError:
            raise ServiceUnavailable("This process's database connections are all in use") from None

    async def _open(self) -> asyncpg.Connection:
        connection = await self._hosts.connect(min(self._patience, 5.0))
        # JSON is written as text, and read as values. The binary form of jsonb starts with a 1.
        codec = partial(connection.set_type_codec, schema="pg_catalog", format="binary")
        try:
            await codec("json", encoder=str.encode, decoder=from_json)
            await codec(
                "jsonb",
                encoder=lambda text: b"\x01" + text.encode(),
                decoder=lambda data: from_json(data[1:]),
            )
        except BaseException:
            connection.terminate()
            raise
        return connection
