import asyncio

import pytest
from sqlalchemy import text

from tests.support.wait import eventually
from tidings.db import right_of_way
from tidings.db.database import Database
from tidings.engine import budget
from tidings.scheduler.loops import Finished, Loops, every

ROWS = text("SELECT generate_series(1, CAST(:count AS integer))")


@pytest.fixture
async def db(migrated_url):
    database = Database(migrated_url)
    yield database
    await database.close()


async def test_other_services_give_way_to_an_urgent_step_but_not_for_ever():
    loops, order = Loops(), []
    urgent_began, other_ran = asyncio.Event(), asyncio.Event()

    async def urgent():
        urgent_began.set()
        for _ in range(20):
            await asyncio.sleep(0)
        order.append("urgent work")
        await other_ran.wait()
        raise Finished

    async def other():
        order.append("other work")
        other_ran.set()
        raise Finished

    loops.start("urgent", urgent, wait=lambda: asyncio.sleep(0), urgent=True)
    loops.start("other", other, wait=urgent_began.wait, urgent=False)
    await eventually(lambda: "urgent" not in loops)
    assert order == ["urgent work", "other work"]


async def read_many(tx):
    await tx.rows(ROWS, count=100)


async def read_one(tx):
    await tx.rows(ROWS, count=1)


async def compute(tx):
    await budget.Budget(give_way=tx.give_way).do(int)


async def order_of(db, work, *, until_other_ends=False):
    """An urgent step begins within the other's transaction, and is started by it."""
    loops, order, ended = Loops(), [], asyncio.Event()
    began = asyncio.Event()

    async def urgent():
        began.set()
        for _ in range(20):
            await db.run(read_many)
        if until_other_ends:
            await ended.wait()
        order.append("urgent")
        raise Finished

    async def other():
        async with db.transaction() as tx:
            loops.start("urgent", urgent, wait=every(0), urgent=True)
            await began.wait()
            await work(tx)
            order.append("other")
        ended.set()
        raise Finished

    loops.start("other", other, wait=every(0), urgent=False)
    await eventually(lambda: "other" not in loops and "urgent" not in loops)
    return order


@pytest.mark.parametrize("work", [read_many, compute])
async def test_a_batch_that_has_begun_gives_way_too(db, monkeypatch, work):
    monkeypatch.setattr(right_of_way, "_WITHIN_A_TRANSACTION", 3600)
    monkeypatch.setattr(budget, "_TURN", -1)
    assert await order_of(db, work) == ["urgent", "other"]


async def test_a_small_answer_is_not_worth_holding_locks_for(db, monkeypatch):
    monkeypatch.setattr(right_of_way, "_WITHIN_A_TRANSACTION", 3600)
    assert await order_of(db, read_one, until_other_ends=True) == ["other", "urgent"]


async def test_an_urgent_step_that_waits_for_the_batch_is_not_waited_for_long(db):
    assert await order_of(db, read_many, until_other_ends=True) == ["other", "urgent"]
