"""Keeps one process's event loop clear for urgent steps.

A step is a dozen round trips, and each would otherwise queue behind a batch of other work.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Action = Callable[[], Awaitable[object]]

# Long enough for what an urgent step has set off to begin.
_AFTERWARDS = 0.003
# Urgent work that never stops slows the rest, and does not halt it.
_BEFORE_A_STEP = 0.1
# In all. It is shorter, since a transaction holds a connection and its own work's locks.
_WITHIN_A_TRANSACTION = 0.03


class RightOfWay:
    def __init__(self) -> None:
        self._urgent_steps = 0
        self._clear_at = 0.0

    def urgent(self, step: Action) -> Action:
        async def first() -> None:
            self._urgent_steps += 1
            try:
                await step()
            finally:
                self._urgent_steps -= 1
                self._clear_at = time.monotonic() + _AFTERWARDS

        return first

    def yielding(self, wait: Action) -> Action:
        """`wait` is called again after giving way, since what it found may have changed."""

        async def after_others() -> None:
            await wait()
            if self.taken():
                await self.until_clear(_BEFORE_A_STEP)
                await wait()

        return after_others

    def taken(self) -> bool:
        return self._urgent_steps > 0 or time.monotonic() < self._clear_at

    async def until_clear(self, most: float) -> float:
        """Gives the seconds that it waited."""
        began = time.monotonic()
        while self.taken() and time.monotonic() < began + most:
            await asyncio.sleep(_AFTERWARDS)
        return time.monotonic() - began


_YIELDS_TO = ContextVar[RightOfWay | None]("yields to", default=None)


@contextmanager
def yielding_to(way: RightOfWay | None) -> Iterator[None]:
    """For the transactions in this block, and in the tasks that it starts."""
    token = _YIELDS_TO.set(way)
    try:
        yield
    finally:
        _YIELDS_TO.reset(token)


class Courtesy:
    """What one transaction still has to give."""

    def __init__(self) -> None:
        self._way, self._left = _YIELDS_TO.get(), _WITHIN_A_TRANSACTION

    async def give_way(self) -> None:
        if self._way and self._way.taken():
            self._left -= await self._way.until_clear(self._left)

    def withdraw(self) -> None:
        """Call it before taking a lock that urgent work may need. A pause would hold up both."""
        self._way = None
