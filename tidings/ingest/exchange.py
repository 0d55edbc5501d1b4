"""Events from an existing RabbitMQ exchange. A message is acknowledged only after our commit."""

import asyncio
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from aio_pika import DeliveryMode, Message
from aio_pika.abc import AbstractChannel, AbstractIncomingMessage
from sqlalchemy import text

from tidings.ingest import cloudevents, exchange_queues
from tidings.ingest.exchange_waiting import WaitingQueue, is_call
from tidings.ingest.intake import Intake
from tidings.model import documents
from tidings.model.arrival import Arrival, Verdict
from tidings.model.errors import Invalid
from tidings.model.event import LAST_TO_ADD, MAX_BATCH_BYTES
from tidings.model.ids import digest
from tidings.queues.broker import Broker
from tidings.runtime.live import Runtime
from tidings.scheduler.loops import wait_at_most
from tidings.store import folded
from tidings.telemetry.logs import log
from tidings.telemetry.traces import read_traceparent

_PREFETCH = 200
_CHECK_EVERY = 2.0
_STORED = text(f"SELECT id FROM events WHERE id = ANY(:ids) AND {folded.name('source')} = ''")
# On a waiting copy, which is given a message id whether or not the original had one.
_NAMELESS, _AGAIN = "tidings-nameless", "tidings-redelivered"
_CONFLICT = "id: another event has this id and other content"
_DOUBT = (
    "id: this message has none, came again, and equals an event that was accepted, so it may be "
    "that event; publish it with a message id to send it anyway"
)


@dataclass(slots=True, eq=False)
class _Held:
    """A message not yet acknowledged. It keeps its id and verdict from one try to the next."""

    message: AbstractIncomingMessage
    arrival: Arrival | None = None
    # Whether its id is only the digest of its content.
    nameless: bool = False
    reason: str | None = None

    @property
    def has_addition(self) -> bool:
        return bool(self.reason is None and self.arrival and self.arrival.addition)

    @property
    def redelivered(self) -> bool:
        return bool(self.message.redelivered or self.message.headers.get(_AGAIN))


class ExchangeConsumer:
    """A service for `Loops`: `wait`, `step`, and `close` last."""

    def __init__(self, runtime: Runtime, intake: Intake) -> None:
        settings = runtime.settings
        url = settings.ingest_url or settings.amqp_url
        assert url, "Settings checks that there is a broker to consume from"
        self._runtime, self._intake, self._settings = runtime, intake, settings
        # Not under `tidings.`: those queues are safe to delete, and these hold the only copy.
        self._queue = f"tidings-ingest.{settings.ingest_exchange}"
        self._rejected = f"{self._queue}.rejected"
        try:
            self._consumer = Broker(url, lease=settings.lease)
        except Invalid as error:
            name = "TIDINGS_INGEST_URL" if settings.ingest_url else "TIDINGS_AMQP_URL"
            raise Invalid.at(name, error.errors[0].message) from None
        self._publisher = Broker(url, lease=settings.lease)
        self._waiting = WaitingQueue(self._publisher, self._queue)
        # Since this connection was made: whether it has called for, and emptied, that queue.
        self._called = self._caught_up = False
        self._channel: AbstractChannel | None = None
        self._held: list[_Held] = []
        self._stirred = asyncio.Event()

    async def wait(self) -> None:
        while True:
            if not (self._channel and self._consumer.connected):
                # An empty step follows, so that the service counts as recovered.
                await self._consume()
                return
            if self._held:
                return
            self._stirred.clear()
            if self._runtime.gate.allows(LAST_TO_ADD) and not self._called:
                await self._waiting.call_consumer()
                self._called = True
            await wait_at_most(_CHECK_EVERY, self._stirred)

    async def step(self) -> None:
        batch = self._held[:]
        gated = [each for each in batch if each.has_addition]
        called = any(is_call(each.message) for each in batch)
        if (gated or called) and not await self._runtime.gate.refresh(LAST_TO_ADD):
            early = [e for e in gated if e.arrival and self._intake.too_early(e.arrival)]
            await self._keep_waiting(early)
            batch = [each for each in batch if each not in early]
        elif (called or (gated and not self._caught_up)) and await self._catch_up():
            # Those that waited are older, so this batch stays held until they are all in.
            return
        await self._settle(batch, self._held)

    async def _settle(self, batch: list[_Held], held: list[_Held]) -> None:
        """Accept or set aside the first messages of `held`, which are all of one channel."""
        await self._accept([each for each in batch if each.arrival and each.reason is None])
        for each in batch:
            if each.reason is not None:
                await self._set_aside(each.message, each.reason)
                # At once, or a failure further on would set it aside a second time.
                await self._acknowledge(each, multiple=False)
                held.remove(each)
        if accepted := [each for each in batch if each.reason is None]:
            await self._acknowledge(accepted[-1], multiple=True)
            del held[: len(accepted)]

    async def _keep_waiting(self, batch: list[_Held]) -> None:
        if not batch:
            return
        name, connection = self._waiting.name, await self._publisher.connect()
        async with self._publisher.guarded():
            await self._declare(self._publisher, name, {})
            channel = await connection.channel(on_return_raises=True)
        try:
            for each in batch:
                copy = _copy(each.message, {_NAMELESS: each.nameless, _AGAIN: each.redelivered})
                async with self._publisher.guarded():
                    await channel.default_exchange.publish(copy, name)
                await self._acknowledge(each, multiple=False)
                self._held.remove(each)
        finally:
            async with self._publisher.guarded():
                await channel.close()
        log.warning(
            "messages that use an addition wait for `tidings migrate --finish`",
            queue=name,
            added=len(batch),
        )

    async def _catch_up(self) -> bool:
        """Take a page of the messages that waited, and say whether there were any."""
        async with self._waiting.oldest(_PREFETCH) as messages:
            page = [self._read(each, waited=True) for each in messages]
            await self._settle(page[:], page)
        self._caught_up = not messages
        return bool(messages)

    async def close(self) -> None:
        self._channel = None
        await self._consumer.close()
        await self._publisher.close()

    async def _consume(self) -> None:
        self._channel = None
        await self._consumer.close()
        # The broker sends these again.
        held = self._held = []
        self._called = self._caught_up = False
        connection = await self._consumer.connect()

        async def receive(message: AbstractIncomingMessage) -> None:
            held.append(self._read(message))
            self._stirred.set()

        def lost(*_: object) -> None:
            if held is self._held:
                self._channel = None
                self._stirred.set()

        async with self._consumer.guarded():
            channel = await connection.channel(publisher_confirms=False)
            exchange = await channel.get_exchange(self._settings.ingest_exchange or "")
            # One consumer at a time keeps the order, however many processes run.
            await self._declare(self._consumer, self._queue, {"x-single-active-consumer": True})
            queue = await channel.get_queue(self._queue)
            for routing_key in self._settings.ingest_routing_keys:
                await queue.bind(exchange, routing_key)
            channel.close_callbacks.add(lost)
            (await channel.get_underlay_channel()).on_consumer_cancel_callbacks.add(lost)
            await channel.set_qos(prefetch_count=_PREFETCH)
            self._channel = channel
            await queue.consume(receive)

    async def _declare(self, broker: Broker, name: str, arguments: dict[str, Any]) -> None:
        connection, kind = await broker.connect(), self._settings.queue_type
        await exchange_queues.declare(connection, broker.version, name, kind, arguments)

    def _read(self, message: AbstractIncomingMessage, *, waited: bool = False) -> _Held:
        if is_call(message):
            return _Held(message)
        try:
            nameless = waited and message.headers.get(_NAMELESS)
            return self._translate(message, None if nameless else message.message_id)
        except Invalid as error:
            return _Held(message, reason=str(error))
        except Exception as error:
            log.error("could not read a message", queue=self._queue, exc_info=error)
            return _Held(message, reason="body: this could not be read; see the server's log")

    def _translate(self, message: AbstractIncomingMessage, message_id: str | None) -> _Held:
        if len(message.body) > MAX_BATCH_BYTES:
            raise Invalid.at("body", "an event is at most 1 MiB; link to large content")
        documents.check_density(message.body)
        trace = read_traceparent(message.headers.get("traceparent"))
        cloud = cloudevents.from_amqp(message.content_type or "", message.headers, message.body)
        event = documents.parse(message.body) if cloud is None else cloud
        if cloud is not None or (isinstance(event, dict) and "specversion" in event):
            return _Held(message, cloudevents.read(self._intake, event, trace))
        if not isinstance(event, dict):
            raise Invalid.at("body", "an event is a JSON object")
        nameless = event.get("id") is None and not message_id
        if event.get("id") is None:
            event["id"] = message_id or digest(self._queue, message.body).hex()
        return _Held(message, self._intake.read(event, traceparent=trace), nameless)

    async def _accept(self, batch: list[_Held]) -> None:
        await self._name_twins(batch)
        arrivals = [each.arrival for each in batch if each.arrival]
        for each, verdict in zip(batch, await self._intake.accept(arrivals), strict=True):
            if isinstance(verdict, Invalid):
                each.reason = str(verdict)
            elif verdict is Verdict.ACCEPTED:
                each.nameless = False
            elif each.nameless:
                each.reason = _DOUBT
            elif verdict is Verdict.CONFLICT:
                each.reason = _CONFLICT

    async def _name_twins(self, batch: list[_Held]) -> None:
        """A first delivery is a new event even if an equal one came before, so give it a new id.

        The first of them keeps the digest, and that is how a redelivery is known to be in doubt.
        """
        nameless = [(each, each.arrival) for each in batch if each.nameless and each.arrival]
        if not nameless:
            return
        ids = [arrival.id for _, arrival in nameless]
        stored = await self._runtime.db.run(lambda tx: tx.rows(_STORED, ids=ids))
        taken = {id for (id,) in stored}
        for each, arrival in nameless:
            if arrival.id in taken and not each.redelivered:
                arrival.id, each.nameless = str(uuid4()), False
            taken.add(arrival.id)

    async def _set_aside(self, message: AbstractIncomingMessage, reason: str) -> None:
        reason = documents.storable(reason, 2000)
        copy = _copy(message, {"tidings-reason": reason})
        connection = await self._publisher.connect()
        async with self._publisher.guarded(), connection.channel(on_return_raises=True) as channel:
            await self._declare(self._publisher, self._rejected, {})
            await channel.default_exchange.publish(copy, self._rejected)
        log.warning("set a message aside", queue=self._rejected, reason=reason)

    async def _acknowledge(self, held: _Held, *, multiple: bool) -> None:
        async with self._consumer.guarded():
            await held.message.ack(multiple=multiple)


def _copy(message: AbstractIncomingMessage, more: dict[str, Any]) -> Message:
    dropped = ("CC", "BCC", _NAMELESS, _AGAIN)
    headers = {k: v for k, v in message.headers.items() if k not in dropped}
    # One that has waited came here by its queue's name.
    key = message.headers.get("tidings-key") if _AGAIN in message.headers else message.routing_key
    return Message(
        message.body,
        headers=headers | more | {"tidings-key": key},
        content_type=message.content_type,
        content_encoding=message.content_encoding,
        message_id=message.message_id,
        correlation_id=message.correlation_id,
        delivery_mode=DeliveryMode.PERSISTENT,
    )
