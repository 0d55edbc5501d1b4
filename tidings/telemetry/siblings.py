"""How the processes of one `serve` ask each other how they are, so that any can answer for all.

Their parent makes the pipes and the shared memory before it forks. Nobody takes a lock, so a
process that dies or freezes at any point holds up no other.
"""

import asyncio
import mmap
import os
import pickle
import struct
import time
import zlib
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Generic, TypeVar

from prometheus_client import Metric

from tidings.telemetry.merging import lasting, merged

T = TypeVar("T")
# A service of `scheduler.loops`: its name, its step, and what it waits for.
Service = tuple[str, Callable[[], Awaitable[None]], Callable[[], Awaitable[None]]]

PATIENCE = 2.0
_LOOK_EVERY = 0.002
# Only the pages that are written take memory.
_MOST_BYTES = 32 * 2**20
_HEAD = struct.Struct("II")


class Board(Generic[T]):
    """A value that one process writes and all read. It has two sides, and one is always whole."""

    def __init__(self, first: T) -> None:
        self._shown = mmap.mmap(-1, 1)
        self._sides = [mmap.mmap(-1, _MOST_BYTES) for _ in range(2)]
        self.write(first)

    def write(self, value: T) -> None:
        data, back = pickle.dumps(value), 1 - self._shown[0]
        data = _HEAD.pack(len(data), zlib.crc32(data)) + data
        self._sides[back][: len(data)] = data
        self._shown[0] = back

    def read(self) -> T:
        while True:
            side = self._sides[self._shown[0]]
            size, checksum = _HEAD.unpack_from(side)
            if zlib.crc32(data := side[_HEAD.size : _HEAD.size + size]) == checksum:
                value: T = pickle.loads(data)
                return value


class _Question(Generic[T]):
    """One process's last answer with the time when it began on it, and a bell to ask again."""

    def __init__(self, first: T) -> None:
        self.answer = Board((0.0, first))
        self._heard, self._bell = os.pipe()
        os.set_blocking(self._bell, False)

    async def ask(self) -> T | None:
        """None if it has not answered in time."""
        asked = time.monotonic()
        with suppress(BlockingIOError):
            os.write(self._bell, b"?")
        while (last := self.answer.read())[0] < asked:
            if time.monotonic() - asked > PATIENCE:
                return None
            await asyncio.sleep(_LOOK_EVERY)
        return last[1]

    def service(self, name: str, find: Callable[[], Awaitable[T]]) -> Service:
        async def until_asked() -> None:
            loop, rung = asyncio.get_running_loop(), asyncio.Event()
            loop.add_reader(self._heard, rung.set)
            try:
                await rung.wait()
            finally:
                loop.remove_reader(self._heard)
            os.read(self._heard, 2**16)

        async def answer() -> None:
            self.answer.write((time.monotonic(), await find()))

        return name, answer, until_asked


class Seat:
    """What the others can learn of one process. Its replacement takes the same seat."""

    def __init__(self, number: int) -> None:
        self.number, self.name = number, f"process {number}"
        self.serving = Board(False)
        self.alive = _Question(True)
        self.troubles = _Question[dict[str, str]]({})
        self.metrics = _Question[list[Metric]]([])


class Siblings:
    """All the processes, as the one in seat `own` sees them."""

    def __init__(self, seats: list[Seat], own: Seat) -> None:
        self._seats, self._own = seats, own

    def services(
        self,
        troubles: Callable[[], Awaitable[dict[str, str]]],
        collect: Callable[[], Iterable[Metric]],
    ) -> list[Service]:
        """What must run here for the others to get their answers."""
        own = self._own
        # A sum that fell would read as a restart of all, so go on from what was last reported.
        earlier = lasting(own.metrics.answer.read()[1])

        async def alive() -> bool:
            return True

        async def metrics() -> list[Metric]:
            return merged([*earlier, *collect()], process=own.number)

        return [
            own.alive.service("liveness", alive),
            own.troubles.service("readiness", troubles),
            own.metrics.service("metrics", metrics),
        ]

    async def hung(self) -> dict[str, str]:
        """Not one that has died: that is being replaced already."""
        seats = [each for each in self._seats if each is not self._own and each.serving.read()]
        answers = await asyncio.gather(*(each.alive.ask() for each in seats))
        return {
            each.name: "It does not answer."
            for each, answer in zip(seats, answers, strict=True)
            if not answer and each.serving.read()
        }

    async def troubles(self) -> dict[str, str]:
        """Those of the others."""

        async def of(seat: Seat) -> dict[str, str]:
            if not seat.serving.read():
                return {seat.name: "It is not serving."}
            if (found := await seat.troubles.ask()) is None:
                return {seat.name: "It does not answer."}
            return {f"{seat.name}: {name}": cause for name, cause in found.items()}

        answers = await asyncio.gather(*(of(each) for each in self._seats if each is not self._own))
        return {name: cause for each in answers for name, cause in each.items()}

    async def metrics(self) -> list[Metric]:
        """Of one that does not answer, the counts that it last reported."""

        async def of(seat: Seat) -> list[Metric]:
            found = await seat.metrics.ask() if seat.serving.read() else None
            return found or lasting(seat.metrics.answer.read()[1])

        answers = await asyncio.gather(*map(of, self._seats))
        return merged(metric for each in answers for metric in each)
