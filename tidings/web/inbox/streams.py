"""Every open event stream of a process, fed by one loop.

A stream is only a cursor. Nothing is fetched for it while its last write is unsent, so a slow
reader has no queue, and a reconnect to any process reads on from the same rows.
"""

import asyncio
import time
from dataclasses import dataclass, field

from pydantic_core import to_json
from starlette.types import Receive, Send

from tidings.db.transaction import AnyRow
from tidings.inbox.announced import Listeners
from tidings.inbox.items import shown
from tidings.model.keys import Member
from tidings.runtime.live import Runtime
from tidings.scheduler.loops import wait_at_most
from tidings.store import announcements, inbox
from tidings.store.inbox import Snapshot
from tidings.web.inbox.presence import Presence

# Seconds between polls for changes whose signal was lost.
POLL = 1.0
# Seconds for which a reader may leave a write untaken.
PATIENCE = 15.0
# Seconds of silence before a comment, which keeps proxies from closing the connection.
HEARTBEAT = 20.0
_STREAMS_AT_ONCE = 500
_ITEMS_AT_ONCE = 50


@dataclass(slots=True, eq=False)
class Stream:
    reader: Member
    expires: int
    cursor: int
    send: Send
    # The unread count that goes with `cursor`, once the reader has had it.
    counted: int | None = None
    writing: asyncio.Task[None] | None = None
    written_at: float = field(default_factory=time.monotonic)
    # Whether to look again after the write under way.
    behind: bool = False
    ended: bool = False


class Streams:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._open: dict[str, set[Stream]] = {}
        # In order of arrival, so that a busy inbox starves no other.
        self._due: dict[Stream, None] = {}
        self._woken = asyncio.Event()
        self._poll_at = 0.0
        self._closed = False
        self._presence = Presence(runtime, lambda: (each.reader for each in self._all()))
        runtime.db.signals.subscribe(inbox.CHANGED, self._changed)
        self.announced = Listeners(runtime)
        runtime.db.signals.subscribe(announcements.POSTED, self._poll_now)

    async def serve(self, stream: Stream, receive: Receive) -> None:
        """Returns when the reader has left, or the stream has been ended or dropped."""
        siblings = self._open.setdefault(stream.reader.id, set())
        siblings.add(stream)
        self._presence.note(stream.reader)
        try:
            if self._closed:
                self._end(stream)
            self._wake(stream)
            while (await receive())["type"] != "http.disconnect":
                pass
        finally:
            stream.ended = True
            if stream.writing:
                stream.writing.cancel()
            self._due.pop(stream, None)
            siblings.remove(stream)
            self._presence.note(stream.reader)
            if not siblings:
                del self._open[stream.reader.id]

    async def wait(self) -> None:
        if not self._due:
            self._woken.clear()
            await wait_at_most(self._poll_at - time.monotonic(), self._woken)

    async def step(self) -> None:
        if time.monotonic() >= self._poll_at:
            self._poll_at = time.monotonic() + POLL
            await self._poll()
        batch: list[Stream] = []
        for stream in list(self._due)[:_STREAMS_AT_ONCE]:
            del self._due[stream]
            if stream.writing:
                stream.behind = True
            elif not stream.ended:
                batch.append(stream)
        try:
            # First, so that a reader who has had an event is online.
            await self._presence.record()
            if not batch:
                return
            snapshots = await inbox.changes(self._runtime.db, _cursors(batch), _ITEMS_AT_ONCE)
        except Exception:
            self._due |= dict.fromkeys(batch)
            raise
        now = self._runtime.db.clock.seconds()
        for stream, snapshot in zip(batch, snapshots, strict=True):
            if snapshot.announced and stream.expires > now:
                self.announced.add(stream.reader)
            if stream.expires <= now:
                self._end(stream)
            elif events := self._events(stream, snapshot):
                self._write(stream, events)

    async def close(self) -> None:
        """Readers reconnect, to another process if there is one."""
        self._closed = True
        for stream in self._all():
            self._end(stream)

    def _all(self) -> list[Stream]:
        return [stream for siblings in self._open.values() for stream in siblings]

    def _changed(self, recipient: str, _value: float) -> None:
        for stream in self._open.get(recipient, ()):
            self._wake(stream)

    def _poll_now(self, _key: str, _value: float) -> None:
        self._poll_at = 0.0
        self._woken.set()

    def _wake(self, stream: Stream) -> None:
        self._due[stream] = None
        self._woken.set()

    async def _poll(self) -> None:
        streams, now, clock = self._all(), time.monotonic(), self._runtime.db.clock.seconds()
        for stream in streams:
            if stream.writing:
                if now - stream.written_at > PATIENCE:
                    _drop(stream)
            elif stream.expires <= clock:
                self._end(stream)
            elif now - stream.written_at > HEARTBEAT:
                self._write(stream, b":\n\n")
        for index in await inbox.moved(self._runtime.db, _cursors(streams)) if streams else ():
            self._wake(streams[index])

    def _events(self, stream: Stream, snapshot: Snapshot) -> bytes:
        position, unread, rows = snapshot.position, snapshot.unread, snapshot.items
        if position == stream.cursor and stream.counted is not None:
            return b""
        events = [self._change(row) for row in rows]
        if position < stream.cursor or 0 < stream.cursor < position - position % inbox.ERA:
            # The inbox was erased, or the database restored.
            events.insert(0, _event(b"reset", position, {}))
        stream.behind = len(rows) == _ITEMS_AT_ONCE
        stream.cursor = rows[-1].changed if stream.behind else position
        # A change in another tenant moves the position, and is none of this reader's business.
        if not stream.behind and (events or unread != stream.counted):
            events.append(_event(b"unread", position, {"unread": unread}))
        stream.counted = None if stream.behind else unread
        return b"".join(events)

    def _change(self, row: AnyRow) -> bytes:
        item = shown(self._runtime.keyring, row)
        if not row.removed_at:
            return _event(b"item", row.changed, item)
        # The item has the id before, so a reader who is cut off between the two gets both again.
        blank = _event(b"item", row.changed - 1, item)
        return blank + _event(b"removed", row.changed, {"id": item.id})

    def _end(self, stream: Stream) -> None:
        if stream.writing:
            _drop(stream)
        else:
            self._write(stream, b"", last=True)

    def _write(self, stream: Stream, body: bytes, *, last: bool = False) -> None:
        async def write() -> None:
            await stream.send({"type": "http.response.body", "body": body, "more_body": not last})
            stream.writing = None
            if stream.behind:
                stream.behind = False
                self._wake(stream)

        if not stream.ended:
            stream.ended, stream.written_at = last, time.monotonic()
            stream.writing = asyncio.create_task(write())


def _cursors(streams: list[Stream]) -> list[tuple[Member, int]]:
    return [(stream.reader, stream.cursor) for stream in streams]


def _event(name: bytes, id: int, data: object) -> bytes:
    return b"event: %s\nid: %d\ndata: %s\n\n" % (name, id, to_json(data))


def _drop(stream: Stream) -> None:
    """ASGI can only close a connection politely, which waits for ever for a stuck reader."""
    stream.ended = True
    stream.send.__self__.transport.abort()  # type: ignore[attr-defined]
