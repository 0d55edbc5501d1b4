"""An email lane's queue, with first place for the deliveries whose files have just come from S3.

Left to their timers they would go to the back of the lane, and to any worker, to be fetched again.
"""

import asyncio
from contextlib import suppress
from uuid import UUID

from tidings.db.transaction import Transaction
from tidings.model.lanes import SendLane
from tidings.queues.ready import ReadyQueue
from tidings.runtime.live import Runtime
from tidings.scheduler import timers

_RECHECK = 0.02


class FetchingQueue:
    def __init__(self, runtime: Runtime, lane: SendLane, queue: ReadyQueue) -> None:
        self._shelf, self._clock, self._queue = runtime.shelf, runtime.db.clock, queue
        self._lane = lane
        self._ready: list[UUID] = []

    async def wait(self) -> None:
        while not self._find_ready():
            if not self._shelf.parked.get(self._lane):
                self._shelf.parked.pop(self._lane, None)
                return await self._queue.wait()
            if self._shelf.busy:
                await asyncio.sleep(_RECHECK)
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(_RECHECK):
                    return await self._queue.wait()
        return None

    def _find_ready(self) -> bool:
        parked, now = self._shelf.parked.get(self._lane, {}), self._clock.now()
        for id in [id for id, each in parked.items() if each.until < now]:
            del parked[id]
        self._ready = [id for id, each in parked.items() if self._shelf.settled(each.files)]
        return bool(self._ready)

    def size(self) -> int | None:
        return len(self._ready) or self._queue.size()

    async def pull(self, tx: Transaction, limit: int) -> list[UUID]:
        if not self._ready:
            return await self._queue.pull(tx, limit)
        parked = self._shelf.parked[self._lane]
        ids, self._ready = self._ready[:limit], []
        return await timers.lock_unmoved(tx, {id: parked.pop(id).until for id in ids})

    async def confirm(self) -> None:
        await self._queue.confirm()

    async def release(self) -> None:
        await self._queue.release()
