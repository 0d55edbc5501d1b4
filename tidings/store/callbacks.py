"""Callbacks that wait to be made. Saving a delivery adds them, as does a change of consent."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import text

from tidings.db.transaction import Transaction
from tidings.model.ids import first_id_at
from tidings.scheduler import timers
from tidings.store import folded

_IDS = "id = ANY(CAST(:ids AS uuid[]))"
_LOAD = text(f"""
    SELECT id, attempts, payload, event_seq, event.* FROM callbacks LEFT JOIN LATERAL (
        SELECT events.id AS event_id, nullif({folded.name("source")}, ''), type
        FROM events WHERE seq = event_seq OFFSET 0) AS event ON true
    WHERE {_IDS}""")
_COUNT = text(f"UPDATE callbacks SET attempts = attempts + 1 WHERE {_IDS}")
_DROP = text(f"DELETE FROM callbacks WHERE {_IDS}")
_OLDER = text("SELECT id FROM callbacks WHERE id < :before AND name = :name LIMIT 1000")


class Callback(NamedTuple):
    id: UUID
    attempts: int
    payload: dict[str, Any]


async def load(tx: Transaction, ids: Collection[UUID]) -> list[Callback]:
    found = []
    for id, attempts, payload, seq, event_id, source, type in await tx.rows(_LOAD, ids=list(ids)):
        if seq:
            payload["data"] |= {"event_id": event_id, "event_source": source, "type": type}
        # The first release stored none.
        payload["data"].setdefault("tenant", None)
        found.append(Callback(id, attempts, payload))
    return found


async def count_attempt(tx: Transaction, ids: Collection[UUID]) -> None:
    if ids:
        await tx.execute(_COUNT, ids=list(ids))


async def drop(tx: Transaction, ids: Collection[UUID]) -> None:
    if ids:
        await tx.execute(_DROP, ids=list(ids))


async def drop_older(tx: Transaction, name: str, before: datetime) -> int:
    """A page of those that were made before then, with their timers. Gives how many."""
    ids = [id for (id,) in await tx.rows(_OLDER, name=name, before=first_id_at(before))]
    await timers.lock(tx, ids)
    await timers.delete(tx, ids)
    await drop(tx, ids)
    return len(ids)
