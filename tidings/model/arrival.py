"""An event that is checked and ready to store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from tidings.model.awaiting import Call
from tidings.model.cancels import Pattern
from tidings.model.delivery import Priority
from tidings.model.event import EventIn
from tidings.model.keys import Tenant


class Verdict(StrEnum):
    ACCEPTED = "accepted"
    DUPLICATE = "duplicate"
    CONFLICT = "conflict"


@dataclass(slots=True, kw_only=True)
class Arrival:
    event: EventIn = field(repr=False)
    # Roughly the bytes that it holds, and those among them that are attachments.
    size: int
    attached: int

    # The columns of its row. `data` and `recipients` are JSON text.
    id: str
    tenant: Tenant
    # With the tenant folded in, which makes an id unique within its tenant.
    source: str
    type: str
    key: str | None
    priority: Priority
    sensitive: bool
    fingerprint: bytes
    # Worked out again by the accepting transaction's clock.
    due_at: datetime
    expires_at: datetime | None
    recipient: str | None
    recipients: str | None
    targets: list[object] | None
    fanout: dict[str, Any] | None
    actor: str | None
    actor_profile: Mapping[str, Any] | None
    tags: list[str] | None
    data: str | None = field(repr=False)
    sealed: bytes | None
    attachments: list[dict[str, Any]] | None
    traceparent: str | None

    # Changes to general profiles, by recipient and in order.
    patches: Sequence[tuple[str, Mapping[str, Any]]]
    # Those of the tombstones that it writes.
    cancels: Sequence[Pattern]
    # The waits that it meets, and each rule whose condition on it failed, with the error.
    calls: Sequence[Call]
    faults: Sequence[tuple[str, str]]
    # Its attachments' sealed contents, by digest.
    contents: Mapping[bytes, bytes] = field(repr=False)
    # A schedule's event is due at its slot, however late it is accepted.
    slot: datetime | None = None
    # The field, if any, for which it must wait until an upgrade is finished.
    addition: str | None = None
    # What S3 has shown to be wrong with files, by their ids.
    file_faults: Mapping[str, str] | None = None

    @property
    def data_size(self) -> int:
        return self.size - self.attached
