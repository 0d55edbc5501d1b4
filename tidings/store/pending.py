"""Whether events still have work: a plan timer, a broadcast, runs, or unsent deliveries.

An awaited event also counts while a run may still come for its data, and an announcement
while a reader may.
"""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from sqlalchemy import text

from tidings.db.transaction import Transaction
from tidings.model.delivery import Priority
from tidings.model.lanes import Work
from tidings.model.run import State
from tidings.store import announcements, tallies
from tidings.store.bulk_cancels import CANCELLED
from tidings.store.timer_ids import beside, event_timer


def _due(timer: str) -> str:
    return f"(SELECT due_at FROM timers WHERE timers.id = {timer})"


_EVENT_TIMER = event_timer("given.seq")
# A leased timer says nothing of when its delivery will end, so the delivery's own times are read.
# A message that was sent falls back if a receipt says that it failed, and then needs the data.
_KEPT_UNTIL = """least(expires_at,
    sent_at + CAST(extras -> 'fallback' ->> 'kept' AS float8) * interval '1 second')"""
_UNSENT = f"""least(
    CASE WHEN CAST(:for_data AS boolean) AND status = 'sent'
        AND extras -> 'fallback' -> 'kept' IS NOT NULL AND {_KEPT_UNTIL} > :now
        AND NOT (SELECT {CANCELLED} FROM events WHERE events.seq = given.seq)
        THEN {_KEPT_UNTIL} END,
    CASE status WHEN 'sending' THEN updated_at WHEN 'scheduled' THEN least(due_at, expires_at) END,
    CASE WHEN extras -> 'fallback' IS NOT NULL
        THEN {_due(beside("deliveries.id", Work.FALLBACK))} END)"""
# A delivery's end makes its fallback timer due, so the timers of later ones need not be read,
# unless erasing the data would break a step that waits for a receipt.
_FALLING = f"""(
    SELECT due_at FROM timers
    WHERE lane IN ({", ".join(f"'{Work.FALLBACK.lane(each)}'" for each in Priority)})
    AND due_at <= CASE WHEN CAST(:for_data AS boolean) THEN 'infinity'
        ELSE CAST(:now AS timestamptz) + interval '1 minute' END AND given.seq = (
        SELECT event_seq FROM deliveries WHERE id = {beside("timers.id", Work.FALLBACK)})
    LIMIT 1)"""
# Of a large broadcast, the latest deliveries stand for all that may still be reported as failed.
_KEPT_BY_LATEST = f"""CASE WHEN CAST(:for_data AS boolean)
    AND NOT (SELECT {CANCELLED} FROM events WHERE events.seq = given.seq)
    AND (SELECT sum(count) > 0 FROM {tallies.of("given.seq")} WHERE status = 'sent') THEN (
        SELECT max({_KEPT_UNTIL}) FROM (
            SELECT expires_at, sent_at, extras FROM deliveries WHERE event_seq = given.seq
            ORDER BY id DESC LIMIT :large) AS latest
        WHERE sent_at IS NOT NULL AND extras -> 'fallback' -> 'kept' IS NOT NULL
            AND {_KEPT_UNTIL} > :now) END"""
# One statement, because work moves from table to table and only one snapshot is sure to see it.
_OWN = text(f"""
    SELECT seq, coalesce(
        {_due(_EVENT_TIMER)},
        {_due(beside(_EVENT_TIMER, Work.FANOUT))},
        (SELECT coalesce((SELECT closes_at FROM digests WHERE id = runs.digest_id),
                CAST(state ->> '{State.TIMEOUT_AT}' AS timestamptz), due_at)
            FROM runs WHERE event_seq = given.seq ORDER BY id LIMIT 1),
        CASE WHEN (SELECT total > :large FROM broadcasts WHERE event_seq = given.seq)
        THEN coalesce((
            SELECT max(at) FROM {tallies.of("given.seq")} HAVING sum(count)
                FILTER (WHERE status IN ('scheduled', 'queued', 'sending')) > 0),
            {_FALLING}, {_KEPT_BY_LATEST})
        ELSE (
            SELECT {_UNSENT} FROM deliveries WHERE event_seq = given.seq AND {_UNSENT} IS NOT NULL
            ORDER BY id DESC LIMIT 1) END,
        (SELECT until FROM signals WHERE signals.seq = given.seq AND until > :now LIMIT 1),
        {announcements.live_until("given.seq")}),
        ARRAY(SELECT DISTINCT carrier_seq FROM decisions
            WHERE event_seq = given.seq AND carrier_seq IS NOT NULL)
    FROM unnest(CAST(:seqs AS bigint[])) AS given(seq)""")

# The deliveries of a broadcast to more members than this are never read all at once.
LARGE = 2000


async def until(
    tx: Transaction, seqs: Collection[int], *, for_data: bool = False
) -> dict[int, datetime]:
    """The events that have work, each with a time before which it is not expected to end.

    An event that went into a digest has work for as long as the event which carries it does.
    `for_data` also counts the time in which a receipt could still make a step fall back.
    """
    busy: dict[int, datetime] = {}
    carried: defaultdict[int, list[int]] = defaultdict(list)
    asked, seen = set(seqs), set(seqs)
    while asked:
        for seq, due_at, carried_by in await tx.rows(
            _OWN, seqs=list(asked), large=LARGE, now=tx.now, for_data=for_data
        ):
            if due_at:
                busy[seq] = due_at
            for carrier in () if due_at else carried_by:
                carried[carrier].append(seq)
        asked = carried.keys() - seen
        seen |= asked
    # A carrier that leaves its digest points back to an earlier event, so these chains can loop.
    reached = sorted(busy, key=busy.__getitem__)
    while reached:
        for seq in carried.pop(carrier := reached.pop(), ()):
            if seq not in busy:
                busy[seq] = busy[carrier]
                reached.append(seq)
    return {seq: busy[seq] for seq in seqs if seq in busy}
