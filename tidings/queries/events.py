"""Finding events, and showing them as they stand now."""

from datetime import datetime
from typing import Any, NamedTuple

from pydantic import Field
from sqlalchemy import text

from tidings.db.database import Database
from tidings.db.transaction import AnyRow, Transaction
from tidings.model.delivery import Priority, Status
from tidings.model.errors import NotFound
from tidings.model.event import topics_of
from tidings.model.fields import Id
from tidings.model.keys import Tenant
from tidings.model.paging import Page, Paging, QueryInstant, View, serial
from tidings.model.recipient import Target, targets_of, without_secrets
from tidings.model.run import Why
from tidings.model.tenant import TenantFilter
from tidings.model.times import parse_instant, zone
from tidings.queries import deliveries
from tidings.queries.deliveries import DeliveryView
from tidings.queries.event_names import EventName, find, in_tenant, source_of
from tidings.queries.event_status import (
    FIRST_DUE,
    LARGE,
    SHORTFALL,
    STATUS,
    EventStatus,
    Shortfall,
    having,
)
from tidings.queries.holds import Holds
from tidings.queries.typed import stored_address
from tidings.rules import pacing
from tidings.rules.ruleset import RuleSet
from tidings.runtime.live import Runtime
from tidings.store import members, tallies, tenants
from tidings.store.tables.events import ADDRESSES, HAS_ADDRESSES

SHOWN = 100
_GONE = "This event has passed its retention."


class EventView(View):
    id: str
    source: str | None = Field(description="A CloudEvent's source.")
    tenant: str | None
    type: str
    key: str | None
    to: list[str | dict[str, Any]] | None = Field(description="Empty if it is for nobody.")
    topic: str | None = Field(default=None, description="The first of `topics`.")
    topics: list[str]
    actor: str | dict[str, Any] | None = Field(description="An id, or a profile that has none.")
    tags: list[str]
    status: EventStatus
    shortfall: Shortfall | None = Field(description="Why a broadcast ended short of its audience.")
    priority: Priority
    sensitive: bool
    accepted_at: datetime
    due_at: datetime
    expires_at: datetime | None

    @property
    def name(self) -> EventName:
        return EventName(self.id, self.source, self.tenant)


class AttachmentView(View):
    filename: str
    content_type: str
    size: int
    file: str | None = Field(default=None, description="Its id, if it was uploaded.")
    content_id: str | None = None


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


class Sample(NamedTuple):
    name: EventName
    data: dict[str, Any] | None


class EventQuery(Paging):
    tenant: TenantFilter | None = Field(default=None, description="Empty for those with none.")
    recipient: Id | None = None
    address: str | None = Field(default=None, description="An email or phone given in `to`.")
    type: str | None = None
    key: Id | None = None
    status: EventStatus | None = None
    since: QueryInstant | None = Field(default=None, description="Due at or after this.")
    until: QueryInstant | None = Field(default=None, description="Due before this.")


_FILTERS = {
    "recipient": "(e.recipient = :recipient OR e.recipients @> ARRAY[CAST(:recipient AS text)])",
    "address": f"{HAS_ADDRESSES} AND {ADDRESSES} ? lower(:address)",
    "type": "e.type = :type",
    "key": "e.key = :key",
    "since": "e.due_at >= :since",
    "until": "e.due_at < :until",
}
_COLUMNS = f"""e.seq, e.id, {source_of("e")} AS source, nullif(e.tenant, '') AS tenant, e.type,
    e.key, e.priority, e.sensitive, e.accepted_at, e.due_at, e.expires_at, e.recipient, e.targets,
    e.actor, e.actor_profile, e.tags,
    e.fanout, {STATUS} AS status, {SHORTFALL} AS shortfall, {FIRST_DUE} AS first_due"""
_ONE = text(f"""
    SELECT {_COLUMNS}, e.data, e.attachments, e.paused, {LARGE} AS large, b.total, b.reached
    FROM events e LEFT JOIN broadcasts b ON b.event_seq = e.seq WHERE e.seq = :seq""")
_BRIEF = text(f"SELECT {_COLUMNS} FROM events e WHERE e.seq = :seq")
_DECISIONS = text(f"""
    SELECT at, rule, recipient, reason, detail,
        (SELECT id FROM events WHERE seq = carrier_seq) AS carried_by
    FROM decisions WHERE event_seq = :seq ORDER BY number LIMIT {SHOWN}""")
# Types have no index, so only the latest events are looked at.
_LATEST_OF_TYPES = """
    SELECT type, max(seq) FROM (
        SELECT seq, type, sensitive FROM events e WHERE {} ORDER BY {} DESC LIMIT 20000) AS latest
    WHERE NOT sensitive GROUP BY type ORDER BY 2 DESC"""
_SAMPLE = text(f"""
    SELECT id, {source_of("e")}, nullif(tenant, ''), data FROM events e WHERE seq = :seq""")


async def seq_of(db: Database, name: EventName) -> int:
    async with db.read() as tx:
        return await find(tx, name)


async def get(runtime: Runtime, name: EventName) -> EventDetail:
    holds = await Holds.load(runtime)
    async with runtime.db.read() as tx:
        return await detail(tx, runtime.config.rules, holds, await find(tx, name))


async def brief(tx: Transaction, seq: int) -> EventView:
    if not (row := await tx.row(_BRIEF, seq=seq)):
        raise NotFound(_GONE)
    return EventView(**_fields(row))


async def detail(tx: Transaction, rules: RuleSet, holds: Holds, seq: int) -> EventDetail:
    # The status is read first, so that `done` never comes with unfinished counts.
    if not (row := await tx.row(_ONE, seq=seq)):
        raise NotFound(_GONE)
    if row.large:
        counts = await tallies.counts(tx, seq)
        if row.paused and (held := counts.pop(Status.QUEUED, 0)):
            counts[Status.SCHEDULED] = counts.get(Status.SCHEDULED, 0) + held
    else:
        counts = await deliveries.counts_of(tx, holds, seq)
    event = EventDetail(
        **_fields(row) | {"attachments": row.attachments or []},
        counts=counts,
        deliveries=await deliveries.first_of(tx, holds, seq, SHOWN),
        decisions=[DecisionView(**each._asdict()) for each in await tx.rows(_DECISIONS, seq=seq)],
    )
    if local := event.send_at_local:
        first = await _first_local_due(tx, event, local, row.due_at, rules.defaults.timezone)
        event.due_at = max(first, event.due_at) if event.topic or not event.to else first
    return event


async def _first_local_due(
    tx: Transaction, event: EventDetail, local: str, since: datetime, default_zone: str
) -> datetime:
    """What is stored is its acceptance, which tells nobody when it will go out."""
    if event.topic or not event.to:
        return pacing.first_anywhere({"send_at_local": local}, since)
    to = [{"id": each} if isinstance(each, str) else each for each in event.to]
    tenant = Tenant(event.tenant or "")
    account = (await tenants.accounts(tx, [tenant]))[tenant]
    default_zone = account.profile.get("timezone") or default_zone
    stored = await members.zones(tx, tenant, [each["id"] for each in to if "id" in each])
    names = {each.get("timezone") or stored.get(each.get("id", "")) or default_zone for each in to}
    return min(pacing.local_due(local, zone(name), since) for name in names)


async def search(runtime: Runtime, query: EventQuery) -> Page[EventView]:
    """Latest due first."""
    params = {name: value for name in _FILTERS if (value := getattr(query, name)) is not None}
    if query.address is not None:
        params["address"] = stored_address(query.address, runtime.config.rules.defaults.region)
    clauses = [in_tenant("e", query.tenant), *(_FILTERS[name] for name in params)]
    if query.status:
        clauses.append(having(query.status))
    if after := query.after(parse_instant, serial):
        clauses.append("(e.due_at, e.seq) < (:due_at, :seq)")
        params |= {"due_at": after[0], "seq": after[1]}
    statement = text(f"""
        SELECT {_COLUMNS} FROM events e WHERE {" AND ".join(clauses)}
        ORDER BY e.due_at DESC, e.seq DESC LIMIT :n""")
    async with runtime.db.read() as tx:
        rows = await tx.rows(statement, n=query.limit + 1, tenant=query.tenant, **params)
    return query.page(rows, lambda r: EventView(**_fields(r)), lambda r: [r.due_at, r.seq])


async def sample_for(runtime: Runtime, template: str, tenant: Tenant | None) -> Sample | None:
    """The latest event, other than a sensitive one, that a rule would send with this template."""
    rules = runtime.config.rules
    latest = text(_LATEST_OF_TYPES.format(in_tenant("e", tenant), "due_at" if tenant else "seq"))
    async with runtime.db.read() as tx:
        for type, seq in await tx.rows(latest, tenant=tenant):
            match = rules.match(type)
            used = (s.template or n for n, r in match.rules.items() for s in r.sends)
            if template in used and not match.sensitive and (row := await tx.row(_SAMPLE, seq=seq)):
                return Sample(EventName(*row[:3]), row.data)
    return None


def only_cancels(rules: RuleSet, event: EventView) -> bool:
    """It is `unmatched`, and meant to be."""
    if event.status != EventStatus.UNMATCHED:
        return False
    match = rules.match(event.type)
    return event.to == [] or (match.concerns_others and not match.rules)


def _fields(row: AnyRow) -> dict[str, Any]:
    to = [_addressee(target) for target in targets_of(row.recipient, row.targets)]
    topics = topics_of(row.fanout)
    return {
        **(row.fanout or {}),
        **row._asdict(),
        "to": to if to or (row.targets == [] and not topics) else None,
        "topic": topics[0] if topics else None,
        "topics": topics,
        "actor": row.actor or row.actor_profile or None,
        "tags": row.tags or [],
        "due_at": row.first_due,
    }


def _addressee(target: Target) -> object:
    if not target.overlay:
        return target.id
    overlay = without_secrets(target.overlay)
    return overlay if target.id is None else {"id": target.id, "address": overlay}
