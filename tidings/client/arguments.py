"""The keyword arguments that operations take."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime
from typing import Any, TypedDict

from tidings.model.emitting import AnyId

Document = Mapping[str, Any]


class EventFilters(TypedDict, total=False):
    tenant: AnyId | None
    recipient: AnyId
    address: str
    type: str
    key: AnyId
    status: str
    since: datetime
    until: datetime


class DeliveryFilters(TypedDict, total=False):
    event_id: AnyId
    source: str
    tenant: AnyId | None
    recipient: AnyId
    address: str
    rule: str
    category: str
    channel: str
    type: str
    provider: str
    sent: bool
    # One, or several with commas.
    status: str
    reason: str
    since: datetime
    until: datetime


class ProfileFields(TypedDict, total=False):
    name: str | None
    email: str | None
    phone: str | None
    timezone: str | None
    locale: str | None
    webhook: Document | None
    webhooks: Iterable[Document] | None
    chat: Mapping[str, str | None] | None
    devices: Iterable[Document] | None
    attributes: Document | None


class PreferenceFields(TypedDict, total=False):
    channels: Mapping[str, bool | None] | None
    categories: Mapping[str, bool | Mapping[str, bool | None] | None] | None
    frequencies: Mapping[str, str | None] | None
    quiet_hours: Document | Iterable[Document] | None
    paused_until: datetime | None
    muted: Mapping[str, bool | datetime | None] | None
    options: Document | None
    # For the consent record: any of `source`, `text` and `at`.
    consent: Document | None


class TenantFields(TypedDict, total=False):
    name: str | None
    locale: str | None
    timezone: str | None
    attributes: Document | None
    preferences: Document | None
    weight: float | None
    rates: Mapping[str, str | None] | None
    budgets: Mapping[str, Document | None] | None


class AnnouncementFields(TypedDict, total=False):
    id: AnyId | None
    tenant: AnyId | None
    category: str | None
    data: Document | None
    expires_at: datetime | str | None


class ScheduleFields(TypedDict, total=False):
    timezone: str
    missed: str
    overlap: str
    starts_at: datetime | None
    ends_at: datetime | None
    paused: bool


class StatsFilters(TypedDict, total=False):
    rule: str
    template: str
    category: str
    channel: str
    provider: str
    tenant: AnyId
    day: date | str
    since: date | str
    until: date | str
