"""Announcements, and what has become of each so far."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import TextClause, text

from tidings.db.database import Database
from tidings.db.transaction import AnyRow
from tidings.model.announcement import SOURCE
from tidings.model.delivery import Status
from tidings.model.errors import NotFound
from tidings.model.fields import Id
from tidings.model.paging import Page, Paging, View, serial
from tidings.model.tenant import TenantFilter
from tidings.queries import event_names
from tidings.queries.event_names import EventName
from tidings.store import announcements, bulk_cancels, inbox, tallies


class AnnouncementView(View):
    id: str
    topic: str
    tenant: str | None
    category: str
    template: str
    data: dict[str, Any]
    status: Literal["live", "expired", "cancelled"]
    created_at: datetime
    expires_at: datetime
    counts: dict[Status, int] = Field(
        description="Its deliveries so far, by status. One whose template failed is `dead`."
    )


class AnnouncementQuery(Paging):
    tenant: TenantFilter | None = None
    topic: Id | None = None


def _select(which: str) -> TextClause:
    return text(f"""
        SELECT {announcements.COLUMNS}, e.*, {tallies.by_status("a.seq")} AS counts
        FROM announcements a, LATERAL (
            SELECT id, data, accepted_at AS created_at, CASE
                WHEN {bulk_cancels.CANCELLED} THEN 'cancelled'
                WHEN a.expires_at <= now() THEN 'expired' ELSE 'live' END AS status
            FROM events WHERE events.seq = a.seq) AS e
        WHERE {which}""")


_ONE = _select("a.seq = :seq")
_PAGE = _select("""
    a.seq < :below AND a.tenant = coalesce(:tenant, a.tenant)
    AND a.topic = coalesce(:topic, a.topic) ORDER BY a.seq DESC LIMIT :limit""")


def _shown(row: AnyRow) -> AnnouncementView:
    fields = row._asdict() | {"tenant": row.tenant or None, "counts": row.counts or {}}
    return AnnouncementView.model_validate(fields)


async def find(db: Database, id: str, tenant: str | None) -> tuple[int, AnnouncementView]:
    """With its event's seq."""
    async with db.read() as tx:
        for seq, _ in await event_names.candidates(tx, EventName(id, SOURCE, tenant)):
            if row := await tx.row(_ONE, seq=seq):
                return seq, _shown(row)
    where = f" in the tenant {tenant!r}" if tenant else ""
    raise NotFound(f"There is no announcement {id!r}{where}.")


async def search(db: Database, query: AnnouncementQuery) -> Page[AnnouncementView]:
    [below] = query.after(serial) or [inbox.TOP]
    async with db.read() as tx:
        rows = await tx.rows(
            _PAGE, below=below, tenant=query.tenant, topic=query.topic, limit=query.limit + 1
        )
    return query.page(rows, _shown, lambda row: [row.seq])
