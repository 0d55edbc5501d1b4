"""Finding work that Tidings gave up on before it became a delivery, or after."""

from collections.abc import AsyncIterator
from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import Field
from sqlalchemy import text

from tidings.model.fields import Id, Model
from tidings.model.paging import Page, Paging, View
from tidings.model.tenant import TenantFilter
from tidings.queries.event_names import HAS_SOURCE, in_one_tenant, source_of
from tidings.runtime.live import Runtime
from tidings.scheduler.failures import DEAD

_SHOWN = 10
_PAGE = 200


class EventName(View):
    id: str
    source: str | None
    tenant: str | None


class DeadWork(View):
    id: UUID
    lane: str = Field(description="The lane that it failed in.")
    cause: str
    died_at: datetime
    events: list[EventName] = Field(description=f"The first {_SHOWN} whose work it is.")


class DeadWorkFilter(Model):
    id: UUID | None = None
    lane: str | None = None
    event_id: Id | str | None = None
    source: str | None = Field(default=None, description="A CloudEvent's source.")
    tenant: TenantFilter | None = Field(default=None, description="Empty for work that has none.")


class DeadWorkQuery(DeadWorkFilter, Paging):
    pass


# A timer is listed once its events have been told, which takes a moment.
TOLD = f"timers t WHERE t.lane = '{DEAD}' AND t.death ->> 'events' IS NOT NULL"
_ITS_EVENTS = """events e WHERE e.seq = ANY(ARRAY(
    SELECT CAST(json_array_elements_text(t.death -> 'events') AS bigint)))"""
_COLUMNS = f"""t.id, t.death ->> 'lane' AS lane, t.death ->> 'cause' AS cause,
    t.death ->> 'at' AS died_at, (SELECT coalesce(json_agg(first), '[]') FROM (
        SELECT id, {source_of("e")} AS source, nullif(tenant, '') AS tenant FROM {_ITS_EVENTS}
        ORDER BY seq LIMIT {_SHOWN}) AS first) AS events"""
_FILTERS = {"id": "t.id = :id", "lane": "t.death ->> 'lane' = :lane"}
_EVENT_FILTERS = {
    "event_id": "e.id = :event_id AND e.tenant = :tenant",
    "source": HAS_SOURCE,
}
# Timers that tidy up after a tenant's events do not name it.
_TENANT = f"coalesce(nullif(t.tenant, ''), (SELECT min(e.tenant) FROM {_ITS_EVENTS}), '')"


async def search(runtime: Runtime, query: DeadWorkQuery) -> Page[DeadWork]:
    [after] = query.after(UUID) or [UUID(int=0)]
    async with runtime.db.read() as tx:
        where, params = _conditions(await in_one_tenant(tx, query))
        statement = text(f"""
            SELECT {_COLUMNS} FROM {TOLD} {where} AND t.id > :after ORDER BY t.id LIMIT :n""")
        rows = await tx.rows(statement, after=after, n=query.limit + 1, **params)
    return query.page(rows, lambda row: DeadWork(**row._asdict()), lambda row: [row.id])


async def ids(runtime: Runtime, wanted: DeadWorkFilter) -> AsyncIterator[list[UUID]]:
    """Those that match, in pages."""
    async with runtime.db.read() as tx:
        wanted = await in_one_tenant(tx, wanted)
    query = DeadWorkQuery(
        **wanted.model_dump(include=set(DeadWorkFilter.model_fields)), limit=_PAGE
    )
    while True:
        page = await search(runtime, query)
        yield [each.id for each in page.items]
        if not page.next:
            return
        query = query.model_copy(update={"cursor": page.next})


def _conditions(wanted: DeadWorkFilter) -> tuple[str, dict[str, Any]]:
    params = wanted.model_dump(include=set(DeadWorkFilter.model_fields), exclude_none=True)
    clauses = [sql for name, sql in _FILTERS.items() if name in params]
    if wanted.tenant is not None and wanted.event_id is None:
        clauses.append(f"{_TENANT} = :tenant")
    if of_event := [sql for name, sql in _EVENT_FILTERS.items() if name in params]:
        clauses.append(f"EXISTS (SELECT FROM {_ITS_EVENTS} AND {' AND '.join(of_event)})")
    return "".join(f" AND {clause}" for clause in clauses), params
