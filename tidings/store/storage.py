"""The engine's storage, on one transaction."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from tidings.db.transaction import Transaction
from tidings.engine.changes import Changes
from tidings.model.arrival import Arrival
from tidings.model.awaiting import Signal
from tidings.model.broadcast import Broadcast, Chunk, Topic
from tidings.model.cancels import BulkCancel, Found, Pattern, Sweep, Unswept
from tidings.model.content import Attachment
from tidings.model.delivery import Channel, Delivery, Priority
from tidings.model.devices import Handle
from tidings.model.event import Event
from tidings.model.keyring import Keyring
from tidings.model.keys import Key, Member, Tenant
from tidings.model.pauses import Held
from tidings.model.recipient import Recipient, Stored
from tidings.model.replies import Sent
from tidings.model.run import Digest, Holder, Marks, Run
from tidings.model.tenant import Account
from tidings.rules.caps import InLine, Meter
from tidings.scheduler import backlog, timers
from tidings.scheduler.shortcuts import Shortcut
from tidings.store import (
    accept,
    attachments,
    broadcasts,
    bulk_cancels,
    deliveries,
    devices,
    events,
    limits,
    members,
    paused_rules,
    pending,
    presence,
    recipients,
    replies,
    results,
    runs,
    signals,
    suppressions,
    sweeps,
    tenants,
    tombstones,
    topics,
    writing,
)
from tidings.store.deliveries import Watchers


class Postgres:
    """`engine/storage.py` says what each method means."""

    def __init__(
        self,
        tx: Transaction,
        keyring: Keyring,
        watchers: Watchers,
        shortcuts: Mapping[str, Shortcut],
    ) -> None:
        self._tx, self._keyring = tx, keyring
        self._watchers, self._shortcuts = watchers, shortcuts

    @property
    def now(self) -> datetime:
        return self._tx.now

    async def write(self, changes: Changes) -> None:
        await writing.write(self._tx, self._keyring, self._watchers, self._shortcuts, changes)

    async def add_events(self, arrivals: Sequence[Arrival]) -> list[int | bytes]:
        return await accept.add(self._tx, arrivals)

    async def next_seq(self) -> int:
        return await tombstones.next_seq(self._tx)

    async def events(
        self, seqs: Collection[int], *, up_to: int | None = None, whole: bool = False
    ) -> dict[int, Event]:
        return await events.load(self._tx, self._keyring, seqs, up_to=up_to, whole=whole)

    async def attachments(
        self, of: Collection[Event], fetched: Mapping[str, bytes], /
    ) -> dict[int, list[Attachment]]:
        return await attachments.load(self._tx, self._keyring, of, fetched)

    async def busy(self, seqs: Collection[int]) -> Collection[int]:
        return await pending.until(self._tx, seqs)

    async def accounts(self, ids: Collection[Tenant], /) -> dict[Tenant, Account]:
        return await tenants.accounts(self._tx, ids)

    async def recipients(self, people: Collection[Member], /) -> dict[Member, Recipient]:
        return await members.load(self._tx, people)

    async def marks(self, ids: Collection[UUID], /) -> Mapping[UUID, Sequence[tuple[int, Marks]]]:
        return await deliveries.marks(self._tx, ids)

    async def presence(self, ids: Collection[str]) -> Mapping[str, Mapping[Tenant, datetime]]:
        return await presence.load(self._tx, ids)

    async def tombstones(self, patterns: Collection[Pattern]) -> dict[Pattern, int]:
        return await tombstones.find(self._tx, patterns)

    async def suppressions(self, addresses: Collection[str]) -> Mapping[str, Mapping[str, str]]:
        return await suppressions.scopes(self._tx, self._keyring, addresses)

    async def deliveries(self, ids: Collection[UUID]) -> list[Delivery]:
        return await deliveries.load(self._tx, ids)

    async def sent_to(
        self, number: str, channel: Channel, since: datetime, limit: int
    ) -> list[Sent]:
        return await replies.sent_to(self._tx, number, channel, since, limit)

    async def phone_owners(self, number: str, limit: int) -> list[str]:
        return await recipients.owners(self._tx, number, limit)

    async def lines(self, keys: Collection[Key], limit: int) -> list[list[InLine]]:
        return await limits.lines(self._tx, keys, limit)

    async def backlog(
        self, lanes: Collection[str], tenant: Tenant, by: datetime, enough: int
    ) -> bool:
        return await backlog.at_least(self._tx, lanes, tenant, by, enough)

    async def lock_timers(self, ids: Collection[UUID]) -> set[UUID]:
        return await timers.lock_remaining(self._tx, ids)

    async def lock_deliveries(
        self, ids: Collection[UUID], *, have_timers: bool = False
    ) -> list[Delivery]:
        return await deliveries.lock(self._tx, ids, have_timers=have_timers)

    async def relock_deliveries(self, saved: Sequence[Delivery]) -> list[Delivery]:
        return await deliveries.relock(self._tx, saved)

    async def lock_steps(self, ids: Collection[UUID]) -> list[Delivery]:
        return await deliveries.lock(self._tx, await deliveries.of_steps(self._tx, ids))

    async def lock_held(self, ids: Collection[str], /) -> list[Delivery]:
        return await deliveries.lock_held(self._tx, ids)

    async def lock_recipients(
        self, people: Collection[Member], /, *, create: bool
    ) -> dict[Member, Stored]:
        return await members.lock(self._tx, people, create=create)

    async def pin_recipients(self, people: Collection[Member], /) -> dict[Member, Recipient]:
        return await members.load(self._tx, people, pin=True)

    async def lock_device_holders(self, handles: Collection[Handle]) -> set[Member]:
        return await devices.lock_holders(self._tx, handles)

    async def lock_dedupes(self, keys: Collection[Key]) -> dict[Key, Holder]:
        return await runs.lock_dedupes(self._tx, keys)

    async def lock_open_digests(self, keys: Collection[Key]) -> dict[Key, Digest]:
        return await runs.lock_open_digests(self._tx, keys)

    async def lock_digests(self, ids: Collection[UUID]) -> list[Digest]:
        return await runs.lock_digests(self._tx, ids)

    async def lock_caps(self, keys: Collection[Key]) -> dict[Key, Meter]:
        return await limits.lock_caps(self._tx, keys)

    async def lock_spend(
        self, channel: Channel, since: Mapping[Tenant, datetime]
    ) -> dict[Tenant, Decimal]:
        return await limits.lock_spend(self._tx, channel, since)

    async def take_runs(self, ids: Collection[UUID], *, have_timers: bool = False) -> list[Run]:
        return await runs.take(self._tx, ids, have_timers=have_timers)

    async def take_members(self, digests: Collection[UUID], since: int, limit: int) -> list[Run]:
        return await runs.take_members(self._tx, digests, since, limit)

    async def runs(self, ids: Collection[UUID], /) -> list[Run]:
        return await runs.load(self._tx, ids)

    async def results(self, ids: Collection[UUID], /) -> Mapping[UUID, Mapping[str, Any]]:
        return await results.load(self._tx, self._keyring, ids)

    async def signals(self, ids: Collection[UUID], /) -> list[Signal]:
        return await signals.load(self._tx, ids)

    async def lock_waits(self, keys: Collection[Key]) -> None:
        await signals.lock(self._tx, keys)

    async def first_signals(
        self, after: Collection[tuple[Key, int]]
    ) -> dict[tuple[Key, int], Signal]:
        return await signals.first(self._tx, after)

    async def call_runs(
        self, calling: Sequence[Signal], limit: int
    ) -> list[tuple[UUID, UUID, Priority, Tenant]]:
        return await signals.call_runs(self._tx, calling, limit)

    async def broadcasts(self, seqs: Collection[int]) -> dict[int, Broadcast]:
        return await broadcasts.load(self._tx, seqs)

    async def count_members(self, of: Collection[Topic], /) -> int:
        return await topics.count(self._tx, *of)

    async def members(self, topic: Topic, after: str, limit: int) -> list[str]:
        return await topics.page(self._tx, topic, after, limit)

    async def members_among(self, topic: Topic, ids: Collection[str]) -> set[str]:
        return await topics.among(self._tx, topic, ids)

    async def zones(self, tenant: Tenant, ids: Collection[str]) -> Mapping[str, str | None]:
        return await members.zones(self._tx, tenant, ids)

    async def chunks(self, seq: int, limit: int) -> list[Chunk]:
        return await broadcasts.first_chunks(self._tx, seq, limit)

    async def paused_rules(self) -> Collection[str]:
        return await paused_rules.load(self._tx)

    async def take_held(self, timer: UUID, limit: int) -> list[Held]:
        return await paused_rules.take_held(self._tx, timer, limit)

    async def bulk_cancels(self, seqs: Collection[int]) -> list[BulkCancel]:
        return await bulk_cancels.load(self._tx, seqs)

    async def covered(self, cancel: BulkCancel, limit: int) -> list[tuple[datetime, int]]:
        return await bulk_cancels.next_events(self._tx, cancel, limit)

    async def take_sweeps(self, ids: Collection[UUID]) -> list[Sweep]:
        return await sweeps.take(self._tx, ids)

    async def unswept(self, ids: Collection[UUID], /, limit: int) -> list[Unswept]:
        return await sweeps.unswept(self._tx, ids, limit)

    async def carriers(self, seqs: Collection[int], limit: int) -> set[int]:
        return await events.carriers(self._tx, seqs, limit)

    async def walk_runs(self, going: Collection[Sweep], /, limit: int) -> list[Found]:
        return await sweeps.walk_runs(self._tx, going, limit)

    async def walk_deliveries(self, going: Collection[Sweep], /, limit: int) -> list[Found]:
        return await sweeps.walk_deliveries(self._tx, going, limit)
