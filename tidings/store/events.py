"""Reading stored events, and recording decisions about them."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from sqlalchemy import text

from tidings.db.arrays import Arrays
from tidings.db.transaction import AnyRow, Transaction
from tidings.model import documents
from tidings.model.actor import actor_of
from tidings.model.broadcast import Window
from tidings.model.delivery import Priority
from tidings.model.event import Event
from tidings.model.figures import Counts
from tidings.model.keyring import Keyring
from tidings.model.recipient import targets_of
from tidings.model.run import Decision
from tidings.store import bulk_cancels, figures, paused_rules
from tidings.store.tables import events as tables

_SEQS = "seq = ANY(CAST(:seqs AS bigint[]))"
# An event from before sizes were stored is measured.
_SIZE = "coalesce(data_size, octet_length(CAST(data AS text)), octet_length(sealed), 0)"
_FITS = f"{_SIZE} <= :up_to"
_COLUMNS = f"""seq, id, tenant, type, key, accepted_at, due_at, expires_at, priority, sensitive,
    paused, {bulk_cancels.CANCELLED}, {paused_rules.NAMES}, fanout IS NOT NULL,
    attachments, traceparent, actor, actor_profile, tags,
    CASE WHEN fanout IS NOT NULL THEN coalesce(recipients, ARRAY[recipient]) END,
    seq < (SELECT coalesce(max(seq), 0) FROM tombstones), {_SIZE},
    CASE WHEN {_FITS} THEN data END, CASE WHEN {_FITS} THEN sealed END"""
_WHOM = f"recipient, CASE WHEN {_FITS} THEN targets END, fanout, started"
_ANY_SIZE = 2**31 - 1
_LOAD = text(f"SELECT {_COLUMNS} FROM events WHERE {_SEQS}")
_LOAD_WHOLE = text(f"SELECT {_COLUMNS}, {_WHOM} FROM events WHERE {_SEQS}")
_STARTS = Arrays(tables.events, "seq started")
_MARK_STARTED = text(
    f"UPDATE events SET started = given.started FROM {_STARTS} WHERE events.seq = given.seq"
)
_CANCELS = Arrays(tables.events, "seq finished_first")
_MARK_CANCELLED = text(f"""
    UPDATE events SET cancelled = true, finished_first = given.finished_first FROM {_CANCELS}
    WHERE events.seq = given.seq AND NOT cancelled""")
_WINDOWS = text(f"SELECT seq, fanout FROM events WHERE {_SEQS} AND fanout -> 'window' IS NOT NULL")
_WINDOWED = Arrays(tables.events, "seq fanout")
_SET_WINDOWS = text(f"""
    UPDATE events
    SET fanout = CAST(CAST(events.fanout AS jsonb) || CAST(given.fanout AS jsonb) AS json)
    FROM {_WINDOWED} WHERE events.seq = given.seq""")
_MOVE = text("""
    UPDATE events SET due_at = :due_at,
        fanout = CAST(nullif(CAST(fanout AS jsonb) - 'send_at_local' - 'window', '{}') AS json)
    WHERE seq = :seq""")
_PAUSE = text("UPDATE events SET paused = :paused WHERE seq = :seq")
_CARRIERS = text("""
    SELECT DISTINCT carrier_seq FROM (
        SELECT carrier_seq FROM decisions
        WHERE event_seq = ANY(CAST(:seqs AS bigint[])) AND carrier_seq IS NOT NULL
        ORDER BY event_seq, carrier_seq LIMIT :limit) AS page""")
_MARK_UNMATCHED = text(f"UPDATE events SET unmatched = true WHERE {_SEQS}")
_DECISIONS = Arrays(tables.decisions, "event_seq rule recipient reason detail carrier_seq")
_DECIDE = text(f"""
    WITH {figures.CHANGE}
    INSERT INTO decisions (at, {_DECISIONS.names}) SELECT :now, * FROM {_DECISIONS}""")
_PRIORITIES = {priority.value: priority for priority in Priority}


async def load(
    tx: Transaction,
    keyring: Keyring,
    seqs: Collection[int],
    *,
    up_to: int | None = None,
    whole: bool = False,
) -> dict[int, Event]:
    """By seq. One over `up_to` bytes comes without its data. `whole` adds whom each is for."""
    up_to, statement = _ANY_SIZE if up_to is None else up_to, _LOAD_WHOLE if whole else _LOAD
    rows = await tx.rows(statement, seqs=list(seqs), up_to=up_to) if seqs else ()
    return {row[0]: _event(row, keyring, up_to) for row in rows}


def _event(row: AnyRow, keyring: Keyring, up_to: int) -> Event:
    seq, id, tenant, type, key, accepted_at, due_at, expires_at, priority, *rest = row
    sensitive, paused, cancelled, held, broadcast, attachments, traceparent, *rest = rest
    actor, actor_profile, tags, named, *rest = rest
    precedes, size, data, sealed, *whom = rest
    if sealed is not None:
        data = documents.parse(keyring.open("data", sealed) or b"null")
    event = Event(
        seq=seq,
        id=id,
        tenant=tenant,
        type=type,
        key=key,
        actor=actor_of(actor, actor_profile),
        tags=tags or (),
        named=frozenset(filter(None, named)) if named else (),
        accepted_at=accepted_at,
        due_at=due_at,
        expires_at=expires_at,
        priority=_PRIORITIES[priority],
        sensitive=sensitive,
        broadcast=broadcast,
        paused=paused,
        paused_rules=held or (),
        cancelled=cancelled,
        precedes_a_cancel=precedes,
        size=size,
        loaded=size <= up_to,
        data=data,
        attachments=attachments or (),
        traceparent=traceparent,
    )
    if whom:
        recipient, targets, event.fanout, event.started = whom
        event.targets = targets_of(recipient, targets)
    return event


async def carriers(tx: Transaction, seqs: Collection[int], limit: int) -> set[int]:
    return {seq for (seq,) in await tx.rows(_CARRIERS, seqs=list(seqs), limit=limit)}


async def mark_started(tx: Transaction, started: Mapping[int, int]) -> None:
    if started:
        await tx.execute(_MARK_STARTED, **_STARTS.rows(sorted(started.items())))


async def mark_cancelled(tx: Transaction, finished_first: Mapping[int, bool]) -> None:
    if finished_first:
        await tx.execute(_MARK_CANCELLED, **_CANCELS.rows(sorted(finished_first.items())))


async def windows(tx: Transaction, seqs: Collection[int]) -> dict[int, Window]:
    """Of slots in recipients' own time. One that has been moved to an instant has none."""
    return {row.seq: Window.of(row.fanout) for row in await tx.rows(_WINDOWS, seqs=list(seqs))}


async def set_windows(tx: Transaction, by_seq: Mapping[int, Window]) -> None:
    if rows := [(seq, window.as_fanout()) for seq, window in sorted(by_seq.items())]:
        await tx.execute(_SET_WINDOWS, **_WINDOWED.rows(rows))


async def move(tx: Transaction, seq: int, due_at: datetime) -> None:
    await tx.execute(_MOVE, seq=seq, due_at=due_at)


async def pause(tx: Transaction, seq: int, *, paused: bool) -> None:
    await tx.execute(_PAUSE, seq=seq, paused=paused)


async def mark_unmatched(tx: Transaction, seqs: Collection[int]) -> None:
    if seqs:
        await tx.execute(_MARK_UNMATCHED, seqs=list(seqs))


async def record(tx: Transaction, decisions: Sequence[Decision], counts: Counts) -> None:
    if decisions:
        await tx.execute(
            _DECIDE, now=tx.now, **_DECISIONS.objects(decisions), **figures.change(counts)
        )
