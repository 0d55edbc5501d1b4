"""Keeps one process's event loop clear for urgent steps.

A step is a dozen round trips, and each would otherwise queue behind a batch of other work.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable

Action = Callable[[], Awaitable[object]]

# Long enough for what an urgent step has set off to begin.
_AFTERWARDS = 0.003
# Urgent work that never stops slows the rest, and does not halt it.
_LONGEST_YIELD = 0.1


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
            if self._taken():
                give_up_at = time.monotonic() + _LONGEST_YIELD
                while self._taken() and time.monotonic() < give_up_at:
                    await asyncio.sleep(_AFTERWARDS)
                await wait()

        return after_others

    def _taken(self) -> bool:
        return self._urgent_steps > 0 or time.monotonic() < self._clear_at
