"""One job on Tidings, Celery, Procrastinate and PgQueuer, on the same servers and cores.

The clock runs from the first emit to the last recorded result. Memory is the PSS of all a
system's processes at the end of a run. `--sweep all` or `--sweep NAME` tries each configuration
instead, to choose those in each module's BEST.
"""

import asyncio
import json
import time
from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.deployment import deployed
from benchmarks.order import order
from benchmarks.peers import job, on_celery, on_pgqueuer, on_procrastinate, on_tidings
from benchmarks.rig import Meter, family, main, proportional_megabytes, until

# With the share of `--size` that each gets, so that every run lasts about as long. A machine's
# speed drifts, so the closest comparisons run next to each other.
SYSTEMS = {
    "celery": (on_celery, 0.15),
    "tidings": (on_tidings, 1),
    "pgqueuer": (on_pgqueuer, 1),
    "procrastinate": (on_procrastinate, 0.1),
}
DELAYS = {0: "per_second", 100: "per_second_slow_provider"}
IDLE_EVENTS = 60


@dataclass
class Running:
    emit: object
    # Waits until this many results are recorded, in all.
    recorded: object
    pids: list


@asynccontextmanager
async def started(rig, module, settings, delay):
    if module is on_tidings:
        roles, processes, concurrency = settings
        async with deployed(
            rig, roles.split(), processes=processes, delay_ms=delay, concurrency=concurrency
        ) as tidings:
            pids = [pid for pids in tidings.processes.values() for pid in pids]
            yield Running(tidings.emit, lambda _: tidings.settled(), pids)
        return
    async with AsyncExitStack() as stack:
        url, sql = await stack.enter_async_context(rig.database())
        await sql.execute(job.RESULTS)
        emit = await stack.enter_async_context(module.producer(url, rig.rabbitmq.url, settings))
        sink = f"{rig.sink_url}/{delay}"
        environ = {"DATABASE_URL": url, "AMQP_URL": rig.rabbitmq.url, "SINK_URL": sink}
        pids = [
            (await stack.enter_async_context(rig.spawn(command, environ))).pid
            for command in module.workers(settings)
        ]

        async def recorded(count):
            async def all_in():
                return await sql.fetchval("SELECT count(*) FROM results") == count

            await until(all_in, pause=0.01)

        async def connected():
            return all(each.cpu_percent(0.1) < 20 for pid in pids for each in family(pid))

        # Workers are busy until they have loaded, and none should start in the timed part.
        await until(connected, 60)
        # As the last run's workers were stopped, one may have repeated another's tasks.
        await rig.sink("reset")
        yield Running(emit, recorded, pids)


async def measure(rig, name, settings, delay, size, idle=False):
    module, share = SYSTEMS[name]
    size = int(size * share)
    warm_up = size // 10
    async with started(rig, module, settings, delay) as running:
        await running.emit([order() for _ in range(warm_up)])
        await rig.arrived(warm_up)
        events = [order() for _ in range(size)]
        meter, emitting = Meter({"ours": running.pids} | rig.servers), time.process_time()
        began = time.monotonic()
        await running.emit(events)
        await rig.arrived(size)
        await running.recorded(warm_up + size)
        found = {"rate": size / (time.monotonic() - began)} | meter.microseconds_each(size)
        found["emitter"] = (time.process_time() - emitting) / size * 1e6
        found["memory"] = proportional_megabytes(running.pids)
        if idle:
            for _ in range(IDLE_EVENTS):
                await asyncio.sleep(0.04)
                await running.emit([order(due=time.time())])
            found["idle"] = (await rig.arrived(IDLE_EVENTS))["lateness"]["all"]["p50"]
    return found


async def sweep(rig, options):
    for name in SYSTEMS if options.sweep == "all" else options.sweep.split():
        for delay in DELAYS:
            rates = defaultdict(list)
            for _ in range(options.rounds):
                for settings in SYSTEMS[name][0].SWEEP[delay]:
                    found = await measure(rig, name, settings, delay, options.size)
                    rates[settings].append(round(found["rate"]))
            for settings in sorted(rates, key=lambda each: -median(rates[each])):
                print(f"{name} at {delay} ms, {settings}: {rates[settings]}", flush=True)


def summary(runs, best):
    found = {}
    for delay, key in DELAYS.items():
        rates = [round(run["rate"]) for run in runs[delay]]
        found |= {key: median(rates), f"{key}_range": [min(rates), max(rates)]}
        found[f"{key}_shape"] = str(best[delay])
    parts = ("emitter", "ours", "postgres", "rabbitmq")
    return found | {
        "cpu_microseconds": {part: round(median(run[part] for run in runs[0])) for part in parts},
        "memory_mb": max(run["memory"] for run in runs[0]),
        "idle_p50_ms": runs[0][0]["idle"],
    }


async def benchmark(rig, options):
    if options.sweep:
        await sweep(rig, options)
        return
    runs = {name: defaultdict(list) for name in SYSTEMS}
    for round_number in range(options.rounds):
        for delay in DELAYS:
            for name, (module, _) in SYSTEMS.items():
                idle = not round_number and not delay
                found = await measure(rig, name, module.BEST[delay], delay, options.size, idle)
                runs[name][delay].append(found)
                print(
                    f"round {round_number + 1}, {delay} ms, {name}: {found['rate']:,.0f}/s",
                    flush=True,
                )
    results = {name: summary(each, SYSTEMS[name][0].BEST) for name, each in runs.items()}
    for name, found in results.items():
        print(f"\n{name}")
        for key in DELAYS.values():
            ratio = results["tidings"][key] / found[key]
            print(f"  {key}: {found[key]:,} {found[f'{key}_range']}; Tidings: {ratio:.2f} times")
            print(f"    as {found[f'{key}_shape']}")
        print(f"  CPU for each, in µs: {found['cpu_microseconds']}")
        print(
            f"  {found['memory_mb']} MB of PSS in all, idle latency p50 {found['idle_p50_ms']} ms"
        )
    if options.out:
        Path(options.out).write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main(benchmark, size=30_000, rounds=3, out="", sweep="")
