"""Ingest at three times what the worker can send, then more than ingest itself can commit."""

import asyncio
from collections import Counter

from pydantic_core import to_json

from benchmarks.deployment import deployed
from benchmarks.order import order
from benchmarks.rig import main


async def benchmark(rig, options):
    async with deployed(rig, providers={"hooks": {"rate": f"{options.rate}/s"}}) as tidings:
        count = await tidings.trickle(3 * options.rate, options.seconds, tick=0.02)
        behind = count - (await rig.sink("count"))["count"]
        await rig.arrived(count)
        print(f"{count:,} arrived once each after a backlog of {behind:,}; MB: {tidings.memory()}")

    async with deployed(rig, ["api"]) as tidings:
        answers = Counter()

        async def flood():
            body = to_json({"events": [order() for _ in range(1000)]})
            url = f"{tidings.url}/v1/events/batch"
            async with rig.http.post(url, data=body, headers=tidings.headers) as answer:
                answers[answer.status, "Retry-After" in answer.headers] += 1

        await asyncio.gather(*(flood() for _ in range(options.batches)))
        stored = await tidings.sql.fetchval("SELECT count(*) FROM events")
        assert answers.keys() <= {(202, False), (503, True)}, answers
        assert stored == 1000 * answers[202, False]
        print(
            f"Of {options.batches} batches at once, {answers[202, False]} were stored and"
            f" {answers[503, True]} got 503 with Retry-After; MB: {tidings.memory()}"
        )


if __name__ == "__main__":
    main(benchmark, rate=500, seconds=15, batches=200)
