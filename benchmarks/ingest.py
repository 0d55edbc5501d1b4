"""Events that one API process accepts each second, singly from 64 connections and in batches."""

import asyncio
import time

from pydantic_core import to_json

from benchmarks.deployment import deployed
from benchmarks.order import order
from benchmarks.rig import main

CONNECTIONS = 64


async def benchmark(rig, options):
    async with deployed(rig, ["api"]) as tidings:
        await tidings.emit([order() for _ in range(2000)])
        bodies = iter([to_json(order()) for _ in range(options.size // 5)])

        async def send():
            for body in bodies:
                await tidings.call("POST", "/v1/events", body)

        began = time.monotonic()
        await asyncio.gather(*(send() for _ in range(CONNECTIONS)))
        print(f"Singly: {options.size // 5 / (time.monotonic() - began):,.0f} a second")

        events = [order() for _ in range(options.size)]
        began = time.monotonic()
        await tidings.emit(events, connections=4)
        print(f"In batches of 1,000: {options.size / (time.monotonic() - began):,.0f} a second")
        stored = await tidings.sql.fetchval("SELECT count(*) FROM events")
        assert stored == 2000 + options.size // 5 + options.size, stored
        print(f"Peak memory in MB: {tidings.memory()}")


if __name__ == "__main__":
    main(benchmark, size=100_000)
