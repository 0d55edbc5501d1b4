"""A clock that jumps from one timer to the next."""

from collections.abc import Callable
from datetime import datetime
from heapq import heappop, heappush
from itertools import count


class Clock:
    def __init__(self, now: datetime) -> None:
        self.now = now
        self._timers: list[tuple[datetime, int, Callable[[], None]]] = []
        self._order = count()

    def call_at(self, due_at: datetime, work: Callable[[], None]) -> None:
        """Timers are never removed: work checks that it is still wanted."""
        heappush(self._timers, (max(due_at, self.now), next(self._order), work))

    def run_until(self, end: datetime) -> None:
        while self._timers and self._timers[0][0] <= end:
            self.now, _, work = heappop(self._timers)
            work()
        self.now = end
