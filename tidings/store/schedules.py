"""Stored schedules. Whoever changes one holds its timer."""

from collections.abc import Collection, Sequence
from datetime import datetime
from uuid import UUID

from sqlalchemy import text

from tidings.db.arrays import Arrays
from tidings.db.transaction import AnyRow, Transaction
from tidings.model.errors import NotFound
from tidings.model.ids import digest
from tidings.model.keys import NO_TENANT, Tenant, fold
from tidings.model.lanes import Timer, Work
from tidings.model.schedule import Schedule, Timing
from tidings.scheduler import timers
from tidings.store import files
from tidings.store.tables import scheduling as tables
from tidings.store.tables.events import events

_PLAIN = "tenant sealed sensitive created_at updated_at next_at last_event_id recent"
_ROWS = Arrays(tables.schedules, f"id timer timing owed {_PLAIN}")
_SELECT = f"SELECT {_ROWS.names} FROM schedules"
_OF_TIMERS = "timer = ANY(CAST(:timers AS uuid[])) ORDER BY next_at"
_BY_TIMER = text(f"{_SELECT} WHERE {_OF_TIMERS}")
_OUTLINES = text(f"""
    SELECT timer, tenant, next_at, octet_length(sealed) AS size FROM schedules
    WHERE {_OF_TIMERS}""")
_PAGE = text(f"{_SELECT} WHERE id > :after ORDER BY id LIMIT :limit")
_PAGE_OF_TENANT = text(f"{_SELECT} WHERE tenant = :tenant AND id > :after ORDER BY id LIMIT :limit")
_SEALED = text("SELECT id, sealed FROM schedules WHERE id > :after ORDER BY id LIMIT :limit")
_SAVE = text(f"""
    INSERT INTO schedules ({_ROWS.names}) SELECT * FROM {_ROWS}
    ON CONFLICT (id) DO UPDATE SET {_ROWS.assignments("excluded")}""")
_PROGRESS = Arrays(tables.schedules, "id owed next_at last_event_id recent")
_ADVANCE = text(f"""
    UPDATE schedules SET {_PROGRESS.assignments()} FROM {_PROGRESS}
    WHERE schedules.id = given.id""")
_DELETE = text("DELETE FROM schedules WHERE id = :id")
_NAMES = Arrays(events, "id source")
_SEQS = text(f"SELECT id, seq FROM {_NAMES} JOIN events USING (id, source)")


def timer_of(id: str) -> UUID:
    return UUID(bytes=digest("schedule", id))


def _schedule(row: AnyRow) -> Schedule:
    timing = dict(row.timing)
    since = timing.pop("running_since", None)
    return Schedule(
        id=row.id,
        timing=Timing.model_validate(timing),
        running_since=since and datetime.fromisoformat(since),
        owed=[datetime.fromisoformat(slot) for slot in row.owed],
        **{name: getattr(row, name) for name in _PLAIN.split()},
    )


async def hold(tx: Transaction, id: str) -> None:
    """Setting the timer waits for a firing in flight, and locks it whether or not it existed."""
    await timers.put(tx, [Timer(timer_of(id), Work.SCHEDULE.lane(), tx.now, NO_TENANT)])


async def load(tx: Transaction, ids: Collection[UUID]) -> list[Schedule]:
    return [_schedule(row) for row in await tx.rows(_BY_TIMER, timers=list(ids))]


async def outlines(tx: Transaction, ids: Collection[UUID]) -> Sequence[AnyRow]:
    """The `timer`, `tenant`, `next_at` and event's `size` of each, without reading the event."""
    return await tx.rows(_OUTLINES, timers=list(ids))


async def find(tx: Transaction, id: str) -> Schedule | None:
    return next(iter(await load(tx, [timer_of(id)])), None)


async def get(tx: Transaction, id: str) -> Schedule:
    if schedule := await find(tx, id):
        return schedule
    raise NotFound(f"There is no schedule {id!r}.")


async def page(tx: Transaction, tenant: Tenant | None, after: str, limit: int) -> list[Schedule]:
    """Those of one tenant, or of all."""
    statement = _PAGE if tenant is None else _PAGE_OF_TENANT
    rows = await tx.rows(statement, tenant=tenant, after=after, limit=limit)
    return [_schedule(row) for row in rows]


async def sealed_events(tx: Transaction, after: str, limit: int) -> Sequence[AnyRow]:
    return await tx.rows(_SEALED, after=after, limit=limit)


async def save(tx: Transaction, schedule: Schedule) -> None:
    timing = schedule.timing.model_dump(mode="json")
    if schedule.running_since:
        timing["running_since"] = schedule.running_since.isoformat()
    head = (schedule.id, timer_of(schedule.id), timing)
    row = (*head, schedule.owed, *(getattr(schedule, name) for name in _PLAIN.split()))
    await tx.execute(_SAVE, **_ROWS.rows([row]))


async def advance(tx: Transaction, schedules: Sequence[Schedule]) -> None:
    """Write what firing changes."""
    if schedules:
        await tx.execute(_ADVANCE, **_PROGRESS.objects(schedules))


async def delete(tx: Transaction, schedule: Schedule) -> None:
    await tx.execute(_DELETE, id=schedule.id)
    await files.release(tx, [files.of_schedule(schedule.id)])


async def seqs_of(tx: Transaction, event_ids: Collection[tuple[str, Tenant]]) -> dict[str, int]:
    """For slots' events, each given with its tenant."""
    names = [(id, fold("", tenant)) for id, tenant in event_ids]
    rows = await tx.rows(_SEQS, **_NAMES.rows(names)) if names else ()
    return {row[0]: row[1] for row in rows}
