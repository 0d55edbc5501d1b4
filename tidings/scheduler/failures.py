"""A timer whose work fails is set aside for a minute. After a few such tries it is dead.

A dead timer moves to a lane of its own and remembers the one that it came from. So setting it
again, as rescheduling does, brings it back to life.
"""

from collections.abc import Collection
from datetime import datetime, timedelta
from uuid import UUID

from pydantic import BaseModel
from sqlalchemy import text

from tidings.db.connecting import TookTooLong
from tidings.db.database import Database
from tidings.db.gate import Gate
from tidings.db.transaction import Transaction
from tidings.model.keys import fold
from tidings.model.lanes import Work
from tidings.model.releases import Release
from tidings.scheduler import timers
from tidings.telemetry.logs import log

TRIES = 5
DEAD = Work.DEAD.lane()
_SET_ASIDE = timedelta(minutes=1)

_FAILURES = text("""
    SELECT coalesce(failures, 0) FROM timers
    WHERE id = :id AND lane = :lane AND coalesce(fence = :fence, due_at <= :now) FOR UPDATE""")
_MOVE = text("""
    UPDATE timers SET lane = :lane, due_at = :due_at, fence = fence + 1,
        failures = coalesce(:failures, failures), death = CAST(:death AS json)
    WHERE id = :id RETURNING tenant""")
# The `|| ''` keeps the plan on the primary key, and off the lane's index.
_LOCK_DEAD = text(f"""
    SELECT id, death FROM timers WHERE id = ANY(CAST(:ids AS uuid[])) AND lane || '' = '{DEAD}'
    ORDER BY id FOR UPDATE""")


class Death(BaseModel):
    """What a dead timer remembers."""

    lane: str
    cause: str
    at: datetime
    # The seqs of the events whose work it was. None until they have been told.
    events: list[int] | None = None


async def set_aside(
    db: Database, lane: str, id: UUID, error: Exception, fence: int | None = None
) -> None:
    """Count a failure of a timer that is still due or, given a `fence`, still leased."""
    # An error's own text may quote an event's data.
    cause = "it took too long" if isinstance(error, TookTooLong) else type(error).__name__
    # The first release has no lane for the dead, and going back to it must strand nothing.
    may_die = await Gate(db).refresh(Release.SECOND)

    async def count(tx: Transaction) -> bool:
        before = await tx.value(_FAILURES, id=id, lane=lane, fence=fence, now=tx.now)
        if before is None:
            return False
        if dies := bool(may_die and before + 1 >= TRIES):
            await keep_dead(tx, id, Death(lane=lane, cause=cause, at=tx.now), tx.now)
        else:
            await _move(tx, id, lane, tx.now + _SET_ASIDE, min(before + 1, TRIES))
        return dies

    what = "gave up on a timer" if await db.run(count) else "set a timer aside"
    trace = None if isinstance(error, TookTooLong) else error
    log.error(what, lane=lane, timer=str(id), cause=cause, exc_info=trace)


async def lock_dead(tx: Transaction, ids: Collection[UUID]) -> dict[UUID, Death]:
    rows = await tx.rows(_LOCK_DEAD, ids=list(ids))
    return {id: Death.model_validate(death) for id, death in rows}


async def keep_dead(tx: Transaction, id: UUID, death: Death, until: datetime) -> None:
    await _move(tx, id, DEAD, until, None, death)


async def revive(tx: Transaction, id: UUID, death: Death, tries: int = TRIES) -> None:
    await _move(tx, id, death.lane, tx.now, TRIES - tries)


async def _move(
    tx: Transaction,
    id: UUID,
    lane: str,
    due_at: datetime,
    failures: int | None,
    death: Death | None = None,
) -> None:
    stored = death and death.model_dump_json()
    tenant = await tx.value(_MOVE, id=id, lane=lane, due_at=due_at, failures=failures, death=stored)
    tx.signal(timers.DUE, fold(lane, tenant), due_at.timestamp())
