"""How much is due in each lane, in all or for one tenant, and since when."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import text

from tidings.db.transaction import Transaction
from tidings.model.delivery import Channel
from tidings.model.keys import FOLD, Tenant, unfold
from tidings.model.lanes import Work, send_lane
from tidings.queries.holds import LANES, Holds
from tidings.scheduler.failures import DEAD
from tidings.scheduler.survey import each_tenant
from tidings.scheduler.timers import SHARE

# Counts stop here, so that asking costs the same whatever has piled up.
MOST_COUNTED = 100_000
# Lower, as one page counts for many tenants.
MOST_OF_TENANT = 10_000
# A little more than a lane's queue in the broker holds.
_MOST_QUEUED = 3000
# Their timers tidy up after messages, so those that are not due stand for nothing to be sent.
_INTERNAL = (
    *(Work.FALLBACK, Work.SCHEDULE, Work.SWEEP, Work.BULK_CANCEL, Work.RESUME, Work.SCRUB),
    *(Work.RETIRE, Work.RETRACT, Work.RECEIPT, Work.LOOK_UP, Work.ERASE, Work.CHORE),
    *(Work.MAILBOX, Work.DISCARD),
)
# The lanes that count as a tenant's backlog.
_OF_TENANTS = (
    *Channel,
    *(Work.PLAN, Work.START, Work.RUN, Work.FETCH, Work.DIGEST, Work.FANOUT, Work.CALLBACK),
)


class Backlog(NamedTuple):
    lane: str
    due: int
    later: int
    oldest_due_at: datetime | None
    # The same among those in the broker's queue.
    oldest_queued_at: datetime | None


def _timers(which: str, limit: int | str) -> str:
    return f"(SELECT id, due_at FROM timers WHERE {which} ORDER BY due_at LIMIT {limit}) AS timer"


def _waiting(which: str) -> str:
    """Among those timers' deliveries: how many wait for a worker, and since when."""
    return f"""(
        SELECT count(*), min(since) FROM {_timers(which, _MOST_QUEUED)}, LATERAL (
            SELECT greatest(due_at, updated_at) AS since FROM deliveries
            WHERE id = timer.id AND status = 'scheduled' AND due_at <= :now OFFSET 0) AS d)"""


def _counted(which: str, most: int, later: str = "true") -> str:
    """For a FROM: `counts`, over the timers that match. Of those not due, only `later` count.

    A timer in the broker's queue is leased, which moves its due time ahead again and again.
    Only its delivery shows that it is due, and how long it has waited.
    """
    due, ahead = f"{which} AND due_at <= :now", f"{which} AND due_at > :now"
    return f"""LATERAL (
        SELECT least(due.count + queued.count, {most}) AS due,
            CASE WHEN later.count < {most} THEN greatest(later.count - queued.count, 0)
            ELSE later.count END AS later,
            least(due.min, queued.min) AS oldest, queued.min AS oldest_queued
        FROM (SELECT count(*), min(due_at) FROM {_timers(due, most)}) AS due,
            (SELECT count(*) FROM {_timers(f"{ahead} AND {later}", ":most_later")}) AS later,
            {_waiting(f"{ahead} AND due_at <= :leased_until")} AS queued) AS counts"""


_IN_LANE, _IN_SHARE = "lane = lanes.lane", f"{SHARE} = lanes.lane || chr(31) || owner"
_BY_LANE = text(f"""{LANES}
    SELECT lane, due, later, least(oldest, lapsed.min), oldest_queued
    FROM lanes, {_counted(_IN_LANE, MOST_COUNTED, "split_part(lanes.lane, '.', 1) <> ALL(:kinds)")},
        LATERAL {_waiting(f"{_IN_LANE} AND due_at <= :now")} AS lapsed
    WHERE lane IS NOT NULL AND lane <> '{DEAD}'""")
_BY_TENANT = text(f"""{LANES}
    SELECT owner, lane, due, later, oldest, oldest_queued
    FROM lanes, unnest(CAST(:ids AS text[])) AS given(owner), {_counted(_IN_SHARE, MOST_OF_TENANT)}
    WHERE split_part(lane, '.', 1) = ANY(:kinds) AND due + later > 0
    ORDER BY due DESC, later DESC, lane""")


def _times(tx: Transaction, lease: float) -> dict[str, datetime]:
    return {"now": tx.now, "leased_until": tx.now + timedelta(seconds=lease + 1)}


async def by_lane(tx: Transaction, lease: float, *, count_later: bool = True) -> list[Backlog]:
    most = MOST_COUNTED if count_later else 0
    rows = await tx.rows(_BY_LANE, kinds=list(_INTERNAL), most_later=most, **_times(tx, lease))
    return [Backlog(*row) for row in rows]


async def by_tenant(
    tx: Transaction, ids: Collection[Tenant], lease: float
) -> dict[Tenant, list[Backlog]]:
    """The lanes in which each has work, longest first."""
    found: dict[Tenant, list[Backlog]] = {id: [] for id in ids}
    given = {"ids": list(ids), "kinds": list(_OF_TENANTS), "most_later": MOST_OF_TENANT}
    for id, *counts in await tx.rows(_BY_TENANT, **given, **_times(tx, lease)):
        found[id].append(Backlog(*counts))
    return found


async def without_held_tenants(
    tx: Transaction, lanes: list[Backlog], holds: Holds
) -> list[Backlog]:
    """With each lane's age taken from work that its own tenant's pause, rate or credential does
    not hold. That costs a look at each tenant, so it is done only while any is held."""
    held = {unfold(name)[0] for name in holds.by_name if FOLD in name}
    doubtful = {
        each.lane: each.oldest_queued_at
        for each in lanes
        if each.due and (lane := send_lane(each.lane)) and held & {"", each.lane, lane.channel}
    }
    for head in await each_tenant(tx, doubtful, tx.now) if doubtful else ():
        if not holds.of_tenant(head.lane, head.tenant):
            doubtful[head.lane] = min(head.due_at, doubtful[head.lane] or head.due_at)
    return [e._replace(oldest_due_at=doubtful.get(e.lane, e.oldest_due_at)) for e in lanes]
