"""Upgrades a large database of the first release under load. Fails if an emit takes over 1 s."""

import asyncio
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress

import aiohttp
import asyncpg
import psutil

from benchmarks import rig as rigging
from benchmarks.deployment import deployed
from benchmarks.order import order
from benchmarks.rig import until
from tests.upgrade.previous import release
from tidings.store.timer_ids import event_timer

ROLES = ("api", "scheduler", "worker")
LIMIT = 1.0
# This many real events are sent, and as many are due in a month. The rest are copies of them.
REAL = 1000
SEQ = "{} + copy * $2::bigint"
# The time at the start of an id stays, as if the copies had been made at the same moments.
UUID = "CAST(left(CAST({0} AS text), 14) || right(md5(CAST({0} AS text) || copy), 20) AS uuid)"


async def copy(url, table, copies, step, where="true", **changed):
    sql = await asyncpg.connect(url)
    columns = [each.name for each in (await sql.prepare(f"TABLE {table}")).get_attributes()]
    values = ", ".join(changed.get(name, name) for name in columns)
    await sql.execute(
        f"INSERT INTO {table} SELECT {values} FROM generate_series(1, $1) AS copy "
        f"CROSS JOIN LATERAL (SELECT * FROM {table} WHERE {where} AND copy > 0) AS real",
        copies,
        step,
    )
    await sql.close()


async def fill(tidings, rows):
    """`rows` finished deliveries and `rows` timers, each with an event of its own."""
    sql, url = tidings.sql, tidings.database_url
    await tidings.deliver(REAL)
    await tidings.emit([order() | {"delay": "30d"} for _ in range(REAL)])
    step, copies = await sql.fetchval("SELECT max(seq) FROM events"), rows // REAL - 1
    await sql.execute("SELECT setval('event_order', $1)", step * (copies + 2))
    later = "due_at > now() + interval '29 days'"
    seq = "CAST('x' || right(replace(CAST(id AS text), '-', ''), 16) AS bit(64))::bigint"
    # Autovacuum meets the new rows when the migration does, as it may in production.
    await asyncio.gather(
        copy(url, "events", copies, step, seq=SEQ.format("seq"), id="id || '-' || copy"),
        copy(
            url, "deliveries", copies, step, id=UUID.format("id"), event_seq=SEQ.format("event_seq")
        ),
        copy(url, "timers", copies, step, later, id=event_timer(SEQ.format(seq))),
    )
    await sql.execute("ANALYZE; CHECKPOINT")
    for table in ("events", "deliveries", "timers"):
        print(f"{await sql.fetchval(f'SELECT count(*) FROM {table}'):,} {table}")


class Load:
    """Emits at a steady rate, whatever the answers do, and times them by phase."""

    def __init__(self, tidings, rate):
        self._tidings, self._rate = tidings, rate
        self.phase, self.times = "before", defaultdict(list)

    async def run(self):
        at = time.monotonic()
        async with asyncio.TaskGroup() as tasks:
            while self.phase:
                tasks.create_task(self._emit(at, self.times[self.phase]))
                at += 1 / self._rate
                await asyncio.sleep(at - time.monotonic())

    async def _emit(self, at, times):
        event = order(due=time.time(), group=self.phase)
        while True:
            # An old process closes its connections as it stops. A client then sends again.
            with suppress(aiohttp.ClientConnectionError):
                await self._tidings.call("POST", "/v1/events", event)
                break
            await asyncio.sleep(0.05)
        times.append(time.monotonic() - at)


async def migrate(tidings, *options):
    command = [sys.executable, "-m", "tidings", "migrate", *options]
    environ = {"TIDINGS_DATABASE_URL": tidings.database_url}
    await asyncio.to_thread(subprocess.run, command, env=environ, cwd=rigging.ROOT, check=True)


async def replace_processes(tidings):
    tidings.python = (sys.executable,)
    for role in ROLES:
        old = psutil.Process(tidings.processes[role].pop())
        await tidings.serve(role)
        old.terminate()

        async def gone(old=old):
            return old.status() == psutil.STATUS_ZOMBIE

        await until(gone, 60)


async def benchmark(rig, arguments):
    async with deployed(rig, ROLES, release=release.install()) as tidings:
        await fill(tidings, arguments.rows)
        load, took = Load(tidings, arguments.rate), {}
        phases = {
            "before": lambda: asyncio.sleep(5),
            "migrating": lambda: migrate(tidings),
            "replacing": lambda: replace_processes(tidings),
            "finishing": lambda: migrate(tidings, "--finish"),
            "after": lambda: asyncio.sleep(10),
        }
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(load.run())
            for load.phase, work in phases.items():
                began = time.monotonic()
                await work()
                took[load.phase] = time.monotonic() - began
            load.phase = None
        late = (await rig.arrived(sum(map(len, load.times.values())), 120))["lateness"]

    print(f"{'Phase':10} {'Took':>8} {'Emits':>7} {'Longest emit':>13} {'Latest message':>15}")
    for phase, times in load.times.items():
        print(
            f"{phase:10} {took[phase]:6.1f} s {len(times):7,} {max(times) * 1000:10.0f} ms "
            f"{late[phase]['max']:12.0f} ms"
        )
    if max(map(max, load.times.values())) > LIMIT:
        sys.exit(f"An emit took over {LIMIT:g} s.")


if __name__ == "__main__":
    rigging.main(benchmark, rows=1_000_000, rate=100)
