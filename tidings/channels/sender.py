"""One lane in one worker: wait for work, then for a provider's slots, then take and call."""

import asyncio
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from math import ceil
from uuid import UUID

from tidings.channels.bulkhead import Bulkhead
from tidings.channels.bulkheads import Blocked, Bulkheads
from tidings.channels.calls import lease_margin
from tidings.channels.rates import Tokens
from tidings.channels.reaper import BUSY, Reaper
from tidings.db.batching import is_outage, next_size
from tidings.db.connecting import TookTooLong
from tidings.db.transaction import Transaction
from tidings.engine.calls import Call, Outlet
from tidings.engine.take import Taken, take
from tidings.model.delivery import PENDING, Priority, Reason, Status
from tidings.model.keys import NO_TENANT
from tidings.model.lanes import SendLane, is_critical
from tidings.queues.ready import ReadyQueue
from tidings.runtime.live import Runtime
from tidings.scheduler.failures import TRIES
from tidings.scheduler.loops import Finished
from tidings.store import deliveries
from tidings.telemetry.logs import log

_BATCH = 250
# A lane starts no more calls while those in flight hold this much memory.
_MOST_HELD = 64 * 2**20
# Parsed JSON takes about this many times the memory of its text.
_PARSED = 8
_RECHECK = 0.1
_REAP_EVERY = 1.0
# A host's or a tenant's lane that has been empty for this long is let go.
_LANE_IDLE = 10.0

Launch = Callable[[Bulkhead, Sequence[Call]], list[asyncio.Task[None]]]


class Sender:
    def __init__(
        self,
        runtime: Runtime,
        lane: SendLane,
        queue: ReadyQueue,
        bulkheads: Bulkheads,
        launch: Launch,
    ) -> None:
        self._runtime, self._lane, self._queue = runtime, lane, queue
        self._bulkheads, self._launch = bulkheads, launch
        self._reaper = Reaper(runtime, lane)
        self._tokens: dict[str, Tokens] = {}
        # What `wait` has found for `step`.
        self._bulkhead: Bulkhead | None = None
        self._limit = 0
        # How many deliveries to take one by one, after a batch of them failed.
        self._suspects = 0
        # How many takes in a row have run too long with a single delivery.
        self._too_slow = 0
        # How many to take at most. It shrinks while they are too heavy for a batch to finish.
        self._fitting = _BATCH
        # Roughly the memory that this lane's calls in flight hold.
        self._held = 0

    async def wait(self) -> None:
        """While a provider cannot be called nothing is taken, so waiting costs no attempt."""
        reap_at = time.monotonic() + _REAP_EVERY
        released = False
        await self._wait_for_work()
        while True:
            if self._lane.host and (rest := self._bulkheads.short_rest(self._lane, self._names())):
                await asyncio.sleep(rest)
                reap_at = time.monotonic() + _REAP_EVERY
                continue
            choice = self._choose()
            if choice is Blocked.ELSEWHERE and not released:
                released = True
                await self._queue.release()
            if isinstance(choice, Blocked):
                pause = _RECHECK
            elif released:
                released = False
                await self._wait_for_work()
                continue
            elif not (pause := await self._permit(choice)):
                return
            if time.monotonic() > reap_at:
                if choice is Blocked.CLOSED:
                    released = True
                    await self._queue.release()
                await self._reap()
                reap_at = time.monotonic() + _REAP_EVERY
            if isinstance(choice, Blocked):
                await self._until_slot(choice)
            else:
                await asyncio.sleep(min(pause, _REAP_EVERY))

    async def _until_slot(self, blocked: Blocked) -> None:
        await self._bulkheads.waiters.wait(NO_TENANT, self._lane.priority, _RECHECK)

    async def _reap(self) -> None:
        lease = self._runtime.settings.lease
        longest = self._bulkheads.longest_timeout() + lease_margin(lease)
        held = self._bulkheads.hold(self._lane) or BUSY
        # Timers that sit in the broker's queue are leased, and so a little ahead.
        ahead = timedelta(seconds=lease)
        await self._runtime.db.run(partial(self._reaper.step, longest, ahead, lambda _: held))

    async def _wait_for_work(self) -> None:
        try:
            async with asyncio.timeout(_LANE_IDLE if self._lane.direct else None):
                await self._queue.wait()
        except TimeoutError:
            raise Finished from None

    def _choose(self) -> Bulkhead | Blocked | None:
        if self._bulkheads.paused(self._lane):
            return Blocked.CLOSED
        rules = self._runtime.config.rules
        if not rules.serves(self._lane.channel):
            return Blocked.CLOSED
        if self._held > _MOST_HELD:
            return Blocked.FULL
        return self._bulkheads.choose(self._lane, names) if (names := self._names()) else None

    def _names(self) -> list[str]:
        return self._bulkheads.names(self._lane)

    async def _permit(self, bulkhead: Bulkhead | None) -> float:
        """Work out how much to take. Gives the seconds to wait instead, if the rate is spent."""
        self._bulkhead = bulkhead
        self._limit = 1 if self._suspects else min(self._fitting, self._queue.size() or _BATCH)
        if bulkhead is None:
            return 0
        provider = bulkhead.provider
        if rate := provider.spec.rate:
            if bulkhead.name not in self._tokens:
                self._tokens[bulkhead.name] = Tokens(self._runtime.db, bulkhead.name)
            tokens = self._tokens[bulkhead.name]
            if not tokens.held:
                wanted = min(self._limit, self._room(bulkhead))
                critical = self._lane.priority is Priority.CRITICAL
                if pause := await tokens.draw(
                    rate, wanted, reserved=bulkhead.reserved, critical=critical
                ):
                    return pause
            self._limit = min(self._limit, tokens.held)
        self._limit = min(self._limit, self._room(bulkhead))
        # Another lane may have taken the slots while the tokens were being drawn.
        return 0 if self._limit > 0 else _RECHECK / 10

    def _room(self, bulkhead: Bulkhead) -> int:
        size = 1 if bulkhead.breaker.cause else bulkhead.provider.batch_size
        return self._bulkheads.slots(self._lane, bulkhead) * size

    async def step(self) -> None:
        bulkhead = self._bulkhead
        if bulkhead is None:
            await self._take()
        elif self._bulkheads.is_current(bulkhead):
            with self._bulkheads.using(bulkhead):
                await self._take_and_call(bulkhead)
        await self._queue.confirm()

    async def close(self) -> None:
        await self._queue.release()

    async def _take_and_call(self, bulkhead: Bulkhead) -> None:
        slots = ceil(self._limit / bulkhead.provider.batch_size)
        bulkhead.load.promised += slots
        try:
            calls = await self._take()
        finally:
            bulkhead.load.promised -= slots
            self._bulkheads.stir(bulkhead)
        if tokens := self._tokens.get(bulkhead.name):
            tokens.spend(len(calls))
        self._start(bulkhead, calls)

    def _start(self, bulkhead: Bulkhead, calls: Sequence[Call]) -> None:
        tasks = self._launch(bulkhead, calls)
        # Light calls are bounded well enough by the provider's slots.
        if (memory := _memory_of(calls)) > len(calls) * _MOST_HELD // 1000:
            self._held += (share := memory // len(tasks)) * len(tasks)
            for task in tasks:
                task.add_done_callback(partial(self._let_go, share))

    def _let_go(self, memory: int, _: object) -> None:
        self._held -= memory

    async def _take(self) -> list[Call]:
        ids: list[UUID] = []

        async def work(tx: Transaction) -> Taken:
            ids[:] = await self._queue.pull(tx, self._limit)
            batch = self._runtime.batch(tx, urgent=is_critical(str(self._lane)))
            return await take(batch, self._lane, self._outlet(), ids) if ids else Taken([], 0)

        try:
            calls, put_back = await self._runtime.db.run(work)
            self._fitting = next_size(self._fitting, len(ids), put_back, _BATCH)
        except Exception as error:
            if is_outage(error) or not ids:
                raise
            if isinstance(error, TookTooLong):
                self._fitting = max(len(ids) // 2, 1)
                self._too_slow = self._too_slow + 1 if len(ids) == 1 else 0
                if self._too_slow < TRIES:
                    raise
            elif self._limit > 1:
                self._suspects = self._limit
                raise
            log.error("could not take a delivery", delivery_id=str(ids[0]), exc_info=error)
            await self._runtime.db.run(partial(self._kill, ids, type(error).__name__))
            calls = []
        self._suspects, self._too_slow = max(0, self._suspects - 1), 0
        return calls

    def _outlet(self) -> Outlet | None:
        if (bulkhead := self._bulkhead) is None:
            return None
        provider = bulkhead.provider
        return Outlet(
            name=provider.name,
            owner=bulkhead.owner,
            adapter=type(provider),
            prices=provider.spec.price,
            timeout=provider.spec.timeout,
            margin=lease_margin(self._runtime.settings.lease),
            hosts=bulkhead,
            held=self._bulkheads.hold(self._lane),
        )

    async def _kill(self, ids: list[UUID], cause: str, tx: Transaction) -> None:
        """A delivery that breaks the take must not block its lane."""
        stuck = [each for each in await deliveries.lock(tx, ids) if each.status in PENDING]
        for each in stuck:
            detail = f"Tidings failed on it with {cause}; the worker's log has more."
            each.move(tx.now, Status.DEAD, Reason.GAVE_UP, detail)
        await deliveries.save(tx, stuck, self._runtime.config.callbacks)


def _memory_of(calls: Sequence[Call]) -> int:
    events = {e.seq: e for c in calls for e in (c.context.event, *c.context.events) if e.loaded}
    files = {id(each): len(each.content) for c in calls for each in c.message.attachments}
    texts = (c.message.content.size() for c in calls)
    return sum(each.size for each in events.values()) * _PARSED + sum(files.values()) + sum(texts)
