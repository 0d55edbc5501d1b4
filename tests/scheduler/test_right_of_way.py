import asyncio
from collections import Counter

import pytest
from sqlalchemy import text

from tests.support.pipeline import running
from tests.support.wait import eventually
from tidings.db import right_of_way
from tidings.engine import budget
from tidings.scheduler.loops import Finished, Loops, every
from tidings.store import inbox, limits

ROWS = text("SELECT generate_series(1, CAST(:count AS integer))")


@pytest.fixture
async def runtime(migrated_url):
    async with running(migrated_url, roles=["api"]) as pipeline:
        yield pipeline.runtime


@pytest.fixture
def endless_courtesy(monkeypatch):
    monkeypatch.setattr(right_of_way, "_WITHIN_A_TRANSACTION", 3600)
    monkeypatch.setattr(budget, "_TURN", -1)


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


async def read(tx, count=100):
    await tx.rows(ROWS, count=count)


async def order_of(db, work, *, until_other_ends=False):
    """An urgent step begins within the other's transaction, and is started by it."""
    loops, order = Loops(), []
    began, ended = asyncio.Event(), asyncio.Event()

    async def urgent():
        began.set()
        for _ in range(20):
            await db.run(read)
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


async def test_a_batch_that_has_begun_gives_way_too(runtime, endless_courtesy):
    for work in read, lambda tx: runtime.batch(tx).budget.do(int):
        assert await order_of(runtime.db, work) == ["urgent", "other"]


async def test_a_small_answer_is_not_worth_a_pause(runtime, endless_courtesy):
    order = await order_of(runtime.db, lambda tx: read(tx, 1), until_other_ends=True)
    assert order == ["other", "urgent"]


@pytest.mark.parametrize(
    "lock",
    [
        lambda tx: limits.lock_caps(tx, [b"a cap"]),
        lambda tx: limits.lock_spend(tx, "sms", {"": tx.now}),
        lambda tx: limits.lock_rates(tx, "sms", ["acme"]),
        lambda tx: inbox.advance(tx, Counter(["ada"])),
    ],
    ids=["cap", "budget", "rate", "inbox"],
)
async def test_a_batch_does_not_pause_on_a_lock_that_urgent_work_may_need(
    runtime, endless_courtesy, lock
):
    async def work(tx):
        await lock(tx)
        await read(tx)

    assert await order_of(runtime.db, work, until_other_ends=True) == ["other", "urgent"]


async def test_a_batchs_pauses_share_one_allowance(runtime):
    async def work(tx):
        # Minutes, if each paused afresh.
        for _ in range(10_000):
            await tx.courtesy.give_way()

    assert await order_of(runtime.db, work, until_other_ends=True) == ["other", "urgent"]
