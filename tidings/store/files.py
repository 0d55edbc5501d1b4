"""Uploaded files, and the events and schedules that keep them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import text

from tidings.db.arrays import Arrays
from tidings.db.transaction import AnyRow, Transaction
from tidings.model.files import File, file_ids
from tidings.model.keys import NO_TENANT
from tidings.model.lanes import Timer, Work
from tidings.scheduler import timers
from tidings.store.tables import files as tables

_THOSE = "id = ANY(CAST(:ids AS uuid[]))"
_ADD = text("""
    INSERT INTO files (id, created_at, filename, content_type, size, digest, location)
    VALUES (:id, :now, :filename, :content_type, :size, :digest, :location)""")
_FIND = text(f"SELECT {', '.join(File._fields)} FROM files WHERE {_THOSE} ORDER BY id")
# Against being dropped. Events that share a file do not wait for each other.
_LOCK = text(f"{_FIND.text} FOR KEY SHARE")
_FILL = text("UPDATE files SET sealed = :sealed, checked = true WHERE id = :id AND NOT checked")
_CHECKED = text(f"""
    UPDATE files SET checked = true WHERE id = ANY(ARRAY(
        SELECT id FROM files WHERE {_THOSE} FOR NO KEY UPDATE SKIP LOCKED))""")
_SEALED = text(f"SELECT id, sealed FROM files WHERE {_THOSE}")
_USES = Arrays(tables.file_uses, "holder file_id")
_USE = text(f"""
    WITH used AS (UPDATE files SET used = true WHERE {_THOSE} AND NOT used)
    INSERT INTO file_uses SELECT * FROM {_USES} ON CONFLICT DO NOTHING""")
_RELEASE = text("""
    WITH released AS (
        DELETE FROM file_uses WHERE holder = ANY(CAST(:holders AS text[]))
        AND file_id <> ALL(CAST(:kept AS uuid[])) RETURNING file_id)
    SELECT id FROM files WHERE id = ANY(ARRAY(SELECT file_id FROM released))
    ORDER BY id FOR UPDATE""")
_NEVER_USED = text("""
    SELECT id FROM files WHERE NOT used AND created_at < :before
    ORDER BY created_at LIMIT :limit FOR UPDATE SKIP LOCKED""")
# Apart from the lock, to see the use made by an event whose acceptance that waited for.
_DROP = text(f"""
    WITH gone AS (
        DELETE FROM files WHERE {_THOSE}
        AND NOT EXISTS (SELECT FROM file_uses WHERE file_id = files.id OFFSET 0)
        RETURNING id, created_at, location)
    INSERT INTO discards SELECT * FROM gone WHERE location IS NOT NULL RETURNING id""")
_DISCARDS = text(f"SELECT id, created_at, location FROM discards WHERE {_THOSE}")
_DISCARDED = text(f"DELETE FROM discards WHERE {_THOSE}")


def of_event(seq: int) -> str:
    return f"event:{seq}"


def of_schedule(id: str) -> str:
    return f"schedule:{id}"


async def add(tx: Transaction, file: File) -> None:
    await tx.execute(_ADD, now=tx.now, **file._asdict())


async def find(tx: Transaction, ids: Collection[UUID], *, lock: bool = False) -> dict[str, File]:
    rows = await tx.rows(_LOCK if lock else _FIND, ids=list(ids)) if ids else ()
    return {str(row.id): File(*row) for row in rows}


async def fill(tx: Transaction, id: UUID, sealed: bytes) -> None:
    await tx.execute(_FILL, id=id, sealed=sealed)


async def mark_checked(tx: Transaction, ids: Collection[UUID]) -> None:
    """One that is passed over is checked again by its next event."""
    await tx.execute(_CHECKED, ids=list(ids))


async def sealed(tx: Transaction, ids: Collection[str]) -> dict[str, bytes]:
    rows = await tx.rows(_SEALED, ids=list(map(UUID, ids))) if ids else ()
    return {str(id): content for id, content in rows}


async def use(tx: Transaction, holders: Mapping[str, Iterable[Mapping[str, Any]]]) -> None:
    """Keep the files among each holder's attachments. They must be locked."""
    if uses := [(holder, id) for holder, listed in holders.items() for id in file_ids(listed)]:
        await tx.execute(_USE, ids=[id for _, id in uses], **_USES.rows(uses))


async def release(tx: Transaction, holders: Sequence[str], kept: Collection[UUID] = ()) -> None:
    """A file goes with its last holder."""
    await _drop(tx, await tx.rows(_RELEASE, holders=list(holders), kept=list(kept)))


async def drop_never_used(tx: Transaction, before: datetime, limit: int) -> bool:
    """True if there may be more."""
    await _drop(tx, locked := await tx.rows(_NEVER_USED, before=before, limit=limit))
    return len(locked) == limit


async def _drop(tx: Transaction, locked: Sequence[AnyRow]) -> None:
    if locked:
        rows = await tx.rows(_DROP, ids=[id for (id,) in locked])
        await timers.put(tx, [Timer(id, Work.DISCARD.lane(), tx.now, NO_TENANT) for (id,) in rows])


async def discards(tx: Transaction, ids: Collection[UUID]) -> Sequence[AnyRow]:
    """The `id`, `created_at` and `location` of each."""
    return await tx.rows(_DISCARDS, ids=list(ids))


async def discarded(tx: Transaction, ids: Collection[UUID]) -> None:
    if ids:
        await tx.execute(_DISCARDED, ids=list(ids))
