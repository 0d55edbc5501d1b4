"""Celery on RabbitMQ, with publisher confirms and late acks, so that it too loses nothing.

It has no batch enqueue, and cannot use an async HTTP pool: each slot has an httpx transport.
"""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import cache
from queue import Empty, SimpleQueue

import httpx
from celery import Celery
from psycopg_pool import ConnectionPool

from benchmarks.peers.job import request_for

# Processes, pool and concurrency.
SWEEP = [
    (1, "prefork", 4),
    *((2, pool, c) for pool in ("threads", "gevent") for c in (8, 100)),
]
BEST = {0: (2, "threads", 8), 100: (2, "threads", 100)}
_PRODUCERS = 4

app = Celery("peer", broker=os.environ.get("AMQP_URL"))
app.conf.update(
    broker_transport_options={"confirm_publish": True},
    task_acks_late=True,
    task_ignore_result=True,
    worker_enable_remote_control=False,
    worker_prefetch_multiplier=16,
)
_transports = SimpleQueue()


def workers(processes, pool, concurrency):
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel", "ERROR"]
    return [
        ["-m", "celery", "-A", __name__, "worker", "-P", pool, "-c", concurrency, *quiet]
    ] * processes


@cache
def _results():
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
async def producer(database_url, amqp_url):
    app.conf.broker_url = amqp_url

    def publish(events):
        with app.producer_or_acquire() as publisher:
            for event in events:
                notify.apply_async((event,), producer=publisher)

    with ThreadPoolExecutor(_PRODUCERS) as threads:

        async def emit(events):
            shares = filter(None, (events[n::_PRODUCERS] for n in range(_PRODUCERS)))
            await asyncio.gather(*(asyncio.wrap_future(threads.submit(publish, s)) for s in shares))

        yield emit
    app.control.purge()
