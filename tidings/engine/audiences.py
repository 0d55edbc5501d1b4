"""Whom a broadcast reaches next: its `to`, then its topics' members by id; or all by local time."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import Any

from tidings.engine.batch import Batch
from tidings.model.broadcast import Broadcast, Chunk, Topic, Window
from tidings.model.cancels import Tombstone
from tidings.model.event import Event, topics_of
from tidings.model.keys import Member
from tidings.model.recipient import Recipient, Target
from tidings.model.run import Decision, Why
from tidings.model.times import in_sentence, zone
from tidings.rules import pacing
from tidings.rules.context import described
from tidings.rules.effects import Effects
from tidings.rules.ruleset import RuleSet

_SORTED_AT_ONCE = 2000
_CHUNK_SIZE, _CHUNKS_AT_ONCE = 200, 10


def _effects(rules: RuleSet, event: Event) -> Effects:
    return Effects(rules.match(event.type), event.tenant, described(event))


def concerns_members(rules: RuleSet, event: Event) -> bool:
    """Whether it stops or wakes runs by recipient, which acceptance could not do for a topic."""
    return "topic" in (event.fanout or {}) and _effects(rules, event).by_recipient


class Audience:
    """Lives for one transaction, and moves the broadcast's cursor as it reads."""

    def __init__(self, batch: Batch, event: Event, broadcast: Broadcast) -> None:
        self._batch, self._storage = batch, batch.storage
        self._event, self._broadcast = event, broadcast
        fanout = event.fanout or {}
        self._topics = [Topic(name, event.tenant) for name in topics_of(fanout)]
        self._local: str | None = fanout.get("send_at_local")
        # Whom the topics leave out. Those in `to` have their turn by themselves.
        self._excluded = {*fanout.get("exclude", ()), *event.named}
        if event.actor and event.actor.id:
            self._excluded.add(event.actor.id)
        self._started = event.started
        # What `take` last gave, as members' ids or places in `to`, and when those were due.
        self._taken: list[Any] = []
        self._taken_due = event.due_at

    async def count(self) -> int:
        members = await self._storage.count_members(self._topics) if self._topics else 0
        return len(self._event.targets) + members - len(await self._among(self._excluded))

    async def sort_by_local_time(self) -> bool:
        """Put a page of members into chunks by due time. False if there is none to put."""
        if self._local is None or self._broadcast.listed:
            return False
        named = () if self._broadcast.cursor else self._event.targets
        members: dict[str | int, Target] = dict(enumerate(named))
        members |= {id: Target(id) for id in await self._read(_SORTED_AT_ONCE)}
        tenant = self._event.tenant
        zones = await self._storage.zones(tenant, [e.id for e in members.values() if e.id])
        account = (await self._storage.accounts([tenant]))[tenant]
        rules, stored = self._batch.rules, {}
        if rules.defaults.timezone_from:
            ids = {each.id for each in members.values() if each.id and not zones.get(each.id)}
            stored = await self._storage.recipients({Member(tenant, id) for id in ids})

        due = defaultdict(list)
        for member, target in members.items():
            name = (target.overlay or {}).get("timezone") or zones.get(target.id or "")
            tz = zone(name) if name else rules.zone_of(Recipient.of(target, stored, account))
            due[pacing.local_due(self._local, tz, self._event.due_at)].append(member)
        self._batch.changes.new_chunks += (
            Chunk(self._event.seq, due_at, some[start : start + _CHUNK_SIZE])
            for due_at, some in due.items()
            for start in range(0, len(some), _CHUNK_SIZE)
        )
        return True

    async def next_due(self) -> datetime | None:
        """None when nobody is left."""
        if self._local is None:
            return None if self._broadcast.listed else self._event.due_at
        await self._batch.write()
        chunks = await self._storage.chunks(self._event.seq, 1)
        return chunks[0].due_at if chunks else None

    async def pass_over(self, due_at: datetime) -> bool:
        """Drop some of those who are due first, if their schedule was not running at their time."""
        if Window.of(self._event.fanout or {}).holds(due_at):
            return False
        count = len(await self._from_chunks(_SORTED_AT_ONCE))
        detail = (
            f"Its schedule was not running at {in_sentence(due_at)}, which was the time for "
            f"{count} of its recipients."
        )
        self._batch.changes.decisions.append(
            Decision(self._event.seq, None, None, Why.TOO_LATE, detail)
        )
        return True

    async def take(self, limit: int) -> list[Target]:
        """Some of those who are due first."""
        targets = self._event.targets
        if self._local is None:
            self._taken = list(range(self._started, len(targets))[:limit])
            self._taken += await self._read(limit - len(self._taken))
        else:
            taken = await self._from_chunks(limit)
            staying = await self._among([each for each in taken if isinstance(each, str)])
            self._taken = [each for each in taken if isinstance(each, int) or each in staying]
        return [targets[each] if isinstance(each, int) else Target(each) for each in self._taken]

    def keep_only(self, count: int) -> None:
        """Give back all but the first `count` of those just taken."""
        kept, rest, changes = self._taken[:count], self._taken[count:], self._batch.changes
        if self._local is not None:
            changes.new_chunks += [Chunk(self._event.seq, self._taken_due, rest)] if rest else []
            return
        if named := sum(isinstance(each, int) for each in kept):
            changes.started[self._event.seq] = self._started + named
        if rest:
            self._broadcast.cursor = kept[-1] if len(kept) > named else ""
            self._broadcast.listed = False

    async def _among(self, ids: Collection[str]) -> set[str]:
        """Those that are in any of the topics."""
        found: set[str] = set()
        for topic in self._topics:
            found |= await self._storage.members_among(topic, ids)
        return found

    async def _next_members(self, limit: int) -> list[str]:
        """One cursor serves all the topics, so whoever is in several comes up once."""
        found: set[str] = set()
        for topic in self._topics:
            found.update(await self._storage.members(topic, self._broadcast.cursor, limit))
        return sorted(found)[:limit]

    async def _from_chunks(self, limit: int) -> list[Any]:
        chunks = await self._storage.chunks(self._event.seq, _CHUNKS_AT_ONCE)
        self._taken_due = chunks[0].due_at
        taken: list[Any] = []
        for chunk in chunks:
            if chunk.due_at == self._taken_due and (room := limit - len(taken)):
                taken += chunk.members[:room]
                trimmed = chunk._replace(members=chunk.members[room:])
                self._batch.changes.trimmed_chunks.append(trimmed)
        return taken

    async def _read(self, limit: int) -> list[str]:
        batch, broadcast, event = self._batch, self._broadcast, self._event
        ids: list[str] = []
        while len(ids) < limit and not broadcast.listed:
            # One more than is wanted shows whether these are the last.
            wanted = limit - len(ids)
            page = await self._next_members(wanted + 1)
            broadcast.listed, page = len(page) <= wanted, page[:wanted]
            broadcast.cursor = page[-1] if page else broadcast.cursor
            ids += [id for id in page if id not in self._excluded]

        effects = await batch.budget.do(_effects, batch.rules, event)
        batch.changes.call(effects.calls(ids, members=True), event, event.seq, event.accepted_at)
        if tombstones := [Tombstone(*e, event.seq) for e in effects.cancels(ids, members=True)]:
            # Before the members' own runs start, which may want the dedupe keys that this frees.
            batch.changes.cancel(tombstones, batch.now)
            await batch.write()
        return ids
