"""Parsing a request shares the event loop, so that a one-time code does not wait for all of it."""

import asyncio
import time
from functools import lru_cache
from typing import Self

# In seconds of CPU, so that a busy machine does not make a light request look heavy.
_TURN, _LONG_TURN = 0.003, 0.02
_LONGEST_REST = 0.5
_LARGE = 64 * 2**10


class _Rest:
    """A code needs dozens of turns, so after a long one the large bodies wait, in their order."""

    def __init__(self) -> None:
        self._until, self._line = 0.0, asyncio.Lock()

    def begin(self, seconds: float) -> None:
        self._until = max(self._until, time.monotonic() + seconds)

    async def wait(self) -> None:
        async with self._line:
            while (left := self._until - time.monotonic()) > 0:
                await asyncio.sleep(left)


@lru_cache(maxsize=1)
def _rest_of(loop: asyncio.AbstractEventLoop) -> _Rest:
    """One for all requests, or a sender's other connections would fill it."""
    return _Rest()


class Turns:
    def __init__(self, body: bytes) -> None:
        self._large, self._since = len(body) > _LARGE, 0.0
        self._rest = _rest_of(asyncio.get_running_loop())

    async def __aenter__(self) -> Self:
        if self._large:
            await self._rest.wait()
        self._since = time.thread_time()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not asyncio.CancelledError and (rest := self._earned_rest()):
            self._rest.begin(rest)
            # Storing it is another long turn. A refusal goes at once: it holds all that was parsed.
            if kind is None:
                await asyncio.sleep(rest)

    async def give_way(self) -> None:
        if time.thread_time() - self._since > _TURN:
            if rest := self._earned_rest():
                self._rest.begin(rest)
            await (self._rest.wait() if rest else asyncio.sleep(0))
            self._since = time.thread_time()

    def _earned_rest(self) -> float:
        took = time.thread_time() - self._since
        return min(took, _LONGEST_REST) if self._large and took > _LONG_TURN else 0
