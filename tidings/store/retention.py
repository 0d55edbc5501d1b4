"""Removing what is no longer needed, a bounded piece at a time."""

from collections.abc import Collection
from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import TextClause, text

from tidings.db.transaction import Transaction
from tidings.model.delivery import Channel
from tidings.store import files, pending, tallies, uncounted

_SEQS = "CAST(:seqs AS bigint[])"
_IDS = "CAST(:ids AS uuid[])"

_DUE_BEFORE = text("""
    SELECT due_at, seq FROM events WHERE (due_at, seq) > (:after, :seq) AND due_at < :before
    ORDER BY due_at, seq LIMIT :limit""")
# A large broadcast's tallies know when it last changed, so its deliveries need not be read.
_ENDED = text(f"""
    SELECT seq, cancelled, greatest(
        accepted_at, CASE WHEN NOT cancelled THEN events.due_at END, finished_at,
        (SELECT at FROM decisions WHERE event_seq = seq ORDER BY number DESC LIMIT 1),
        CASE WHEN total > :large THEN (SELECT max(at) FROM {tallies.of("seq")})
        ELSE (SELECT max(updated_at) FROM deliveries WHERE event_seq = seq) END)
    FROM events LEFT JOIN broadcasts ON event_seq = seq WHERE seq = ANY({_SEQS})""")
_SOME_DELIVERIES = text(f"""
    SELECT id, event_seq, status IN ('scheduled', 'sending')
        OR EXISTS (SELECT FROM callbacks WHERE delivery_id = deliveries.id OFFSET 0),
        {uncounted.STALE}
    FROM deliveries WHERE event_seq = ANY({_SEQS})
    ORDER BY event_seq, id LIMIT :limit FOR UPDATE""")
_DROP_DELIVERIES = text(f"""
    WITH contents AS (DELETE FROM contents WHERE delivery_id = ANY({_IDS})),
        links AS (DELETE FROM short_links WHERE delivery_id = ANY({_IDS})),
        items AS (DELETE FROM inbox_items WHERE delivery_id = ANY({_IDS}))
    DELETE FROM deliveries WHERE id = ANY({_IDS})""")
_DROP_DECISIONS = text(f"""
    WITH results AS (DELETE FROM results WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM results WHERE event_seq = ANY({_SEQS}) LIMIT :limit)))
    DELETE FROM decisions WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM decisions WHERE event_seq = ANY({_SEQS})
        ORDER BY event_seq, number LIMIT :limit))""")
_GONE = "event_seq = ANY(ARRAY(SELECT seq FROM gone))"
_DROP_EVENTS = text(f"""
    WITH gone AS (
        DELETE FROM events WHERE seq = ANY({_SEQS})
        AND NOT EXISTS (SELECT FROM deliveries WHERE event_seq = seq OFFSET 0)
        AND NOT EXISTS (SELECT FROM decisions WHERE event_seq = seq OFFSET 0)
        AND NOT EXISTS (SELECT FROM results WHERE event_seq = seq OFFSET 0)
        RETURNING seq, attachments IS NOT NULL),
        broadcasts AS (DELETE FROM broadcasts WHERE {_GONE}),
        announcements AS (DELETE FROM announcements WHERE seq = ANY(ARRAY(SELECT seq FROM gone))),
        cancellations AS (
            DELETE FROM cancellations WHERE by_seq = ANY(ARRAY(SELECT seq FROM gone))),
        tallies AS (DELETE FROM tallies WHERE {_GONE}),
        changes AS (DELETE FROM tally_changes WHERE {_GONE})
    SELECT * FROM gone""")

_SEALED = text(f"SELECT seq FROM events WHERE seq = ANY({_SEQS}) AND sealed IS NOT NULL")
_SCRUBBED = text(
    f"SELECT seq FROM events WHERE seq = ANY({_SEQS}) AND sensitive AND sealed IS NULL"
)
_UNSEAL = text(f"""
    WITH results AS (DELETE FROM results WHERE event_seq = ANY({_SEQS}) AND sealed IS NOT NULL)
    UPDATE events SET sealed = NULL WHERE seq = ANY({_SEQS}) AND sealed IS NOT NULL
    RETURNING seq, attachments IS NOT NULL""")
_RELEASE = text(f"""
    WITH released AS (DELETE FROM attachment_uses WHERE event_seq = ANY({_SEQS}) RETURNING digest)
    SELECT digest FROM attachments WHERE digest = ANY(ARRAY(SELECT digest FROM released))
    ORDER BY digest FOR UPDATE""")
# A second statement, to see the use made by an event whose acceptance the first one waited for.
_DROP_UNUSED = text("""
    DELETE FROM attachments WHERE digest = ANY(:digests)
    AND NOT EXISTS (SELECT FROM attachment_uses WHERE digest = attachments.digest OFFSET 0)""")

_DROP_LAPSED = [
    text(f"""
        DELETE FROM {table} WHERE key = ANY(ARRAY(
            SELECT key FROM {table} WHERE until < :before
            ORDER BY until LIMIT :limit FOR UPDATE SKIP LOCKED))""")
    for table in ("dedupes", "caps")
]
_DROP_SPEND = text("""
    DELETE FROM spend WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM spend WHERE channel = ANY(:channels) AND minute < :before
        LIMIT :limit))""")
_DROP_TENANT_SPEND = text("""
    DELETE FROM tenant_spend WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM tenant_spend WHERE minute < :before ORDER BY minute LIMIT :limit))""")


def _drop_unmatchable(table: str, key: str) -> TextClause:
    """One without a key could match any earlier event, such as a broadcast yet to start."""
    return text(f"""
        WITH page AS MATERIALIZED (
            SELECT id FROM {table} WHERE id > :after ORDER BY id LIMIT :limit),
        gone AS (
            DELETE FROM {table} WHERE id = ANY(ARRAY(
                SELECT id FROM {table} t WHERE id = ANY(ARRAY(SELECT id FROM page))
                AND at < :before AND seq < coalesce(
                    CASE WHEN {key} = '' THEN (SELECT min(seq) FROM events)
                    ELSE (SELECT min(seq) FROM events WHERE key = {key}) END + 1, seq + 1)
                FOR UPDATE SKIP LOCKED)))
        SELECT id FROM page ORDER BY id OFFSET :limit - 1""")


_DROP_UNMATCHABLE = [
    _drop_unmatchable("tombstones", "t.key"),
    _drop_unmatchable("signals", "CASE WHEN t.by_key THEN t.event_key ELSE '' END"),
]


async def due_before(
    tx: Transaction, after: tuple[datetime, int], before: datetime, limit: int
) -> list[tuple[datetime, int]]:
    """The due time and seq of the events that follow `after`."""
    rows = await tx.rows(_DUE_BEFORE, after=after[0], seq=after[1], before=before, limit=limit)
    return [(due_at, seq) for due_at, seq in rows]


async def endings(tx: Transaction, seqs: Collection[int]) -> list[tuple[int, bool, datetime]]:
    """For events that have no work: the seq, whether it is cancelled, and when its work ended."""
    rows = await tx.rows(_ENDED, seqs=list(seqs), large=pending.LARGE) if seqs else ()
    return [(seq, cancelled, ended) for seq, cancelled, ended in rows]


async def remove(tx: Transaction, seqs: Collection[int], limit: int) -> tuple[set[int], set[int]]:
    """Remove events with all that hangs on them, as far as `limit` rows of each table go.

    Gives those that are gone, and those that must wait: for a callback, or for a replay.
    """
    if not seqs:
        return set(), set()
    rows = await tx.rows(_SOME_DELIVERIES, seqs=list(seqs), limit=limit)
    waiting = {seq for _, seq, in_use, _ in rows if in_use}
    await uncounted.count(tx, await uncounted.lock(tx, [id for id, *_, stale in rows if stale]))
    if ids := [id for id, seq, *_ in rows if seq not in waiting]:
        await tx.execute(_DROP_DELIVERIES, ids=ids)
    free = [seq for seq in seqs if seq not in waiting]
    await tx.execute(_DROP_DECISIONS, seqs=free, limit=limit)
    gone = await tx.rows(_DROP_EVENTS, seqs=free)
    await _release_attachments(tx, gone)
    return {seq for seq, _ in gone}, waiting


async def sealed(tx: Transaction, seqs: Collection[int]) -> set[int]:
    """Those that still have sensitive data."""
    return {seq for (seq,) in await tx.rows(_SEALED, seqs=list(seqs))}


async def scrubbed(tx: Transaction, seqs: Collection[int]) -> set[int]:
    """Those whose sensitive data is erased."""
    return {seq for (seq,) in await tx.rows(_SCRUBBED, seqs=list(seqs))}


async def unseal(tx: Transaction, seqs: Collection[int]) -> None:
    """Erase sensitive events' data and attachments, and the sensitive results of their steps."""
    if seqs:
        await _release_attachments(tx, await tx.rows(_UNSEAL, seqs=list(seqs)))


async def _release_attachments(tx: Transaction, events: Collection[Any]) -> None:
    if seqs := [seq for seq, has_some in events if has_some]:
        digests = [digest for (digest,) in await tx.rows(_RELEASE, seqs=seqs)]
        await tx.execute(_DROP_UNUSED, digests=digests)
        await files.release(tx, list(map(files.of_event, seqs)))


async def drop_lapsed(tx: Transaction, before: datetime, limit: int) -> bool:
    """Dedupe keys and caps that no longer hold. True if there may be more."""
    return limit in [await tx.execute(each, before=before, limit=limit) for each in _DROP_LAPSED]


async def drop_spend(tx: Transaction, before: datetime, limit: int) -> bool:
    given = {"channels": list(Channel), "before": before, "limit": limit}
    return limit in [await tx.execute(each, **given) for each in (_DROP_SPEND, _DROP_TENANT_SPEND)]


async def drop_tombstones(
    tx: Transaction, after: UUID, before: datetime, limit: int
) -> UUID | None:
    """Those of a page, and signals, that no event is left to match. Gives where to go on from."""
    given = {"after": after, "before": before, "limit": limit}
    ends: list[UUID | None] = [await tx.value(each, **given) for each in _DROP_UNMATCHABLE]
    return min(filter(None, ends), default=None)
