"""Reading a request shares the event loop, so that a one-time code does not wait for all of it."""

import asyncio
import time
from typing import Self

# In seconds of CPU, so that a busy machine does not make a light request look heavy.
_TURN, _LONG_TURN = 0.003, 0.02
_LONGEST_REST = 0.5
_LARGE = 64 * 2**10


class Turns:
    """A code needs dozens of turns, so after a long one no large body is begun for a while."""

    # One for the process, or a sender's other connections would fill the rest.
    _rest_until = 0.0

    def __init__(self, body: bytes) -> None:
        self._large, self._since = len(body) > _LARGE, 0.0

    async def __aenter__(self) -> Self:
        await self._begin(resting=self._large)
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            await self.give_way()
        elif kind is not asyncio.CancelledError:
            # A refusal counts too. It does not wait, since its error holds all that was parsed.
            self._charge()

    async def give_way(self) -> None:
        if (took := self._charge()) > _TURN:
            await asyncio.sleep(0)
            # One that is read in short turns goes on while the heavy ones rest.
            await self._begin(resting=took > _LONG_TURN)

    def _charge(self) -> float:
        if (took := time.thread_time() - self._since) > _LONG_TURN:
            Turns._rest_until = time.monotonic() + min(took, _LONGEST_REST)
        return took

    async def _begin(self, *, resting: bool) -> None:
        while resting and (rest := Turns._rest_until - time.monotonic()) > 0:
            await asyncio.sleep(rest)
        self._since = time.thread_time()
