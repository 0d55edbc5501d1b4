"""Marks of erased events. Without one, a late repeat would be sent, and restore its recipient."""

from collections.abc import Collection, Mapping
from datetime import timedelta

from sqlalchemy import text

from tidings.db.transaction import Transaction
from tidings.model.ids import digest

# Longer than any emitter goes on retrying.
_KEPT = timedelta(days=1)
_EVENTS = text(
    "SELECT id, source, fingerprint FROM events WHERE seq = ANY(CAST(:seqs AS bigint[]))"
)
_MARK = text("""
    INSERT INTO dedupes (key, until)
    SELECT key, :until FROM unnest(CAST(:keys AS bytea[])) AS given(key)
    ON CONFLICT (key) DO UPDATE SET until = excluded.until""")
_MARKED = text("SELECT key FROM dedupes WHERE key = ANY(CAST(:keys AS bytea[])) AND until > :now")
_UNDO = text("DELETE FROM events WHERE seq = ANY(CAST(:seqs AS bigint[]))")


def mark_of(id: str, source: str, fingerprint: bytes) -> bytes:
    """The fingerprint is a keyed hash, so this cannot be tested against guesses."""
    return digest("erased event", id, source, fingerprint.hex())


async def mark(tx: Transaction, seqs: Collection[int]) -> None:
    """Call this in the transaction that deletes the events."""
    keys = sorted(mark_of(*row) for row in await tx.rows(_EVENTS, seqs=list(seqs)))
    await tx.execute(_MARK, keys=keys, until=tx.now + _KEPT)


async def undo_repeats(tx: Transaction, inserted: Mapping[bytes, int]) -> set[int]:
    """Of the seqs just inserted, by their marks, remove and give those that repeat an erased event.

    It comes after the insert, which may have waited for that very erasure to commit.
    """
    rows = await tx.rows(_MARKED, keys=list(inserted), now=tx.now) if inserted else ()
    if seqs := {inserted[key] for (key,) in rows}:
        await tx.execute(_UNDO, seqs=list(seqs))
    return seqs
