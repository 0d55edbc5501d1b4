"""`tidings import` of a CSV file. The targets: 10,000 rows a second for a million, under 150 MB."""

import asyncio
import json
import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from benchmarks.deployment import deployed
from benchmarks.rig import main, megabytes


def write(path, size):
    with path.open("w", encoding="utf-8") as file:
        file.write("id,name,email,phone,timezone,plan\n")
        for n in range(size):
            phone = f"+1202{2_000_000 + n % 8_000_000}"
            file.write(f"c{n:07},Zoë Doe {n},c{n}@example.com,{phone},Europe/Berlin,pro\n")


async def benchmark(rig, options):
    path, size = rig.folder / "people.csv", options.size
    write(path, size)
    async with deployed(rig, ["api"]) as tidings:
        key = tidings.headers["Authorization"].removeprefix("Bearer ")
        topic = ["--topic", options.topic] if options.topic else []
        meter, began = tidings.meter(), time.monotonic()
        with subprocess.Popen(
            [sys.executable, "-m", "tidings", "import", path, "--json", *topic],
            env=os.environ | {"TIDINGS_URL": tidings.url, "TIDINGS_API_KEY": key},
            stdout=subprocess.PIPE,
        ) as process:
            peak = cpu = 0
            while process.poll() is None:
                with suppress(psutil.Error):
                    peak = max(peak, megabytes(process.pid))
                    cpu = sum(psutil.Process(process.pid).cpu_times()[:2])
                await asyncio.sleep(0.05)
            seconds, output = time.monotonic() - began, process.stdout.read()
        used = meter.microseconds_each(size) | {"import": round(cpu / size * 1e6)}
        stored = await tidings.sql.fetchval("SELECT count(*) FROM recipients WHERE id LIKE 'c%'")
        if process.returncode or not stored == json.loads(output)["imported"] == size:
            raise AssertionError(f"{stored} of {size} rows were stored: {output}")
        print(
            f"{size:,} rows in {seconds:.1f} s, start-up included: {size / seconds:,.0f} a second"
        )
        print(f"Peak memory in MB: {tidings.memory() | {'import': peak}}")
        print(f"CPU for each, in µs: {used}")
    if peak >= 150:
        sys.exit("That misses the target for memory.")


if __name__ == "__main__":
    main(benchmark, size=1_000_000, topic="")
