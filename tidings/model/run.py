"""A run: one rule's steps for one recipient of one event."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from uuid import UUID

from tidings.model.delivery import Priority
from tidings.model.recipient import Target


@dataclass(frozen=True, slots=True)
class Digested:
    """The events that a run speaks for since its digest closed."""

    count: int
    # The latest of them, oldest first.
    seqs: tuple[int, ...]


@dataclass(slots=True, kw_only=True)
class Run:
    id: UUID
    event_seq: int
    target: Target
    rule: str
    category: str
    priority: Priority
    # The rule's steps as JSON, as they were when the run started.
    steps: str
    # The next step, and when the run was due to reach it.
    position: int = 0
    due_at: datetime
    digested: Digested | None = None
    # Set while the run waits in an open digest, instead of on a timer of its own.
    digest_id: UUID | None = None


@dataclass(frozen=True, slots=True)
class Marks:
    """Whether any earlier delivery of a run was seen, read, clicked or delivered."""

    seen: bool = False
    read: bool = False
    clicked: bool = False
    delivered: bool = False


@dataclass(slots=True, kw_only=True)
class Digest:
    id: UUID
    opened_at: datetime
    # When its window ends, and when it will close if no more events come.
    deadline: datetime
    closes_at: datetime
    count: int = 0


class Why(StrEnum):
    """Why a rule made no delivery."""

    CONDITION = "condition"
    EXPRESSION_ERROR = "expression_error"
    TOO_LATE = "too_late"
    DUPLICATE = "duplicate"
    DIGESTED = "digested"
    UNLESS = "unless"
    CANCELLED = "cancelled"
    EXPIRED = "expired"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Decision:
    event_seq: int
    rule: str | None
    recipient: str | None
    reason: Why
    detail: str
    # The event whose run carries this one's digest.
    carrier_seq: int | None = None

    @classmethod
    def on(cls, run: Run, reason: Why, detail: str, carrier_seq: int | None = None) -> "Decision":
        return cls(run.event_seq, run.rule, run.target.id, reason, detail, carrier_seq)
