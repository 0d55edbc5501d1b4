"""Whom a broadcast reaches next: a topic's members by id, or anybody by their local time."""

from collections import defaultdict
from datetime import datetime

from tidings.db.transaction import Transaction
from tidings.model.broadcast import Broadcast
from tidings.model.event import Event
from tidings.model.recipient import Target
from tidings.model.times import zone
from tidings.rules import arriving, pacing
from tidings.rules.ruleset import Match, RuleSet
from tidings.store import broadcasts, tombstones, topics
from tidings.store.tombstones import Subject

_SORTED_AT_ONCE = 2000


def cancels_members(match: Match, event: Event) -> bool:
    """Whether it stops runs by recipient, which acceptance could not do for a topic."""
    return "topic" in (event.fanout or {}) and any(
        recipient for _, recipient, _ in arriving.cancels(match, event.key, ["anybody"])
    )


class Audience:
    """Lives for one transaction, and moves the broadcast's cursor as it reads."""

    def __init__(self, tx: Transaction, rules: RuleSet, event: Event, broadcast: Broadcast) -> None:
        self._tx, self._rules, self._event, self._broadcast = tx, rules, event, broadcast
        fanout = event.fanout or {}
        self._topic: str | None = fanout.get("topic")
        self._local: str | None = fanout.get("send_at_local")
        self._excluded = set(fanout.get("exclude", ()))

    async def count(self) -> int:
        if self._topic is None:
            return len(self._event.targets)
        excluded = await topics.among(self._tx, self._topic, self._excluded)
        return await topics.count(self._tx, self._topic) - len(excluded)

    async def sort_by_local_time(self) -> bool:
        """Put a page of members into chunks by due time. False if there is none to put."""
        if self._local is None or self._broadcast.listed:
            return False
        members: dict[str | int, Target]
        if self._topic is None:
            members, self._broadcast.listed = dict(enumerate(self._event.targets)), True
        else:
            members = {id: Target(id) for id in await self._read(self._topic, _SORTED_AT_ONCE)}
        zones = await broadcasts.zones(self._tx, [each.id for each in members.values() if each.id])
        due = defaultdict(list)
        for member, target in members.items():
            name = (target.overlay or {}).get("timezone") or zones.get(target.id or "")
            tz = zone(name or self._rules.defaults.timezone)
            due[pacing.local_due(self._local, tz, self._event.due_at)].append(member)
        await broadcasts.add_chunks(self._tx, self._event.seq, due)
        return True

    async def next_due(self) -> datetime | None:
        """None when nobody is left."""
        if self._local is None:
            return None if self._broadcast.listed else self._event.due_at
        chunks = await broadcasts.first_chunks(self._tx, self._event.seq, 1)
        return chunks[0].due_at if chunks else None

    async def take(self, limit: int) -> list[Target]:
        """Some of those who are due first."""
        tx, seq, topic = self._tx, self._event.seq, self._topic
        if topic is not None and self._local is None:
            return [Target(id) for id in await self._read(topic, limit)]
        chunks = await broadcasts.first_chunks(tx, seq)
        together = [chunk for chunk in chunks if chunk.due_at == chunks[0].due_at]
        members = await broadcasts.take_members(tx, seq, together, limit)
        if topic is None:
            return [self._event.targets[place] for place in members]
        staying = await topics.among(tx, topic, members)
        return [Target(id) for id in members if id in staying]

    async def _read(self, topic: str, limit: int) -> list[str]:
        broadcast, event = self._broadcast, self._event
        ids: list[str] = []
        while len(ids) < limit and not broadcast.listed:
            # One more than is wanted shows whether these are the last.
            wanted = limit - len(ids)
            page = await topics.page(self._tx, topic, broadcast.cursor, wanted + 1)
            broadcast.listed, page = len(page) <= wanted, page[:wanted]
            broadcast.cursor = page[-1] if page else broadcast.cursor
            ids += [id for id in page if id not in self._excluded]
        patterns = arriving.cancels(self._rules.match(event.type), event.key, ids)
        await tombstones.write(self._tx, (Subject(*p, event.seq) for p in patterns if p[1]))
        return ids
