"""Lateness, the cost of a claim and the bytes for each, with millions of events pending."""

import time
from datetime import UTC, datetime
from statistics import median

from benchmarks.deployment import deployed
from benchmarks.order import order
from benchmarks.pipeline import show
from benchmarks.rig import main
from tidings.db.database import Database
from tidings.scheduler.agenda import Agenda

# Copies of one accepted event, each with its own id and recipient, due over the next 30 days.
_LOAD = """
    WITH added AS (
        INSERT INTO events (accepted_at, due_at, sensitive, id, source, type, priority, fingerprint,
            recipient, data)
        SELECT now(), now() + interval '1 day' + random() * interval '30 days', sensitive,
            'pending-' || n, source, type, priority, fingerprint, 'u' || n % 1000, data
        FROM (SELECT * FROM events ORDER BY seq LIMIT 1) AS model,
            generate_series(CAST($1 AS bigint), $2) AS n
        RETURNING seq, due_at)
    INSERT INTO timers (id, lane, due_at)
    SELECT CAST(lpad(to_hex(seq), 32, '0') AS uuid), 'plan.normal', due_at FROM added"""
_DUE = """
    INSERT INTO timers (id, lane, due_at)
    SELECT gen_random_uuid(), 'plan.normal', now() - n * interval '1 ms'
    FROM generate_series(1, $1) AS n"""
_CLAIMS, _BATCH = 300, 100


async def claim_cost(url, sql):
    """The median milliseconds to claim a batch of due timers, in the lane where the rest wait."""
    await sql.execute(_DUE, _CLAIMS * _BATCH)
    await sql.execute("VACUUM ANALYZE timers")
    db = Database(url)
    agenda, took = Agenda(db), []
    for _ in range(_CLAIMS):
        began = time.perf_counter()
        claimed = await db.run(lambda tx: agenda.consume(tx, "plan.normal", _BATCH))
        took.append(time.perf_counter() - began)
        assert len(claimed) == _BATCH
    await db.close()
    return median(took) * 1000


async def load(sql, size):
    """Indexes that only serve searches are built afterwards, which is several times quicker."""
    indexes = await sql.fetch(
        "SELECT indexname, indexdef FROM pg_indexes"
        " WHERE indexname IN ('events_due', 'events_recipient', 'events_id')"
    )
    for name, _ in indexes:
        await sql.execute(f"DROP INDEX {name}")
    for start in range(0, size, 1_000_000):
        await sql.execute(_LOAD, start + 1, min(size, start + 1_000_000))
    await sql.execute("SET maintenance_work_mem = '1GB'")
    for _, definition in indexes:
        await sql.execute(definition)
    await sql.execute("VACUUM ANALYZE")
    await sql.execute("CHECKPOINT")


async def benchmark(rig, options):
    async with deployed(rig, ["api"]) as tidings:
        sql, size = tidings.sql, options.size
        await tidings.emit([order() | {"delay": "1d"}])
        empty = await claim_cost(tidings.database_url, sql)
        await load(sql, size)
        full = await claim_cost(tidings.database_url, sql)
        print(
            f"A claim of {_BATCH}: {empty:.2f} ms on an empty table, {full:.2f} ms beside {size:,}"
        )
        print(f"Ratio: {full / empty:.2f}")
        for table in ("timers", "events"):
            used = await sql.fetchval("SELECT pg_total_relation_size($1)", table)
            print(f"{table}: {used / size:.0f} bytes for each pending event")

        await tidings.serve("scheduler", "worker")
        await tidings.deliver(1000)
        count = options.rate * options.seconds
        first = time.time() + 3 + count / 5000
        times = [round(first + n / options.rate, 3) for n in range(count)]
        await tidings.emit(
            [order(due=at) | {"send_at": datetime.fromtimestamp(at, UTC)} for at in times]
        )
        assert time.time() < first, "emitting took too long"
        late = (await rig.arrived(count))["lateness"]["all"]
        show(f"Lateness at {options.rate} a second", late)
        print(f"Earliest: {late['min']} ms after its time")
        assert late["min"] >= 0


if __name__ == "__main__":
    main(benchmark, size=10_000_000, rate=500, seconds=30)
