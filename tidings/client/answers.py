"""What the API answers. Statuses and reasons are plain text, since a newer server may add some."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import cache
from types import UnionType
from typing import Any, Self, get_args, get_origin

from tidings.model.errors import FieldError


@dataclass(frozen=True)
class Answer:
    # The whole answer, with any field that this version has no attribute for.
    raw: Mapping[str, Any] = field(repr=False, compare=False)

    @classmethod
    def read(cls, raw: Mapping[str, Any]) -> Self:
        kind: type = cls
        return cls(raw, **{name: read(raw.get(name)) for name, read in _readers(kind)})


@dataclass(frozen=True)
class Result(Answer):
    """`status` is `accepted` or `duplicate`; in a batch, also `conflict` or `invalid`."""

    id: str
    status: str
    errors: list[FieldError]


@dataclass(frozen=True)
class Delivery(Answer):
    id: str
    event_id: str
    recipient: str | None
    rule: str
    category: str
    channel: str
    address: str | None
    priority: str
    status: str
    reason: str | None
    detail: str | None
    attempts: int
    provider: str | None
    provider_id: str | None
    due_at: datetime
    sent_at: datetime | None
    delivered_at: datetime | None
    seen_at: datetime | None
    read_at: datetime | None
    opened_at: datetime | None
    clicked_at: datetime | None
    # Lists leave these out.
    history: list[dict[str, Any]]
    content: dict[str, Any] | None
    # A CloudEvent's, to give to `get_event`.
    event_source: str | None = None
    tenant: str | None = None
    template: str | None = None
    cost: float | None = None
    unsubscribed_at: datetime | None = None


@dataclass(frozen=True)
class Figures(Answer):
    """Deliveries by what became of them. Of the keys, only those that `by` named are set."""

    sent: int
    delivered: int
    opened: int
    clicked: int
    failed: int
    bounced: int
    complained: int
    unsubscribed: int
    expired: int
    cancelled: int
    dead: int
    unknown: int
    # By reason.
    skipped: dict[str, int]
    cost: float
    rule: str | None
    template: str | None
    category: str | None
    channel: str | None
    provider: str | None
    tenant: str | None
    day: str | None

    @property
    def read_count(self) -> int:
        """The API's `read`, which is a method's name here."""
        return int(self.raw["read"])


@dataclass(frozen=True)
class Decision(Answer):
    """Why a rule made no delivery."""

    rule: str
    recipient: str | None
    reason: str
    detail: str | None


@dataclass(frozen=True)
class Event(Answer):
    id: str
    type: str
    key: str | None
    data: dict[str, Any] | None
    status: str
    accepted_at: datetime
    due_at: datetime
    counts: dict[str, int]
    deliveries: list[Delivery]
    decisions: list[Decision]
    tenant: str | None = None
    actor: str | dict[str, Any] | None = None
    tags: list[str] | None = None


@dataclass(frozen=True)
class Stopped(Answer):
    """What a cancel by type found. Each is None if the cancel holds, but could not count."""

    matched: int | None
    stopped: int | None
    already_sent: int | None
    partial: bool | None


@dataclass(frozen=True)
class Forecast(Answer):
    deliveries: list[Delivery]
    decisions: list[Decision]


@dataclass(frozen=True)
class Recipient(Answer):
    id: str
    name: str | None
    email: str | None
    phone: str | None
    timezone: str | None
    locale: str | None
    webhook: dict[str, Any] | None
    chat: dict[str, str]
    devices: list[dict[str, Any]]
    attributes: dict[str, Any]
    webhooks: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Preferences(Answer):
    channels: dict[str, bool]
    categories: dict[str, bool | dict[str, bool]]
    quiet_hours: Any
    paused_until: datetime | None
    options: dict[str, Any]
    frequencies: dict[str, str] = field(default_factory=dict)
    muted: dict[str, bool | str] = field(default_factory=dict)


@dataclass(frozen=True)
class Token(Answer):
    token: str = field(repr=False)
    expires_at: datetime


@dataclass(frozen=True)
class InboxItem(Answer):
    id: str
    position: int
    tenant: str | None
    category: str
    key: str | None
    tags: list[str]
    count: int
    actor: dict[str, Any] | None
    title: str
    body: str
    url: str | None
    data: dict[str, Any]
    actions: list[dict[str, str]]
    sensitive: bool
    created_at: datetime
    seen_at: datetime | None
    read_at: datetime | None
    archived_at: datetime | None


@dataclass(frozen=True)
class Unread(Answer):
    unread: int
    unread_by_category: dict[str, int]


@dataclass(frozen=True)
class Announcement(Answer):
    id: str
    topic: str
    tenant: str | None
    category: str
    template: str
    data: dict[str, Any]
    status: str
    created_at: datetime
    expires_at: datetime
    # Its deliveries so far, by status.
    counts: dict[str, int]


@dataclass(frozen=True)
class Schedule(Answer):
    id: str
    cron: str
    timezone: str
    event: dict[str, Any]
    paused: bool
    upcoming: list[datetime]
    recent: list[dict[str, Any]]
    tenant: str | None = None


@dataclass(frozen=True)
class Suppression(Answer):
    address: str | None
    scope: str
    reason: str
    detail: str | None
    created_at: datetime
    tenant: str | None = None


@dataclass(frozen=True)
class Run(Answer):
    """One rule's work for one recipient of an event, while it waits."""

    id: str
    event_id: str
    tenant: str | None
    key: str | None
    rule: str
    recipient: str | None
    step: str
    waiting_for: str
    awaited: list[str]
    until: datetime | None


@dataclass(frozen=True)
class Consent(Answer):
    """An entry of the consent record."""

    id: int
    at: datetime
    action: str
    scope: str
    channel: str | None
    tenant: str | None
    recipient: str | None
    address: str | None
    reason: str | None
    provider: str | None
    via: str
    source: str
    text: str | None
    given_at: datetime | None


@dataclass(frozen=True)
class Tenant(Answer):
    """What is not set, or what the key may not read, is None or empty."""

    id: str
    name: str | None
    locale: str | None
    timezone: str | None
    attributes: dict[str, Any]
    preferences: dict[str, Any]
    weight: float | None
    rates: dict[str, str]
    budgets: dict[str, dict[str, Any]]
    paused: bool | None
    created_at: datetime | None
    updated_at: datetime | None


@dataclass(frozen=True)
class Credential(Answer):
    """A tenant's own keys for a provider: their names and health, and never their values."""

    tenant: str
    provider: str
    type: str
    keys: list[str]
    state: str
    detail: str | None
    receipt_url: str | None
    updated_at: datetime


@dataclass(frozen=True)
class Trial(Answer):
    """What a provider said to a test message. `outcome` is `accepted` if it took it."""

    outcome: str
    address: str
    detail: str | None
    provider_id: str | None


def results(answer: Any) -> list[Result]:
    return [Result.read(each) for each in answer["results"]]


@cache
def _readers(kind: type) -> list[tuple[str, Callable[[Any], Any]]]:
    return [(each.name, _reader(each.type)) for each in fields(kind) if each.name != "raw"]


def _reader(kind: Any) -> Callable[[Any], Any]:
    origin = get_origin(kind)
    if origin is UnionType:
        present = _reader(get_args(kind)[0])
        return lambda value: None if value is None else present(value)
    if origin is list:
        item = _reader(get_args(kind)[0])
        return lambda value: [item(each) for each in value or ()]
    if origin is dict:
        return lambda value: value or {}
    if kind is datetime:
        return lambda value: value and datetime.fromisoformat(value)
    if kind is FieldError:
        return lambda value: FieldError(value.get("field", ""), value["message"])
    if isinstance(kind, type) and issubclass(kind, Answer):
        return kind.read
    return lambda value: value
