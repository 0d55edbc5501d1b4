import asyncio
from contextlib import AsyncExitStack
from datetime import timedelta
from uuid import UUID, uuid4

import pytest
from sqlalchemy import text

from tests.support.wait import eventually
from tidings.db import spacing
from tidings.db.connecting import TookTooLong
from tidings.db.database import Database
from tidings.model.errors import ServiceUnavailable
from tidings.model.keys import NO_TENANT
from tidings.model.lanes import Timer
from tidings.scheduler import timers
from tidings.scheduler.agenda import Agenda
from tidings.scheduler.duties import Duty
from tidings.scheduler.loops import Loops

LANE = "test.normal"


@pytest.fixture
async def db(migrated_url):
    database = Database(migrated_url)
    yield database
    await database.close()


async def put(db, ids, seconds=0):
    after = timedelta(seconds=seconds)
    await db.run(
        lambda tx: timers.put(tx, [Timer(id, LANE, tx.now + after, NO_TENANT) for id in ids])
    )


async def lease(db, seconds, limit=100):
    return await db.run(lambda tx: Agenda(db).lease(tx, LANE, limit, seconds))


async def test_rival_claims_share_out_the_due_timers_and_leave_the_rest(db):
    due = {uuid4() for _ in range(60)}
    await put(db, due)
    await put(db, [uuid4()], seconds=60)
    # None commits until all have claimed, so each meets the rows that the others still hold.
    async with AsyncExitStack() as stack:
        rivals = [await stack.enter_async_context(db.transaction()) for _ in range(4)]
        claims = [await Agenda(db).lease(tx, LANE, 25, 60) for tx in rivals]
    assert [len(claim) for claim in claims] == [25, 25, 10, 0]
    assert sorted(ticket.id for claim in claims for ticket in claim) == sorted(due)


async def test_a_lapsed_lease_is_due_again_and_its_first_ticket_is_still_good(db):
    await put(db, [id := uuid4()])
    first = await lease(db, 0.05)
    assert await eventually(lambda: lease(db, 60)) == first
    assert await db.run(lambda tx: timers.redeem(tx, first)) == [id]


@pytest.mark.parametrize("deleted_between", [False, True])
async def test_moving_a_timer_voids_its_tickets(db, deleted_between):
    await put(db, [id := uuid4()])
    tickets = await lease(db, 60)
    if deleted_between:
        await db.run(lambda tx: timers.delete(tx, [id]))
    await put(db, [id])
    assert await db.run(lambda tx: timers.redeem(tx, tickets)) == []


async def test_one_poison_timer_is_set_aside_and_stops_no_other(db):
    ids, done = [UUID(int=n) for n in range(1, 10)], []

    async def handle(tx, batch):
        await tx.value(text("SELECT 1 / :n"), n=int(ids[4] not in batch))
        tx.after_commit(lambda: done.extend(batch))

    await put(db, ids)
    await Duty(LANE, handle).step(db, Agenda(db))
    assert sorted(done) == ids[:4] + ids[5:]
    assert await db.ask(text("SELECT id, due_at > now() FROM timers")) == [(ids[4], True)]


async def test_a_batch_that_runs_too_long_is_halved_and_an_item_too_slow_alone_is_counted(db):
    ids, sizes, done = [UUID(int=n) for n in range(1, 9)], [], []

    async def handle(tx, batch):
        sizes.append(len(batch))
        if len(batch) > 2 or ids[0] in batch:
            raise TookTooLong(1)
        tx.after_commit(lambda: done.extend(batch))

    await put(db, ids)
    await Duty(LANE, handle).step(db, Agenda(db))
    assert (sorted(done), sizes.count(8)) == (ids[1:], 1)
    assert await db.ask(text("SELECT id, failures FROM timers")) == [(ids[0], 1)]


async def test_an_outage_is_no_failure_of_a_timer(db):
    async def handle(tx, _):
        await tx.value(text("SELECT pg_terminate_backend(pg_backend_pid())"))

    await put(db, [uuid4()])
    with pytest.raises(ServiceUnavailable):
        await Duty(LANE, handle).step(db, Agenda(db))
    assert await db.ask(text("SELECT failures, due_at < now() FROM timers")) == [(None, True)]


async def test_timers_fire_without_any_signal_even_behind_the_last_claim(db):
    agenda, loops, done = Agenda(db), Loops(), []

    async def handle(tx, batch):
        done.extend(batch)

    Duty(LANE, handle).start(loops, db, agenda)
    loops.start("agenda", agenda.survey, wait=agenda.until_survey)
    insert = text(
        "INSERT INTO timers (id, lane, due_at)"
        " VALUES (:id, :lane, now() - :ago * interval '1h') RETURNING id"
    )
    for hours in (0, 5):
        await db.ask(insert, id=(id := uuid4()), lane=LANE, ago=hours)
        await eventually(lambda id=id: id in done)
    await loops.stop()
    assert len(done) == 2


async def test_only_a_part_full_batch_of_ordinary_work_is_followed_by_a_gap(db, monkeypatch):
    for name in ("_FOR_EACH_ITEM", "_LONGEST"):
        monkeypatch.setattr(spacing, name, 3600)
    monkeypatch.setattr(spacing, "_BATCHES", 10**9)
    agenda, loops, sizes = Agenda(db), Loops(), {"bulk": [], "critical": []}
    for lane, done in sizes.items():

        async def handle(tx, batch, done=done):
            done.append(len(batch))

        Duty(lane, handle, batch=2).start(loops, db, agenda, urgent=lane == "critical" or None)

    async def add(lane, count):
        await db.run(
            lambda tx: timers.put(
                tx, [Timer(uuid4(), lane, tx.now, NO_TENANT) for _ in range(count)]
            )
        )

    await add("bulk", 5)
    await eventually(lambda: sizes["bulk"] == [2, 2, 1])
    await add("bulk", 1)
    for count in (1, 2, 3):
        await add("critical", 1)
        await eventually(lambda count=count: len(sizes["critical"]) == count)
    await loops.stop()
    assert sizes["bulk"] == [2, 2, 1]


async def test_stopping_lets_a_step_finish_and_interrupts_a_wait():
    loops, stepping, finish, ended = Loops(), asyncio.Event(), asyncio.Event(), []

    async def step():
        stepping.set()
        await finish.wait()
        ended.append("busy")

    loops.start("busy", step, wait=lambda: asyncio.sleep(0))
    loops.start("idle", step, wait=asyncio.Event().wait)
    await stepping.wait()
    asyncio.get_running_loop().call_soon(finish.set)
    await loops.stop()
    assert ended == ["busy"]
