"""Schedules as the API shows them: what is coming, and what became of the latest slots."""

from datetime import datetime
from itertools import islice
from typing import Any

from pydantic import Field
from sqlalchemy import text

from tidings.db.transaction import Transaction
from tidings.model.keys import fold
from tidings.model.paging import Page, Paging, View
from tidings.model.recipient import without_secrets
from tidings.model.schedule import Fate, Missed, Overlap, Schedule
from tidings.model.tenant import TenantFilter
from tidings.queries.event_status import STATUS
from tidings.rules import recurrence
from tidings.runtime.live import Runtime
from tidings.store import schedules

_UPCOMING = 5
_STATUSES = text(f"""
    SELECT e.id, {STATUS} FROM events e
    WHERE e.id = ANY(CAST(:ids AS text[])) AND e.source = :source""")


class ScheduleQuery(Paging):
    tenant: TenantFilter | None = Field(default=None, description="Empty for those with none.")


class SlotView(View):
    at: datetime
    status: str = Field(
        description="Its event's status, or `emitted` once that has passed its retention. "
        "Without an event: `missed`, `skipped`, `merged` or `refused`."
    )
    event_id: str | None
    detail: str | None


class ScheduleView(View):
    id: str
    tenant: str | None = Field(description="Its event's.")
    cron: str
    timezone: str
    event: dict[str, Any] = Field(description="Without secrets, sensitive data or files' content.")
    missed: Missed
    overlap: Overlap
    starts_at: datetime | None
    ends_at: datetime | None
    paused: bool
    created_at: datetime
    updated_at: datetime
    waiting: int = Field(description="Slots that have come and are still to be emitted.")
    upcoming: list[datetime] = Field(
        description=f"The next {_UPCOMING} slots. With `recipient`, when each first comes anywhere."
    )


class ScheduleDetail(ScheduleView):
    recent: list[SlotView] = Field(description="The latest slots, newest first.")


async def get(runtime: Runtime, id: str) -> ScheduleDetail:
    async with runtime.db.read() as tx:
        schedule = await schedules.get(tx, id)
        recent = await _recent(tx, schedule)
    return ScheduleDetail(**dict(_view(runtime, schedule, tx.now)), recent=recent)


async def search(runtime: Runtime, query: ScheduleQuery) -> Page[ScheduleView]:
    [after] = query.after(str) or [""]
    async with runtime.db.read() as tx:
        found = await schedules.page(tx, query.tenant, after, query.limit + 1)
    return query.page(found, lambda each: _view(runtime, each, tx.now), lambda each: [each.id])


def _view(runtime: Runtime, schedule: Schedule, now: datetime) -> ScheduleView:
    timing = schedule.timing
    return ScheduleView(
        **dict(timing),
        id=schedule.id,
        tenant=schedule.tenant or None,
        event=_shown_event(runtime, schedule),
        created_at=schedule.created_at,
        updated_at=schedule.updated_at,
        waiting=len(schedule.owed),
        upcoming=[] if timing.paused else list(islice(recurrence.slots(timing, now), _UPCOMING)),
    )


def _shown_event(runtime: Runtime, schedule: Schedule) -> dict[str, Any]:
    event = schedule.event(runtime.keyring)
    if schedule.sensitive or runtime.config.rules.match(event["type"]).sensitive:
        event["data"] = None
    if to := event.get("to"):
        event["to"] = [_addressee(each) for each in to] if isinstance(to, list) else _addressee(to)
    if actor := event.get("actor"):
        event["actor"] = _addressee(actor)
    for attachment in event.get("attachments") or ():
        attachment.pop("content", None)
    return event


def _addressee(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    address = {"address": without_secrets(given["address"])} if given.get("address") else {}
    return without_secrets(given) | address


async def _recent(tx: Transaction, schedule: Schedule) -> list[SlotView]:
    slots = []
    for entry in schedule.recent:
        at = datetime.fromisoformat(entry["at"])
        named = entry.get("event_id") or f"{schedule.id}@{entry['at']}"
        id = named if entry["fate"] == Fate.EMITTED else None
        slots.append(SlotView(at=at, status=entry["fate"], event_id=id, detail=entry.get("detail")))
    ids = [slot.event_id for slot in slots if slot.event_id]
    rows = await tx.rows(_STATUSES, ids=ids, source=fold("", schedule.tenant))
    statuses = {row[0]: row[1] for row in rows}
    for slot in slots:
        slot.status = statuses.get(slot.event_id, slot.status)
    return slots
