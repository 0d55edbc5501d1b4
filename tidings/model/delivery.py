"""A delivery: one message to one recipient on one channel."""

from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import Any
from uuid import UUID

from tidings.model.errors import Conflict, NotFound
from tidings.model.keys import Tenant
from tidings.model.times import format_instant


class Channel(StrEnum):
    EMAIL = "email"
    SMS = "sms"
    PUSH = "push"
    CHAT = "chat"
    WEBHOOK = "webhook"
    INBOX = "inbox"
    WHATSAPP = "whatsapp"


# Those that go to the recipient's `phone`.
BY_PHONE = frozenset({Channel.SMS, Channel.WHATSAPP})
# Programs written before WhatsApp know only these, and meet it only once the config uses it.
USUAL_CHANNELS = tuple(each for each in Channel if each is not Channel.WHATSAPP)


class Priority(StrEnum):
    CRITICAL = "critical"
    NORMAL = "normal"
    BULK = "bulk"


class Status(StrEnum):
    SCHEDULED = "scheduled"
    QUEUED = "queued"  # Never stored: a scheduled delivery that is due reads as queued.
    SENDING = "sending"
    SENT = "sent"
    DELIVERED = "delivered"
    SKIPPED = "skipped"
    FAILED = "failed"
    DEAD = "dead"
    UNKNOWN = "unknown"
    CANCELLED = "cancelled"
    EXPIRED = "expired"


class Reason(StrEnum):
    QUIET_HOURS = "quiet_hours"
    PAUSED = "paused"
    CAPPED = "capped"
    RETRY = "retry"
    RATE_LIMITED = "rate_limited"
    PROVIDER_UNAVAILABLE = "provider_unavailable"
    OPTED_OUT = "opted_out"
    MUTED = "muted"
    NO_ADDRESS = "no_address"
    NO_PROVIDER = "no_provider"
    SUPPRESSED = "suppressed"
    DUPLICATE = "duplicate"
    CONDITION = "condition"
    BUDGET = "budget"
    SHADOW = "shadow"
    NOT_ALLOWED = "not_allowed"
    BAD_ADDRESS = "bad_address"
    REFUSED = "refused"
    BOUNCED = "bounced"
    ATTEMPTS_EXHAUSTED = "attempts_exhausted"
    GAVE_UP = "gave_up"
    TEMPLATE_ERROR = "template_error"
    NO_ANSWER = "no_answer"
    FILE_UNAVAILABLE = "file_unavailable"


# A delivery has a timer exactly while its status is one of these.
PENDING = frozenset({Status.SCHEDULED, Status.SENDING})
# Those in which a message may have reached its reader.
MAY_HAVE_ARRIVED = frozenset({Status.SENDING, Status.SENT, Status.DELIVERED, Status.UNKNOWN})
# What an operator can replay.
TROUBLE = frozenset({Status.DEAD, Status.FAILED, Status.UNKNOWN})
HISTORY_LIMIT = 200
_SHOWN = (
    *("recipient", "rule", "category", "channel", "address", "priority", "status", "reason"),
    *("detail", "attempts", "provider", "provider_id", "config_version", "template"),
)
_SHOWN_TIMES = (
    *("due_at", "expires_at", "sent_at", "delivered_at"),
    *("seen_at", "read_at", "opened_at", "clicked_at", "unsubscribed_at"),
)


@dataclass(slots=True, kw_only=True)
class Delivery:
    id: UUID
    event_seq: int
    tenant: Tenant
    recipient: str | None
    rule: str
    category: str
    channel: Channel
    priority: Priority
    template: str
    # Shared by every delivery of a run that has several steps or a fallback.
    run_id: UUID | None = None
    # Shared by the deliveries of one send step, which a category's cap counts once.
    step_id: UUID
    # What only some deliveries need from their run; `extras.Extra` names the keys.
    extras: dict[str, Any] = field(default_factory=dict)

    status: Status = Status.SCHEDULED
    reason: Reason | None = None
    detail: str | None = None
    address: str | None = None
    due_at: datetime
    # When the rules let it go. Retries move `due_at` and leave this.
    ready_at: datetime
    expires_at: datetime | None = None
    updated_at: datetime
    config_version: int

    attempts: int = 0
    # Attempts that count towards the retry limit: throttling and bad credentials do not.
    spent: int = 0
    provider: str | None = None
    provider_id: str | None = None
    # The provider's id again, indexed, only where receipts need it to find this delivery.
    receipt_ref: str | None = None
    sent_at: datetime | None = None
    delivered_at: datetime | None = None
    seen_at: datetime | None = None
    read_at: datetime | None = None
    opened_at: datetime | None = None
    clicked_at: datetime | None = None
    unsubscribed_at: datetime | None = None
    # What its attempts were charged, less refunds. None before the first.
    cost: Decimal | None = None
    # The measures that the figures have it under, as the bits of `figures.py`.
    counted: int = 0
    history: list[dict[str, Any]] = field(default_factory=list)
    lane: str = ""

    # Changes since it was loaded, for the store to act on: the statuses entered, which become
    # callbacks, and the time to which its timer moves.
    entered: list[Status] = field(default_factory=list)
    wake_at: datetime | None = None
    # Its charges that the figures lack, by provider, and the bits that its last count added.
    charges: tuple[tuple[str, Decimal], ...] = ()
    newly: int = 0
    # The last transaction that this process saved it in, and knows to have committed.
    version: int | None = None
    # The event and status under which a broadcast's tallies count it now.
    tallied: tuple[int, Status] | None = None

    @property
    def trouble(self) -> Status | None:
        return self.status if self.status in TROUBLE else None

    def to_json(self, event_id: str) -> dict[str, Any]:
        """As the API and callbacks show it."""
        shown = {"id": str(self.id), "event_id": event_id, "tenant": self.tenant or None}
        times = {name: (at := getattr(self, name)) and format_instant(at) for name in _SHOWN_TIMES}
        plain = {name: getattr(self, name) for name in _SHOWN}
        return shown | plain | times | {"cost": float(self.cost or 0)}

    def charge(self, provider: str, amount: Decimal) -> None:
        """A refund is a negative amount."""
        self.cost = self.cost + amount if self.cost else amount
        if amount:
            self.charges += ((provider, amount),)

    def schedule(
        self,
        now: datetime,
        due_at: datetime,
        reason: Reason | None = None,
        detail: str | None = None,
        **facts: object,
    ) -> None:
        """Wait until `due_at`, or until it expires if that is sooner."""
        self.move(now, Status.SCHEDULED, reason, detail, due_at=format_instant(due_at), **facts)
        self.due_at = due_at
        # Never behind `now`, or each page of a late broadcast would go to the head of its lane.
        self.wake_at = max(now, min(due_at, self.expires_at or due_at))

    def move(
        self,
        now: datetime,
        status: Status,
        reason: Reason | None = None,
        detail: str | None = None,
        **facts: object,
    ) -> None:
        """Enter a status, and say so in the history."""
        self.status, self.reason, self.detail = status, reason, detail
        self.entered.append(status)
        self.note(now, status, reason, detail, **facts)

    def note(
        self,
        now: datetime,
        status: Status,
        reason: Reason | None = None,
        detail: str | None = None,
        **facts: object,
    ) -> None:
        """Add a line to the history without changing the status."""
        # As plain text, which becomes JSON several times faster than an enum.
        entry = {"at": format_instant(now), "status": str(status), **facts}
        if reason:
            entry["reason"] = reason
        if detail:
            entry["detail"] = detail
        self.history.append(entry)
        self.updated_at = now
        if len(self.history) > HISTORY_LIMIT:
            # Days of throttling must not grow the row for ever. Doubt is the last thing to go.
            middle = range(10, HISTORY_LIMIT - 10)
            spare = (i for i in middle if self.history[i]["status"] != Status.UNKNOWN)
            del self.history[next(spare, middle.start)]


def no_delivery(id: object) -> NotFound:
    return NotFound(f"There is no delivery {str(id)!r}.")


def not_in_trouble(status: str, action: str) -> Conflict:
    return Conflict(f"This delivery is {status}; only dead, failed or unknown ones are {action}.")
