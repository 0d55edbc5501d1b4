"""Finding the work that a cancel may have stopped, a page at a time and newest first."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self
from uuid import UUID

from sqlalchemy import TextClause, text

from tidings.db.arrays import Arrays
from tidings.db.transaction import Transaction
from tidings.model.ids import digest
from tidings.model.lanes import Work, beside, event_timer
from tidings.scheduler import timers
from tidings.scheduler.timers import Timer
from tidings.store.tables import scheduling as tables

_TOP = UUID(int=2**128 - 1)


@dataclass(slots=True)
class Sweep:
    """A walk over the runs and then the deliveries of one event, or of one recipient."""

    id: UUID
    event_seq: int | None = None
    recipient: str | None = None
    runs_below: UUID | None = _TOP
    deliveries_below: UUID | None = _TOP
    stopped_some: bool = False

    @classmethod
    def of_event(cls, seq: int) -> Self:
        return cls(beside(event_timer(seq), Work.SWEEP), event_seq=seq)

    @classmethod
    def of_recipient(cls, id: str) -> Self:
        return cls(UUID(bytes=digest("sweep", id)), recipient=id)

    @property
    def finished(self) -> bool:
        return self.deliveries_below is None


_IDS = "id = ANY(CAST(:ids AS uuid[]))"
_ROWS = Arrays(tables.sweeps, "id event_seq recipient runs_below deliveries_below stopped_some")
_TAKE = text(f"DELETE FROM sweeps WHERE {_IDS} RETURNING {_ROWS.names}")
_KEEP = text(f"""
    INSERT INTO sweeps ({_ROWS.names}) SELECT * FROM {_ROWS}
    ON CONFLICT (id) DO UPDATE SET {_ROWS.assignments("excluded")}""")


def _following(column: str) -> str:
    return f"""(
        SELECT seq, recipient, fanout -> 'topic' IS NOT NULL AS to_topic FROM events
        WHERE {column} = t.{column} AND t.{column} <> '' AND seq > t.swept AND seq < t.seq
        {"AND t.key = ''" if column == "recipient" else ""} ORDER BY seq LIMIT :limit)"""


_EXPAND = text(f"""
    SELECT t.id, t.key, t.recipient, found.* FROM tombstones t
    LEFT JOIN LATERAL ({_following("key")} UNION ALL {_following("recipient")}) AS found ON true
    WHERE t.{_IDS} ORDER BY found.seq""")
_SWEPT = text("""
    UPDATE tombstones SET swept = given.seq
    FROM unnest(CAST(:ids AS uuid[]), CAST(:seqs AS bigint[])) AS given(id, seq)
    WHERE tombstones.id = given.id""")

_PLACES = Arrays(tables.sweeps, "id event_seq recipient", below="uuid")


def _walk(table: str, open: str) -> TextClause:
    pages = (
        f"""(SELECT id, event_seq, recipient, rule, {open} FROM {table}
            WHERE {column} = given.{column} AND id < given.below ORDER BY id DESC LIMIT :limit)"""
        for column in ("event_seq", "recipient")
    )
    return text(f"""
        SELECT given.id, page.* FROM {_PLACES}, LATERAL ({" UNION ALL ".join(pages)}) AS page""")


_WALKS = {
    "runs_below": _walk("runs", "true"),
    "deliveries_below": _walk("deliveries", "status = 'scheduled'"),
}
_MARK = text("UPDATE events SET cancelled = true WHERE seq = ANY(CAST(:seqs AS bigint[]))")
_LOCK_DIGESTS = text(f"""
    SELECT FROM digests WHERE id = ANY(ARRAY(SELECT digest_id FROM runs WHERE {_IDS}))
    ORDER BY key FOR UPDATE""")
_LEAVE_DIGESTS = text("""
    UPDATE digests SET count = greatest(digests.count - given.count, 0)
    FROM unnest(CAST(:ids AS uuid[]), CAST(:counts AS integer[])) AS given(id, count)
    WHERE digests.id = given.id""")


@dataclass(frozen=True, slots=True)
class Found:
    """A waiting run or an unsent delivery."""

    id: UUID
    event_seq: int
    recipient: str | None
    rule: str


async def take(tx: Transaction, ids: Collection[UUID]) -> list[Sweep]:
    return [Sweep(*row) for row in await tx.rows(_TAKE, ids=list(ids))]


async def keep(tx: Transaction, sweeps: Sequence[Sweep]) -> None:
    """Store sweeps, to go on as soon as they can."""
    if sweeps:
        await timers.put(tx, sorted(Timer(each.id, Work.SWEEP.lane(), tx.now) for each in sweeps))
        await tx.execute(_KEEP, **_ROWS.objects(sweeps))


async def of_tombstones(tx: Transaction, ids: Collection[UUID], limit: int) -> list[Sweep]:
    """Sweeps for the next `limit` events of each tombstone. One that has more fires again.

    A tombstone remembers the events that it has swept, so cancelling one key again and again
    costs the same each time.
    """
    found: list[Sweep] = []
    seqs: dict[UUID, list[int]] = {}
    for id, key, recipient, seq, only, to_topic in await tx.rows(
        _EXPAND, ids=list(ids), limit=limit
    ):
        if seq is not None:
            seqs.setdefault(id, []).append(seq)
        if recipient and (to_topic or not key):
            # Their share of a broadcast is found far sooner from their side.
            found.append(Sweep.of_recipient(recipient))
        if seq is not None and not (recipient and (to_topic or only not in (None, recipient))):
            found.append(Sweep.of_event(seq))
    if seqs:
        await tx.execute(_SWEPT, ids=list(seqs), seqs=[each[-1] for each in seqs.values()])
    more = [id for id, each in seqs.items() if len(each) == limit]
    await timers.put(tx, [Timer(id, Work.SWEEP.lane(), tx.now) for id in more])
    return found


async def next_runs(tx: Transaction, sweeps: Collection[Sweep], budget: int) -> list[Found]:
    return await _next(tx, sweeps, "runs_below", budget)


async def next_deliveries(tx: Transaction, sweeps: Collection[Sweep], budget: int) -> list[Found]:
    """Runs make deliveries, so a sweep comes to these only when it has seen every run."""
    ready = [sweep for sweep in sweeps if sweep.runs_below is None]
    return await _next(tx, ready, "deliveries_below", budget)


async def _next(
    tx: Transaction, sweeps: Collection[Sweep], cursor: str, budget: int
) -> list[Found]:
    places = [(s.id, s.event_seq, s.recipient, at) for s in sweeps if (at := getattr(s, cursor))]
    if not places:
        return []
    limit = max(budget // len(places), 5)
    found: dict[UUID, Found] = {}
    seen: dict[UUID, list[UUID]] = {}
    for sweep_id, *row, is_open in await tx.rows(
        _WALKS[cursor], limit=limit, **_PLACES.rows(places)
    ):
        seen.setdefault(sweep_id, []).append(row[0])
        if is_open:
            found[row[0]] = Found(*row)
    for sweep in sweeps:
        page = seen.get(sweep.id, ())
        setattr(sweep, cursor, min(page) if len(page) == limit else None)
    return list(found.values())


async def mark_cancelled(tx: Transaction, seqs: Collection[int]) -> None:
    if seqs:
        await tx.execute(_MARK, seqs=sorted(seqs))


async def lock_digests_of(tx: Transaction, runs: Collection[UUID]) -> None:
    """Before the runs themselves, as a digest that is closing does."""
    await tx.execute(_LOCK_DIGESTS, ids=list(runs))


async def leave_digests(tx: Transaction, counts: dict[UUID, int]) -> None:
    if counts:
        await tx.execute(_LEAVE_DIGESTS, ids=list(counts), counts=list(counts.values()))
