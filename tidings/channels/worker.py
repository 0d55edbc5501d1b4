"""The worker role: a sender for each lane, and the calls that they have in flight."""

import asyncio
import time
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from functools import partial

from tidings.channels import measuring
from tidings.channels.bulkhead import Bulkhead
from tidings.channels.bulkheads import Bulkheads
from tidings.channels.calls import NOT_STARTED, call, lease_margin
from tidings.channels.fetching import FetchingQueue
from tidings.channels.own_sender import OwnSender
from tidings.channels.reaper import BUSY, Reaper
from tidings.channels.results import Results
from tidings.channels.sender import Sender
from tidings.engine.calls import Call, Result
from tidings.model.delivery import Channel, Priority
from tidings.model.keys import Tenant
from tidings.model.lanes import SendLane, is_critical, send_lane
from tidings.model.outcomes import Accepted
from tidings.queues.broker import Broker
from tidings.queues.consumer import BrokerQueue
from tidings.queues.ready import DirectQueue, ReadyQueue
from tidings.runtime.live import Runtime
from tidings.runtime.providers import LiveProviders
from tidings.scheduler.agenda import Agenda
from tidings.scheduler.loops import Loops, every
from tidings.telemetry.logs import log
from tidings.telemetry.traces import Traces

# How many tenants may be taking for their own providers at once, at each priority.
_OWN_TAKES = 2
_REAP_EVERY = 1.0


class Worker:
    def __init__(
        self,
        runtime: Runtime,
        agenda: Agenda,
        broker: Broker | None,
        providers: LiveProviders,
        channels: Collection[Channel],
    ) -> None:
        self._runtime, self._agenda, self._broker = runtime, agenda, broker
        self._channels = channels
        self.loops = Loops()
        self.bulkheads = Bulkheads(runtime, providers)
        # Apart, so that a critical call's failover waits for no other results.
        self._results = {
            each: Results(runtime, self.bulkheads, urgent=each is Priority.CRITICAL)
            for each in Priority
        }
        self._turns = {each: asyncio.Semaphore(_OWN_TAKES) for each in Priority}
        self._reapers: dict[SendLane, Reaper] = {}
        self._in_flight: set[asyncio.Task[None]] = set()
        self._traces = Traces.from_env(runtime.settings.environ)

    async def start(self) -> None:
        # Learn what is paused before taking anything.
        await self.bulkheads.sync()
        self.loops.start("providers", self.bulkheads.sync, wait=self.bulkheads.until_sync)
        self.loops.start("held tenants", self._reap_tenants, wait=every(_REAP_EVERY))
        self._follow_config()
        self._runtime.on_config(self._follow_config)
        self._agenda.watch(self._serve)

    async def stop(self) -> None:
        """Stop taking, then let the calls in flight finish and settle."""
        await self.loops.stop()
        grace = self.bulkheads.longest_timeout() + lease_margin(self._runtime.settings.lease)
        try:
            async with asyncio.timeout(grace.total_seconds()):
                await asyncio.gather(*self._in_flight)
                await asyncio.gather(*(each.flush() for each in self._results.values()))
        except TimeoutError:
            log.warning("stopped with results unrecorded; those deliveries will be in doubt")
        if self._traces:
            await asyncio.to_thread(self._traces.close)

    def _follow_config(self) -> None:
        config = self._runtime.config
        self.bulkheads.rebuild(
            [
                name
                for name, each in config.providers.items()
                if each.adapter.channel in self._channels and not each.per_tenant
            ]
        )
        # Other lanes get their sender when their first timer is seen.
        for channel in config.rules.channels:
            for priority in Priority:
                self._serve(str(SendLane(channel, priority)))

    def _serve(self, name: str) -> None:
        if (
            name in self.loops
            or not (lane := send_lane(name))
            or lane.channel not in self._channels
        ):
            return
        queue: ReadyQueue
        if self._broker and not lane.direct:
            queue = BrokerQueue(self._broker, name)
        else:
            queue = DirectQueue(self._agenda, name)
        if lane.channel is Channel.EMAIL and self._runtime.s3:
            queue = FetchingQueue(self._runtime, lane, queue)
        given = self._runtime, lane, queue, self.bulkheads, self._launch
        sender = OwnSender(*given, self._turns[lane.priority]) if lane.own else Sender(*given)
        self.loops.start(
            name, sender.step, wait=sender.wait, last=sender.close, urgent=is_critical(name)
        )

    async def _reap_tenants(self) -> None:
        """A lane that moves may still hold a tenant: by its pause, its rate or its credential."""
        runtime = self._runtime
        self._reapers = {
            lane: self._reapers.get(lane) or Reaper(runtime, lane)
            for name in self._agenda.behind
            if (lane := send_lane(name)) and lane.channel in self._channels
        }
        for lane, reaper in self._reapers.items():
            # Only due timers are read, and a call's timer is not due while its lease lasts.
            times = lease_margin(runtime.settings.lease), timedelta(0)
            await runtime.db.run(partial(reaper.step, *times, partial(self._hold, lane)))

    def _hold(self, lane: SendLane, tenant: Tenant) -> str:
        return self.bulkheads.hold(replace(lane, tenant=tenant) if lane.own else lane) or BUSY

    def _launch(self, bulkhead: Bulkhead, calls: Sequence[Call]) -> list[asyncio.Task[None]]:
        """A task for each request that the provider is to get."""
        size, held = bulkhead.provider.batch_size, ExitStack()
        tasks = [
            asyncio.create_task(self._send(bulkhead, some, bulkhead.enter(some[0].host)))
            for at in range(0, len(calls), size)
            if (some := calls[at : at + size])
        ]
        going = set(tasks)

        def ended(task: asyncio.Task[None]) -> None:
            self._in_flight.discard(task)
            going.discard(task)
            if not going:
                held.close()

        if tasks:
            held.enter_context(self.bulkheads.using(bulkhead))
        self._in_flight |= going
        for task in tasks:
            task.add_done_callback(ended)
        return tasks

    async def _send(self, bulkhead: Bulkhead, calls: Sequence[Call], started_at: float) -> None:
        provider = bulkhead.provider
        if self._runtime.db.clock.now() <= calls[0].start_by:
            outcomes = await call(provider, [each.message for each in calls], calls[0].host)
        else:
            outcomes = [NOT_STARTED] * len(calls)
        # A batch that took any message shows a provider that works.
        telling = next((each for each in outcomes if isinstance(each, Accepted)), outcomes[0])
        outcomes = bulkhead.leave(calls, started_at, outcomes)
        self.bulkheads.stir(bulkhead)
        seconds = time.monotonic() - started_at
        measuring.count(provider.name, telling, seconds)
        for each, outcome in zip(calls, outcomes, strict=True):
            if self._traces:
                measuring.trace(self._traces, each, provider.name, outcome, seconds)
            self._results[each.delivery.priority].add(Result(each, outcome))
