"""What passes between the engine and whatever calls providers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple, Protocol
from uuid import UUID

from tidings.model.delivery import Delivery, Priority
from tidings.model.files import InBucket
from tidings.model.keys import Tenant
from tidings.model.lanes import SendLane
from tidings.model.outcomes import Outcome
from tidings.providers.base import Message, Provider
from tidings.rules.context import Context


class Hosts(Protocol):
    """Where recipients choose the host, each host gets only a share of a provider's slots."""

    def host_of(self, address: str) -> str | None: ...

    def long_rest(self, host: str) -> float:
        """The seconds that it has asked us to wait, if its work should be rescheduled for then."""

    def room_for(self, host: str, priority: Priority, also: Counter[str] | None = None) -> int: ...


class Absent(NamedTuple):
    """Why a file cannot be had."""

    detail: str
    # S3 has answered, and has not got the right bytes.
    for_good: bool = False


class Files(Protocol):
    """Those in S3. Neither method waits."""

    def look(self, file: InBucket) -> bytes | Absent | None:
        """It starts a fetch if one is needed. None if the file should be here in a moment."""

    def park(self, lane: SendLane, id: UUID, until: datetime, files: Sequence[InBucket]) -> None:
        """Take that delivery again once they have come, if its timer is still due at `until`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Outlet:
    """The provider that a lane may call now."""

    name: str
    # The tenant whose own credential it uses, if any.
    owner: Tenant
    adapter: type[Provider]  # type: ignore[type-arg]
    prices: Mapping[str, Decimal]
    timeout: timedelta
    # How long after the take a call may still start.
    margin: timedelta
    hosts: Hosts | None = None
    # What has kept the lane waiting, as when this call only probes a provider that is down.
    held: str = ""


@dataclass(slots=True)
class Call:
    """One attempt that the take has recorded."""

    # As the take left it.
    delivery: Delivery
    attempt: int
    outlet: Outlet
    context: Context
    message: Message
    host: str | None
    cost: Decimal
    # Any later, and the lease could lapse before the call's deadline.
    start_by: datetime


class Result(NamedTuple):
    call: Call
    outcome: Outcome
