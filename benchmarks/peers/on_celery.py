"""Celery on RabbitMQ, with publisher confirms and late acks, so that it too loses nothing.

It has no batch enqueue: `chunks` would make many events one task, which fails and repeats as one.
It cannot use an async HTTP pool, so each slot has an httpx transport.
"""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import cache
from queue import Empty, SimpleQueue
from typing import NamedTuple

import httpx
from celery import Celery
from psycopg_pool import ConnectionPool

from benchmarks.peers.job import request_for
from tidings.cli.collector import tune_collector


class Settings(NamedTuple):
    processes: int
    pool: str
    concurrency: int
    prefetch: int
    # Threads that publish. Each waits for its confirm, so more of them share an fsync.
    producers: int


SWEEP = {
    0: [
        Settings(1, "prefork", 2, 64, 16),
        Settings(2, "threads", 8, 16, 16),
        Settings(2, "gevent", 20, 16, 16),
        *(Settings(2, "solo", 1, prefetch, n) for prefetch in (16, 256) for n in (4, 16, 48)),
        Settings(3, "solo", 1, 256, 16),
    ],
    100: [
        *(Settings(2, pool, c, 4, 16) for pool in ("threads", "gevent") for c in (50, 100)),
        *(Settings(2, pool, 50, 4, 48) for pool in ("threads", "gevent")),
    ],
}
BEST = {0: Settings(3, "solo", 1, 256, 16), 100: Settings(2, "gevent", 50, 4, 16)}

app = Celery("peer", broker=os.environ.get("AMQP_URL"))
app.conf.update(
    broker_transport_options={"confirm_publish": True},
    task_acks_late=True,
    task_ignore_result=True,
    worker_enable_remote_control=False,
    broker_pool_limit=64,
)
_transports = SimpleQueue()


def workers(settings):
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel", "ERROR"]
    pool = ["-P", settings.pool, "-c", settings.concurrency]
    prefetch = ["--prefetch-multiplier", settings.prefetch]
    return [
        ["-m", "celery", "-A", __name__, "worker", *pool, *prefetch, *quiet]
    ] * settings.processes


@cache
def _results():
    tune_collector()
    url = os.environ["DATABASE_URL"]
    return ConnectionPool(url, min_size=8, kwargs={"autocommit": True}, open=True)


@app.task(name="notify")
def notify(event):
    try:
        transport = _transports.get_nowait()
    except Empty:
        transport = httpx.HTTPTransport(verify=False)
    reply = transport.handle_request(request_for(event))
    reply.read()
    _transports.put(transport)
    with _results().connection() as connection:
        connection.execute("INSERT INTO results VALUES (%s, %s)", (event["id"], reply.status_code))


@asynccontextmanager
async def producer(database_url, amqp_url, settings):
    app.conf.broker_url = amqp_url
    # The last run's workers may have been stopped before their final acks.
    app.control.purge()

    def publish(events):
        with app.producer_or_acquire() as publisher:
            for event in events:
                notify.apply_async((event,), producer=publisher)

    count = settings.producers
    with ThreadPoolExecutor(count) as threads:

        async def emit(events):
            shares = filter(None, (events[n::count] for n in range(count)))
            await asyncio.gather(*(asyncio.wrap_future(threads.submit(publish, s)) for s in shares))

        yield emit
