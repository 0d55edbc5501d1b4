"""How much one batch may do, so that no piece of work keeps the others waiting."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Executor
from time import perf_counter
from typing import TypeVar, TypeVarTuple

from tidings.templates.scope import TRIAL, Heavy

T = TypeVar("T")
Args = TypeVarTuple("Args")

# For each pass that a stage makes over its items.
SECONDS = 0.05
BYTES = 4 * 2**20

# The event loop gets a turn this often, and an item that takes longer goes to a thread.
_TURN, _TRIAL = 0.003, 0.005
# The server ends a transaction that says nothing for two seconds or more.
_SILENCE = 0.5
_PARSED_A_SECOND, _LONGEST_REST = 12 * 2**20, 0.1


class TooHeavy(Exception):
    """The work should be left to a stage that has time for it."""


class Budget:
    """Time here is time spent computing: waiting for the database costs the others nothing."""

    def __init__(
        self,
        seconds: float = SECONDS,
        size: int = BYTES,
        *,
        thread: Executor | None = None,
        keep_alive: Callable[[], Awaitable[object]] | None = None,
        give_way: Callable[[], Awaitable[object]] | None = None,
        hasty: bool = False,
    ) -> None:
        """Without a `thread`, a heavy item is done in place, or if `hasty` raises `TooHeavy`."""
        self._hasty = hasty
        self._seconds, self._size = seconds, size
        self._thread, self._keep_alive, self._give_way = thread, keep_alive, give_way
        self._seconds_used, self._size_used = 0.0, 0
        self._since_turn = 0.0
        self._spoke_at = perf_counter()

    def share(self, items: int) -> int:
        """The bytes that each of that many items may bring along unasked."""
        return self._size // max(items, 1)

    def spend(self, size: int) -> None:
        self._size_used += size

    def spent(self, times: float = 1) -> bool:
        return self._seconds_used >= self._seconds * times or self._size_used > self._size

    def renew(self) -> None:
        self._seconds_used, self._size_used = 0.0, 0

    def drain(self, items: deque[T], weigh: Callable[[T], int] | None = None) -> Iterator[T]:
        """Give the items that fit, and always the first. The others stay in `items`.

        `weigh` gives the bytes that an item would add to those before it.
        """
        self.renew()
        first = True
        while items:
            size = weigh(items[0]) if weigh else 0
            self._size_used += size
            late = self._seconds_used >= self._seconds
            if not first and (late or (self._size_used > self._size and (size or not weigh))):
                return
            first = False
            yield items.popleft()

    async def do(self, work: Callable[[*Args], T], *args: *Args) -> T:
        """`work` may be given up inside an expression or a template, and done again."""
        began = perf_counter()
        trial = TRIAL.set(began + _TRIAL if self._thread or self._hasty else None)
        try:
            result = work(*args)
        except Heavy:
            if self._hasty:
                raise TooHeavy from None
            result = await self._in_thread(work, *args)
        finally:
            TRIAL.reset(trial)
        took = perf_counter() - began
        self._seconds_used += took
        self._since_turn += took
        if self._since_turn > _TURN:
            self._since_turn = 0
            await asyncio.sleep(0)
            if self._give_way:
                await self._give_way()
            await self._speak()
        return result

    async def rest(self, size: int) -> None:
        """Call it after reading large data. Parsing cannot pause, so others get their turns now."""
        if self._thread and (seconds := size / _PARSED_A_SECOND) > _TURN:
            await asyncio.sleep(min(seconds, _LONGEST_REST))

    async def _in_thread(self, work: Callable[[*Args], T], *args: *Args) -> T:
        done = asyncio.get_running_loop().run_in_executor(self._thread, work, *args)
        try:
            while not (await asyncio.wait([done], timeout=_SILENCE))[0]:
                await self._speak()
        finally:
            done.cancel()
        return done.result()

    async def _speak(self) -> None:
        if self._keep_alive and perf_counter() - self._spoke_at >= _SILENCE:
            await self._keep_alive()
            self._spoke_at = perf_counter()
