"""The engine's storage in memory. Only one stage runs at a time, so a lock is just a read."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from heapq import nlargest, nsmallest
from itertools import count
from operator import attrgetter
from typing import Any
from uuid import UUID

from tidings.engine.changes import Changes, Spend
from tidings.model.actor import actor_of
from tidings.model.arrival import Arrival
from tidings.model.awaiting import Signal
from tidings.model.broadcast import EVERYBODY, Broadcast, Chunk, Topic
from tidings.model.cancels import BulkCancel, Found, Pattern, Sweep, Unswept
from tidings.model.content import Attachment
from tidings.model.delivery import (
    MAY_HAVE_ARRIVED,
    PENDING,
    Channel,
    Delivery,
    Priority,
    Reason,
    Status,
)
from tidings.model.devices import Handle
from tidings.model.event import Event
from tidings.model.extras import Extra
from tidings.model.keyring import Keyring
from tidings.model.keys import NO_TENANT, Key, Member, Tenant
from tidings.model.lanes import Work, beside, event_timer
from tidings.model.pauses import Held
from tidings.model.recipient import Recipient, Stored, targets_of
from tidings.model.replies import Sent
from tidings.model.run import Digest, Holder, Marks, Run, State
from tidings.model.tenant import NO_ACCOUNT, Account
from tidings.rules.caps import InLine, Meter
from tidings.simulation.memory_tables import Row, Rows, Tables


class Memory:
    """`engine/storage.py` says what each method means."""

    def __init__(
        self, keyring: Keyring, now: datetime, topics: Mapping[str, Sequence[str]]
    ) -> None:
        self.now, self.tables, self._keyring = now, Tables(), keyring
        self._topics = {name: sorted(set(ids)) for name, ids in topics.items()}
        self._seqs = count(1)
        self._fingerprints: dict[tuple[str, str], bytes] = {}
        # Events' seqs within each tenant: by key, and by their one recipient.
        self._seqs_of: defaultdict[tuple[Tenant, str, str], list[int]] = defaultdict(list)

    async def write(self, changes: Changes) -> None:
        self.tables.write(changes, self.now)

    async def add_events(self, arrivals: Sequence[Arrival]) -> list[int | bytes]:
        found: list[int | bytes] = []
        for each in arrivals:
            # A repeat uses up a number too, as it does in the database. Ids depend on them.
            seq = next(self._seqs)
            found.append(self._fingerprints.get((each.id, each.source), seq))
            if found[-1] == seq:
                self._fingerprints[each.id, each.source] = each.fingerprint
                self._add_event(seq, each)
        return found

    def _add_event(self, seq: int, arrival: Arrival) -> None:
        targets = targets_of(arrival.recipient, arrival.targets)
        self._seqs_of[arrival.tenant, arrival.key or "", ""].append(seq)
        self._seqs_of[arrival.tenant, "", arrival.recipient or ""].append(seq)
        self.tables.events[seq] = Event(
            seq=seq,
            id=arrival.id,
            tenant=arrival.tenant,
            type=arrival.type,
            accepted_at=self.now,
            due_at=arrival.due_at,
            key=arrival.key,
            actor=actor_of(arrival.actor, arrival.actor_profile),
            tags=arrival.tags or (),
            named=() if arrival.fanout is None else {each.id for each in targets if each.id},
            size=arrival.data_size,
            data=arrival.event.data or {},
            targets=targets,
            fanout=arrival.fanout,
            broadcast=arrival.fanout is not None,
            expires_at=arrival.expires_at,
            priority=arrival.priority,
            sensitive=arrival.sensitive,
        )

    async def next_seq(self) -> int:
        return next(self._seqs)

    async def events(
        self, seqs: Collection[int], *, up_to: int | None = None, whole: bool = False
    ) -> dict[int, Event]:
        tables, found = self.tables, {}
        for seq in seqs:
            if event := tables.events.get(seq):
                event.precedes_a_cancel = seq < tables.last_cancel
                event.paused_rules = tables.paused_rules
                found[seq] = event
        return found

    async def attachments(
        self, of: Collection[Event], fetched: Mapping[str, bytes], /
    ) -> dict[int, list[Attachment]]:
        """No provider is called, so none is kept."""
        return {}

    async def busy(self, seqs: Collection[int]) -> Collection[int]:
        tables = self.tables
        return {
            seq
            for seq in seqs
            if any(event_timer(seq, work) in tables.timers for work in (None, Work.FANOUT))
            or any(tables.runs.labelled(seq))
            or any(
                each.status in PENDING or beside(each.id, Work.FALLBACK) in tables.timers
                for each in tables.deliveries.labelled(seq)
            )
        }

    async def accounts(self, ids: Collection[Tenant], /) -> dict[Tenant, Account]:
        return {id: self.tables.accounts.get(id, Account(id)) if id else NO_ACCOUNT for id in ids}

    async def recipients(self, people: Collection[Member], /) -> dict[Member, Recipient]:
        stored, found = self.tables.recipients, {}
        for each in people:
            if general := stored.get(each.general):
                found[each] = Recipient.from_json(each.id, *general)
                if each.tenant and each in stored:
                    found[each] = found[each].under(*stored[each])
        return found

    async def marks(self, ids: Collection[UUID], /) -> Mapping[UUID, Sequence[tuple[int, Marks]]]:
        of_run = self.tables.deliveries.labelled
        return {id: [(d.extras[Extra.POSITION], _marks(d)) for d in of_run(id)] for id in ids}

    async def presence(self, ids: Collection[str]) -> Mapping[str, Mapping[Tenant, datetime]]:
        return {id: self.tables.presence[id] for id in ids if id in self.tables.presence}

    async def tombstones(self, patterns: Collection[Pattern]) -> dict[Pattern, int]:
        return {each: seq for each in patterns if (seq := self.tables.tombstones.get(each))}

    async def suppressions(self, addresses: Collection[str]) -> Mapping[str, Mapping[str, str]]:
        hashed, entries = self._keyring.address_hash, self.tables.suppressions
        return {
            each: {scope: entry.reason for scope, entry in entries.get(hashed(each), {}).items()}
            for each in addresses
        }

    async def sent_to(
        self, number: str, channel: Channel, since: datetime, limit: int
    ) -> list[Sent]:
        tables, found = self.tables, []
        for d in tables.deliveries.by_id.values():
            at, event = d.sent_at or d.updated_at, tables.events[d.event_seq]
            if (d.address, d.channel) == (number, channel) and d.status in MAY_HAVE_ARRIVED:
                run = tables.runs.by_id.get(d.run_id) if d.run_id else None
                about = d.tenant, event.key, d.recipient, d.rule, d.provider or ""
                sent = Sent(d.id, at, event.seq, *about, bool(run), run.target.id if run else None)
                found += [(at, event.seq, d.id, sent)] if at >= since else []
        return [each[-1] for each in nlargest(limit, found)]

    async def phone_owners(self, number: str, limit: int) -> list[str]:
        people = self.tables.recipients.items()
        return [m.id for m, (p, _) in people if not m.tenant and p.get("phone") == number][:limit]

    async def deliveries(self, ids: Collection[UUID]) -> list[Delivery]:
        return await self.lock_deliveries(ids)

    async def lines(self, keys: Collection[Key], limit: int) -> list[list[InLine]]:
        seq = attrgetter("event_seq")
        return [
            line[: bisect_right(line, seq(line[:limit][-1]), key=seq)]
            for key in sorted(keys)
            if (line := self.tables.lines[key])
        ]

    async def backlog(
        self, lanes: Collection[str], tenant: Tenant, by: datetime, enough: int
    ) -> bool:
        return self.tables.timers.due_by(lanes, tenant, by) >= enough

    async def lock_timers(self, ids: Collection[UUID]) -> set[UUID]:
        return {id for id in ids if id in self.tables.timers}

    async def lock_deliveries(
        self, ids: Collection[UUID], *, have_timers: bool = False
    ) -> list[Delivery]:
        in_order = sorted(set(ids)) if len(ids) > 1 else ids
        return list(filter(None, map(self.tables.deliveries.by_id.get, in_order)))

    async def relock_deliveries(self, saved: Sequence[Delivery]) -> list[Delivery]:
        return await self.lock_deliveries([each.id for each in saved])

    async def lock_steps(self, ids: Collection[UUID]) -> list[Delivery]:
        rows, given = self.tables.deliveries, await self.lock_deliveries(ids)
        others = (d.id for e in given for d in rows.labelled(e.run_id) if d.step_id == e.step_id)
        return await self.lock_deliveries([*ids, *others])

    async def lock_held(self, ids: Collection[str], /) -> list[Delivery]:
        theirs = (each for id in ids for each in self.tables.deliveries.labelled(id))
        held = (Reason.PAUSED, Reason.QUIET_HOURS)
        return await self.lock_deliveries([each.id for each in theirs if each.reason in held])

    async def lock_recipients(
        self, people: Collection[Member], /, *, create: bool
    ) -> dict[Member, Stored]:
        stored = self.tables.recipients
        new = {each.general for each in people if create and each.general not in stored}
        stored |= {each: ({}, {}) for each in new}
        found = {each: stored.get(each, ({}, {})) for each in people if each.general in stored}
        return {each: Stored(each, *row, row, each.general in new) for each, row in found.items()}

    async def pin_recipients(self, people: Collection[Member], /) -> dict[Member, Recipient]:
        return await self.recipients(people)

    async def lock_device_holders(self, handles: Collection[Handle]) -> set[Member]:
        return {member for each in handles for member in self.tables.device_holders.get(each, ())}

    async def lock_dedupes(self, keys: Collection[Key]) -> dict[Key, Holder]:
        held = {key: holder for key in keys if (holder := self.tables.dedupes.get(key))}
        events = await self.events([each.seq for each in held.values()])
        return {
            key: each._replace(cancelled=events[each.seq].cancelled) if each.seq in events else each
            for key, each in held.items()
        }

    async def lock_open_digests(self, keys: Collection[Key]) -> dict[Key, Digest]:
        return {key: digest for key in keys if (digest := self.tables.open_digests.get(key))}

    async def lock_digests(self, ids: Collection[UUID]) -> list[Digest]:
        return [digest for id in ids if (digest := self.tables.digests.get(id))]

    async def lock_caps(self, keys: Collection[Key]) -> dict[Key, Meter]:
        charges, lines = self.tables.caps, self.tables.lines
        last = {key: lines[key][-1].expected_at for key in keys if lines[key]}
        return {key: Meter(charges.get(key, {}), last.get(key)) for key in keys}

    async def lock_spend(
        self, channel: Channel, since: Mapping[Tenant, datetime]
    ) -> dict[Tenant, Decimal]:
        amounts = [(NO_TENANT, of, n) for of, n in self.tables.spend.items()] + [
            (of.tenant, Spend(of.channel, of.minute, ""), n)
            for of, n in self.tables.tenant_spend.items()
        ]
        spent = dict.fromkeys(since, Decimal(0))
        for whose, of, amount in amounts:
            if whose in since and of.channel is channel and of.minute >= since[whose]:
                spent[whose] += amount
        return spent

    async def take_runs(self, ids: Collection[UUID], *, have_timers: bool = False) -> list[Run]:
        runs = self.tables.runs
        return sorted((runs.pop(id) for id in ids if id in runs.by_id), key=_age)

    async def take_members(self, digests: Collection[UUID], since: int, limit: int) -> list[Run]:
        waiting = (run for id in digests for run in self.tables.runs.labelled(id))
        return await self.take_runs([run.id for run in nsmallest(limit, waiting, key=_age)])

    async def runs(self, ids: Collection[UUID], /) -> list[Run]:
        return sorted(filter(None, map(self.tables.runs.by_id.get, ids)), key=_age)

    async def results(self, ids: Collection[UUID], /) -> Mapping[UUID, Mapping[str, Any]]:
        return {id: self.tables.results[id] for id in ids}

    async def signals(self, ids: Collection[UUID], /) -> list[Signal]:
        return [self.tables.signals[id] for id in ids]

    async def lock_waits(self, keys: Collection[Key]) -> None:
        pass

    async def first_signals(
        self, after: Collection[tuple[Key, int]]
    ) -> dict[tuple[Key, int], Signal]:
        return {
            (key, seq): signal
            for key, seq in after
            for signals in [self.tables.signals_of[key]]
            for signal in signals[bisect_right(signals, seq, key=attrgetter("seq")) :][:1]
        }

    async def call_runs(
        self, calling: Sequence[Signal], limit: int
    ) -> list[tuple[UUID, UUID, Priority, Tenant]]:
        called = []
        for signal in calling:
            waiting = self.tables.runs.labelled(signal.key)
            earlier = (run for run in waiting if run.awaits and run.event_seq < signal.seq)
            for run in nsmallest(limit, earlier, key=_age):
                run.awaits = None
                called.append((signal.id, run.id, run.priority, run.tenant))
        return called

    async def broadcasts(self, seqs: Collection[int]) -> dict[int, Broadcast]:
        return {seq: found for seq in seqs if (found := self.tables.broadcasts.get(seq))}

    async def count_members(self, of: Collection[Topic], /) -> int:
        return len({id for topic in of for id in self._members(topic)})

    async def members(self, topic: Topic, after: str, limit: int) -> list[str]:
        members = self._members(topic)
        first = bisect_right(members, after)
        return members[first : first + limit]

    async def members_among(self, topic: Topic, ids: Collection[str]) -> set[str]:
        return set(ids).intersection(self._members(topic))

    def _members(self, topic: Topic) -> list[str]:
        if topic.name != EVERYBODY or topic.name in self._topics:
            return self._topics.get(topic.name, [])
        people = self.tables.joined if topic.tenant else self.tables.recipients
        return sorted(id for tenant, id in people if tenant == topic.tenant)

    async def zones(self, tenant: Tenant, ids: Collection[str]) -> Mapping[str, str | None]:
        found = await self.recipients([Member(tenant, id) for id in ids])
        return {member.id: each.profile.get("timezone") for member, each in found.items()}

    async def chunks(self, seq: int, limit: int) -> list[Chunk]:
        return nsmallest(limit, self.tables.chunks[seq].values(), lambda c: (c.due_at, c.number))

    async def paused_rules(self) -> Collection[str]:
        return self.tables.paused_rules

    async def take_held(self, timer: UUID, limit: int) -> list[Held]:
        page = nsmallest(limit, (each for each in self.tables.held if each.timer == timer))
        self.tables.held.difference_update(page)
        return page

    async def bulk_cancels(self, seqs: Collection[int]) -> list[BulkCancel]:
        return [self.tables.bulk_cancels[seq] for seq in seqs]

    async def covered(self, cancel: BulkCancel, limit: int) -> list[tuple[datetime, int]]:
        places = ((e.accepted_at, e.seq) for e in self.tables.events.values() if cancel.covers(e))
        return nsmallest(limit, (each for each in places if each > (cancel.swept_at, cancel.swept)))

    async def take_sweeps(self, ids: Collection[UUID]) -> list[Sweep]:
        return [sweep for id in ids if (sweep := self.tables.sweeps.pop(id, None))]

    async def unswept(self, ids: Collection[UUID], /, limit: int) -> list[Unswept]:
        found = []
        for each in filter(None, map(self.tables.tombstone_of.get, ids)):
            head = each.timer, each.key, each.recipient
            seqs = self._seqs_of[each.tenant, each.key, "" if each.key else each.recipient]
            first = bisect_right(seqs, self.tables.swept.get(each.timer, 0))
            page = seqs[first : min(first + limit, bisect_left(seqs, each.seq))]
            found += [Unswept(*head, seq, *_whom(self.tables.events[seq])) for seq in page]
            found += [] if page else [Unswept(*head, None, None, None)]
        return found

    async def carriers(self, seqs: Collection[int], limit: int) -> set[int]:
        return {carrier for seq in seqs for carrier in self.tables.carriers.get(seq, ())}

    async def walk_runs(self, going: Collection[Sweep], /, limit: int) -> list[Found]:
        return [
            Found(sweep.id, run.id, run.event_seq, run.target.id, run.rule, True, for_others)
            for sweep in going
            for run in _page(self.tables.runs, sweep, sweep.runs_below, limit)
            for for_others in [bool(run.digested) or State.PARENT in run.state]
        ]

    async def walk_deliveries(self, going: Collection[Sweep], /, limit: int) -> list[Found]:
        return [
            Found(sweep.id, d.id, d.event_seq, d.recipient, d.rule, waits, for_others)
            for sweep in going
            for d in _page(self.tables.deliveries, sweep, sweep.deliveries_below, limit)
            for waits in [d.status is Status.SCHEDULED]
            for for_others in [Extra.DIGEST in d.extras or Extra.OWNER in d.extras]
        ]


def _page(rows: Rows[Row], sweep: Sweep, below: UUID | None, limit: int) -> list[Row]:
    found = rows.labelled(sweep.event_seq or sweep.recipient)
    return nlargest(limit, (row for row in found if below and row.id < below), lambda row: row.id)


def _age(run: Run) -> tuple[int, UUID]:
    return run.event_seq, run.id


def _whom(event: Event) -> tuple[str | None, bool]:
    only = event.targets[0].id if len(event.targets) == 1 else None
    return only, "topic" in (event.fanout or {})


def _marks(delivery: Delivery) -> Marks:
    times = delivery.seen_at, delivery.read_at, delivery.clicked_at
    return Marks(*map(bool, (*times, delivery.status is Status.DELIVERED, delivery.opened_at)))
