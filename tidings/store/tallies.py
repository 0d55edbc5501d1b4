"""A broadcast's deliveries by status, kept as they change, so that a million need no counting."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from sqlalchemy import text

from tidings.db.transaction import Transaction
from tidings.model.delivery import Delivery, Status
from tidings.model.extras import Extra

# Rides on the statements that write deliveries, and so costs no round trip.
CHANGE = """
    WITH tallied AS (
        INSERT INTO tally_changes (at, event_seq, status, count)
        SELECT clock_timestamp(), * FROM unnest(
            CAST(:tally_seqs AS bigint[]), CAST(:tally_statuses AS text[]),
            CAST(:tally_counts AS integer[])) AS change(event_seq)
        WHERE EXISTS (SELECT FROM broadcasts WHERE event_seq = change.event_seq OFFSET 0))"""


def of(seq: str) -> str:
    """A subquery of the rows that add up to the tallies of the event whose seq is this SQL."""
    return f"""(
        SELECT status, count, at FROM tallies WHERE event_seq = {seq} UNION ALL
        SELECT status, count, at FROM tally_changes WHERE event_seq = {seq}) AS tally"""


def by_status(seq: str) -> str:
    """A subquery of those tallies as one JSON object, or null if there are none."""
    return f"""(SELECT json_object_agg(status, count) FROM (
        SELECT status, sum(count) AS count FROM {of(seq)}
        GROUP BY 1 HAVING sum(count) > 0) AS counts)"""


_COUNTS = text(f"SELECT status, sum(count) FROM {of(':seq')} GROUP BY 1 HAVING sum(count) > 0")
_FOLD = text("""
    WITH taken AS (
        DELETE FROM tally_changes WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM tally_changes ORDER BY event_seq, number LIMIT :limit))
        RETURNING event_seq, status, count, at),
    added AS (
        INSERT INTO tallies
        SELECT event_seq, status, sum(count), max(at) FROM taken GROUP BY 1, 2 ORDER BY 1, 2
        ON CONFLICT (event_seq, status) DO UPDATE
        SET count = tallies.count + excluded.count, at = greatest(tallies.at, excluded.at))
    SELECT count(*) FROM taken""")


def heading(delivery: Delivery) -> Status:
    """A broadcast plans a delivery when it is due, so one that has no reason to wait is queued."""
    waiting = delivery.status is Status.SCHEDULED and delivery.reason is None
    return Status.QUEUED if waiting else delivery.status


def changes(deliveries: Iterable[Delivery]) -> dict[str, Any]:
    """The parameters of `CHANGE`, for deliveries that are about to be written."""
    moved: Counter[tuple[int, Status]] = Counter()
    for delivery in deliveries:
        before, seq = delivery.tallied, delivery.event_seq
        # An erased delivery has lost its extras, and a digest's may have moved to another event.
        counted = Extra.BROADCAST in delivery.extras or (before and before[0] == seq)
        if (after := (seq, heading(delivery)) if counted else None) != before:
            moved.update({after: 1} if after else {})
            moved.update({before: -1} if before else {})
            delivery.tallied = after
    return {
        "tally_seqs": [seq for seq, _ in moved],
        "tally_statuses": [status for _, status in moved],
        "tally_counts": list(moved.values()),
    }


async def counts(tx: Transaction, seq: int) -> dict[Status, int]:
    return {Status(status): int(count) for status, count in await tx.rows(_COUNTS, seq=seq)}


async def fold(tx: Transaction, limit: int) -> int:
    """Gives the number of changes folded."""
    return int(await tx.value(_FOLD, limit=limit))
