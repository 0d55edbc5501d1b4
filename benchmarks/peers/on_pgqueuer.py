"""PgQueuer, with batch enqueue, batch dequeue and batched results."""

import os
import sys
from contextlib import asynccontextmanager
from typing import NamedTuple

import asyncpg
import uvloop
from pgqueuer import PgQueuer
from pgqueuer.db import AsyncpgDriver
from pgqueuer.queries import Queries
from pydantic_core import from_json, to_json

from benchmarks.peers.job import async_job


class Settings(NamedTuple):
    processes: int
    concurrency: int
    batch: int


_WIDE = [
    Settings(2, 400, 100),
    Settings(2, 400, 200),
    Settings(2, 1000, 500),
    Settings(2, 2000, 500),
    Settings(3, 400, 200),
]
SWEEP = {0: [Settings(2, 100, 50), *_WIDE], 100: _WIDE}
BEST = {0: Settings(2, 1000, 500), 100: Settings(2, 1000, 500)}


def workers(settings):
    return [["-m", __name__, settings.concurrency, settings.batch]] * settings.processes


@asynccontextmanager
async def producer(database_url, amqp_url, settings):
    connection = await asyncpg.connect(database_url)
    queries = Queries(AsyncpgDriver(connection))
    await queries.install()

    async def emit(events):
        for start in range(0, len(events), 1000):
            payloads = [to_json(event) for event in events[start : start + 1000]]
            await queries.enqueue(["notify"] * len(payloads), payloads, [0] * len(payloads))

    yield emit
    await connection.close()


async def work(concurrency, batch):
    job = await async_job(concurrency)
    queue = PgQueuer.from_asyncpg_connection(await asyncpg.connect(os.environ["DATABASE_URL"]))

    @queue.entrypoint("notify")
    async def notify(queued):
        await job(from_json(queued.payload))

    await queue.run(batch_size=batch, max_concurrent_tasks=concurrency)


if __name__ == "__main__":
    uvloop.run(work(*map(int, sys.argv[1:])))
