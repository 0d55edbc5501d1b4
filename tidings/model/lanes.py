"""Lanes: who does a timer's work, and how a timer's id names that work."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple
from uuid import UUID

from tidings.model.delivery import Channel, Priority
from tidings.model.keys import NO_TENANT, Tenant, unfold


class Timer(NamedTuple):
    id: UUID
    lane: str
    due_at: datetime
    # Whose share of the lane it uses. Housekeeping has none.
    tenant: Tenant


class Work(StrEnum):
    """Work that stays with the scheduler role. The comment says what the timer's id is."""

    PLAN = "plan"  # `event_timer(seq)`
    START = "start"  # The same, for the rest of an event that was too heavy for one batch.
    RUN = "run"  # The run's id.
    WAKE = "wake"  # The signal's id.
    FETCH = "fetch"  # The run's id.
    DIGEST = "digest"  # The digest's id.
    FALLBACK = "fallback"  # `beside(delivery id, FALLBACK)`
    CAP = "cap"  # The key of a cap that has a line.
    FANOUT = "fanout"  # `event_timer(seq, FANOUT)`
    SCHEDULE = "schedule"  # The schedule's timer id.
    SWEEP = "sweep"  # The sweep's or the tombstone's id.
    BULK_CANCEL = "bulk_cancel"  # `event_timer(the cancel's seq, BULK_CANCEL)`
    RETRACT = "retract"  # The retraction's id.
    RESUME = "resume"  # `resume_timer(rule)`
    SCRUB = "scrub"  # `event_timer(seq, SCRUB)`
    RETIRE = "retire"  # `event_timer(seq, RETIRE)`
    RECEIPT = "receipt"  # The stored receipt's id.
    LOOK_UP = "look_up"  # `beside(delivery id, LOOK_UP)`
    MAILBOX = "mailbox"  # A fixed id for each provider that has a bounce mailbox.
    CALLBACK = "callback"  # The callback's id.
    ERASE = "erase"  # The erasure's id.
    DISCARD = "discard"  # The id of a file that is to be deleted from S3.
    CHORE = "chore"  # A fixed id for each recurring chore.
    DEAD = "dead"  # That of the work which failed at every try.

    def lane(self, priority: Priority = Priority.NORMAL) -> str:
        return f"{self}.{priority}"


# Ends the name of a lane in which each tenant's work is claimed by itself.
OWN = "@own"

_MASKS = {
    Work.FALLBACK: 1 << 64,
    Work.LOOK_UP: 2 << 64,
    Work.SCRUB: 3 << 64,
    Work.FANOUT: 4 << 64,
    Work.SWEEP: 5 << 64,
    Work.RETIRE: 6 << 64,
    Work.BULK_CANCEL: 12 << 64,
}


def callback_lane(name: str) -> str:
    """Each of the config's callbacks has its own, so that a dead endpoint holds up no other."""
    return f"{Work.CALLBACK.lane()}@{name}"


def fetch_lane(source: str, priority: Priority) -> str:
    """Each source has its own. Backlogs are counted by prefix, so none starts as another does."""
    return f"{Work.FETCH.lane(priority)}@{source}@source"


def source_of(lane: str) -> str | None:
    return lane.split("@")[1] if lane.startswith(f"{Work.FETCH}.") else None


def look_up_lane(*, own: bool) -> str:
    """Tenants' own providers are asked apart, so that one which hangs holds up no shared one."""
    return Work.LOOK_UP.lane() + (".own" if own else "")


def is_critical(lane: str) -> bool:
    return unfold(lane)[0].partition("@")[0].split(".")[1:2] == [Priority.CRITICAL]


def event_timer(seq: int, work: Work | None = None) -> UUID:
    """The id of an event's own timer, or of its timer for that other work."""
    return UUID(int=seq ^ _MASKS[work] if work else seq)


def beside(id: UUID, work: Work) -> UUID:
    """The id of a second timer about the same thing. Applying it again gives `id` back."""
    return UUID(int=id.int ^ _MASKS[work])


@dataclass(frozen=True, slots=True)
class SendLane:
    """A lane of deliveries, named `CHANNEL.PRIORITY[.ROUTE][@HOST][@own]`."""

    channel: Channel
    priority: Priority
    # The providers to try, where they are not just the channel's own list.
    route: tuple[str, ...] = ()
    # Set for work moved aside because its host was saturated.
    host: str | None = None
    # Whether one of its providers is used with each tenant's own credential.
    own: bool = False
    # For such a lane, the tenant whose part of it is meant. It is folded into the name.
    tenant: Tenant = NO_TENANT

    def __str__(self) -> str:
        route = "." + "+".join(self.route) if self.route else ""
        host = f"@{self.host}" if self.host else ""
        return f"{self.channel}.{self.priority}{route}{host}{OWN if self.own else ''}"

    @property
    def direct(self) -> bool:
        """Hosts and tenants come and go by the thousand, so they get no queue in the broker."""
        return self.own or self.host is not None

    def at(self, host: str | None) -> "SendLane":
        return replace(self, host=host)


@lru_cache(maxsize=4096)
def send_lane(name: str) -> SendLane | None:
    """The send lane of that name; None for any other lane."""
    name, tenant = unfold(name)
    main, _, host = name.removesuffix(OWN).partition("@")
    channel, priority, *route = main.split(".", 2)
    if channel not in tuple(Channel):
        return None
    providers = tuple(route[0].split("+")) if route else ()
    own = name.endswith(OWN)
    return SendLane(Channel(channel), Priority(priority), providers, host or None, own, tenant)
