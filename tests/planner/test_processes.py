"""Schedules and broadcasts on real processes that are killed, frozen and misinformed."""

import asyncio
import subprocess
import sys
import time
from collections import Counter
from datetime import datetime, timedelta

import asyncpg

from tests.support.stepping import join, people
from tests.support.wait import eventually

EVERY_SECOND = {"cron": "* * * * * *", "missed": "all", "event": {"type": "ping", "to": "ada"}}
WRONG_CALENDAR = "import time, time_machine; time_machine.travel(time.time() + {}).start()"
CUT = """
    SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid()"""


async def sql(cluster, statement):
    connection = await asyncpg.connect(cluster.database_url)
    try:
        return await connection.fetch(statement)
    finally:
        await connection.close()


async def slots(cluster):
    """Each slot that was emitted, in order, with how late it was."""
    rows = await sql(cluster, "SELECT id, accepted_at FROM events WHERE id LIKE 's@%' ORDER BY id")
    return {(slot := datetime.fromisoformat(id[2:])): at - slot for id, at in rows}


async def more_slots(cluster, count):
    wanted = len(await slots(cluster)) + count

    async def emitted():
        return len(await slots(cluster)) >= wanted

    await eventually(emitted, timeout=40)


async def assert_each_slot_was_sent_once(cluster):
    await sql(cluster, "DELETE FROM schedules")
    late = await slots(cluster)
    assert list(late) == [min(late) + timedelta(seconds=n) for n in range(len(late))]
    assert min(late.values()) >= timedelta(0)
    ids = {f"s@{slot:%Y-%m-%dT%H:%M:%S}Z" for slot in late}
    await eventually(lambda: ids <= {each.payload["event_id"] for each in cluster.hooks.received})
    # A call whose result was lost is repeated, under the same idempotency key.
    sent = {each.delivery_id: each.payload["event_id"] for each in cluster.hooks.received}
    assert set(Counter(sent.values()).values()) == {1}


async def test_each_slot_fires_once_whatever_happens_to_three_schedulers(cluster):
    _, *schedulers = await cluster.start("api,worker", *["scheduler"] * 3)
    await cluster.apply()
    await cluster.call("PUT", "/v1/schedules/s", EVERY_SECOND)
    await more_slots(cluster, 1)
    schedulers[0].kill()
    schedulers[1].freeze()
    # Four slots are more than a lease.
    await asyncio.gather(schedulers[0].start(), more_slots(cluster, 4))
    schedulers[1].thaw()
    [(cut,)] = await sql(cluster, CUT)
    assert cut >= 4
    await more_slots(cluster, 1)
    for scheduler in schedulers:
        assert await scheduler.stop() == 0
        await scheduler.start()
    await more_slots(cluster, 1)
    await assert_each_slot_was_sent_once(cluster)


async def test_a_broadcast_killed_halfway_skips_and_repeats_nobody(cluster):
    _, scheduler = await cluster.start("api,worker", "scheduler")
    await cluster.apply()
    await join(cluster, people(200))
    id = await cluster.emit(topic="news", rate="60/s")
    await cluster.hooks.wait_for(50, timeout=30)
    scheduler.kill()
    assert 50 <= (await cluster.event(id))["reached"] < 200
    await scheduler.start()
    event = await cluster.finished(id)
    assert (event["reached"], event["total"], event["counts"]) == (200, 200, {"delivered": 200})
    assert sorted(each.payload["recipient"] for each in cluster.hooks.received) == people(200)


async def test_calendars_that_are_five_minutes_wrong_fire_nothing_early_late_or_twice(
    cluster, tmp_path
):
    async def start(skew):
        (folder := tmp_path / str(skew)).mkdir()
        (folder / "sitecustomize.py").write_text(WRONG_CALENDAR.format(skew))
        [server] = await cluster.start("api,scheduler,worker", PYTHONPATH=str(folder))
        ask = [sys.executable, "-c", "import datetime as d; print(d.datetime.now().timestamp())"]
        believed = await asyncio.to_thread(subprocess.check_output, ask, env=server.environ)
        assert abs(float(believed) - time.time() - skew) < 60
        return server

    fast, slow = await asyncio.gather(start(300), start(-300))
    await cluster.apply()
    await cluster.call("PUT", "/v1/schedules/s", EVERY_SECOND)
    await cluster.emit(id="far", delay="4m")
    await more_slots(cluster, 2)
    # Alone, the slow one would now wait five minutes if it went by its calendar.
    assert await fast.stop() == 0
    cluster.http.base_url = slow.url
    asked = time.monotonic()
    await cluster.finished(await cluster.emit(delay="1s"))
    assert time.monotonic() - asked >= 1
    await more_slots(cluster, 1)
    assert (await cluster.event("far"))["status"] == "scheduled"
    await assert_each_slot_was_sent_once(cluster)
