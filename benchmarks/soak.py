"""A steady load with a short retention. Memory, connections, sizes and latency should stay flat."""

import psutil

from benchmarks.deployment import deployed
from benchmarks.rig import main

_STATE = """SELECT
    (SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()),
    pg_total_relation_size('timers') >> 20, pg_database_size(current_database()) >> 20,
    (SELECT count(*) FROM events)"""


async def benchmark(rig, options):
    async with deployed(rig, defaults={"retention": options.retention}) as tidings:
        print("minute  p50 ms  p99 ms  connections  timers MB  database MB  events  process MB")
        for minute in range(1, options.minutes + 1):
            count = await tidings.trickle(options.rate, 60, tick=0.02)
            late = (await rig.arrived(count))["lateness"]["all"]
            connections, timers, database, events = await tidings.sql.fetchrow(_STATE)
            memory = {
                role: max(psutil.Process(pid).memory_info().rss for pid in pids) >> 20
                for role, pids in tidings.processes.items()
            }
            print(
                f"{minute:6} {late['p50']:7} {late['p99']:7} {connections:12} {timers:10}"
                f" {database:12} {events:7}  {memory}",
                flush=True,
            )


if __name__ == "__main__":
    main(benchmark, minutes=20, rate=1000, retention="30s")
