"""What must carry over from one primary to the next: the order of cancels, and inbox positions."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from itertools import count

from chaos.breaches import Breach, Finding
from chaos.client import Client
from chaos.evidence import Emitted, Evidence, Json
from chaos.rules import Kind
from chaos.workload import Workload

_READER = "follower"
_INBOX = f"/v1/recipients/{_READER}/inbox"
# The events that a cancel follows, and those that follow one.
_EARLIER, _LATER = "earlier-", "later-"
_EVERY = 0.25


class Continuity:
    def __init__(self, client: Client, workload: Workload) -> None:
        self._client, self._workload = client, workload
        self._numbers = count()
        self._stopping = False

    @asynccontextmanager
    async def across(self) -> AsyncIterator[None]:
        """An event before a promotion is cancelled after it, and the other way round."""
        number = next(self._numbers)
        earlier, later = f"{_EARLIER}{number}", f"{_LATER}{number}"
        emitted = await self._emit(earlier, Kind.CANCELLED, earlier, key=earlier, delay="1d")
        await self._client.call("POST", "/v1/cancel", {"key": later})
        yield
        await self._client.call("POST", "/v1/cancel", {"key": earlier})
        emitted.stopped_at = time.time()
        await self._emit(later, Kind.CANCELLED, later, key=later)

    async def follow(self) -> None:
        """Fill one inbox and keep reading it, until `stop`."""
        while not self._stopping:
            await self._emit(f"followed-{next(self._numbers)}", Kind.WAITING, _READER)
            self._note((await self._client.call("GET", _INBOX, limit=20))["items"])
            await asyncio.sleep(_EVERY)

    def stop(self) -> None:
        self._stopping = True

    async def read_all(self) -> None:
        self._note([each async for each in self._client.items(_INBOX)])

    def _note(self, items: list[Json]) -> None:
        self._workload.evidence.inbox.append({each["id"]: each["position"] for each in items})

    async def _emit(self, id: str, kind: Kind, to: str, **fields: str) -> Emitted:
        emitted = Emitted(kind, (to,), time.time())
        await self._workload.emit([self._workload.events.note(id, emitted, fields)])
        return emitted


def check(evidence: Evidence) -> Iterator[Finding]:
    for id, event in evidence.events.items():
        if id.startswith(_EARLIER) and event["status"] != "cancelled":
            yield Breach.CANCEL_ORDER, f"{id} escaped a cancel that came after it"
        if id.startswith(_LATER) and event["status"] == "cancelled":
            yield Breach.CANCEL_ORDER, f"{id} was stopped by a cancel that came before it"
    yield from ((Breach.POSITION, each) for each in _misplaced(evidence.inbox))


def _misplaced(readings: list[dict[str, int]]) -> Iterator[str]:
    """A stream resumes from the highest position that it has seen, and would miss these."""
    whole = readings[-1] if readings else {}
    if len(set(whole.values())) < len(whole):
        yield "two inbox items share a position"
    for id, position in {item for reading in readings for item in reading.items()}:
        if whole.get(id) != position:
            yield f"{id} was seen at {position}, and is now at {whole.get(id)}"
    missed = set()
    for reading in filter(None, readings):
        low, high = min(reading.values()), max(reading.values())
        missed |= {id for id, at in whole.items() if low < at < high and id not in reading}
    yield from (f"{id} appeared below a position that had been seen" for id in missed)
