"""What the rules need to know about a batch of runs or deliveries, in a few reads."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self
from uuid import UUID

from tidings.engine import cancels
from tidings.engine.batch import Batch
from tidings.engine.cancels import Subject
from tidings.model.actor import Actor
from tidings.model.awaiting import Kept
from tidings.model.delivery import Delivery
from tidings.model.event import Event
from tidings.model.extras import Extra, digested_of, target_of
from tidings.model.keys import Member, Tenant
from tidings.model.recipient import Recipient, Target
from tidings.model.run import SHOWN_MEMBERS, Digested, Marks, Run, State
from tidings.model.tenant import Account
from tidings.rules import presence
from tidings.rules.context import Context

_NO_MARKS = Marks()
# Digests' members are read this many at a time.
_PAGE = 2000
# A digest shows no more of its latest events than fit in this.
SHOWN_BYTES = 16 * 2**20


@dataclass(slots=True, eq=False)
class Need:
    """What a run and a delivery have in common."""

    event_seq: int
    tenant: Tenant
    target: Target
    rule: str
    # A run's id and a position in it, if what became of its earlier deliveries matters.
    step: tuple[UUID, int] | None = None
    digested: Digested | None = None
    started_under: int | None = None
    results: Mapping[str, Kept] | None = None
    # For what a step sends to someone else: the recipient whose run it is.
    owner: str | None = None
    reads_online: bool = False

    @classmethod
    def of(cls, work: Run | Delivery) -> Self:
        if isinstance(work, Run):
            step = (work.family, work.position) if work.position else None
            need = cls(work.event_seq, work.tenant, work.target, work.rule, step, work.digested)
            need.started_under = work.config_version
            need.reads_online = presence.read_by(work.steps)
            results = work.state.get(State.RESULTS)
            need.owner = work.state[State.PARENT][1] if State.PARENT in work.state else None
        else:
            run_id, extras = work.run_id, work.extras
            step = (run_id, extras[Extra.POSITION]) if run_id and Extra.WHEN in extras else None
            need = cls(work.event_seq, work.tenant, target_of(work), work.rule, step)
            need.digested, need.owner = digested_of(work), extras.get(Extra.OWNER)
            results = extras.get(Extra.RESULTS)
            need.reads_online = presence.VARIABLE in extras.get(Extra.WHEN, "")
        need.results = Kept.all_from_json(results) if results else None
        return need

    def subjects(self, event: Event) -> list[Subject]:
        """A cancel that stops any of these stops it."""
        whose = (self.target.id, self.owner) if self.owner else (self.target.id,)
        return [Subject.of(event, each, self.rule) for each in whose]

    @property
    def members(self) -> tuple[int, ...]:
        return self.digested.members if self.digested else (self.event_seq,)


class Facts:
    """Small data comes with its event. Large data is read when an item that needs it is reached."""

    def __init__(self, batch: Batch, known: Iterable[Event]) -> None:
        self._batch = batch
        self.events = {event.seq: event for event in known}
        self.accounts: dict[Tenant, Account] = {}
        self._recipients: dict[Member, Recipient] = {}
        self._actors_read: set[Member] = set()
        self._marks: dict[tuple[UUID, int], Marks] = {}
        self._streams: Mapping[str, Mapping[Tenant, datetime]] = {}
        self._stopped: set[Subject] = set()
        self._unread: set[Need] = set()
        self._results: dict[UUID, Mapping[str, Any]] = {}

    @classmethod
    async def gather(
        cls, batch: Batch, needs: Sequence[Need], known: Iterable[Event] = (), *, data: bool = True
    ) -> Self:
        """`known` are events that the caller has read in this transaction."""
        facts, storage = cls(batch, known), batch.storage
        if seqs := {need.event_seq for need in needs} - facts.events.keys():
            up_to = batch.budget.share(len(seqs)) if data else 0
            facts.events |= await storage.events(seqs, up_to=up_to)
        room, first = _PAGE, []
        for need in needs:
            if need.digested and (room := room - len(need.members)) < 0:
                facts._unread.add(need)
            else:
                first.append(need)
        # Most work speaks for one event, which has no actor and which no cancel has followed.
        first = [need for need in first if not facts._is_plain(need)]
        await facts._read_members(first)
        facts.accounts = await storage.accounts({need.tenant for need in needs})
        people = {Member(n.tenant, n.target.id) for n in needs if n.target.id is not None}
        facts._actors_read = {each for need in first for each in facts._acting(need)}
        if people := people | facts._actors_read:
            facts._recipients = await storage.recipients(people)
        if readers := {n.target.id for n in needs if n.reads_online and n.target.id}:
            facts._streams = await storage.presence(readers)
        if steps := {need.step for need in needs if need.step}:
            by_run = await storage.marks({id for id, _ in steps})
            facts._marks = {(id, at): _before(at, by_run.get(id, ())) for id, at in steps}
        if data and (kept := [k for need in needs if need.results for k in need.results.values()]):
            await facts._read_results([k for k in kept if k.size <= batch.budget.share(len(kept))])
        return facts

    def _is_plain(self, need: Need) -> bool:
        event = self.events.get(need.event_seq)
        return not (need.digested or (event and (event.actor or event.precedes_a_cancel)))

    async def _read_results(self, kept: Sequence[Kept]) -> None:
        if ids := {each.id for each in kept}:
            # One that has been erased is empty.
            self._results |= {id: {} for id in ids} | {**await self._batch.storage.results(ids)}

    def _unread_results(self, need: Need) -> list[Kept]:
        return [each for each in (need.results or {}).values() if each.id not in self._results]

    async def _read_members(self, needs: Sequence[Need]) -> None:
        pairs = [(need, seq) for need in needs for seq in need.members]
        for start in range(0, len(pairs), _PAGE):
            page = pairs[start : start + _PAGE]
            if seqs := {seq for need, seq in page if need.digested} - self.events.keys():
                self.events |= await self._batch.storage.events(seqs, up_to=0)
            suspects = (
                subject
                for need, seq in page
                if (event := self.events.get(seq)) and event.precedes_a_cancel
                for subject in need.subjects(event)
            )
            self._stopped |= await cancels.stopped(self._batch, suspects)

    async def live(self, need: Need) -> list[Event]:
        """Those of the events that it speaks for which are not cancelled, oldest first."""
        if need in self._unread:
            self._unread.remove(need)
            await self._read_members([need])
        stopped = self._stopped
        return [
            event
            for seq in need.members
            if (event := self.events.get(seq))
            and not event.cancelled
            and (not stopped or stopped.isdisjoint(need.subjects(event)))
        ]

    def weight(self, need: Need, *, members: bool) -> int:
        """The bytes that `load` would read."""
        size = sum(event.size for event in self._wanted(need, members) if not event.loaded)
        return (
            size + sum(each.size for each in self._unread_results(need)) if need.results else size
        )

    async def load(self, need: Need, *, members: bool) -> None:
        """Read its event's data, and with `members` that of the events which its digest shows."""
        if sizes := {e.seq: e.size for e in self._wanted(need, members) if not e.loaded}:
            self.events |= await self._batch.storage.events(sizes)
            await self._batch.budget.rest(sum(sizes.values()))
        if need.results:
            await self._read_results(self._unread_results(need))
        # A digest that was read late, or has lost members, may show actors that are not read yet.
        if need.digested and (actors := self._acting(need) - self._actors_read):
            self._actors_read |= actors
            self._recipients |= await self._batch.storage.recipients(actors)

    async def load_small(self, digests: Iterable[Need]) -> None:
        """Read the small events that these digests show at once, which `load` would do by one."""
        shown = {e.seq: e for n in digests for e in self._wanted(n, members=True) if not e.loaded}
        up_to = self._batch.budget.share(len(shown))
        if seqs := [seq for seq, event in shown.items() if event.size <= up_to]:
            self.events |= await self._batch.storage.events(seqs)

    def unload(self, need: Need) -> None:
        """Let go of large data that no other item of the batch will want."""
        event = self.events[need.event_seq]
        event.data, event.loaded = None, False

    def _wanted(self, need: Need, members: bool) -> Iterator[Event]:
        if members and need.digested:
            yield from self._shown(need.digested)
        elif event := self.events.get(need.event_seq):
            yield event

    def _shown(self, digested: Digested) -> list[Event]:
        shown = [self.events[seq] for seq in digested.shown if seq in self.events]
        size = sum(event.size for event in shown)
        while size > SHOWN_BYTES:
            size -= shown.pop(0).size
        return shown

    def _actors(self, need: Need) -> list[Actor]:
        """Those of the events that it speaks for, each once and latest first."""
        events = filter(None, map(self.events.get, reversed(need.members)))
        return list({each.actor.subject: each.actor for each in events if each.actor}.values())

    def _acting(self, need: Need) -> set[Member]:
        """The recipients whom its context can show as actors. Each shown event has at most one."""
        return {Member(need.tenant, a.id) for a in self._actors(need)[:SHOWN_MEMBERS] if a.id}

    def expiry(self, need: Need) -> datetime | None:
        return last_expiry(self.events[seq] for seq in need.members if seq in self.events)

    def context(self, need: Need) -> Context:
        """For work that is not cancelled."""
        event, digested = self.events[need.event_seq], need.digested
        kept, streams = need.results or {}, self._streams.get(need.target.id or "")
        return Context(
            self._batch.rules,
            event,
            Recipient.of(need.target, self._recipients, self.accounts[need.tenant]),
            self._marks[need.step] if need.step else _NO_MARKS,
            digested.count if digested else 1,
            self._shown(digested) if digested else (),
            self.expiry(need) if digested else event.expires_at,
            need.started_under,
            results={name: e.variable(self._results.get(e.id, {})) for name, e in kept.items()},
            sensitive_results=bool(kept) and any(each.sensitive for each in kept.values()),
            actors=self._actors(need) if digested or event.actor else (),
            people=self._recipients,
            online=streams is not None
            and presence.is_online(streams, need.tenant, self._batch.now),
        )


def last_expiry(events: Iterable[Event]) -> datetime | None:
    """When all of them will have expired, if they ever will."""
    times = [event.expires_at for event in events]
    return max(filter(None, times)) if times and all(times) else None


def _before(position: int, made: Iterable[tuple[int, Marks]]) -> Marks:
    earlier = [marks for at, marks in made if at < position]
    return Marks(*map(any, zip(*earlier, strict=True)))
