"""Finding deliveries, and showing them as they stand now."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from pydantic import BeforeValidator, Field, WithJsonSchema
from sqlalchemy import text

from tidings.channels import replay
from tidings.db.transaction import AnyRow, Transaction
from tidings.model.delivery import TROUBLE, Channel, Delivery, Priority, Reason, Status, no_delivery
from tidings.model.fields import Id, Model, suggest
from tidings.model.ids import first_id_at
from tidings.model.links import without_tokens
from tidings.model.paging import Page, Paging, QueryInstant, View
from tidings.model.tenant import TenantFilter
from tidings.queries import event_names
from tidings.queries.event_names import HAS_SOURCE, EventName, in_one_tenant, in_tenant, source_of
from tidings.queries.holds import REASON, STATUS, Holds
from tidings.queries.typed import stored_address
from tidings.rules.pauses import RULE_PAUSED
from tidings.rules.sending import BROADCAST_PAUSED
from tidings.runtime.live import Runtime
from tidings.store import deliveries as stored


class DeliveryView(View):
    id: UUID
    event_id: str
    event_source: str | None = Field(description="A CloudEvent's source.")
    tenant: str | None
    recipient: str | None
    rule: str
    category: str
    channel: Channel
    address: str | None
    priority: Priority
    status: Status
    reason: Reason | None
    detail: str | None
    due_at: datetime
    expires_at: datetime | None
    attempts: int
    provider: str | None
    provider_id: str | None
    config_version: int
    sent_at: datetime | None
    delivered_at: datetime | None
    seen_at: datetime | None
    read_at: datetime | None
    opened_at: datetime | None
    clicked_at: datetime | None
    unsubscribed_at: datetime | None
    template: str
    cost: Annotated[float, BeforeValidator(lambda cost: cost or 0)] = Field(
        description="What its attempts were charged, by the providers' `price`."
    )

    @property
    def event(self) -> EventName:
        return EventName(self.event_id, self.event_source, self.tenant)


class HistoryEntry(View, extra="allow"):
    at: datetime
    status: Status
    reason: Reason | None = None
    detail: str | None = None
    due_at: datetime | None = None
    attempt: int | None = None
    provider: str | None = None
    receipt: str | None = None
    dismissed: bool = False
    fallback: bool = Field(default=False, description="It says what `send_first` did next.")


class ContentView(View, extra="allow"):
    """Email adds `html`, `from`, `reply_to`, `cc`, `bcc` and `headers` where it has them.

    Other channels add their template's structured fields, such as `data` or `payload`.
    """

    title: str = ""
    body: str = ""
    url: str | None = None


class DeliveryDetail(DeliveryView):
    history: list[HistoryEntry]
    content: ContentView | None = Field(description="As last sent. Null if it is sensitive.")
    obstacle: str | None = Field(default=None, description="Why a replay would send nothing.")


def _statuses(given: object) -> object:
    written = given if isinstance(given, list | tuple) else [given]
    if not 0 < len(written) <= len(Status):
        raise ValueError(f"list from 1 to {len(Status)} statuses")
    names = {name.strip() for each in written for name in str(each).split(",")}
    if wrong := names.difference(Status):
        hint = suggest(min(wrong), Status) or f"; use {', '.join(Status)}"
        raise ValueError(f"{min(wrong)[:64]!r} is not a status{hint}")
    return [each for each in Status if each in names]


_STATUS = {"type": "string", "enum": [each.value for each in Status]}
_SEVERAL = [{"type": "string", "examples": ["sent,delivered"]}, {"type": "array", "items": _STATUS}]
Statuses = Annotated[
    tuple[Status, ...], BeforeValidator(_statuses), WithJsonSchema({"anyOf": [_STATUS, *_SEVERAL]})
]


class DeliveryFilter(Model):
    # That of a schedule's event can be longer than any that a user may choose.
    event_id: Id | str | None = None
    source: str | None = Field(
        default=None, description="A CloudEvent's source. Empty for events that have none."
    )
    tenant: TenantFilter | None = Field(default=None, description="Empty for those with none.")
    recipient: Id | None = None
    address: str | None = None
    rule: str | None = None
    category: str | None = None
    channel: Channel | None = None
    type: Id | None = Field(default=None, description="That of its event.")
    provider: Id | None = Field(default=None, description="That of its latest attempt.")
    sent: bool | None = Field(default=None, description="Whether a provider or the inbox took it.")
    status: Statuses | None = Field(default=None, description="One, or several with commas.")
    reason: Reason | None = None
    since: QueryInstant | None = Field(default=None, description="First due at or after this.")
    until: QueryInstant | None = Field(default=None, description="First due before this.")


class DeliveryQuery(DeliveryFilter, Paging):
    pass


_DERIVED = ("event_id", "event_source", "status", "reason")
_STORED = [name for name in DeliveryView.model_fields if name not in _DERIVED]
_COLUMNS = f"""{", ".join(f"d.{name}" for name in _STORED)}, d.lane, e.id AS event_id, e.paused,
    {source_of("e")} AS event_source, {STATUS} AS status, {REASON} AS reason"""
TABLES = "deliveries d JOIN events e ON e.seq = d.event_seq"
# The same rows, since an event outlives its deliveries. PostgreSQL drops this join if it is unused.
_COUNTED = "deliveries d LEFT JOIN events e ON e.seq = d.event_seq"
# What `deliveries d` last sent. An inbox item is its own copy.
CONTENT = """coalesce(
    (SELECT content FROM contents WHERE delivery_id = d.id),
    (SELECT content FROM inbox_items WHERE delivery_id = d.id))"""
_DETAIL = f"""
    SELECT {_COLUMNS}, d.history, CASE WHEN NOT e.sensitive THEN {CONTENT} END AS content
    FROM {TABLES}"""
_CONTENTS = text(f"""
    SELECT d.id, {CONTENT} FROM {TABLES}
    WHERE d.id = ANY(CAST(:ids AS uuid[])) AND NOT e.sensitive""")
_ONE = text(f"{_DETAIL} WHERE d.id = :id")
# With a plain `=`, a large broadcast's deliveries would be sought among all others, by id.
_IN_EVENT = "d.event_seq = ANY(ARRAY[CAST(:seq AS bigint)])"
_OF_EVENT = f"""WHERE d.id = ANY(ARRAY(
    SELECT id FROM deliveries d WHERE {_IN_EVENT} ORDER BY event_seq, id LIMIT :limit))
    ORDER BY d.id"""
_BY_EVENT = """deliveries d,
    LATERAL (SELECT id, source, type, paused FROM events WHERE seq = d.event_seq OFFSET 0) e"""
_HAS_EVENT_ID = "e.id = :event_id"
_FIRST = text(f"SELECT {_COLUMNS} FROM {TABLES} {_OF_EVENT}")
_FIRST_IN_DETAIL = text(f"{_DETAIL} {_OF_EVENT}")
_COUNTS = text(f"SELECT {STATUS}, count(*) FROM {TABLES} WHERE d.event_seq = :seq GROUP BY 1")
_WAITING = (Status.SCHEDULED, Status.QUEUED, Status.SENDING)


def parse_id(id: str) -> UUID:
    try:
        return UUID(id.strip())
    except ValueError:
        raise no_delivery(id) from None


async def get(runtime: Runtime, id: UUID, *, admin: bool = False) -> DeliveryDetail:
    """Only an `admin` sees unsubscribe, preference and action links that work."""
    holds = await Holds.load(runtime)
    async with runtime.db.read() as tx:
        if not (row := await tx.row(_ONE, id=id, now=tx.now, **holds.params)):
            raise no_delivery(id)
        troubled = await stored.load(tx, [id] if row.status in TROUBLE else [])
        obstacle = (await replay.obstacles(runtime, tx, troubled)).get(id) if troubled else None
    content = row.content if admin else without_tokens(row.content)
    return DeliveryDetail(
        **_fields(row, holds, tx.now) | {"content": content, "obstacle": obstacle}
    )


async def search(runtime: Runtime, query: DeliveryQuery) -> Page[DeliveryView]:
    """Latest first."""
    holds = await Holds.load(runtime)
    async with runtime.db.read() as tx:
        query = await in_one_tenant(tx, query)
        where, params = conditions(query, runtime.config.rules.defaults.region)
        if after := query.after(UUID):
            where, params = f"{where} AND d.id < :after", params | {"after": after[0]}
        source = f"{TABLES} WHERE {where} ORDER BY d.id DESC"
        name = EventName(query.event_id or "", query.source, query.tenant)
        if name.id and len(seqs := await event_names.candidates(tx, name)) == 1:
            # In index order, or every page of a broadcast would sort all of it.
            params["seq"] = seqs[0][0]
            where = where.replace(_HAS_EVENT_ID, _IN_EVENT)
            source = f"{_BY_EVENT} WHERE {where} ORDER BY d.event_seq DESC, d.id DESC"
        statement = text(f"SELECT {_COLUMNS} FROM {source} LIMIT :n")
        rows = await tx.rows(statement, n=query.limit + 1, now=tx.now, **params, **holds.params)
    return query.page(rows, lambda r: DeliveryView(**_fields(r, holds, tx.now)), lambda r: [r.id])


async def count(runtime: Runtime, wanted: DeliveryFilter, most: int) -> int:
    holds = await Holds.load(runtime)
    async with runtime.db.read() as tx:
        wanted = await in_one_tenant(tx, wanted)
        where, params = conditions(wanted, runtime.config.rules.defaults.region)
        statement = text(f"SELECT count(*) FROM (SELECT FROM {_COUNTED} WHERE {where} LIMIT :n) d")
        return int(await tx.value(statement, n=most, now=tx.now, **params, **holds.params))


async def first_of(tx: Transaction, holds: Holds, seq: int, limit: int) -> list[DeliveryView]:
    rows = await tx.rows(_FIRST, seq=seq, limit=limit, now=tx.now, **holds.params)
    return [DeliveryView(**_fields(row, holds, tx.now)) for row in rows]


async def details_of(tx: Transaction, holds: Holds, seq: int, limit: int) -> list[DeliveryDetail]:
    rows = await tx.rows(_FIRST_IN_DETAIL, seq=seq, limit=limit, now=tx.now, **holds.params)
    return [DeliveryDetail(**_fields(row, holds, tx.now)) for row in rows]


async def contents_of(
    tx: Transaction, made: Iterable[DeliveryView | Delivery], *, admin: bool
) -> dict[UUID, Any]:
    """As sent. Nothing of a sensitive event."""
    rows = await tx.rows(_CONTENTS, ids=[each.id for each in made])
    return {id: content if admin else without_tokens(content) for id, content in rows}


async def counts_of(tx: Transaction, holds: Holds, seq: int) -> dict[Status, int]:
    found = {row[0]: row[1] for row in await tx.rows(_COUNTS, seq=seq, now=tx.now, **holds.params)}
    return {status: found[status] for status in Status if status in found}


def in_words(counts: Mapping[Status, int]) -> str:
    listed = ", ".join(f"{number:,} {status}" for status, number in counts.items())
    return f"Deliveries: {listed}." if listed else "It has no deliveries."


def _fields(row: AnyRow, holds: Holds, now: datetime) -> dict[str, Any]:
    fields = row._asdict()
    lane, paused = fields.pop("lane"), fields.pop("paused")
    fields["tenant"] = row.tenant or None
    if row.status == Status.QUEUED:
        fields["detail"] = None
    elif row.status == Status.SCHEDULED and row.due_at <= now:
        hold = holds.of(lane, row.tenant)
        fields["detail"] = BROADCAST_PAUSED if paused else hold and hold.detail
        if row.rule in holds.paused_rules:
            fields["detail"] = RULE_PAUSED
    return fields


def conditions(wanted: DeliveryFilter, region: str) -> tuple[str, dict[str, Any]]:
    """A WHERE clause over `TABLES`, and its parameters beside `:now` and those of `Holds`."""
    params = wanted.model_dump(include=set(DeliveryFilter.model_fields), exclude_none=True)
    plain = ("recipient", "rule", "category", "channel", "provider")
    clauses = [f"d.{name} = :{name}" for name in plain if name in params]
    if wanted.type is not None:
        clauses.append("e.type = :type")
    if wanted.sent is not None:
        clauses.append(f"d.sent_at IS {'NOT ' if wanted.sent else ''}NULL")
    clauses.append(in_tenant("d", wanted.tenant))
    if wanted.event_id is not None:
        clauses.append(_HAS_EVENT_ID)
    if wanted.source is not None:
        clauses.append(HAS_SOURCE)
    if wanted.address is not None:
        params["address"] = stored_address(wanted.address, region)
        clauses.append(
            'lower(left(d.address, 255)) = lower(left(CAST(:address AS text) COLLATE "C", 255))'
        )
        # Only where it adds something: a second test makes a busy address look rare to the planner.
        if len(params["address"]) >= 255:
            clauses.append('lower(d.address) = lower(CAST(:address AS text) COLLATE "C")')
    if wanted.status:
        clauses.append(f"({' OR '.join(map(_having, wanted.status))})")
    if wanted.reason:
        ended = wanted.status and not set(wanted.status).intersection(_WAITING)
        clauses.append(f"{'d.reason' if ended else REASON} = :reason")
    # An id starts with its time, to the millisecond.
    if wanted.since:
        params["since"] = first_id_at(wanted.since)
        clauses.append("d.id >= :since")
    if wanted.until:
        params["until"] = first_id_at(wanted.until)
        clauses.append("d.id < :until")
    return " AND ".join(clauses), params


def _having(status: Status) -> str:
    if status in _WAITING:
        # Status has no index, but whatever waits has a timer.
        return f"d.id IN (SELECT id FROM timers) AND {STATUS} = '{status}'"
    return f"d.{'trouble' if status in TROUBLE else 'status'} = '{status}'"
