"""Reading stored events, and recording decisions about them."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import text

from tidings.db.arrays import Arrays
from tidings.db.transaction import AnyRow, Transaction
from tidings.model import documents
from tidings.model.content import Attachment
from tidings.model.delivery import Priority
from tidings.model.event import Event
from tidings.model.keyring import Keyring
from tidings.model.recipient import Target
from tidings.model.run import Decision
from tidings.store.tables import events as tables

_SEQS = "seq = ANY(CAST(:seqs AS bigint[]))"
_COLUMNS = """seq, id, type, key, accepted_at, due_at, expires_at, priority, sensitive, paused,
    cancelled, fanout IS NOT NULL, data, sealed, attachments, traceparent,
    seq < (SELECT coalesce(max(seq), 0) FROM tombstones)"""
_LOAD = text(f"SELECT {_COLUMNS} FROM events WHERE {_SEQS}")
_LOAD_WHOLE = text(f"SELECT {_COLUMNS}, recipient, targets, fanout FROM events WHERE {_SEQS}")
_MARK_UNMATCHED = text(f"UPDATE events SET unmatched = true WHERE {_SEQS}")
_ATTACHMENTS = text("SELECT digest, sealed FROM attachments WHERE digest = ANY(:digests)")
_DECISIONS = Arrays(tables.decisions, "event_seq rule recipient reason detail carrier_seq")
_DECIDE = text(f"INSERT INTO decisions (at, {_DECISIONS.names}) SELECT :now, * FROM {_DECISIONS}")
_PRIORITIES = {priority.value: priority for priority in Priority}


async def load(
    tx: Transaction, keyring: Keyring, seqs: Collection[int], *, whole: bool = False
) -> dict[int, Event]:
    """By seq. `whole` adds whom each is for, which only planning needs."""
    rows = await tx.rows(_LOAD_WHOLE if whole else _LOAD, seqs=list(seqs)) if seqs else ()
    return {row[0]: _event(row, keyring) for row in rows}


def _event(row: AnyRow, keyring: Keyring) -> Event:
    seq, id, type, key, accepted_at, due_at, expires_at, priority, *rest = row
    sensitive, paused, cancelled, broadcast, *rest = rest
    data, sealed, attachments, traceparent, precedes, *whom = rest
    if sealed is not None:
        data = documents.parse(keyring.open("data", sealed) or b"null")
    event = Event(
        seq=seq,
        id=id,
        type=type,
        key=key,
        accepted_at=accepted_at,
        due_at=due_at,
        expires_at=expires_at,
        priority=_PRIORITIES[priority],
        sensitive=sensitive,
        broadcast=broadcast,
        paused=paused,
        cancelled=cancelled,
        precedes_a_cancel=precedes,
        data=data,
        attachments=attachments or (),
        traceparent=traceparent,
    )
    if whom:
        recipient, targets, event.fanout = whom
        event.targets = targets_of(recipient, targets)
    return event


def targets_of(recipient: str | None, targets: list[Any] | None) -> list[Target]:
    if targets is None:
        return [] if recipient is None else [Target(recipient)]
    return [Target.from_json(each) for each in targets]


async def load_attachments(
    tx: Transaction, keyring: Keyring, events: Collection[Event]
) -> dict[int, list[Attachment]]:
    digests = {bytes.fromhex(each["digest"]) for event in events for each in event.attachments}
    rows = await tx.rows(_ATTACHMENTS, digests=list(digests)) if digests else ()
    contents = {digest.hex(): keyring.open("attachment", sealed) or b"" for digest, sealed in rows}
    return {
        event.seq: [
            Attachment(each["filename"], each["content_type"], contents[each["digest"]])
            for each in event.attachments
        ]
        for event in events
        if event.attachments
    }


async def mark_unmatched(tx: Transaction, seqs: Collection[int]) -> None:
    if seqs:
        await tx.execute(_MARK_UNMATCHED, seqs=list(seqs))


async def record(tx: Transaction, decisions: Sequence[Decision]) -> None:
    if decisions:
        await tx.execute(_DECIDE, now=tx.now, **_DECISIONS.objects(decisions))
