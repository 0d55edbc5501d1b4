"""One tenant's part of a lane, where it sends on a credential of its own."""

import asyncio

from tidings.channels.bulkheads import Blocked, Bulkheads
from tidings.channels.sender import Launch, Sender
from tidings.model.lanes import SendLane
from tidings.queues.ready import ReadyQueue
from tidings.runtime.live import Runtime

# A thousand tenants may be stuck at once, so each looks seldom.
_RECHECK = 0.5


class OwnSender(Sender):
    """They use the database in `turns`, or the shared lanes would queue behind them all."""

    def __init__(
        self,
        runtime: Runtime,
        lane: SendLane,
        queue: ReadyQueue,
        bulkheads: Bulkheads,
        launch: Launch,
        turns: asyncio.Semaphore,
    ) -> None:
        super().__init__(runtime, lane, queue, bulkheads, launch)
        self._turns, self._opened = turns, False

    async def _wait_for_work(self) -> None:
        await super()._wait_for_work()
        if not self._opened:
            async with self._turns:
                await self._bulkheads.open(self._lane)
            self._opened = True

    async def _until_slot(self, blocked: Blocked) -> None:
        priority = self._lane.priority
        usable = (self._bulkheads.usable(name, priority) for name in self._names())
        first = next(filter(None, usable), None) if blocked is Blocked.FULL else None
        owner = first.owner if first else self._lane.tenant
        await self._bulkheads.waiters.wait(owner, priority, _RECHECK)

    async def _reap(self) -> None:
        """The worker does that for the whole lane."""

    async def step(self) -> None:
        async with self._turns:
            # A shared provider's slots may have gone while this waited.
            if self._bulkhead:
                self._limit = min(self._limit, self._room(self._bulkhead))
            if self._limit > 0:
                await super().step()

    async def close(self) -> None:
        self._bulkheads.close(self._lane)
