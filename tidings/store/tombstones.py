"""Cancels. A tombstone stops matching work of earlier events, planned yet or not."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import text

from tidings.db.arrays import Arrays
from tidings.db.transaction import Transaction
from tidings.model.event import Event
from tidings.model.ids import digest
from tidings.model.lanes import Work
from tidings.scheduler import timers
from tidings.store.tables import events as tables


class Subject(NamedTuple):
    """A piece of work, or in a tombstone the pattern of those it stops. Absent parts are empty."""

    key: str
    recipient: str
    rule: str
    seq: int

    @classmethod
    def of(cls, event: Event, recipient: str | None, rule: str) -> "Subject":
        return cls(event.key or "", recipient or "", rule, event.seq)

    @property
    def timer(self) -> UUID:
        return UUID(bytes=digest("tombstone", self.key, self.recipient, self.rule))


_SUBJECTS = Arrays(tables.tombstones, "key recipient rule seq")
_TOMBSTONES = Arrays(tables.tombstones, "key recipient rule seq id")
_WRITE = text(f"""
    INSERT INTO tombstones (at, {_TOMBSTONES.names}) SELECT :now, * FROM {_TOMBSTONES}
    ON CONFLICT (key, recipient, rule) DO UPDATE
    SET seq = greatest(tombstones.seq, excluded.seq), at = excluded.at""")
_STOPPED = text(f"""
    SELECT * FROM {_SUBJECTS} WHERE (
        SELECT max(seq) FILTER (WHERE t.rule IN ('', given.rule)) FROM tombstones t
        WHERE t.key = ANY(ARRAY['', given.key]) AND t.recipient = ANY(ARRAY['', given.recipient])
    ) > given.seq""")
# That of an erasure, or of a cancel of all that is pending for one recipient.
OF_RECIPIENT = "tombstones WHERE key = '' AND rule = '' AND tombstones.recipient = {}"
_SINCE = text(f"SELECT 1 FROM {OF_RECIPIENT.format(':recipient')} AND at >= :since")
_NEXT = text("SELECT nextval('event_order')")


async def next_seq(tx: Transaction) -> int:
    return int(await tx.value(_NEXT))


async def write(tx: Transaction, tombstones: Iterable[Subject]) -> None:
    """Also sets the timers that sweep up the stopped work, so that it shows as cancelled."""
    # In order of seq, so that of two with one pattern the later is kept.
    latest = {each[:3]: each for each in sorted(tombstones)}.values()
    if latest:
        sweeps = sorted(timers.Timer(each.timer, Work.SWEEP.lane(), tx.now) for each in latest)
        await timers.put(tx, sweeps)
        await tx.execute(_WRITE, now=tx.now, **_TOMBSTONES.rows((*t, t.timer) for t in latest))


async def stopped(tx: Transaction, subjects: Collection[Subject]) -> set[Subject]:
    """Those of the subjects that a tombstone stops."""
    rows = await tx.rows(_STOPPED, **_SUBJECTS.rows(subjects)) if subjects else ()
    return {Subject(*row) for row in rows}


async def written_since(recipient: str, since: datetime, tx: Transaction) -> bool:
    """Whether all of a recipient's work has been stopped since then, as an erasure does."""
    return bool(await tx.rows(_SINCE, recipient=recipient, since=since))
