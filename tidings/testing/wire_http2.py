"""An HTTP/2 server without TLS, for clients that know to speak it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import ProtocolError

from tidings.testing.wire import Handler, Reply, Request, Then, bad_body


class _Connection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, handler: Handler, live: set["_Connection"]) -> None:
        self._handler, self._live = handler, live
        self._h2 = H2Connection(H2Configuration(client_side=False))
        self._arriving: dict[int, tuple[dict[str, str], bytearray]] = {}
        self._window_opened = asyncio.Event()
        self.answers: dict[int, asyncio.Task[None]] = {}

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport  # type: ignore[assignment]
        self._live.add(self)
        self._h2.initiate_connection()
        self._flush()

    def connection_lost(self, exc: Exception | None) -> None:
        self._live.discard(self)
        for task in self.answers.values():
            task.cancel()

    def data_received(self, data: bytes) -> None:
        try:
            for event in self._h2.receive_data(data):
                self._on(event)
            self._flush()
        except ProtocolError:
            self.transport.abort()

    def _on(self, event: events.Event) -> None:
        match event:
            case events.RequestReceived(stream_id=stream):
                headers = {name.decode(): value.decode("latin-1") for name, value in event.headers}
                self._arriving[stream] = headers, bytearray()
            case events.DataReceived(stream_id=stream):
                self._arriving[stream][1].extend(event.data)
                self._h2.acknowledge_received_data(event.flow_controlled_length, stream)
            case events.StreamEnded(stream_id=stream):
                headers, body = self._arriving.pop(stream)
                request = Request(headers[":method"], headers[":path"], headers, bytes(body))
                self.answers[stream] = asyncio.create_task(self._answer(stream, request))
            case events.StreamReset(stream_id=stream) if stream in self.answers:
                self.answers[stream].cancel()
            case events.WindowUpdated():
                self._window_opened.set()

    async def _answer(self, stream: int, request: Request) -> None:
        try:
            with contextlib.suppress(ProtocolError):  # The client has given up on the stream.
                await self._reply(stream, await self._handler(request))
        finally:
            del self.answers[stream]

    async def _reply(self, stream: int, reply: Reply) -> None:
        if reply.then is Then.HANG:
            return
        if reply.then is Then.DROP:
            self.transport.abort()
            return
        self._h2.send_headers(stream, [(":status", str(reply.status)), *reply.headers.items()])
        await self._write(stream, reply.body)
        if reply.then:
            async for chunk in bad_body(reply.then):
                await self._write(stream, chunk)
        self._h2.end_stream(stream)
        self._flush()

    async def _write(self, stream: int, data: bytes) -> None:
        while data:
            room = min(self._h2.local_flow_control_window(stream), self._h2.max_outbound_frame_size)
            if room > 0:
                self._h2.send_data(stream, data[:room])
                self._flush()
                data = data[room:]
            else:
                self._window_opened.clear()
                await self._window_opened.wait()

    def _flush(self) -> None:
        data = self._h2.data_to_send()
        if not self.transport.is_closing():
            self.transport.write(data)


@contextlib.asynccontextmanager
async def serve_http2(handler: Handler, port: int) -> AsyncIterator[int]:
    """Serve on loopback, and yield the port."""
    live: set[_Connection] = set()
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: _Connection(handler, live), "127.0.0.1", port)
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
        answers = [task for connection in live for task in connection.answers.values()]
        for connection in list(live):
            connection.transport.abort()
        await asyncio.gather(*answers, return_exceptions=True)
        await server.wait_closed()
