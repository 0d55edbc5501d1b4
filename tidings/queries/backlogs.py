"""How much is due in each lane, and since when."""

from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import text

from tidings.db.transaction import Transaction
from tidings.model.keys import FOLD, unfold
from tidings.model.lanes import Work, send_lane
from tidings.queries.holds import LANES, Holds
from tidings.scheduler.failures import DEAD
from tidings.scheduler.survey import each_tenant

# Counts stop here, so that asking costs the same whatever has piled up.
MOST_COUNTED = 100_000
# A little more than a lane's queue in the broker holds.
_MOST_QUEUED = 3000
# Their timers tidy up after messages, so those that are not due stand for nothing to be sent.
_INTERNAL = (
    *(Work.FALLBACK, Work.SCHEDULE, Work.SWEEP, Work.BULK_CANCEL, Work.RESUME, Work.SCRUB),
    *(Work.RETIRE, Work.RETRACT, Work.RECEIPT, Work.LOOK_UP, Work.ERASE, Work.CHORE),
    *(Work.MAILBOX, Work.DISCARD),
)


class Backlog(NamedTuple):
    lane: str
    due: int
    later: int
    oldest_due_at: datetime | None
    # The same among those in the broker's queue.
    oldest_queued_at: datetime | None


def _timers(when: str, limit: int | str) -> str:
    return f"""(SELECT id, due_at FROM timers WHERE lane = lanes.lane AND {when}
        ORDER BY due_at LIMIT {limit}) AS timer"""


def _waiting(when: str) -> str:
    """Among those timers' deliveries: how many wait for a worker, and since when."""
    return f"""(
        SELECT count(*), min(since) FROM {_timers(when, _MOST_QUEUED)}, LATERAL (
            SELECT greatest(due_at, updated_at) AS since FROM deliveries
            WHERE id = timer.id AND status = 'scheduled' AND due_at <= :now OFFSET 0) AS d)"""


# A timer in the broker's queue is leased, which moves its due time ahead again and again.
# Only its delivery shows that it is due, and how long it has waited.
_BACKLOGS = text(f"""{LANES}
    SELECT lane, least(due.count + queued.count, {MOST_COUNTED}),
        CASE WHEN later.count < {MOST_COUNTED} THEN greatest(later.count - queued.count, 0)
        ELSE later.count END,
        least(due.min, lapsed.min, queued.min), queued.min
    FROM lanes,
        LATERAL (SELECT count(*), min(due_at) FROM {
    _timers("due_at <= :now", MOST_COUNTED)
}) AS due,
        LATERAL {_waiting("due_at <= :now")} AS lapsed,
        LATERAL {_waiting("due_at > :now AND due_at <= :leased_until")} AS queued,
        LATERAL (SELECT count(*) FROM {
    _timers("due_at > :now AND split_part(lanes.lane, '.', 1) <> ALL(:internal)", ":most_later")
}) AS later
    WHERE lane IS NOT NULL AND lane <> '{DEAD}'""")


async def by_lane(tx: Transaction, lease: float, *, count_later: bool = True) -> list[Backlog]:
    rows = await tx.rows(
        _BACKLOGS,
        now=tx.now,
        leased_until=tx.now + timedelta(seconds=lease + 1),
        internal=list(_INTERNAL),
        most_later=MOST_COUNTED if count_later else 0,
    )
    return [Backlog(*row) for row in rows]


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
