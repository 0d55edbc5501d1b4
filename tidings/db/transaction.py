"""Statements on one connection."""

import time
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

import asyncpg
from sqlalchemy import Executable, Row, TextClause, text
from sqlalchemy.dialects.postgresql.asyncpg import dialect
from sqlalchemy.ext.asyncio import AsyncConnection

from tidings.db.signals import Signals
from tidings.telemetry.outcomes import Observer

AnyRow = Row[*tuple[Any, ...]]

_DIALECT = dialect(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]


class _Record(asyncpg.Record):  # type: ignore[misc]
    """The driver's row, with the ways of SQLAlchemy's that we use."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def _asdict(self) -> dict[str, Any]:
        return dict(self.items())


@lru_cache(maxsize=1024)
def _compiled(source: str) -> tuple[str, Sequence[str]]:
    compiled = text(source).compile(dialect=_DIALECT)
    return compiled.string, compiled.positiontup or ()


class Transaction:
    """`now` is the database's time when it began.

    A text statement is compiled once and given straight to the driver. Batches are small when
    the system is quiet, and SQLAlchemy's work for each execution was then much of the latency.
    """

    now: datetime

    def __init__(
        self,
        connection: AsyncConnection,
        driver: asyncpg.Connection,
        signals: Signals,
        observers: Sequence[Observer],
    ) -> None:
        self.connection, self.driver = connection, driver
        self.observers = observers
        self.last_active = time.monotonic()
        self.committed: list[Callable[[], object]] = []
        self._signals = signals

    async def rows(self, statement: Executable, /, **params: Any) -> Sequence[AnyRow]:
        self.last_active = time.monotonic()
        if not isinstance(statement, TextClause):
            return (await self.connection.execute(statement, params)).all()
        sql, names = _compiled(statement.text)
        values = [params[name] for name in names]
        found: list[AnyRow] = await self.driver.fetch(sql, *values, record_class=_Record)
        return found

    async def row(self, statement: Executable, /, **params: Any) -> AnyRow | None:
        return next(iter(await self.rows(statement, **params)), None)

    async def value(self, statement: Executable, /, **params: Any) -> Any:
        row = await self.row(statement, **params)
        return None if row is None else row[0]

    async def execute(self, statement: Executable, /, **params: Any) -> int:
        """The number of rows changed."""
        self.last_active = time.monotonic()
        if not isinstance(statement, TextClause):
            return (await self.connection.execute(statement, params)).rowcount
        sql, names = _compiled(statement.text)
        count = (await self.driver.execute(sql, *[params[name] for name in names])).split()[-1]
        return int(count) if count.isdigit() else 0

    def after_commit(self, action: Callable[[], object]) -> None:
        self.committed.append(action)

    def signal(self, topic: str, key: str = "", value: float = 0) -> None:
        """Tell every process, once this has committed."""
        self.after_commit(lambda: self._signals.publish(topic, key, value))
