"""The timer table. A lease is the due time pushed out, so a lapsed lease is just a due timer."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    DateTime,
    Index,
    SmallInteger,
    Table,
    Text,
    Uuid,
    text,
)

from tidings.db.arrays import FoldedArrays
from tidings.db.database import metadata
from tidings.db.transaction import Transaction
from tidings.model.keys import NO_TENANT, Tenant, fold
from tidings.model.lanes import Timer

# Signalled with a lane's name, which has the timers' tenant folded in.
DUE = "due"
# One tenant's part of one lane. As a single key, it keeps any plan off the lane's own index.
SHARE = "(lane || chr(31) || tenant)"
# Timers nearer than this are signalled. The agenda's survey finds the others in time.
SIGNAL_HORIZON = timedelta(seconds=10)
TURN = timedelta(microseconds=1)
# The transaction's id, so a timer set again never repeats a fence of its past life.
FIRST_FENCE = "txid_current()"

table = Table(
    "timers",
    metadata,
    Column("due_at", DateTime(timezone=True), nullable=False),
    Column("fence", BigInteger, nullable=False, server_default=text(FIRST_FENCE)),
    Column("id", Uuid, primary_key=True),
    Column("lane", Text(collation="C"), nullable=False),
    # `failures.py` says what these two hold. They are null on a timer that has never failed.
    Column("failures", SmallInteger),
    Column("death", JSON),
    Column("tenant", Text(collation="C"), nullable=False, server_default=""),
    Index("timers_due", "lane", "due_at"),
    Index("timers_share", text(SHARE), "due_at"),
    # A fixed threshold: a share of ten million waiting rows would let the dead ones pile up.
    postgresql_with={
        "autovacuum_vacuum_scale_factor": 0,
        "autovacuum_vacuum_threshold": 20000,
        "autovacuum_vacuum_cost_delay": 1,
        "vacuum_index_cleanup": "on",
        "vacuum_truncate": "off",
    },
)


class Ticket(NamedTuple):
    """The right to take a timer, for as long as its fence has not moved."""

    id: UUID
    fence: int
    # Known to whoever claimed it. The broker does not carry it.
    tenant: Tenant = NO_TENANT


_TIMERS = FoldedArrays(table, "id lane due_at tenant", prefix="timer_")
_IDS = "CAST(:ids AS uuid[])"
_ADD = text(f"INSERT INTO timers ({_TIMERS.names}) SELECT * FROM {_TIMERS}")
_PUT = text(f"""{_ADD.text}
    ON CONFLICT (id) DO UPDATE
    SET {_TIMERS.assignments("excluded")}, fence = timers.fence + 1""")
_PUT_AT_LATEST = text(f"""{_ADD.text}
    ON CONFLICT (id) DO UPDATE SET due_at = least(timers.due_at, excluded.due_at)""")
_HASTEN = text(f"""
    WITH moved AS (
        UPDATE timers SET due_at = :now, fence = fence + 1 WHERE id = ANY(ARRAY(
            SELECT id FROM timers WHERE id = ANY(CAST(:timer_id AS uuid[])) AND due_at > :now
            FOR UPDATE SKIP LOCKED)))
    {_ADD.text}
    WHERE NOT EXISTS (SELECT FROM timers WHERE timers.id = given.id OFFSET 0)
    ON CONFLICT DO NOTHING""")
_DELETE = text(f"DELETE FROM timers WHERE id = ANY({_IDS})")
_EXISTING = text(f"SELECT id FROM timers WHERE id = ANY({_IDS})")
_TICKETS = text(f"SELECT id, fence FROM timers WHERE id = ANY({_IDS}) ORDER BY id FOR UPDATE")
_LOCK_IDS = text(f"SELECT count(*) FROM ({_TICKETS.text}) AS locked")
# The sum keeps the plan on the primary key.
_LOCK_UNMOVED = text(f"""
    SELECT timers.id FROM unnest({_IDS}, CAST(:times AS timestamptz[])) AS given(id, at)
    JOIN timers USING (id) WHERE due_at + interval '0' = at FOR UPDATE OF timers SKIP LOCKED""")
# Parts of a WITH, which ride on the statement that writes the rows that the timers stand for.
ADD = f"timed AS ({_ADD.text})"
CHANGE = f"""timed AS ({_PUT.text}),
    untimed AS (DELETE FROM timers WHERE id = ANY(CAST(:untimed AS uuid[])))"""
# A condition that holds, and locks the timers of `:ids` before its statement reads a row.
LOCKED_FIRST = f"({_LOCK_IDS.text}) >= 0"
_CONSUME_IDS = text(f"DELETE FROM timers WHERE id = ANY({_IDS}) AND due_at <= :now RETURNING id")
_CONSUME_OVERDUE = text("""
    DELETE FROM timers WHERE id = ANY(ARRAY(
        SELECT id FROM timers WHERE lane = :lane AND due_at <= :by
        ORDER BY due_at LIMIT :limit FOR UPDATE SKIP LOCKED))
    RETURNING id""")

_SHARES = """unnest(
        CAST(:tenants AS text[]), CAST(:quotas AS integer[]), CAST(:since AS timestamptz[])
    ) AS share(owner, quota, since)"""
_ITS_TIMERS = f"timers WHERE {SHARE} = :lane || chr(31) || owner"
_CLAIMED = f"""
    WITH claimed AS MATERIALIZED (
        SELECT first.*, owner FROM {_SHARES}, LATERAL (
            SELECT id, fence, due_at FROM {_ITS_TIMERS} AND due_at >= since AND due_at <= :now
            AND id <> ALL({_IDS})
            ORDER BY due_at LIMIT quota FOR UPDATE SKIP LOCKED) AS first)"""
_THOSE = "WHERE id = ANY(ARRAY(SELECT id FROM claimed))"
# The last rows have no id, and say when each tenant's next timer is due.
_AND_NEXT = f"""
    SELECT * FROM claimed UNION ALL SELECT NULL, NULL, (
        SELECT due_at FROM {_ITS_TIMERS} AND due_at > :now ORDER BY due_at LIMIT 1), owner
    FROM {_SHARES}"""
# Each claims up to a quota for each tenant, passing over `ids`.
LOCK = text(f"{_CLAIMED} {_AND_NEXT}")
CONSUME = text(f"{_CLAIMED}, gone AS (DELETE FROM timers {_THOSE}) {_AND_NEXT}")
LEASE = text(f"{_CLAIMED}, leased AS (UPDATE timers SET due_at = :until {_THOSE}) {_AND_NEXT}")


async def put(tx: Transaction, timers: Sequence[Timer], *, new: bool = False) -> None:
    """Set or move timers, each id once. Moving raises the fence, which voids older tickets.

    `new` promises that none exists yet, which makes it cheaper.
    """
    if timers:
        params = adding(tx, timers) if new else changing(tx, timers, ())
        await tx.execute(_ADD if new else _PUT, **params)


def adding(tx: Transaction, timers: Sequence[Timer]) -> dict[str, Any]:
    """The parameters of `ADD`."""
    _signal(tx, timers)
    return _TIMERS.rows(_in_turn(timers, tx.now))


def changing(tx: Transaction, moved: Sequence[Timer], gone: Sequence[UUID]) -> dict[str, Any]:
    """The parameters of `CHANGE`."""
    _signal(tx, moved)
    return _TIMERS.rows(moved) | {"untimed": gone}


async def put_at_latest(tx: Transaction, timers: Sequence[Timer]) -> None:
    """Set timers, but leave any that is due sooner. None can fire before this commits."""
    if timers:
        await tx.execute(_PUT_AT_LATEST, **_TIMERS.rows(timers))
        _signal(tx, timers)


async def lock_unmoved(tx: Transaction, due: Mapping[UUID, datetime]) -> list[UUID]:
    """Those that are still set for these times, which may be ahead."""
    return [id for (id,) in await tx.rows(_LOCK_UNMOVED, ids=list(due), times=list(due.values()))]


def _signal(tx: Transaction, timers: Iterable[Timer]) -> None:
    earliest: dict[str, datetime] = {}
    for _, name, due_at, tenant in timers:
        if (lane := fold(name, tenant)) not in earliest or due_at < earliest[lane]:
            earliest[lane] = due_at
    for lane, due_at in earliest.items():
        if due_at < tx.now + SIGNAL_HORIZON:
            tx.signal(DUE, lane, due_at.timestamp())


def _in_turn(timers: Sequence[Timer], now: datetime) -> Iterator[tuple[object, ...]]:
    """Those that are due at once are claimed in this order, however the claims divide them."""
    turn = now
    for id, lane, due_at, tenant in timers:
        if due_at == now:
            due_at, turn = turn, turn + TURN
        yield id, lane, due_at, tenant


async def hasten_each(tx: Transaction, timers: Iterable[Timer]) -> None:
    """See that these timers exist and are due. Never waits: a locked one is being handled now."""
    if due := {each.id: each._replace(due_at=tx.now) for each in timers}.values():
        await tx.execute(_HASTEN, now=tx.now, **_TIMERS.rows(due))
        _signal(tx, due)


async def hasten(tx: Transaction, lane: str, ids: Collection[UUID]) -> None:
    """The same, for housekeeping, which has no tenant."""
    await hasten_each(tx, (Timer(id, lane, tx.now, NO_TENANT) for id in ids))


async def delete(tx: Transaction, ids: Collection[UUID]) -> None:
    if ids:
        await tx.execute(_DELETE, ids=list(ids))


async def existing(tx: Transaction, ids: Collection[UUID]) -> set[UUID]:
    return {id for (id,) in await tx.rows(_EXISTING, ids=list(ids))}


async def lock(tx: Transaction, ids: Collection[UUID]) -> None:
    """Lock a timer before the row that it stands for."""
    if ids:
        await tx.execute(_LOCK_IDS, ids=list(ids))


async def lock_remaining(tx: Transaction, ids: Collection[UUID]) -> set[UUID]:
    """Wait for any work on these, then lock and give those that it has left or set."""
    await lock(tx, ids)
    # Only a second statement sees a timer set by the transaction that the first one waited for.
    return {id for id, _ in await tx.rows(_TICKETS, ids=list(ids))}


async def redeem(tx: Transaction, tickets: Collection[Ticket]) -> list[UUID]:
    """Lock the timers whose fences are still those of the tickets, and give them in that order."""
    rows = await tx.rows(_TICKETS, ids=list({ticket.id for ticket in tickets}))
    fences = {row[0]: row[1] for row in rows}
    return list(dict.fromkeys(id for id, fence, _ in tickets if fences.get(id) == fence))


async def consume(tx: Transaction, ids: Collection[UUID]) -> list[UUID]:
    """Remove those that are due, for the caller to do their work in this transaction."""
    return [id for (id,) in await tx.rows(_CONSUME_IDS, ids=list(ids), now=tx.now)]


async def consume_overdue(tx: Transaction, lane: str, by: datetime, limit: int) -> list[UUID]:
    """The same, for a lane's timers that were due by then, whoever's they are."""
    return [id for (id,) in await tx.rows(_CONSUME_OVERDUE, lane=lane, by=by, limit=limit)]
