"""Procrastinate, with batch enqueue."""

import os
import sys
from contextlib import asynccontextmanager

import uvloop
from procrastinate import App, PsycopgConnector

from benchmarks.peers.job import async_job

# Processes and concurrency.
SWEEP = [(p, c) for p in (2, 3) for c in (16, 100)]
BEST = {0: (2, 16), 100: (2, 100)}


def workers(processes, concurrency):
    return [["-m", __name__, concurrency]] * processes


def _app(database_url):
    return App(connector=PsycopgConnector(conninfo=database_url, min_size=4, max_size=8))


@asynccontextmanager
async def producer(database_url, amqp_url):
    async with _app(database_url).open_async() as app:
        await app.schema_manager.apply_schema_async()
        notify = app.configure_task("notify", allow_unknown=True)

        async def emit(events):
            for start in range(0, len(events), 1000):
                await notify.batch_defer_async(
                    *({"event": e} for e in events[start : start + 1000])
                )

        yield emit


async def work(concurrency):
    app = _app(os.environ["DATABASE_URL"])
    app.task(name="notify")(await async_job(concurrency))
    async with app.open_async():
        await app.run_worker_async(concurrency=concurrency)


if __name__ == "__main__":
    uvloop.run(work(int(sys.argv[1])))
