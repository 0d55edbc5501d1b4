"""What an event costs to accept and plan: into one large digest, and among many rules."""

import asyncio
from statistics import median

from benchmarks.deployment import deployed
from benchmarks.order import order
from benchmarks.rig import main, until

_PLANNED = """SELECT NOT EXISTS (SELECT FROM timers WHERE lane = 'plan.normal')
    AND NOT EXISTS (SELECT FROM digests)"""
# No broker and no worker, so that nothing but planning runs.
_ALONE = {"roles": ["api", "scheduler"], "environ": {"TIDINGS_AMQP_URL": ""}}


async def cost(tidings, events):
    """The scheduler's and PostgreSQL's CPU for each event, in µs."""
    meter = tidings.meter()
    await tidings.emit(events)
    await until(lambda: tidings.sql.fetchval(_PLANNED), pause=0.2)
    used = meter.microseconds_each(len(events))
    return used["scheduler"] + used["postgres"]


async def digest(rig, size):
    steps = [{"digest": {"window": "1h", "max": size}}, {"send": "webhook"}]
    async with deployed(rig, **_ALONE, rules={"shipped": {"steps": steps}}) as tidings:
        each = await cost(tidings, [order() | {"to": "u1"} for _ in range(size)])
        counts = await tidings.sql.fetch("SELECT extras -> 'digest' ->> 'count' FROM deliveries")
        assert [row[0] for row in counts] == [str(size)]
        print(f"{size:,} events into one digest, closed: {each} µs each")
        return each


async def benchmark(rig, options):
    small, large = await digest(rig, options.size // 10), await digest(rig, options.size)
    print(f"Ratio: {large / small:.2f}")

    others = {
        f"other-{n}": {
            "event": f"other{n}.*" if n % 2 else f"other.{n}",
            "when": f"data.order_id > {n}",
            "steps": [{"send": "webhook", "template": "shipped"}],
        }
        for n in range(options.rules - 2)
    }
    async with deployed(rig, **_ALONE) as few, deployed(rig, **_ALONE, rules=others) as many:
        # The scheduler is still compiling the rules.
        await asyncio.sleep(3)
        costs = {few: [], many: []}
        for _ in range(5):
            for tidings, found in costs.items():
                found.append(await cost(tidings, [order() for _ in range(options.size // 10)]))
        few_cost, many_cost = map(median, costs.values())
        print(f"Among 2 rules: {few_cost} µs each; among {options.rules:,}: {many_cost} µs")
        print(f"Ratio: {many_cost / few_cost:.2f}")


if __name__ == "__main__":
    main(benchmark, size=100_000, rules=1000)
