"""Broadcasts and how far each has got, read from tallies so that size costs nothing."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import TextClause, text

from tidings.db.database import Database
from tidings.model.delivery import Priority
from tidings.model.keys import Tenant
from tidings.model.lanes import Work
from tidings.queries.event_names import in_tenant, source_of
from tidings.queries.event_status import FIRST_DUE, SHORTFALL, STATUS, TIMER_SEQ
from tidings.scheduler.timers import SHARE
from tidings.store import tallies

SHOWN = 50


# A broadcast has no row until it starts, so those to come are sought among the next events due.
# Only its timer says when one in local time is due.
def _listing(tenant: Tenant | None) -> TextClause:
    its = in_tenant("events", tenant)
    started = f"EXISTS (SELECT FROM events WHERE seq = event_seq AND {its} OFFSET 0)"
    share = "lane = given.lane" if tenant is None else f"{SHARE} = given.lane || chr(31) || :tenant"
    return text(f"""
    SELECT e.id, {source_of("e")}, nullif(e.tenant, ''), e.type,
        coalesce(e.fanout -> 'topic' ->> 0 || ' and more', e.fanout ->> 'topic'),
        {FIRST_DUE} AS first_due,
        e.fanout ->> 'send_at_local', {STATUS}, {SHORTFALL}, b.total, b.reached,
        {tallies.by_status("e.seq")}
    FROM events e LEFT JOIN broadcasts b ON b.event_seq = e.seq
    WHERE e.seq = ANY(ARRAY(
        (SELECT event_seq FROM broadcasts WHERE {"true" if tenant is None else started}
            ORDER BY finished_at IS NULL DESC, event_seq DESC LIMIT {SHOWN})
        UNION (SELECT seq FROM (
            SELECT seq, fanout FROM events WHERE due_at > :now AND {its}
            ORDER BY due_at LIMIT 50000) AS coming
            WHERE fanout ->> 'topic' IS NOT NULL LIMIT {SHOWN})
        UNION (SELECT seq FROM unnest(CAST(:lanes AS text[])) AS given(lane), LATERAL (
            SELECT {TIMER_SEQ} AS seq FROM timers WHERE {share} AND due_at > :now
            ORDER BY due_at LIMIT 10000) AS coming
            WHERE (SELECT fanout ->> 'send_at_local' FROM events WHERE seq = coming.seq) IS NOT NULL
            LIMIT {SHOWN})))
    ORDER BY first_due DESC""")


@dataclass(frozen=True, slots=True)
class Progress:
    id: str
    source: str | None
    tenant: str | None
    type: str
    topic: str | None
    due_at: datetime
    send_at_local: str | None
    status: str
    shortfall: str | None
    total: int | None
    reached: int | None
    counts: dict[str, int] | None


async def latest(db: Database, tenant: Tenant | None) -> list[Progress]:
    async with db.read() as tx:
        lanes = [Work.PLAN.lane(each) for each in Priority]
        rows = await tx.rows(_listing(tenant), now=tx.now, lanes=lanes, tenant=tenant)
    return [Progress(*row) for row in rows]
