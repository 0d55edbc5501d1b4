"""CPU for each delivery at ten times the events and history, and four workers against one."""

from benchmarks.deployment import deployed
from benchmarks.rig import main

SLOW = {"delay_ms": 200, "concurrency": 32}


async def benchmark(rig, options):
    size = options.size
    async with deployed(rig) as tidings:
        # The first batch is the history of the second; all before it, of the last.
        await tidings.deliver(size)
        _, small = await tidings.deliver(size)
        await tidings.deliver(8 * size)
        _, large = await tidings.deliver(10 * size)
    for events, cpu in ((size, small), (10 * size, large)):
        print(f"{events:,} events after {events:,} stored: {sum(cpu.values())} µs each, {cpu}")
    print(f"Ratio: {sum(large.values()) / sum(small.values()):.2f}")

    rates = []
    for workers in (1, 4):
        async with deployed(rig, ["api", "scheduler", *["worker"] * workers], **SLOW) as tidings:
            await tidings.deliver(100 * workers)
            seconds, _ = await tidings.deliver(2000 * workers)
            rates.append(2000 * workers / seconds)
            print(f"{workers} × worker with a slow provider: {rates[-1]:,.0f} a second")
    print(f"Ratio: {rates[1] / rates[0]:.2f}")


if __name__ == "__main__":
    main(benchmark, size=10_000)
