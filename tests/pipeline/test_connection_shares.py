import asyncio
from datetime import timedelta

from sqlalchemy import text

from tests.support.pipeline import running
from tests.support.wait import eventually
from tidings.db.pool import Rank, begin_request, ranked


async def test_a_code_is_sent_while_other_work_holds_every_connection_it_may(
    migrated_url, broker_url
):
    async with running(migrated_url, broker_url, lease=120) as api:
        await api.apply(
            categories={"codes": {"priority": "critical"}}, rules={"ping": {"category": "codes"}}
        )
        await api.finished(await api.emit())
        held, release = [], asyncio.Event()

        async def hold(rank):
            with ranked(rank):
                async with api.db.read(60):
                    held.append(rank)
                    await release.wait()

        holders = [asyncio.create_task(hold(Rank.ORDINARY)) for _ in range(20)]
        try:
            await eventually(lambda: len(held) == 7)
            await api.emit(send_at=(api.db.clock.now() + timedelta(seconds=0.5)).isoformat())
            holders += [asyncio.create_task(hold(Rank.ACCEPTING)) for _ in range(20)]
            await eventually(lambda: len(held) == 9)
            await api.hooks.wait_for(2)
            assert len(held) == 9
        finally:
            release.set()
            await asyncio.gather(*holders)


async def test_a_request_that_has_begun_goes_ahead_of_a_flood_of_new_ones(migrated_url):
    async with running(migrated_url, None, ["api"], lease=120) as api:
        id, pool = await api.emit(delay="1d"), api.db._pool
        held, release = [], asyncio.Event()

        async def hold():
            async with pool.connection():
                held.append(1)
                await release.wait()

        async def slow_request():
            begin_request()
            # As for a key that has a rate.
            with ranked(Rank.ACCEPTING):
                await api.db.ask(text("SELECT 1"))
            async with api.db.read() as tx:
                await tx.execute(text("SELECT pg_sleep(0.02)"))

        def waiting():
            return len(pool._shares[0]._waiters or ()) + len(pool._door._waiters or ())

        holders = [asyncio.create_task(hold()) for _ in range(7)]
        await eventually(lambda: len(held) == 7)
        before = waiting()
        cancel = asyncio.create_task(api.call("POST", "/v1/cancel", {"id": id}))
        await eventually(lambda: waiting() > before)
        flood = [asyncio.create_task(slow_request()) for _ in range(500)]
        await eventually(lambda: waiting() > 500)
        release.set()
        assert (await cancel)["status"] == "cancelled"
        assert sum(each.done() for each in flood) < 450
        await asyncio.gather(*holders, *flood)
