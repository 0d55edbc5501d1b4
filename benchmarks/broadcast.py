"""A broadcast to everybody, at a tenth of the size and at the size, and one that is paced."""

import time

from benchmarks.deployment import deployed
from benchmarks.order import PEOPLE
from benchmarks.rig import main

_PEOPLE = """
    INSERT INTO recipients (id, created_at, updated_at, profile)
    SELECT 'u' || n, now(), now(), jsonb_build_object('name', 'Customer ' || n)
    FROM generate_series(CAST($1 AS integer), $2 - 1) AS n"""
EVENT = {
    "type": "order.shipped",
    "topic": "all",
    "data": {"order_id": 1, "item": "desk", "carrier": "DHL"},
}
PACED = 10_000


async def benchmark(rig, options):
    async with deployed(rig, categories={"orders": {"priority": "bulk"}}) as tidings:
        await tidings.sql.execute(_PEOPLE, PEOPLE, PACED)
        await tidings.call("POST", "/v1/events", EVENT | {"rate": f"{options.rate}/s"})
        report = await rig.arrived(PACED)
        held = (PACED - 1) / (report["last"] - report["first"])
        print(f"Paced at {options.rate} a second, it ran at {held:.1f}")

        people = PACED
        for size in (max(options.size // 10, PACED), options.size):
            await tidings.sql.execute(_PEOPLE, people, size)
            people, began = size, time.time()
            await tidings.call("POST", "/v1/events", EVENT)
            report = await rig.arrived(size, timeout=3600)
            reached = await tidings.sql.fetchval(
                "SELECT count(DISTINCT recipient) FROM deliveries"
                " WHERE event_seq = (SELECT max(seq) FROM events)"
            )
            assert reached == size
            rate = size / (report["last"] - began)
            print(f"{size:,} reached once each at {rate:,.0f} a second; MB: {tidings.memory()}")


if __name__ == "__main__":
    main(benchmark, size=1_000_000, rate=500)
