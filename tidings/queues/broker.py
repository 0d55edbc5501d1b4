"""Connections to RabbitMQ, reopened on demand. Nothing there is the only copy of anything."""

import asyncio
import re
import struct
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit
from uuid import UUID

import aio_pika
from aio_pika.abc import AbstractChannel, AbstractConnection, AbstractQueue

from tidings.model.errors import Invalid, ServiceUnavailable
from tidings.model.ids import digest
from tidings.scheduler.timers import Ticket
from tidings.telemetry.logs import log

OLDEST_RABBITMQ = (3, 10)

_TICKET = struct.Struct("!16sq")


def queue_name(lane: str) -> str:
    name = f"tidings.{lane}"
    return name if len(name) <= 255 else f"{name[:222]}.{digest(lane).hex()}"


def pack(tickets: Iterable[Ticket]) -> bytes:
    return b"".join(_TICKET.pack(id.bytes, fence) for id, fence, _ in tickets)


def unpack(body: bytes) -> list[Ticket]:
    """A message that is not ours holds no tickets."""
    if len(body) % _TICKET.size:
        return []
    return [Ticket(UUID(bytes=id), fence) for id, fence in _TICKET.iter_unpack(body)]


def _version(connection: AbstractConnection) -> tuple[int, ...]:
    told = connection.transport.connection.server_properties if connection.transport else {}
    found = re.match(r"RabbitMQ (\d+)\.(\d+)", f"{told.get('product')!s} {told.get('version')!s}")
    return tuple(map(int, found.groups())) if found else ()


class Broker:
    """One connection. Publishers and consumers each get their own: an alarm blocks publishers'."""

    def __init__(self, urls: str, *, lease: float = 30.0, queue_type: str = "classic") -> None:
        """`urls` is one URL, or those of a cluster's nodes with commas between."""
        self._urls = [url.strip() for url in urls.split(",")]
        for url in self._urls:
            with suppress(ValueError):
                parts = urlsplit(url)
                if parts.scheme in ("amqp", "amqps") and parts.hostname and parts.port != 0:
                    continue
            advice = "write amqp://USER:PASSWORD@HOST/VHOST, with the password percent-encoded"
            raise Invalid.at("TIDINGS_AMQP_URL", advice)
        self._heartbeat = max(1, round(lease / 6))
        self._timeout = min(max(lease / 2, 2.0), 5.0)
        self._queue_type = queue_type
        self._connection: AbstractConnection | None = None
        self._connecting = asyncio.Lock()
        # Of the node last reached. Empty before that, or if it is not RabbitMQ.
        self.version: tuple[int, ...] = ()

    @property
    def connected(self) -> bool:
        connection = self._connection
        return bool(connection and connection.connected.is_set() and not connection.is_closed)

    async def connect(self) -> AbstractConnection:
        async with self._connecting:
            for attempts_left in reversed(range(len(self._urls))):
                if self._connection and self.connected:
                    break
                try:
                    await self._open()
                except ServiceUnavailable:
                    self._urls.append(self._urls.pop(0))
                    if not attempts_left:
                        raise
            assert self._connection
            return self._connection

    async def _open(self) -> None:
        url = self._urls[0]
        if "heartbeat=" not in url:
            url += f"{'&' if '?' in url else '?'}heartbeat={self._heartbeat}"
        async with self.guarded():
            self._connection = await aio_pika.connect(url)
        known, self.version = self.version, _version(self._connection)
        if self.version != known and () < self.version < OLDEST_RABBITMQ:
            oldest = ".".join(map(str, OLDEST_RABBITMQ))
            log.warning(f"this RabbitMQ is older than any that is tested; upgrade it to {oldest}")

    async def open_queue(
        self, lane: str, *, confirms: bool
    ) -> tuple[AbstractChannel, AbstractQueue]:
        connection = await self.connect()
        async with self.guarded():
            # By default an unroutable message is dropped as if it had been delivered.
            channel = await connection.channel(
                publisher_confirms=confirms, on_return_raises=confirms
            )
            queue = await channel.declare_queue(
                queue_name(lane), durable=True, arguments={"x-queue-type": self._queue_type}
            )
        return channel, queue

    @asynccontextmanager
    async def guarded(self) -> AsyncIterator[None]:
        """Bound a call, and turn its failure into `ServiceUnavailable` and a fresh connection."""
        connection = self._connection
        try:
            async with asyncio.timeout(self._timeout):
                yield
        except (Exception, asyncio.CancelledError) as error:
            # aiormq cancels the calls that wait on a dead connection.
            task = asyncio.current_task()
            if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
                raise
            if connection is self._connection:
                await self.close()
            parts = urlsplit(self._urls[0])
            cause = str(error).partition("\n")[0][:300] or "no answer in time"
            if "x-queue-type" in cause:
                cause += "; delete the tidings.* queues, which is safe, to change their type"
            elif "Connection.OpenOk" in cause:
                # aiormq drops the broker's own words.
                cause = "the virtual host does not exist, or this user may not use it"
            place = parts.netloc.rpartition("@")[2]
            raise ServiceUnavailable(f"Cannot use RabbitMQ at {place}: {cause}") from None

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            closing = asyncio.ensure_future(connection.close())
            closing.add_done_callback(lambda done: done.cancelled() or done.exception())
            await asyncio.wait([closing], timeout=1)
            closing.cancel()
