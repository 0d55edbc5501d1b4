"""A lane's ready queue on RabbitMQ."""

import asyncio
from collections import deque
from contextlib import suppress
from itertools import islice
from uuid import UUID

from aio_pika.abc import AbstractChannel, AbstractIncomingMessage

from tidings.db.transaction import Transaction
from tidings.model.errors import ServiceUnavailable
from tidings.queues.broker import Broker, unpack
from tidings.scheduler import timers
from tidings.scheduler.loops import wait_at_most
from tidings.scheduler.timers import Ticket

PREFETCH = 4
_CHECK_EVERY = 2.0


class BrokerQueue:
    """A message is acknowledged once its last ticket is taken. A second copy of it is harmless."""

    def __init__(self, broker: Broker, lane: str) -> None:
        self._broker, self._lane = broker, lane
        self._channel: AbstractChannel | None = None
        self._consuming = False
        # Each ticket, with its message if it is that message's last.
        self._held: deque[tuple[Ticket, AbstractIncomingMessage | None]] = deque()
        self._pulled = 0
        self._stirred = asyncio.Event()

    async def wait(self) -> None:
        while True:
            if not (self._consuming and self._broker.connected):
                await self._consume()
            if self._held:
                return
            self._stirred.clear()
            await wait_at_most(_CHECK_EVERY, self._stirred)

    def size(self) -> int | None:
        return len(self._held)

    async def pull(self, tx: Transaction, limit: int) -> list[UUID]:
        tickets = [ticket for ticket, _ in islice(self._held, limit)]
        self._pulled = len(tickets)
        return await timers.redeem(tx, tickets)

    async def confirm(self) -> None:
        pulled = [self._held.popleft() for _ in range(self._pulled)]
        self._pulled = 0
        if finished := [message for _, message in pulled if message]:
            # If this is lost, the broker sends tickets that are no longer good.
            with suppress(ServiceUnavailable):
                async with self._broker.guarded():
                    if self._consuming:
                        await finished[-1].ack(multiple=True)

    async def release(self) -> None:
        channel, self._channel, self._consuming = self._channel, None, False
        self._held.clear()
        if channel and not channel.is_closed and self._broker.connected:
            with suppress(ServiceUnavailable):
                async with self._broker.guarded():
                    await channel.close()

    async def _consume(self) -> None:
        await self.release()
        channel, queue = await self._broker.open_queue(self._lane, confirms=False)
        self._channel, self._consuming = channel, True

        async def receive(message: AbstractIncomingMessage) -> None:
            if channel is self._channel:
                # Even a message with no tickets takes its turn, since acks cover earlier ones.
                *tickets, last = unpack(message.body) or [Ticket(UUID(int=0), 0)]
                self._held.extend([*((ticket, None) for ticket in tickets), (last, message)])
                self._stirred.set()

        def lost(*_: object) -> None:
            if channel is self._channel:
                self._consuming = False
                self._stirred.set()

        try:
            async with self._broker.guarded():
                channel.close_callbacks.add(lost)
                # Deleting a queue cancels its consumers, and closes nothing.
                (await channel.get_underlay_channel()).on_consumer_cancel_callbacks.add(lost)
                await channel.set_qos(prefetch_count=PREFETCH)
                await queue.consume(receive)
        except BaseException:
            self._consuming = False
            raise
