"""Runs that wait, on a timer or in a digest, and the digests and dedupe keys that they share."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import text

from tidings.db.arrays import Arrays
from tidings.db.transaction import Transaction
from tidings.model.delivery import Priority
from tidings.model.lanes import Work
from tidings.model.recipient import Target
from tidings.model.run import Digest, Digested, Run
from tidings.scheduler import timers
from tidings.scheduler.timers import Timer
from tidings.store.tables import events as tables

_IDS = "id = ANY(CAST(:ids AS uuid[]))"
_KEYS = "unnest(CAST(:keys AS bytea[])) AS given(key)"
_RUNS = Arrays(
    tables.runs,
    """id event_seq recipient overlay rule category priority steps position due_at digested
    digest_id""",
)
_PARK = text(f"INSERT INTO runs ({_RUNS.names}) SELECT * FROM {_RUNS}")
_TAKE = text(f"DELETE FROM runs WHERE {_IDS} RETURNING {_RUNS.names}")
_TAKE_ITEMS = text(f"""
    DELETE FROM runs WHERE id = ANY(ARRAY(
        SELECT id FROM runs WHERE digest_id = ANY(CAST(:ids AS uuid[])) AND event_seq >= :since
        ORDER BY digest_id, event_seq, id LIMIT :limit FOR UPDATE))
    RETURNING {_RUNS.names}""")

# A key with no open digest gets a blank row, which is what makes two appends take turns.
_DIGEST = "id, opened_at, deadline, closes_at, count"
_OPEN = text(f"""
    INSERT INTO digests (id, key) SELECT gen_random_uuid(), key FROM {_KEYS}
    ON CONFLICT (key) DO UPDATE SET key = excluded.key RETURNING key, {_DIGEST}""")
_LOCK_DIGESTS = text(f"SELECT key, {_DIGEST} FROM digests WHERE {_IDS} ORDER BY key FOR UPDATE")
_DIGESTS = Arrays(tables.digests, "id key opened_at deadline closes_at count")
_DROP_BLANKS = text("DELETE FROM digests WHERE key = ANY(:keys) AND opened_at IS NULL")
_SAVE_DIGESTS = text(f"""
    INSERT INTO digests ({_DIGESTS.names}) SELECT * FROM {_DIGESTS}
    ON CONFLICT (id) DO UPDATE SET {_DIGESTS.assignments("excluded")}""")
_DROP_DIGESTS = text(f"DELETE FROM digests WHERE {_IDS}")

_HOLDERS = Arrays(tables.dedupes, "key until event_seq event_id event_key")
_HOLD = text(f"""
    INSERT INTO dedupes (key, until) SELECT key, :now FROM {_KEYS}
    ON CONFLICT (key) DO UPDATE SET key = excluded.key
    RETURNING {_HOLDERS.names}, (SELECT cancelled FROM events WHERE seq = dedupes.event_seq)""")
_SAVE_HOLDERS = text(f"""
    INSERT INTO dedupes ({_HOLDERS.names}) SELECT * FROM {_HOLDERS}
    ON CONFLICT (key) DO UPDATE SET {_HOLDERS.assignments("excluded")}""")


class Holder(NamedTuple):
    """The event that holds a dedupe key."""

    until: datetime
    seq: int
    id: str
    key: str | None


def _run(row: Sequence[Any]) -> Run:
    id, seq, recipient, overlay, rule, category, priority, steps, *rest = row
    position, due_at, digested, digest_id = rest
    return Run(
        id=id,
        event_seq=seq,
        target=Target(recipient, overlay),
        rule=rule,
        category=category,
        priority=Priority(priority),
        steps=steps,
        position=position,
        due_at=due_at,
        digested=digested and Digested(digested["count"], tuple(digested["seqs"])),
        digest_id=digest_id,
    )


async def park(tx: Transaction, runs: Sequence[Run]) -> None:
    """Store runs until their timer fires or their digest closes."""
    if not runs:
        return
    rows = [
        (
            *(run.id, run.event_seq, run.target.id, run.target.overlay, run.rule, run.category),
            *(run.priority, run.steps, run.position, run.due_at),
            *(run.digested and asdict(run.digested), run.digest_id),
        )
        for run in runs
    ]
    await tx.execute(_PARK, **_RUNS.rows(rows))
    sleeping = [run for run in runs if run.digest_id is None]
    await timers.put(tx, [Timer(r.id, Work.RUN.lane(r.priority), r.due_at) for r in sleeping])


async def take(tx: Transaction, ids: Collection[UUID]) -> list[Run]:
    """Remove runs, to advance them. Those that wait once more are parked again."""
    return _in_order(await tx.rows(_TAKE, ids=list(ids)))


async def take_items(
    tx: Transaction, digests: Collection[UUID], since: int, limit: int
) -> list[Run]:
    """Remove a page of the digests' runs. Pages give each digest's runs oldest first."""
    return _in_order(await tx.rows(_TAKE_ITEMS, ids=list(digests), since=since, limit=limit))


def _in_order(rows: Sequence[Any]) -> list[Run]:
    return sorted(map(_run, rows), key=lambda run: (run.event_seq, run.id))


def _digest(row: Sequence[Any]) -> Digest:
    _, id, opened_at, deadline, closes_at, count = row
    return Digest(id=id, opened_at=opened_at, deadline=deadline, closes_at=closes_at, count=count)


async def lock_open_digests(tx: Transaction, keys: Collection[bytes]) -> dict[bytes, Digest]:
    """Lock every key. The caller must then save a digest for each."""
    rows = await tx.rows(_OPEN, keys=sorted(keys))
    if blanks := [row[0] for row in rows if row[2] is None]:
        # Whoever waits on one of these still waits for this transaction, then looks again.
        await tx.execute(_DROP_BLANKS, keys=blanks)
    return {row[0]: _digest(row) for row in rows if row[2] is not None}


async def save_digests(tx: Transaction, digests: Sequence[tuple[bytes | None, Digest]]) -> None:
    """Each with its key, or with None if a later digest has taken that key over."""
    rows = [
        (d.id, key, d.opened_at, d.deadline, d.closes_at, d.count)
        for key, d in sorted(digests, key=lambda each: each[0] is not None)
    ]
    await tx.execute(_SAVE_DIGESTS, **_DIGESTS.rows(rows))


async def lock_digests(tx: Transaction, ids: Collection[UUID]) -> list[Digest]:
    return [_digest(row) for row in await tx.rows(_LOCK_DIGESTS, ids=list(ids))]


async def drop_digests(tx: Transaction, ids: Collection[UUID]) -> None:
    await tx.execute(_DROP_DIGESTS, ids=list(ids))


async def lock_dedupes(tx: Transaction, keys: Collection[bytes]) -> dict[bytes, Holder]:
    """Lock every key, and give the holders that were not cancelled by id."""
    rows = await tx.rows(_HOLD, keys=sorted(keys), now=tx.now)
    return {key: Holder(*held) for key, *held, cancelled in rows if held[1] and not cancelled}


async def save_dedupes(tx: Transaction, holders: Mapping[bytes, Holder]) -> None:
    if holders:
        await tx.execute(_SAVE_HOLDERS, **_HOLDERS.rows((k, *h) for k, h in holders.items()))
