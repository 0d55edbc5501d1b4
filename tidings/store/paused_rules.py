"""Paused rules, and the list of the work that each holds."""

from collections.abc import Collection
from datetime import datetime
from uuid import UUID

from sqlalchemy import text

from tidings.db.arrays import Arrays
from tidings.db.commits import CONFIRM
from tidings.db.transaction import Transaction
from tidings.model.pauses import Held
from tidings.store.tables import stopping as tables

# Rides on the statement that reads events, and so costs no round trip. Null if there are none.
NAMES = "(SELECT array_agg(name) FROM paused_rules WHERE name > '')"
ALL = text("SELECT name, at FROM paused_rules ORDER BY name")
_PAUSE = text("INSERT INTO paused_rules VALUES (:name, :now) ON CONFLICT DO NOTHING")
_RESUME = text("DELETE FROM paused_rules WHERE name = :name")
_HELD = Arrays(tables.held, " ".join(Held._fields))
_HOLD = text(f"INSERT INTO held ({_HELD.names}) SELECT * FROM {_HELD} ON CONFLICT DO NOTHING")
_TAKE = text(f"""
    DELETE FROM held WHERE timer = :timer AND id = ANY(ARRAY(
        SELECT id FROM held WHERE timer = :timer ORDER BY id LIMIT :limit))
    RETURNING {_HELD.names}""")


async def load(tx: Transaction) -> dict[str, datetime]:
    return {row.name: row.at for row in await tx.rows(ALL)}


async def switch(tx: Transaction, rules: Collection[tuple[str, bool]]) -> None:
    for name, paused in rules:
        if not await tx.execute(_PAUSE if paused else _RESUME, name=name, now=tx.now):
            await tx.execute(CONFIRM)


async def hold(tx: Transaction, work: Collection[Held]) -> None:
    if work:
        await tx.execute(_HOLD, **_HELD.rows(sorted(work)))


async def take_held(tx: Transaction, timer: UUID, limit: int) -> list[Held]:
    return [Held(*row) for row in await tx.rows(_TAKE, timer=timer, limit=limit)]
