"""RabbitMQ's version and alarms, as far as AMQP shows them."""

import asyncio
from concurrent.futures import Future
from threading import Thread
from urllib.parse import urlsplit

import aio_pika

from tidings.doctor.findings import Check, Verdict, fault, ok, warning
from tidings.model.errors import Invalid
from tidings.queues.broker import OLDEST_RABBITMQ, Broker

_CONFIRM_SECONDS = 4.0


def nodes(urls: str | None, variable: str, *, publishes: bool) -> list[Check]:
    """A check for each."""
    if not urls:
        return []
    try:
        # Whole, since a comma in a password would make a part of it pass for a host.
        Broker(urls)
    except Invalid as error:
        return [_malformed(variable, error.errors[0].message)]
    return [_apart(_node(url, publishes=publishes)) for url in urls.split(",")]


async def _malformed(variable: str, advice: str) -> Check:
    yield fault(f"{variable} is malformed.", f"{advice[0].upper()}{advice[1:]}.")


async def _apart(check: Check) -> Check:
    """On a loop that nobody waits for: closing a connection that an alarm blocks may never end."""
    result: Future[list[Verdict]] = Future()
    result.set_running_or_notify_cancel()

    async def collect() -> None:
        try:
            result.set_result([verdict async for verdict in check])
        except Exception as error:
            result.set_exception(error)

    Thread(target=asyncio.run, args=[collect()], daemon=True).start()
    for verdict in await asyncio.wrap_future(result):
        yield verdict


async def _node(url: str, *, publishes: bool) -> Check:
    broker = Broker(url)
    try:
        await broker.connect()
        parts = urlsplit(url.strip())
        place = parts.netloc.rpartition("@")[2]
        version, oldest = (".".join(map(str, each)) for each in (broker.version, OLDEST_RABBITMQ))
        if broker.version >= OLDEST_RABBITMQ:
            yield ok(f"RabbitMQ {version} answers at {place}.")
        else:
            what = f"RabbitMQ {version}" if version else "not RabbitMQ"
            yield warning(
                f"The broker at {place} is {what}, on which Tidings is not tested.",
                f"Use RabbitMQ {oldest} or newer.",
            )
        if publishes and await _blocks_publishers(broker):
            yield fault(
                f"RabbitMQ at {place} holds publishers back, as it does in a memory or disk alarm.",
                "Run `rabbitmq-diagnostics alarms` there, and free what it names.",
            )
    finally:
        await broker.close()


async def _blocks_publishers(broker: Broker) -> bool:
    """Only a publisher learns of an alarm. No queue has the empty name, so these reach none."""
    connection = await broker.connect()
    async with broker.guarded():
        channel = await connection.channel(publisher_confirms=True)
    async with broker.guarded():
        try:
            async with asyncio.timeout(_CONFIRM_SECONDS):
                # It takes a connection's first message, and only then stops reading.
                for _ in range(2):
                    await channel.default_exchange.publish(
                        aio_pika.Message(b""), "", mandatory=False
                    )
        except TimeoutError:
            return True
    return False
