"""Many deliveries due in the same second, and critical events emitted while they go out."""

import asyncio
import time
from datetime import UTC, datetime

from benchmarks.deployment import deployed
from benchmarks.order import order
from benchmarks.pipeline import show
from benchmarks.rig import main


def code(**data):
    return order(**data) | {"type": "login.code"}


async def benchmark(rig, options):
    await rig.reuse_wal(options.wal_files)
    async with deployed(
        rig, ["api", "scheduler", "worker"], concurrency=options.concurrency
    ) as tidings:
        await tidings.emit([code()])
        await rig.arrived(1)
        due = time.time() + 3 + options.size / 6000
        send_at = datetime.fromtimestamp(due, UTC)
        await tidings.emit([order() | {"send_at": send_at} for _ in range(options.size)])
        assert time.time() < due, "emitting took too long"
        await asyncio.sleep(due - time.time())
        codes = 0
        # The last second's codes may still be on their way.
        while (await rig.sink("count"))["count"] < options.size + codes - 20:
            codes += await tidings.trickle(20, 1, code)
        report = await rig.arrived(options.size + codes)
        assert report["first"] >= due
        print(f"{options.size:,} went out once each in {report['last'] - due:.1f} s")
        show(f"{codes} critical events meanwhile", report["lateness"]["all"])


if __name__ == "__main__":
    main(benchmark, size=100_000, concurrency=128, wal_files=64)
