"""The engine on a clock that jumps from timer to timer, and what people can do to it."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from math import inf
from typing import Any
from uuid import UUID

from tidings.config.spec import Config
from tidings.engine import bulk_cancels, cancels, fetches, pauses
from tidings.engine.accept import accept
from tidings.engine.batch import Batch
from tidings.engine.budget import Budget
from tidings.engine.calls import Call, Outlet, Result
from tidings.engine.recipients import changing
from tidings.engine.responding import respond
from tidings.engine.settle import settle
from tidings.engine.stages import STAGES
from tidings.engine.take import take
from tidings.model import documents
from tidings.model.arrival import Verdict
from tidings.model.cancels import Wanted
from tidings.model.consent import Origin
from tidings.model.content import Content
from tidings.model.delivery import Channel, Delivery
from tidings.model.durations import TEN_YEARS
from tidings.model.event import EventIn
from tidings.model.keys import NO_TENANT, Member, Tenant
from tidings.model.lanes import SendLane, Work, send_lane, source_of
from tidings.model.links import Links
from tidings.model.outcomes import Outcome, Receipt, ReceiptKind
from tidings.model.preferences import merged_preferences
from tidings.model.recipient import merged_profile
from tidings.rules.arriving import prepare
from tidings.rules.fetching import Answered, Failed, read
from tidings.rules.settling import apply_receipt
from tidings.simulation import providers
from tidings.simulation.scenario import Following, Mark, Report
from tidings.simulation.world import Record, World

# The order in which lanes that are due at one instant are done. None stands for sending.
_ORDER: list[Work | None] = [Work.RECEIPT, Work.BULK_CANCEL, Work.RESUME, Work.SWEEP]
_ORDER += [Work.PLAN, Work.START, Work.WAKE, Work.RUN]
_ORDER += [Work.FETCH, Work.DIGEST, Work.CAP, None, Work.FALLBACK, Work.FANOUT]

_UNANSWERED = Failed("no source is called here, so give its answer under sources", final=True)


@dataclass(kw_only=True)
class Pipeline:
    world: World
    config: Config
    links: Links
    now: datetime
    only_to: Sequence[str] = ()
    # What a provider answers, where it does not accept.
    faults: dict[str, Outcome] = field(default_factory=dict)
    # What each source answers. One that is not here fails.
    answers: dict[str, Answered | Failed] = field(default_factory=dict)
    # Until then, events are accepted and nothing else is done.
    down_until: datetime | None = None
    # By default without a clock, so that a scenario plays the same on every machine.
    budget: Callable[[], Budget] = lambda: Budget(inf)
    _accepted: int = 0
    # What providers were given. Storage keeps none of it that is sensitive.
    _sent: dict[UUID, Content] = field(default_factory=dict)

    def batch(self) -> AbstractAsyncContextManager[Batch]:
        return self._transaction()

    @asynccontextmanager
    async def _transaction(self) -> AsyncIterator[Batch]:
        async with self.world.transaction(self.now) as storage:
            yield Batch(
                storage=storage,
                rules=self.config.rules,
                links=self.links,
                budget=self.budget(),
                only_to=self.only_to,
            )

    async def run_until(self, end: datetime) -> None:
        while heads := {k: at for k, at in (await self.world.heads()).items() if self._plays(k)}:
            at = max(min(heads.values()), self.now, self.down_until or self.now)
            if at > end:
                break
            self.now = at
            await self._do(min((lane for lane in heads if heads[lane] <= at), key=_turn))
        self.now = end

    async def finish(self) -> None:
        """Run all that is left. Work that would wait for ever stays scheduled."""
        await self.run_until(self.now + 2 * TEN_YEARS)

    async def record(self) -> Record:
        stored = await self.world.record()
        return stored._replace(contents={**stored.contents, **self._sent})

    def _plays(self, lane: str) -> bool:
        return played(lane)

    async def _do(self, name: str) -> None:
        if lane := send_lane(name):
            await self._send(name, lane)
        elif source := source_of(name):
            await self._fetch(name, source)
        else:
            ids = await self.world.consume(name, self.now)
            async with self.batch() as batch:
                await STAGES[name].run(batch, ids)

    async def _fetch(self, lane: str, source: str) -> None:
        ids = await self.world.consume(lane, self.now)
        async with self.batch() as batch:
            questions = await fetches.ask(batch, ids)
        answers = {each.run: self._answer(source, each) for each in questions}
        async with self.batch() as batch:
            await fetches.record(batch, answers)

    def _answer(self, source: str, question: fetches.Question) -> Answered | Failed:
        return self.answers.get(source, _UNANSWERED)

    async def _send(self, name: str, lane: SendLane) -> Sequence[UUID]:
        """Gives the deliveries that were due."""
        ids = await self.world.consume(name, self.now)
        async with self.batch() as batch:
            calls, _ = await take(batch, lane, self._outlet(lane), ids)
        self._keep(calls)
        if results := [Result(each, self._call(each)) for each in calls]:
            async with self.batch() as batch:
                await settle(batch, results, usable=lambda _: True)
        return ids

    def _outlet(self, lane: SendLane) -> Outlet | None:
        return providers.outlet_of(self.config, lane)

    def _keep(self, calls: Sequence[Call]) -> None:
        self._sent |= {each.delivery.id: each.message.content for each in calls}

    def _call(self, call: Call) -> Outcome:
        return providers.answer(call, self.faults)

    def answer_with(self, answers: Mapping[str, object]) -> None:
        """By source: an object, or else it is unavailable."""
        for name, each in answers.items():
            body = documents.dump(each).encode()
            self.answers[name] = (
                read(body) if isinstance(each, dict) else Failed("it is unavailable")
            )

    async def emit(self, event: EventIn) -> None:
        named = event if event.id else event.model_copy(update={"id": f"#{self._accepted + 1}"})
        arrival = prepare(self.config.rules, self.links.keyring, named, self.now)
        async with self.batch() as batch:
            self._accepted += (await accept(batch, [arrival])).count(Verdict.ACCEPTED)

    async def cancel_event(self, tenant: Tenant, id: str) -> None:
        record = await self.world.record()
        named = (seq for seq, each in record.event_ids.items() if each == id)
        async with self.batch() as batch:
            for seq in (seq for seq in named if record.tenants[seq] == tenant):
                await cancels.cancel_event(batch, seq)

    async def cancel_key(self, tenant: Tenant, key: str, recipient: str | None) -> None:
        async with self.batch() as batch:
            await cancels.cancel_key(batch, tenant, key, recipient)

    async def cancel_events(self, wanted: Wanted) -> None:
        async with self.batch() as batch:
            await bulk_cancels.cancel_events(batch, wanted)

    async def pause_rule(self, name: str, *, paused: bool) -> None:
        async with self.batch() as batch:
            await pauses.switch(batch, name, paused=paused)

    async def change_recipient(
        self, member: Member, profile: Mapping[str, Any], preferences: Mapping[str, Any]
    ) -> None:
        async with self.batch() as batch, changing(batch, [member]) as locked:
            each = locked[member]
            each.profile = merged_profile(each.profile, self.links.keyring.seal_profile(profile))
            each.choose(merged_preferences(each.preferences, preferences), Origin("scenario"))
            each.joins = bool(member.tenant)

    async def mark(self, reader: Member, mark: Mark, event_id: str | None = None) -> int:
        """Mark what has gone to them in that tenant so far, and count what it applies to."""
        record = await self.world.record()
        ids = [
            each.id
            for each in record.deliveries
            if (each.tenant, each.recipient) == reader
            and each.sent_at
            and event_id in (None, record.event_ids[each.event_seq])
            and (each.channel is Channel.INBOX or mark not in ("seen", "read"))
            and (each.channel is Channel.EMAIL or mark != "opened")
        ]
        async with self.batch() as batch:
            for delivery in await batch.storage.lock_deliveries(ids):
                learn(delivery, mark, self.now)
                batch.changes.changed.append(delivery)
            await batch.write()
        return len(ids)

    async def watch(self, reader: Member, until: datetime) -> None:
        async with self.batch() as batch:
            batch.changes.presence[reader] = until
            await batch.write()

    async def follow(self, wanted: Following) -> bool:
        """Use the link in the latest message of theirs that holds one, if any does."""
        record = await self.record()
        sent = [
            (each.sent_at, each.event_seq, each.id)
            for each in record.deliveries
            if (each.tenant, each.recipient or each.address) == (wanted.tenant or "", wanted.to)
            and each.sent_at
            and each.id in record.contents
            and wanted.event in (None, record.event_ids[each.event_seq])
        ]
        for *_, id in sorted(sent, reverse=True):
            for link in self.links.actions_in(documents.dump(record.contents[id].to_json())):
                if link.type == wanted.type:
                    async with self.batch() as batch:
                        await respond(batch, link)
                    return True
        return False

    async def receive(self, report: Report) -> bool:
        """Apply a receipt. False if no provider has been given such a message."""
        record = await self.world.record()
        sent = [
            (each.sent_at, each.event_seq, each.id)
            for each in record.deliveries
            if each.sent_at
            and each.provider
            and each.tenant == (report.tenant or NO_TENANT)
            and report.to in (each.recipient, each.address)
            and report.channel in (None, each.channel)
            and report.provider in (None, each.provider)
            and report.event in (None, record.event_ids[each.event_seq])
        ]
        if not sent:
            return False
        kind = ReceiptKind.DELIVERED if report.says == "delivered" else ReceiptKind.SOFT_BOUNCE
        async with self.batch() as batch:
            for delivery in await batch.storage.lock_deliveries([max(sent)[-1]]):
                learn(delivery, kind, self.now)
                batch.changes.changed.append(delivery)
            await batch.write()
        return True


@lru_cache(1024)
def played(lane: str) -> bool:
    """Housekeeping changes no outcome, and is left undone."""
    return lane in STAGES or send_lane(lane) is not None or source_of(lane) is not None


@lru_cache(1024)
def _turn(lane: str) -> tuple[int, str]:
    return _ORDER.index(None if send_lane(lane) else Work(lane.partition(".")[0])), lane


def learn(delivery: Delivery, what: Mark | ReceiptKind, now: datetime) -> None:
    """Apply its reader's mark, or its provider's receipt."""
    if what in ("seen", "read"):
        delivery.seen_at = delivery.seen_at or now
        delivery.read_at = delivery.read_at or (now if what == "read" else None)
    else:
        apply_receipt(delivery, delivery.provider or "", Receipt(kind=ReceiptKind(what)), now)
