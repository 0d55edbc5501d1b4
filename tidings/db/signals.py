"""Hints between processes, over LISTEN and NOTIFY. Any may be lost, so listeners also poll."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from typing import Any

import asyncpg
from pydantic_core import from_json, to_json
from sqlalchemy import text

from tidings.db.connecting import pooled
from tidings.db.hosts import Hosts
from tidings.model.errors import ServiceUnavailable

Listener = Callable[[str, float], object]

_CHANNEL = "tidings"
_PAYLOAD_BYTES = 7500
# NOTIFY takes a lock that the whole server shares, so a busy process gathers for this long.
_GAP = 0.005
# Each wakes every process, so signals that keep repeating gather for longer. Others pass them.
_REPEAT_GAP = 0.025
_PING_EVERY = 5.0
_TIMEOUT = 3.0
_PING = text(f"SELECT pg_notify('{_CHANNEL}', :payload)")
_TROUBLE = (ServiceUnavailable, OSError, asyncpg.PostgresError, asyncpg.InterfaceError)


class Signals:
    def __init__(self, hosts: Hosts, ask: Callable[..., Awaitable[Any]]) -> None:
        # Whether signals are known to arrive. A transaction pooler drops them without a word.
        self.heard = False
        # Says of a key that it must not gather for longer, however it repeats.
        self.urgent: Callable[[str], bool] = lambda _: False
        self._hosts, self._ask = hosts, ask
        self._origin = os.urandom(6).hex()
        self._listeners: defaultdict[str, list[Listener]] = defaultdict(list)
        self._unsent: dict[tuple[str, str], float] = {}
        self._gathered = asyncio.Event()
        # Those that have folded since the last sending, and those that had by then.
        self._folded: set[tuple[str, str]] = set()
        self._repeating: set[tuple[str, str]] = set()
        self._novel = asyncio.Event()
        self._echo = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._closing = False

    def start(self) -> None:
        self._task = asyncio.create_task(self._run(), name="signals")

    def subscribe(self, topic: str, listener: Listener) -> None:
        self._listeners[topic].append(listener)

    def publish(self, topic: str, key: str = "", value: float = 0) -> None:
        """Signals with one topic and key fold into one, which keeps the lowest value."""
        self._deliver(topic, key, value)
        if self._task:
            if (name := (topic, key)) in self._unsent and not self.urgent(key):
                self._folded.add(name)
            if name not in self._repeating:
                self._novel.set()
            self._unsent[name] = min(value, self._unsent.get(name, value))
            self._gathered.set()

    async def close(self) -> None:
        self._closing = True
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    def _deliver(self, topic: str, key: str, value: float) -> None:
        for listener in self._listeners.get(topic, ()):
            listener(key, value)

    def _receive(self, _connection: object, _pid: int, _channel: str, payload: str) -> None:
        with suppress(ValueError, TypeError):
            origin, signals = from_json(payload)
            if origin != self._origin:
                for signal in signals:
                    self._deliver(*signal)
            elif not signals:
                self._echo.set()

    async def _run(self) -> None:
        # A task group that fails just as it is cancelled raises the failure, and drops the cancel.
        while not self._closing:
            connection = None
            try:
                connection = await self._hosts.connect(_TIMEOUT)
                if await pooled(connection, _TIMEOUT):
                    # A LISTEN would stay on a server that is not ours, and fill the pooler's log.
                    await self._send(connection)
                async with asyncio.timeout(_TIMEOUT):
                    await connection.add_listener(_CHANNEL, self._receive)
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._send(connection))
                    tasks.create_task(self._ping(connection))
            except* (*_TROUBLE, asyncpg.InternalClientError):
                self.heard = False
                self._unsent.clear()
            finally:
                if connection:
                    connection.terminate()
            await asyncio.sleep(0.5)

    async def _send(self, connection: asyncpg.Connection) -> None:
        while True:
            await self._gathered.wait()
            self._gathered.clear()
            self._novel.clear()
            self._repeating, self._folded = self._folded, set()
            for payload in list(self._payloads()):
                await connection.execute(
                    "SELECT pg_notify($1, $2)", _CHANNEL, payload, timeout=_TIMEOUT
                )
            await asyncio.sleep(_GAP)
            if self._repeating:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_REPEAT_GAP):
                        await self._novel.wait()

    def _payloads(self) -> Iterator[str]:
        unsent, self._unsent = self._unsent, {}
        signals: list[tuple[str, str, float]] = []
        size = 0
        for (topic, key), value in unsent.items():
            length = len(to_json((topic, key, value))) + 1
            if signals and size + length > _PAYLOAD_BYTES:
                yield to_json((self._origin, signals)).decode()
                signals, size = [], 0
            signals.append((topic, key, value))
            size += length
        if signals:
            yield to_json((self._origin, signals)).decode()

    async def _ping(self, connection: asyncpg.Connection) -> None:
        """Send through the pool and wait to hear it, which proves the whole path."""
        while True:
            self._echo.clear()
            await self._ask(_PING, payload=to_json((self._origin, [])).decode())
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._echo.wait()
            was_heard, self.heard = self.heard, self._echo.is_set()
            if connection.is_closed() or (was_heard and not self.heard):
                raise ServiceUnavailable("The listening connection has gone quiet")
            await asyncio.sleep(_PING_EVERY)
