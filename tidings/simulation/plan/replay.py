"""One config's play of stored traffic, on the virtual clock."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import fields
from datetime import datetime
from decimal import Decimal
from functools import lru_cache, partial
from heapq import heappop, heappush
from itertools import groupby
from operator import attrgetter
from uuid import UUID

from tidings.config.spec import Config
from tidings.engine import cancels
from tidings.engine.accept import accept
from tidings.engine.batch import Batch
from tidings.engine.calls import Call, Outlet
from tidings.engine.changes import Changes
from tidings.engine.fetches import Question
from tidings.model import documents
from tidings.model.cancels import Tombstone
from tidings.model.delivery import Delivery
from tidings.model.keys import NO_TENANT
from tidings.model.lanes import SendLane, Timer, Work
from tidings.model.outcomes import Accepted, Outcome, Refused
from tidings.model.traffic import TrafficEvent, TrafficOutcome
from tidings.rules.fetching import Answered, Failed
from tidings.rules.run_steps import Fetch, thaw
from tidings.simulation import providers
from tidings.simulation.pipeline import Pipeline, learn, played
from tidings.simulation.plan import recorded
from tidings.simulation.plan.directory import Directory
from tidings.simulation.plan.recorded import Recorded
from tidings.simulation.plan.storage import Streaming
from tidings.simulation.plan.tally import Tally
from tidings.simulation.playing import OFFLINE_LINKS
from tidings.simulation.world import InMemory

# Ended work is let go whenever this much has gathered, or an eighth of what is under way.
_GATHERED = 2000
_NEWS = Work.RECEIPT.lane()
_NOT_RECORDED = Failed("no answer was recorded", final=True)
_REFUSED = Refused("The provider did not take the real message.")
_PARTS = attrgetter(*(each.name for each in fields(Changes)))


class _Reused(Batch):
    """Each event takes several batches, and making them anew adds up."""

    async def write(self) -> None:
        await self.storage.write(self.changes)
        for part in filter(None, _PARTS(self.changes)):
            part.clear()


class Replay(Pipeline):
    def __init__(
        self,
        config: Config,
        directory: Directory,
        real: Mapping[int, Recorded],
        since: datetime,
        until: datetime,
    ) -> None:
        """`real` holds what is recorded of each event, by its seq."""
        self._storage = Streaming(OFFLINE_LINKS.keyring, since, directory)
        world = InMemory(self._storage)
        super().__init__(world=world, config=config, links=OFFLINE_LINKS, now=since)
        self.tables, self.tally, self._real = world.tables, Tally(until), real
        # By rule: the fetches for which there was no answer.
        self.unanswered: Counter[str] = Counter()
        self._costs: dict[UUID, Decimal] = {}
        # What is yet to be learnt of each delivery, latest first.
        self._news: dict[UUID, list[recorded.News]] = {}
        self._stops: list[tuple[datetime, int, str]] = []
        self._limit = _GATHERED
        self._outlets = lru_cache(1024)(partial(providers.outlet_of, config))
        self._batch = _Reused(
            storage=self._storage, rules=config.rules, links=self.links, budget=self.budget()
        )

    def batch(self) -> AbstractAsyncContextManager[Batch]:
        self._storage.now = self.now
        self._batch.budget.renew()
        self._batch.stopped_by.clear()
        return nullcontext(self._batch)

    async def play(self, events: Sequence[TrafficEvent]) -> None:
        """Those that were accepted together are so again."""
        for at, group in groupby(events, lambda each: each.accepted_at):
            together = list(group)
            await self._run_with_stops(max(at, self.now))
            self._storage.coming += (each.seq for each in together)
            async with self.batch() as batch:
                await accept(batch, [recorded.arrival_of(batch.rules, e) for e in together])
            for each in together:
                for stop in each.stops:
                    heappush(self._stops, (stop.at, each.seq, stop.recipient or ""))

    async def end(self) -> None:
        await self._run_with_stops(max([self.now, *(at for at, *_ in self._stops)]))
        await self.finish()
        self.let_go()

    async def _run_with_stops(self, end: datetime) -> None:
        while self._stops and self._stops[0][0] <= end:
            at, seq, recipient = heappop(self._stops)
            await self.run_until(max(at, self.now))
            if not (event := self.tables.events.get(seq)):
                continue
            async with self.batch() as batch:
                if recipient:
                    # Its real place in the order is not known, so it stops no later event.
                    tombstone = Tombstone(event.key or "", recipient, "", event.tenant, seq + 1)
                    batch.changes.cancel([tombstone], self.now)
                    await batch.write()
                else:
                    await cancels.cancel_event(batch, seq)
        await self.run_until(end)

    def _plays(self, lane: str) -> bool:
        return lane == _NEWS or played(lane)

    async def _do(self, name: str) -> None:
        await (self._learn() if name == _NEWS else super()._do(name))
        if self._storage.size() > self._limit:
            self.let_go()

    def let_go(self) -> None:
        """Count what has ended, and forget it."""
        tables, self._storage.now = self.tables, self.now
        for each in self._storage.take_ended():
            self.tally.count(each, tables.events[each.event_seq], self._costs.pop(each.id, None))
            self._news.pop(each.id, None)
        for decision in tables.decisions:
            if event := tables.events.get(decision.event_seq):
                self.tally.decide(decision, event)
        tables.decisions.clear()
        tables.timers.keep_only(self._plays)
        self._storage.forget(self.config.rules)
        size = self._storage.size()
        self._limit = size + max(_GATHERED, size // 8)

    def _like(self, delivery: Delivery) -> TrafficOutcome | None:
        real = self._real.get(delivery.event_seq)
        return real.like(delivery, self.now) if real else None

    def _answer(self, source: str, question: Question) -> Answered | Failed:
        run = self.tables.runs.by_id[question.run]
        step, real = thaw(run.steps)[run.position], self._real.get(run.event_seq)
        name = step.name if isinstance(step, Fetch) else ""
        if not real or (data := real.answers.get((run.target.id, name))) is None:
            self.unanswered[run.rule] += 1
            return _NOT_RECORDED
        return Answered(data, len(documents.dump(data)))

    def _call(self, call: Call) -> Outcome:
        delivery, real = call.delivery, self._like(call.delivery)
        if real and not real.sent_at and real.failed_at and real.provider == call.outlet.name:
            return _REFUSED
        outcome = super()._call(call)
        if call.cost and isinstance(outcome, Accepted):
            self._costs[delivery.id] = call.cost
        return outcome

    async def _send(self, name: str, lane: SendLane) -> Sequence[UUID]:
        ids = await super()._send(name, lane)
        for each in await self._storage.lock_deliveries(ids) if self._real else ():
            # Only a run with further steps or channels can ask what became of it.
            if each.run_id and each.sent_at and (real := self._like(each)):
                self._expect(each.id, sorted(recorded.news_of(real, each), reverse=True))
        return ids

    def _outlet(self, lane: SendLane) -> Outlet | None:
        return self._outlets(lane)

    def _keep(self, calls: Sequence[Call]) -> None:
        """Nobody reads what is sent."""

    def _expect(self, id: UUID, news: list[recorded.News]) -> None:
        if news:
            self._news[id] = news
            self.tables.timers.put([Timer(id, _NEWS, news[-1][0], NO_TENANT)])

    async def _learn(self) -> None:
        ids = await self.world.consume(_NEWS, self.now)
        learnt = await self._storage.lock_deliveries(ids)
        for each in learnt:
            learn(each, self._news[each.id].pop()[1], self.now)
        self.tables.write(Changes(changed=learnt), self.now)
        for each in learnt:
            self._expect(each.id, self._news.pop(each.id))
