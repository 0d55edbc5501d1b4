"""Counting deliveries that the first release has written, which knows nothing of figures."""

from collections.abc import Collection, Sequence
from uuid import UUID

from sqlalchemy import text

from tidings.db.arrays import Arrays
from tidings.db.transaction import Transaction
from tidings.model.delivery import Delivery
from tidings.model.figures import Counts, count_deliveries
from tidings.store import deliveries, figures
from tidings.store.tables import deliveries as tables

# The name under which `chores` keeps the place of the walk over all deliveries.
WALK = "figures"
# Every save counts a delivery as of its last change, and every attempt gives it a cost.
STALE = "counted_at IS DISTINCT FROM updated_at"
_UNPRICED = "cost IS NULL AND provider IS NOT NULL"
_PAGE = text(f"""
    WITH page AS MATERIALIZED (
        SELECT id, {STALE} OR {_UNPRICED} AS wanted FROM deliveries WHERE id > :after
        ORDER BY id LIMIT :limit)
    SELECT ARRAY(SELECT id FROM page WHERE wanted),
        (SELECT id FROM page ORDER BY id OFFSET :limit - 1)""")
_BODIES = text("""
    SELECT delivery_id, content ->> 'body' FROM contents
    WHERE delivery_id = ANY(CAST(:ids AS uuid[]))""")
_COUNTED = Arrays(tables.deliveries, "id counted cost")
_COUNT = text(f"""
    WITH {figures.CHANGE} UPDATE deliveries SET {_COUNTED.assignments()}, counted_at = updated_at
    FROM {_COUNTED} WHERE deliveries.id = given.id""")


async def page(tx: Transaction, after: UUID, limit: int) -> tuple[list[Delivery], UUID | None]:
    """Locks those among the next `limit` that need it, and says where to go on from."""
    [(ids, last)] = await tx.rows(_PAGE, after=after, limit=limit)
    return await lock(tx, ids), last


async def lock(tx: Transaction, ids: Collection[UUID]) -> list[Delivery]:
    # Counting sets no timer, so it needs none.
    return await deliveries.lock(tx, ids, have_timers=True)


async def bodies(tx: Transaction, ids: Collection[UUID]) -> dict[UUID, str | None]:
    return {row[0]: row[1] for row in await tx.rows(_BODIES, ids=list(ids))} if ids else {}


async def count(tx: Transaction, locked: Sequence[Delivery]) -> None:
    """Changes nothing else, and sends no callback."""
    if locked:
        counts: Counts = {}
        count_deliveries(counts, locked)
        await tx.execute(_COUNT, **_COUNTED.objects(locked), **figures.change(counts))
