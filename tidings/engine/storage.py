"""All that the engine needs from wherever state is kept. It holds no policy.

`store/storage.py` is this on a PostgreSQL transaction, and `simulation/memory.py` in dictionaries.
A lock lasts until the transaction ends, and waits for whoever holds it.
"""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, Protocol
from uuid import UUID

from tidings.engine.changes import Changes
from tidings.model.arrival import Arrival
from tidings.model.awaiting import Signal
from tidings.model.broadcast import Broadcast, Chunk, Topic
from tidings.model.cancels import BulkCancel, Found, Pattern, Sweep, Unswept
from tidings.model.content import Attachment
from tidings.model.delivery import Channel, Delivery, Priority
from tidings.model.devices import Handle
from tidings.model.event import Event
from tidings.model.keys import Key, Member, Tenant
from tidings.model.pauses import Held
from tidings.model.recipient import Recipient, Stored
from tidings.model.replies import Sent
from tidings.model.run import Digest, Holder, Marks, Run
from tidings.model.tenant import Account
from tidings.rules.caps import InLine, Meter


class Storage(Protocol):
    @property
    def now(self) -> datetime: ...

    async def write(self, changes: Changes) -> None: ...

    # Events

    async def add_events(self, arrivals: Sequence[Arrival]) -> list[int | bytes]:
        """For each, in order: its new seq, or the fingerprint of the event that has its id."""

    async def next_seq(self) -> int:
        """A place in the order of events, for a cancel."""

    async def events(
        self, seqs: Collection[int], *, up_to: int | None = None, whole: bool = False
    ) -> dict[int, Event]:
        """One larger than `up_to` bytes may come not `loaded`. `whole` adds whom each is for."""

    async def attachments(
        self, of: Collection[Event], fetched: Mapping[str, bytes], /
    ) -> dict[int, list[Attachment]]:
        """By seq. `fetched` holds the contents of the files that are in S3, by id."""

    async def busy(self, seqs: Collection[int]) -> Collection[int]:
        """Those of the events that still have work."""

    # Facts

    async def accounts(self, ids: Collection[Tenant], /) -> dict[Tenant, Account]:
        """One for each, whether or not it is stored."""

    async def recipients(self, people: Collection[Member], /) -> dict[Member, Recipient]:
        """Those that are stored, each under that tenant's layer."""

    async def marks(self, runs: Collection[UUID], /) -> Mapping[UUID, Sequence[tuple[int, Marks]]]:
        """For each delivery of each run: the position of its step, and what became of it."""

    async def presence(self, ids: Collection[str]) -> Mapping[str, Mapping[Tenant, datetime]]:
        """When each recipient last had an inbox stream open, by the tenant of its token."""

    async def tombstones(self, patterns: Collection[Pattern]) -> dict[Pattern, int]:
        """The seq of each that has a tombstone."""

    async def suppressions(self, addresses: Collection[str]) -> Mapping[str, Mapping[str, str]]:
        """The scopes in which each is suppressed, as they are stored, with their causes."""

    async def deliveries(self, ids: Collection[UUID]) -> list[Delivery]:
        """Those that exist, only to be read."""

    async def sent_to(
        self, number: str, channel: Channel, since: datetime, limit: int
    ) -> list[Sent]:
        """What may have reached it since then, latest first."""

    async def phone_owners(self, number: str, limit: int) -> list[str]:
        """The recipients whose general profile has it."""

    async def lines(self, keys: Collection[Key], limit: int) -> list[list[InLine]]:
        """The first that wait behind each cap that has a line, in order of event.

        The last of those events comes whole, even past the `limit`.
        """

    async def backlog(
        self, lanes: Collection[str], tenant: Tenant, by: datetime, enough: int
    ) -> bool:
        """Whether a tenant has `enough` timers due by then, in lanes that start with these."""

    # Locks

    async def lock_timers(self, ids: Collection[UUID]) -> set[UUID]:
        """Wait for any work on these, and give those that exist afterwards."""

    async def lock_deliveries(
        self, ids: Collection[UUID], *, have_timers: bool = False
    ) -> list[Delivery]:
        """Those that exist, in order of id."""

    async def relock_deliveries(self, saved: Sequence[Delivery]) -> list[Delivery]:
        """The same, for deliveries that this process has in hand."""

    async def lock_steps(self, ids: Collection[UUID]) -> list[Delivery]:
        """These, and the other deliveries of their steps in runs that could fall back."""

    async def lock_held(self, recipients: Collection[str], /) -> list[Delivery]:
        """Their deliveries that a pause or quiet hours put off until later."""

    async def lock_recipients(
        self, people: Collection[Member], /, *, create: bool
    ) -> dict[Member, Stored]:
        """With a tenant, the layer alone, which is empty if the recipient has none."""

    async def pin_recipients(self, people: Collection[Member], /) -> dict[Member, Recipient]:
        """Read them and keep them from changing. It leaves out, and never waits for, the locked."""

    async def lock_device_holders(self, handles: Collection[Handle]) -> set[Member]:
        """Lock the devices, and give the profiles and layers that have any of them."""

    async def lock_dedupes(self, keys: Collection[Key]) -> dict[Key, Holder]: ...

    async def lock_open_digests(self, keys: Collection[Key]) -> dict[Key, Digest]:
        """A key is locked even if it has no digest."""

    async def lock_digests(self, ids: Collection[UUID]) -> list[Digest]: ...

    async def lock_caps(self, keys: Collection[Key]) -> dict[Key, Meter]: ...

    async def lock_spend(
        self, channel: Channel, since: Mapping[Tenant, datetime]
    ) -> dict[Tenant, Decimal]:
        """What each has spent from that minute on. `NO_TENANT` stands for the whole channel."""

    # Runs are removed to be worked on. Those that wait once more are parked again.

    async def take_runs(self, ids: Collection[UUID], *, have_timers: bool = False) -> list[Run]:
        """In order of event."""

    async def take_members(self, digests: Collection[UUID], since: int, limit: int) -> list[Run]:
        """A page of the digests' runs, from the event `since` on. Each digest's come in order."""

    # Waits for events, and fetches

    async def runs(self, ids: Collection[UUID], /) -> list[Run]:
        """Only to read: they stay parked."""

    async def results(self, ids: Collection[UUID], /) -> Mapping[UUID, Mapping[str, Any]]: ...

    async def signals(self, ids: Collection[UUID], /) -> list[Signal]: ...

    async def lock_waits(self, keys: Collection[Key]) -> None: ...

    async def first_signals(
        self, after: Collection[tuple[Key, int]]
    ) -> dict[tuple[Key, int], Signal]:
        """For each key and seq, the first signal that is later."""

    async def call_runs(
        self, calling: Sequence[Signal], limit: int
    ) -> list[tuple[UUID, UUID, Priority, Tenant]]:
        """Clear `awaits` on up to `limit` earlier runs of each. Gives the signal and the run."""

    # Broadcasts

    async def broadcasts(self, seqs: Collection[int]) -> dict[int, Broadcast]: ...

    async def count_members(self, of: Collection[Topic], /) -> int:
        """Each once. The topics are of one tenant."""

    async def members(self, topic: Topic, after: str, limit: int) -> list[str]:
        """In order of id."""

    async def members_among(self, topic: Topic, ids: Collection[str]) -> set[str]: ...

    async def zones(self, tenant: Tenant, ids: Collection[str]) -> Mapping[str, str | None]: ...

    async def chunks(self, seq: int, limit: int) -> list[Chunk]:
        """Those that are due first."""

    # Paused rules

    async def paused_rules(self) -> Collection[str]: ...

    async def take_held(self, timer: UUID, limit: int) -> list[Held]:
        """Remove the lowest ids from the list of the rule that has this timer."""

    # Sweeps

    async def bulk_cancels(self, seqs: Collection[int]) -> list[BulkCancel]: ...

    async def covered(self, cancel: BulkCancel, limit: int) -> list[tuple[datetime, int]]:
        """The time of acceptance and the seq of its next unswept events, in that order."""

    async def take_sweeps(self, ids: Collection[UUID]) -> list[Sweep]: ...

    async def unswept(self, timers: Collection[UUID], /, limit: int) -> list[Unswept]:
        """Each of the tombstones, with each of its next `limit` events in order."""

    async def carriers(self, seqs: Collection[int], limit: int) -> set[int]:
        """Events that carry digests which these have gone into."""

    async def walk_runs(self, sweeps: Collection[Sweep], /, limit: int) -> list[Found]:
        """For each sweep, the `limit` highest ids below its place."""

    async def walk_deliveries(self, sweeps: Collection[Sweep], /, limit: int) -> list[Found]: ...
