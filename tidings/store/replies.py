"""Finding what an incoming text is about."""

from datetime import datetime

from sqlalchemy import text

from tidings.db.transaction import Transaction
from tidings.model.delivery import MAY_HAVE_ARRIVED, Channel
from tidings.model.replies import Sent

# Those of a recipient who is being erased are left out, or the reply would bring them back.
_SENT_TO = text("""
    SELECT d.id, coalesce(d.sent_at, d.updated_at) AS at, d.event_seq, d.tenant, e.key,
        d.recipient, d.rule, d.provider, r.id IS NOT NULL, r.recipient
    FROM deliveries d JOIN events e ON e.seq = d.event_seq LEFT JOIN runs r ON r.id = d.run_id
    WHERE lower(left(d.address, 255)) = lower(left(CAST(:number AS text) COLLATE "C", 255))
    AND d.channel = :channel AND d.status = ANY(CAST(:statuses AS text[]))
    AND coalesce(d.sent_at, d.updated_at) >= :since AND NOT EXISTS (
        SELECT FROM erasures x WHERE x.seq > d.event_seq
        AND (x.recipient, x.tenant) IN ((d.recipient, ''), ('', d.tenant)))
    ORDER BY at DESC, d.event_seq DESC, d.id DESC LIMIT :limit""")


async def sent_to(
    tx: Transaction, number: str, channel: Channel, since: datetime, limit: int
) -> list[Sent]:
    which = {"number": number, "channel": channel, "statuses": sorted(MAY_HAVE_ARRIVED)}
    return [Sent(*row) for row in await tx.rows(_SENT_TO, since=since, limit=limit, **which)]
