"""The accept transaction. An event, its timer, its recipients and its cancels commit together."""

from collections.abc import Sequence
from enum import StrEnum

from sqlalchemy import text

from tidings.db.arrays import Arrays, FoldedArrays
from tidings.db.connecting import Contention
from tidings.db.transaction import Transaction
from tidings.model import documents
from tidings.model.arrival import Arrival
from tidings.model.lanes import Work, beside, event_timer
from tidings.scheduler import timers
from tidings.scheduler.timers import Timer
from tidings.store import erased, recipients, tombstones
from tidings.store.tables import events as tables
from tidings.store.tombstones import Subject


class Verdict(StrEnum):
    ACCEPTED = "accepted"
    DUPLICATE = "duplicate"
    CONFLICT = "conflict"


_PLAIN = """id source type key priority sensitive fingerprint expires_at recipient targets fanout
    sealed attachments traceparent"""
_EVENTS = FoldedArrays(tables.events, _PLAIN, data="json", recipients="jsonb", due_at="timestamptz")
_COLUMNS = ", ".join(_PLAIN.split())
_INSERT = text(f"""
    INSERT INTO events (accepted_at, due_at, {_COLUMNS}, data, recipients)
    SELECT :now, due_at, {_COLUMNS}, data,
        CASE WHEN recipients IS NOT NULL
        THEN ARRAY(SELECT jsonb_array_elements_text(recipients)) END
    FROM {_EVENTS}
    ON CONFLICT (id, source) DO NOTHING RETURNING id, source, seq""")
_FINGERPRINTS = text("SELECT id, source, fingerprint FROM events WHERE id = ANY(:ids)")
_ATTACHMENTS = Arrays(tables.attachments, "digest sealed")
# The empty update locks a content that is already there, so that it is not swept away meanwhile.
_ATTACH = text(f"""
    INSERT INTO attachments SELECT * FROM {_ATTACHMENTS}
    ON CONFLICT (digest) DO UPDATE SET digest = excluded.digest""")
_USES = Arrays(tables.attachment_uses, "event_seq digest")
_USE = text(f"INSERT INTO attachment_uses SELECT * FROM {_USES}")


async def accept(tx: Transaction, arrivals: Sequence[Arrival]) -> list[Verdict]:
    """Store those that are new, in order."""
    firsts: dict[tuple[str, str], Arrival] = {}
    for arrival in arrivals:
        firsts.setdefault((arrival.id, arrival.source), arrival)
        arrival.due_at = arrival.event.due_at(tx.now)
    rows = await tx.rows(_INSERT, now=tx.now, **_EVENTS.objects(firsts.values()))
    new = {(id, source): seq for id, source, seq in rows}
    known = {key: firsts[key].fingerprint for key in new}
    marks = {erased.mark_of(*key, known[key]): seq for key, seq in new.items()}
    if undone := await erased.undo_repeats(tx, marks):
        new = {key: seq for key, seq in new.items() if seq not in undone}
    await _set_in_motion(tx, [(seq, firsts[key]) for key, seq in new.items()])

    if repeated := firsts.keys() - known.keys():
        stored = await tx.rows(_FINGERPRINTS, ids=[id for id, _ in repeated])
        known |= {(id, source): fingerprint for id, source, fingerprint in stored}
        if repeated - known.keys():
            raise Contention("An event's retention ended while it was being repeated")
    verdicts = []
    for arrival in arrivals:
        key = arrival.id, arrival.source
        if new.pop(key, None) is not None:
            verdicts.append(Verdict.ACCEPTED)
        else:
            same = known[key] == arrival.fingerprint
            verdicts.append(Verdict.DUPLICATE if same else Verdict.CONFLICT)
    return verdicts


async def _set_in_motion(tx: Transaction, new: list[tuple[int, Arrival]]) -> None:
    due = [Timer(event_timer(seq), Work.PLAN.lane(a.priority), a.due_at) for seq, a in new]
    due += [
        Timer(beside(event_timer(seq), Work.SCRUB), Work.SCRUB.lane(), arrival.due_at)
        for seq, arrival in new
        if arrival.sensitive
    ]
    await timers.put(tx, due, new=True)
    await tombstones.write(
        tx, (Subject(*pattern, seq) for seq, arrival in new for pattern in arrival.cancels)
    )

    patches = [patch for _, arrival in new for patch in arrival.patches]
    locked = await recipients.lock(tx, {id for id, _ in patches}, create=True)
    for id, patch in patches:
        locked[id].profile = documents.merge(locked[id].profile, patch)
    await recipients.save(tx, locked.values())

    if contents := {digest: sealed for _, a in new for digest, sealed in a.contents.items()}:
        await tx.execute(_ATTACH, **_ATTACHMENTS.rows(sorted(contents.items())))
        uses = [(seq, digest) for seq, arrival in new for digest in arrival.contents]
        await tx.execute(_USE, **_USES.rows(uses))
