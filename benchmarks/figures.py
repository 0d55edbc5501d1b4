"""What the figures cost, as a ratio. The target: under 3% of the CPU, which bounds throughput.

Two installations run at once, one of them with the counting cut out. Taking turns would not do,
since a machine's speed can change by far more than that from one turn to the next.
"""

import asyncio
import statistics
import sys

from benchmarks.deployment import deployed
from benchmarks.order import order
from benchmarks.rig import cpu_seconds, main

TARGET = 0.03

# Stands in for Python, and is given `-m tidings serve …`. Deliveries keep their new columns.
_WITHOUT = """
import sys
from tidings.model import figures as model
model.count_deliveries = model.count_runs = lambda *_: None
from tidings.store import figures as store
store.CHANGE = "figured AS (SELECT CAST(:figures AS json))"
from tidings.maintenance import figures as service
service.start = lambda *_: None
from tidings.cli.main import main
del sys.argv[1:3]
main()
"""
_ANY = "SELECT EXISTS (SELECT FROM figures) OR EXISTS (SELECT FROM figure_changes)"

_BACKENDS = """
    SELECT pid FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend'"""


async def _cpu_by_process(tidings):
    """Its own processes, and those of PostgreSQL that serve them."""
    own = [pid for pids in tidings.processes.values() for pid in pids]
    backends = [pid for (pid,) in await tidings.sql.fetch(_BACKENDS)]
    return {pid: cpu_seconds(pid) for pid in own + backends}


async def _deliver_together(rig, installations, size):
    """The CPU for each delivery in each installation, in µs."""
    events = [[order() for _ in range(size)] for _ in installations]
    before = [await _cpu_by_process(each) for each in installations]
    await asyncio.gather(*(each.emit(its) for each, its in zip(installations, events, strict=True)))
    await rig.arrived(size * len(installations))
    costs = []
    for each, had in zip(installations, before, strict=True):
        await each.settled()
        used = (now - had.get(pid, 0) for pid, now in (await _cpu_by_process(each)).items())
        costs.append(sum(used) / size * 1e6)
    return costs


async def benchmark(rig, options):
    other = {"TIDINGS_AMQP_URL": rig.vhost("without")}
    async with (
        deployed(rig) as counting,
        deployed(rig, environ=other, python=(sys.executable, "-c", _WITHOUT)) as without,
    ):
        await _deliver_together(rig, (counting, without), 3000)
        ratios = []
        for _ in range(options.rounds):
            cost, bare = await _deliver_together(rig, (counting, without), options.size)
            ratios.append(cost / bare - 1)
            print(
                f"With and without: {cost:,.0f} and {bare:,.0f} µs; {ratios[-1]:+.1%}", flush=True
            )

        [total] = (await counting.call("GET", "/v1/stats"))["items"]
        if total["sent"] != 3000 + options.rounds * options.size:
            raise AssertionError(f"the figures are wrong: {total}")
        if await without.sql.fetchval(_ANY):
            raise AssertionError("the counting was not cut out")
    usual = statistics.median(ratios)
    print(f"Figures cost {usual:.1%} of CPU ({min(ratios):.1%} to {max(ratios):.1%})")
    if usual > TARGET:
        raise SystemExit(f"That is over {TARGET:.0%}")


if __name__ == "__main__":
    main(benchmark, size=15_000, rounds=10)
