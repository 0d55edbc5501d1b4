"""Finding events. Their status and counts are worked out on read, so no send has to update them."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from pydantic import Field
from sqlalchemy import text

from tidings.config.runtime import Runtime
from tidings.db.transaction import AnyRow, Transaction
from tidings.model.delivery import Priority, Status
from tidings.model.errors import Conflict, NotFound
from tidings.model.fields import Id
from tidings.model.recipient import Target
from tidings.model.run import Why
from tidings.model.times import parse_instant, zone
from tidings.rules import pacing
from tidings.store import broadcasts, tallies
from tidings.store.events import targets_of
from tidings.tracking import deliveries
from tidings.tracking.deliveries import DeliveryView
from tidings.tracking.paging import Page, Paging, QueryInstant, View, serial
from tidings.tracking.recipients import without_secrets
from tidings.tracking.waiting import Holds

SHOWN = 100
_GONE = "This event has passed its retention."


class EventStatus(StrEnum):
    SCHEDULED = "scheduled"
    RUNNING = "running"
    PAUSED = "paused"
    DONE = "done"
    CANCELLED = "cancelled"
    UNMATCHED = "unmatched"


class EventView(View):
    id: str
    source: str | None = Field(description="A CloudEvent's source.")
    type: str
    key: str | None
    to: list[str | dict[str, Any]] | None
    topic: str | None = None
    status: EventStatus
    priority: Priority
    sensitive: bool
    accepted_at: datetime
    due_at: datetime
    expires_at: datetime | None


class AttachmentView(View):
    filename: str
    content_type: str
    size: int


class DecisionView(View):
    at: datetime
    rule: str | None
    recipient: str | None
    reason: Why
    detail: str
    carried_by: str | None = Field(description="The event whose digest holds this one.")


class EventDetail(EventView):
    data: dict[str, Any] | None = Field(description="Null if the event is sensitive.")
    exclude: list[str] | None = None
    rate: str | None = None
    spread: str | None = None
    send_at_local: str | None = None
    attachments: list[AttachmentView]
    total: int | None = Field(description="A broadcast's members, once it has started.")
    reached: int | None = Field(description="How many of them it has got to.")
    counts: dict[Status, int]
    deliveries: list[DeliveryView] = Field(description=f"The first {SHOWN}.")
    decisions: list[DecisionView] = Field(description=f"The first {SHOWN}.")


class EventQuery(Paging):
    recipient: Id | None = None
    type: str | None = None
    key: Id | None = None
    status: EventStatus | None = None
    since: QueryInstant | None = Field(default=None, description="Due at or after this.")
    until: QueryInstant | None = Field(default=None, description="Due before this.")


# `lanes.event_timer` and `lanes.beside`, in SQL.
_PLAN_TIMER = "CAST(lpad(to_hex(e.seq), 32, '0') AS uuid)"
_FALLBACK_TIMER = """CAST(encode(
    set_byte(uuid_send({0}), 7, get_byte(uuid_send({0}), 7) # 1), 'hex') AS uuid)"""
# OFFSET 0 keeps each a look-up by key: the planner would otherwise hash the whole table.
_DELIVERIES = "EXISTS (SELECT FROM deliveries d WHERE d.event_seq = e.seq AND {} OFFSET 0)"
_UNSTARTED = f"""(EXISTS (SELECT FROM timers WHERE id = {_PLAN_TIMER} OFFSET 0)
    OR e.fanout IS NOT NULL AND EXISTS (
        SELECT FROM broadcasts WHERE event_seq = e.seq AND reached = 0 AND finished_at IS NULL
        AND release_at > now() OFFSET 0))"""
_UNSENT = f"""(d.status IN ('scheduled', 'sending') OR d.run_id IS NOT NULL
    AND EXISTS (SELECT FROM timers WHERE id = {_FALLBACK_TIMER.format("d.id")} OFFSET 0))"""
# A broadcast this large is judged by its tallies, instead of by reading its deliveries.
_LARGE = "EXISTS (SELECT FROM broadcasts WHERE event_seq = e.seq AND reached > 20000 OFFSET 0)"
_BUSY = f"""(
    EXISTS (SELECT FROM broadcasts WHERE event_seq = e.seq AND finished_at IS NULL OFFSET 0)
    OR EXISTS (SELECT FROM runs WHERE event_seq = e.seq OFFSET 0)
    OR CASE WHEN {_LARGE} THEN (
        SELECT coalesce(sum(count), 0) > 0 FROM {tallies.of("e.seq")}
        WHERE status IN ('scheduled', 'queued', 'sending'))
    ELSE {_DELIVERIES.format(_UNSENT)} END)"""
_STOPPED = f"""NOT {_DELIVERIES.format("d.status NOT IN ('cancelled', 'skipped')")} AND (
    {_DELIVERIES.format("d.status = 'cancelled'")}
    OR EXISTS (SELECT FROM decisions WHERE event_seq = e.seq AND reason = 'cancelled' OFFSET 0))"""
STATUS = f"""CASE
    WHEN e.cancelled AND NOT e.finished_first THEN 'cancelled'
    WHEN e.unmatched THEN 'unmatched'
    WHEN {_UNSTARTED} THEN CASE WHEN e.paused THEN 'paused' ELSE 'scheduled' END
    WHEN {_BUSY} THEN CASE WHEN e.paused THEN 'paused' ELSE 'running' END
    WHEN NOT {_LARGE} AND {_STOPPED} THEN 'cancelled'
    ELSE 'done' END"""
# Cheap supersets, so that a rare status is not found by working out that of every event.
_CANDIDATES = {
    EventStatus.SCHEDULED: """e.seq IN (
        SELECT CAST(CAST('x' || right(replace(CAST(id AS text), '-', ''), 16) AS bit(64)) AS bigint)
        FROM timers WHERE id < '00000000-0000-0001-0000-000000000000'
        UNION ALL SELECT event_seq FROM broadcasts WHERE finished_at IS NULL)""",
    EventStatus.RUNNING: f"""e.seq IN (
        SELECT event_seq FROM runs
        UNION SELECT event_seq FROM broadcasts WHERE finished_at IS NULL
        UNION SELECT event_seq FROM timers JOIN deliveries USING (id)
        UNION SELECT event_seq FROM timers t JOIN deliveries d
        ON d.id = {_FALLBACK_TIMER.format("t.id")} WHERE t.lane LIKE 'fallback.%')""",
    EventStatus.CANCELLED: """e.seq IN (
        SELECT seq FROM events WHERE cancelled
        UNION SELECT event_seq FROM deliveries WHERE status = 'cancelled'
        UNION SELECT event_seq FROM decisions WHERE reason = 'cancelled')""",
    EventStatus.PAUSED: "e.paused",
    EventStatus.UNMATCHED: "e.unmatched",
    EventStatus.DONE: "NOT e.unmatched",
}
_FILTERS = {
    "recipient": "(e.recipient = :recipient OR e.recipients @> ARRAY[CAST(:recipient AS text)])",
    "type": "e.type = :type",
    "key": "e.key = :key",
    "since": "e.due_at >= :since",
    "until": "e.due_at < :until",
}
_COLUMNS = f"""e.seq, e.id, nullif(e.source, '') AS source, e.type, e.key, e.priority, e.sensitive,
    e.accepted_at, e.due_at, e.expires_at, e.recipient, e.targets, e.fanout, {STATUS} AS status"""
_FIND = text("""
    SELECT seq, source FROM events WHERE id = :id AND source = coalesce(:source, source)
    ORDER BY source LIMIT 2""")
_ONE = text(f"""
    SELECT {_COLUMNS}, e.data, e.attachments, e.paused, {_LARGE} AS large, b.total, b.reached
    FROM events e LEFT JOIN broadcasts b ON b.event_seq = e.seq WHERE e.seq = :seq""")
_BRIEF = text(f"SELECT {_COLUMNS} FROM events e WHERE e.seq = :seq")
_DECISIONS = text(f"""
    SELECT at, rule, recipient, reason, detail,
        (SELECT id FROM events WHERE seq = carrier_seq) AS carried_by
    FROM decisions WHERE event_seq = :seq ORDER BY number LIMIT {SHOWN}""")


async def find(tx: Transaction, id: str, source: str | None = None) -> int:
    """An event's `seq`. CloudEvents from different sources may share an id."""
    rows = await tx.rows(_FIND, id=id, source=source)
    if not rows:
        raise NotFound(f"There is no event {id!r}.")
    if len(rows) > 1 and rows[0].source:
        raise Conflict(f"Several sources sent an event {id!r}; name one with `source`.")
    return int(rows[0].seq)


async def get(runtime: Runtime, id: str, source: str | None = None) -> EventDetail:
    holds = await Holds.load(runtime)
    async with runtime.db.read() as tx:
        event = await detail(tx, holds, await find(tx, id, source))
        if event.send_at_local:
            default = runtime.config.rules.defaults.timezone
            event.due_at = await _first_local_due(tx, event, event.send_at_local, default)
        return event


async def _first_local_due(
    tx: Transaction, event: EventDetail, local: str, default_zone: str
) -> datetime:
    """What is stored is its acceptance, which tells nobody when it will go out."""
    if not event.to:
        return pacing.first_anywhere({"send_at_local": local}, event.due_at)
    to = [{"id": each} if isinstance(each, str) else each for each in event.to]
    stored = await broadcasts.zones(tx, [each["id"] for each in to if "id" in each])
    names = {each.get("timezone") or stored.get(each.get("id", "")) or default_zone for each in to}
    return min(pacing.local_due(local, zone(name), event.due_at) for name in names)


async def brief(tx: Transaction, seq: int) -> EventView:
    if not (row := await tx.row(_BRIEF, seq=seq)):
        raise NotFound(_GONE)
    return EventView(**_fields(row))


async def detail(tx: Transaction, holds: Holds, seq: int) -> EventDetail:
    # The status is read first, so that `done` never comes with unfinished counts.
    if not (row := await tx.row(_ONE, seq=seq)):
        raise NotFound(_GONE)
    if row.large:
        counts = await tallies.counts(tx, seq)
        if row.paused and (held := counts.pop(Status.QUEUED, 0)):
            counts[Status.SCHEDULED] = counts.get(Status.SCHEDULED, 0) + held
    else:
        counts = await deliveries.counts_of(tx, holds, seq)
    return EventDetail(
        **_fields(row) | {"attachments": row.attachments or []},
        counts=counts,
        deliveries=await deliveries.first_of(tx, holds, seq, SHOWN),
        decisions=[DecisionView(**each._asdict()) for each in await tx.rows(_DECISIONS, seq=seq)],
    )


async def search(runtime: Runtime, query: EventQuery) -> Page[EventView]:
    """Latest due first."""
    params = {name: value for name in _FILTERS if (value := getattr(query, name)) is not None}
    clauses = [_FILTERS[name] for name in params]
    if query.status:
        clauses += [_CANDIDATES[query.status], f"{STATUS} = '{query.status}'"]
    if after := query.after(parse_instant, serial):
        clauses.append("(e.due_at, e.seq) < (:due_at, :seq)")
        params |= {"due_at": after[0], "seq": after[1]}
    statement = text(f"""
        SELECT {_COLUMNS} FROM events e WHERE {" AND ".join(clauses) or "true"}
        ORDER BY e.due_at DESC, e.seq DESC LIMIT :n""")
    async with runtime.db.read() as tx:
        rows = await tx.rows(statement, n=query.limit + 1, **params)
    return query.page(rows, lambda r: EventView(**_fields(r)), lambda r: [r.due_at, r.seq])


def _fields(row: AnyRow) -> dict[str, Any]:
    to = [_addressee(target) for target in targets_of(row.recipient, row.targets)]
    return {**(row.fanout or {}), **row._asdict(), "to": to or None}


def _addressee(target: Target) -> object:
    if not target.overlay:
        return target.id
    overlay = without_secrets(target.overlay)
    return overlay if target.id is None else {"id": target.id, "address": overlay}
