"""Webhook deliveries a second, what each costs, and latency from emit to provider."""

import asyncio

from benchmarks.deployment import deployed
from benchmarks.rig import main

_STATEMENTS = """
    SELECT sum(calls) AS calls, sum(wal_bytes) AS wal FROM pg_stat_statements
    WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())"""
_WRITES = "SELECT sum(n_tup_ins + n_tup_upd + n_tup_del) FROM pg_stat_user_tables"
_IN_PAGE = """
    SELECT 1.0 * n_tup_hot_upd / n_tup_upd FROM pg_stat_user_tables WHERE relname = 'deliveries'"""
_COSTLIEST = """
    SELECT total_exec_time, calls, regexp_replace(query, '\\s+', ' ', 'g') FROM pg_stat_statements
    ORDER BY 1 DESC LIMIT $1"""
# A backend reports its row counts this long after it goes idle, at the latest.
_STATISTICS_LAG = 11


def show(name, timings):
    print(f"{name}: p50 {timings['p50']} ms, p99 {timings['p99']} ms, max {timings['max']} ms")


async def benchmark(rig, options):
    environ = {} if options.broker == "rabbitmq" else {"TIDINGS_AMQP_URL": ""}
    async with deployed(rig, options.roles.split(), environ) as tidings:
        sql, size, warm_up = tidings.sql, options.size, 3000
        await sql.execute("CREATE EXTENSION pg_stat_statements")
        await tidings.deliver(warm_up)
        await sql.execute("SELECT pg_stat_statements_reset()")
        seconds, cpu = await tidings.deliver(size)
        rate, used = size / seconds, await sql.fetchrow(_STATEMENTS)
        print(f"{size:,} webhook deliveries at {rate:,.0f} a second")
        print(f"CPU for each, in µs: {cpu}, {sum(cpu.values())} in all")
        print(f"Peak memory in MB: {tidings.memory()}")
        print(
            f"For each: {used['calls'] / size:.2f} statements, {used['wal'] / size:,.0f} B of WAL"
        )
        for milliseconds, calls, query in await sql.fetch(_COSTLIEST, options.statements):
            print(f"{milliseconds * 1000 / size:6.1f} µs {calls:6} calls  {query[:100]}")
        if not options.seconds:
            return

        await asyncio.sleep(1)
        meter = tidings.meter()
        await asyncio.sleep(_STATISTICS_LAG)
        idle = sum(meter.seconds()[role] for role in tidings.processes) / _STATISTICS_LAG
        print(f"Row writes for each: {await sql.fetchval(_WRITES) / (size + warm_up):.1f}")
        print(f"Deliveries' updates that touched no index: {await sql.fetchval(_IN_PAGE):.0%}")
        print(f"Idle, all roles together: {idle:.1%} of a core")
        count = await tidings.trickle(20, options.seconds)
        show("Emit to provider when idle", (await rig.arrived(count))["lateness"]["all"])
        for tick in (50, 10):
            count = await tidings.trickle(rate / 2, options.seconds, tick=tick / 1000)
            late = (await rig.arrived(count))["lateness"]["all"]
            show(f"At {rate / 2:,.0f} a second, in a request every {tick} ms", late)


if __name__ == "__main__":
    main(
        benchmark,
        size=60_000,
        seconds=20,
        roles="api scheduler worker worker",
        broker="rabbitmq",
        statements=0,
    )
