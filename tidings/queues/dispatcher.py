"""Moves a lane's due timers into its broker queue, only while that queue is short.

A queue is first in, first out, so it holds only a third of a second of the lane's recent work. The
choice of whose timers go next is then made here, and is never stale. While nothing waits in the
lane there is no choice to make, so new timers are stored already leased and skip the claim.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import timedelta
from math import ceil

from aio_pika import DeliveryMode, Message
from aio_pika.abc import AbstractChannel, AbstractQueue

from tidings.db.database import Database
from tidings.db.transaction import Transaction
from tidings.model.errors import ServiceUnavailable
from tidings.model.lanes import Timer
from tidings.queues.broker import Broker, pack
from tidings.queues.consumer import PREFETCH
from tidings.queues.recent import Recent
from tidings.scheduler.agenda import Agenda
from tidings.scheduler.timers import Ticket
from tidings.telemetry.logs import log

# In messages. With the consumers' prefetch, it is all the work that the broker ever holds.
SHORT = 12
_SHORTEST = 3
# The broker's cost is for each message, not each id.
_TICKETS_A_MESSAGE = 125
# Tickets that are no more than this part of the lane's recent work stay in one message.
_WHOLE = 25
_BATCH = 500
_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 0.5


class Dispatcher:
    def __init__(
        self, db: Database, agenda: Agenda, broker: Broker, lane: str, lease: float
    ) -> None:
        self._db, self._agenda, self._broker = db, agenda, broker
        self._lane, self.lease = lane, timedelta(seconds=lease)
        self._opened: tuple[AbstractChannel, AbstractQueue] | None = None
        self._room = 0
        self._consumers = 1
        self._recent = Recent(db.signals, lane)
        self._handed: set[asyncio.Task[None]] = set()

    async def wait(self) -> None:
        await self._agenda.due(self._lane)
        pause = _FIRST_PAUSE
        while not await self._has_room():
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_PAUSE)

    def _is_open(self) -> bool:
        return bool(self._opened and not self._opened[0].is_closed and self._broker.connected)

    async def _has_room(self) -> bool:
        if not self._is_open():
            self._opened, self._room = None, 0
            self._opened = await self._broker.open_queue(self._lane, confirms=True)
        if self._room <= 0:
            async with self._using() as (_, queue):
                depth = await queue.declare()
            self._consumers = depth.consumer_count or 1
            # Messages grow before the queue does, since a take is no larger than a prefetch.
            recent, waiting = self._recent.tickets(), depth.message_count or 0
            spare = recent // _TICKETS_A_MESSAGE - PREFETCH * self._consumers
            # The other dispatchers may have seen the same room.
            most = int(SHORT / self._recent.dispatchers())
            # An empty queue may have kept its consumers waiting, so it gets more.
            self._room = max(min(spare if waiting else recent, most), _SHORTEST) - waiting
        return self._room > 0

    def _largest(self) -> int:
        largest = self._recent.tickets() // (_SHORTEST + PREFETCH * self._consumers)
        return min(max(largest, 1), _TICKETS_A_MESSAGE)

    def _limit(self) -> int:
        return min(_BATCH, max(self._room, 0) * self._largest())

    async def step(self) -> None:
        seconds, began = self.lease.total_seconds(), time.monotonic()
        # Lease before publishing: a crash in between only delays the timers.
        if (limit := self._limit()) and (
            tickets := await self._db.run(
                lambda tx: self._agenda.lease(tx, self._lane, limit, seconds)
            )
        ):
            await self._publish(self._messages(tickets))
            self._recent.stepped(time.monotonic() - began)

    async def room_for(self, tx: Transaction, timers: Sequence[Timer]) -> int:
        free = self._is_open() and await self._agenda.needs_no_turn(tx, self._lane, timers)
        return self._limit() if free else 0

    def hand(self, tickets: Sequence[Ticket]) -> None:
        # In a task, so that a broker in trouble holds up no planner and no emit.
        task = asyncio.create_task(self._publish_handed(self._messages(tickets)))
        self._handed.add(task)
        task.add_done_callback(self._handed.discard)

    async def flush(self) -> None:
        await asyncio.gather(*self._handed)

    async def _publish_handed(self, bodies: Sequence[bytes]) -> None:
        try:
            await self._publish(bodies)
            # Now, so that the next timers need not wait to learn it.
            if self._is_open():
                await self._has_room()
        except ServiceUnavailable as error:
            log.warning(str(error), service=self._lane)

    def _messages(self, tickets: Sequence[Ticket]) -> list[bytes]:
        """They are counted as published."""
        # A few tickets are shared out, so that one worker does not hold them while others idle.
        # In a busy lane the others have theirs next, and each part would cost a take.
        share = max(ceil(len(tickets) / self._consumers), self._recent.tickets() // _WHOLE)
        size = min(self._largest(), share)
        bodies = [pack(tickets[start : start + size]) for start in range(0, len(tickets), size)]
        self._room -= len(bodies)
        self._recent.add(len(tickets), of_tenants=any(each.tenant for each in tickets))
        return bodies

    async def _publish(self, bodies: Sequence[bytes]) -> None:
        async with self._using() as (channel, queue):
            await asyncio.gather(
                *(
                    channel.default_exchange.publish(
                        Message(body, delivery_mode=DeliveryMode.PERSISTENT), queue.name
                    )
                    for body in bodies
                )
            )

    @asynccontextmanager
    async def _using(self) -> AsyncIterator[tuple[AbstractChannel, AbstractQueue]]:
        if (opened := self._opened) is None:
            raise ServiceUnavailable("The channel to RabbitMQ has closed")
        try:
            async with self._broker.guarded():
                yield opened
        except BaseException:
            if self._opened is opened:
                self._opened = None
            raise
