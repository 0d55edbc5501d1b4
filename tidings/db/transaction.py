"""Statements on one connection."""

import time
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

import asyncpg
from sqlalchemy import TextClause, text
from sqlalchemy.dialects.postgresql.asyncpg import dialect

from tidings.db.right_of_way import Courtesy
from tidings.db.signals import Signals
from tidings.telemetry.outcomes import Observer

_DIALECT = dialect(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]

# The work on this many rows would keep an urgent step waiting.
_MANY_ROWS = 16

# A statement whose answer nobody needs, with its parameters.
Write = tuple[TextClause, Mapping[str, Any]]


class AnyRow(asyncpg.Record):  # type: ignore[misc]
    """The driver's row, whose columns are also attributes."""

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

    A statement is text, compiled once and given straight to the driver. Batches are small when
    the system is quiet, and SQLAlchemy's work for each execution was then much of the latency.
    """

    now: datetime

    def __init__(
        self,
        driver: asyncpg.Connection,
        signals: Signals,
        observers: Sequence[Observer],
        listeners: Mapping[str, Sequence[str]],
    ) -> None:
        self.driver = driver
        self.observers, self.listeners = observers, listeners
        # When its latest statement began, and the longest that it has gone between two.
        self.last_active, self.longest_gap = time.monotonic(), 0.0
        self.committed: list[Callable[[], object]] = []
        self.courtesy = Courtesy()
        self._signals = signals

    async def rows(self, statement: TextClause, /, **params: Any) -> Sequence[AnyRow]:
        found: list[AnyRow] = await self.driver.fetch(
            *self._bound(statement, params), record_class=AnyRow
        )
        if len(found) >= _MANY_ROWS:
            await self.courtesy.give_way()
        return found

    async def row(self, statement: TextClause, /, **params: Any) -> AnyRow | None:
        return next(iter(await self.rows(statement, **params)), None)

    async def value(self, statement: TextClause, /, **params: Any) -> Any:
        row = await self.row(statement, **params)
        return None if row is None else row[0]

    async def execute(self, statement: TextClause, /, **params: Any) -> int:
        """The number of rows changed."""
        count = (await self.driver.execute(*self._bound(statement, params))).split()[-1]
        return int(count) if count.isdigit() else 0

    def mark_active(self) -> None:
        now = time.monotonic()
        self.last_active, self.longest_gap = now, max(self.longest_gap, now - self.last_active)

    def _bound(self, statement: TextClause, params: Mapping[str, Any]) -> list[Any]:
        self.mark_active()
        sql, names = _compiled(statement.text)
        return [sql, *(params[name] for name in names)]

    def after_commit(self, action: Callable[[], object]) -> None:
        self.committed.append(action)

    def signal(self, topic: str, key: str = "", value: float = 0) -> None:
        """Tell every process, once this has committed."""
        self.after_commit(lambda: self._signals.publish(topic, key, value))
