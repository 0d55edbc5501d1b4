"""Procrastinate, with batch enqueue and batched results."""

import os
import sys
from contextlib import asynccontextmanager
from typing import NamedTuple

import uvloop
from procrastinate import App, PsycopgConnector

from benchmarks.peers.job import async_job


class Settings(NamedTuple):
    processes: int
    concurrency: int


SWEEP = {
    0: [Settings(p, c) for p in (2, 3) for c in (4, 16, 100)],
    100: [Settings(p, c) for p in (2, 3) for c in (40, 100)],
}
BEST = {0: Settings(2, 100), 100: Settings(3, 100)}


def workers(settings):
    return [["-m", __name__, settings.concurrency]] * settings.processes


def _app(database_url):
    return App(connector=PsycopgConnector(conninfo=database_url, min_size=4, max_size=8))


@asynccontextmanager
async def producer(database_url, amqp_url, settings):
    async with _app(database_url).open_async() as app:
        await app.schema_manager.apply_schema_async()
        notify = app.configure_task("notify", allow_unknown=True)

        async def emit(events):
            for start in range(0, len(events), 1000):
                await notify.batch_defer_async(
                    *({"event": e} for e in events[start : start + 1000])
                )
                if start == 0 and len(events) > 1:
                    # A plan made for the empty table sorts the whole queue for each job.
                    await app.connector.execute_query_async("ANALYZE procrastinate_jobs")

        yield emit


async def work(concurrency):
    app = _app(os.environ["DATABASE_URL"])
    app.task(name="notify")(await async_job(concurrency))
    async with app.open_async():
        await app.run_worker_async(concurrency=concurrency)


if __name__ == "__main__":
    uvloop.run(work(int(sys.argv[1])))
