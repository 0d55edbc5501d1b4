"""Moves events from an application's outbox table to the API.

The table is the only state: a row is deleted after the API has its event, and the event's id makes
sending it again harmless. So there is no cursor for a late commit to fall behind, and no lock to
hold across a request. Two relays each send the oldest rows in order, which keeps the order too.

Until an upgrade is finished the API refuses what is new. Such rows stay in the table, and only the
first is offered again, so that they too keep their order.
"""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from uuid import uuid4

import asyncpg

from tidings.client import AsyncClient
from tidings.db.connecting import outage
from tidings.db.hosts import Hosts
from tidings.db.urls import dsn_of
from tidings.model import documents
from tidings.model.errors import FieldError, Invalid, ServiceUnavailable
from tidings.model.event import ADDITIONS, addition_in
from tidings.model.releases import LATEST, Release
from tidings.store import outbox
from tidings.store.outbox import TABLE, Row
from tidings.telemetry.logs import log

_TIMEOUT = 30.0
_OFFER_EVERY = 1.0
# The gate's refusal, and the previous release's words for the same events.
_TOO_EARLY = re.compile("migrate --finish|unknown field|give a topic$|either to or topic")


class Relay:
    def __init__(self, source: str, client: AsyncClient) -> None:
        self._hosts, self._client = Hosts(dsn_of(source, "--source")), client
        self._connection: asyncpg.Connection | None = None
        # Bad rows that the database would not let us move.
        self._passed_over: list[int] = []
        self.waiting: list[int] = []
        # The oldest release whose additions the server has refused. Older ones are still sent.
        self._refused = LATEST
        self._offer_at = 0.0
        self.sent = self.rejected = 0

    async def step(self) -> int:
        """Move the oldest rows, and say how many. After `ServiceUnavailable`, call it again."""
        offered = self.waiting[:1] if time.monotonic() >= self._offer_at else []
        rows = await self._oldest(self._passed_over + self.waiting[len(offered) :])
        if self.waiting:
            for row in rows:
                row.waits = row.seq not in offered and _since(row) >= self._refused
        await self._send([row for row in rows if row.reason is None and not row.waits])
        if sent := [row for row in rows if row.reason is None and not row.waits]:
            async with self._source() as source:
                await outbox.delete(source, sent)
            self.sent += len(sent)
        if bad := [row for row in rows if row.reason is not None]:
            await self._set_aside(bad)
        waits = [row.seq for row in rows if row.waits]
        if offered and offered[0] not in waits:
            # It was taken, by this relay or another. The next step reads those behind it.
            self.waiting, self._refused = [], LATEST
            return len(rows) or 1
        if waits and not self.waiting:
            log.warning("outbox rows that use an addition wait for `tidings migrate --finish`")
        if offered or not self.waiting:
            self._offer_at = time.monotonic() + _OFFER_EVERY
        self.waiting += [seq for seq in waits if seq not in offered]
        return len(rows) - len(offered)

    def close(self) -> None:
        self._hang_up()
        self._hosts.close()

    def _hang_up(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.terminate()

    async def _oldest(self, skipped: Sequence[int]) -> list[Row]:
        async with self._source() as source, source.transaction(isolation="read_committed"):
            rows = [_read(*found) for found in await outbox.lock_oldest(source, skipped)]
            # An id is committed to its row before it is used, so a kill cannot change it.
            if bare := [row for row in rows if row.reason is None and row.event.get("id") is None]:
                for row in bare:
                    row.event["id"] = str(uuid4())
                await outbox.rewrite(source, bare)
        return rows

    async def _send(self, rows: Sequence[Row]) -> None:
        if not rows:
            return
        try:
            results = await self._client.emit_batch(row.event for row in rows)
        except Invalid as error:
            # Refused whole, say by a proxy with a lower size limit. Find the row at fault.
            if len(rows) == 1:
                rows[0].reason = str(error)
            else:
                await self._send(rows[: len(rows) // 2])
                await self._send(rows[len(rows) // 2 :])
            return
        for row, result in zip(rows, results, strict=True):
            if result.status == "conflict":
                row.reason = "id: another event has this id and other content"
            elif result.errors and addition_in(row.event) and all(map(_too_early, result.errors)):
                row.waits, self._refused = True, min(self._refused, _since(row))
            elif result.status not in ("accepted", "duplicate"):
                row.reason = "; ".join(map(str, result.errors)) or result.status

    async def _set_aside(self, rows: Sequence[Row]) -> None:
        place = "tidings_outbox_rejected"
        async with self._source() as source:
            try:
                await outbox.set_aside(source, rows)
            except asyncpg.InsufficientPrivilegeError:
                self._passed_over += [row.seq for row in rows]
                place = f"tidings_outbox, for want of the right to write {place}"
        self.rejected += len(rows)
        for row in rows:
            log.warning("set an outbox row aside", seq=row.seq, reason=row.reason, kept_in=place)

    @asynccontextmanager
    async def _source(self) -> AsyncIterator[asyncpg.Connection]:
        self._connection = self._connection or await self._hosts.connect(_TIMEOUT / 3)
        try:
            async with asyncio.timeout(_TIMEOUT):
                yield self._connection
        except Exception as error:
            self._hang_up()
            if isinstance(error, asyncpg.UndefinedTableError):
                raise ServiceUnavailable(f"The source has no outbox yet. Run: {TABLE}") from None
            if isinstance(error, asyncpg.PostgresError):
                raise ServiceUnavailable(f"Cannot use the outbox: {error.args[0]}") from None
            raise outage(error) or error from None


def _since(row: Row) -> Release:
    field = addition_in(row.event)
    return ADDITIONS[field].since if field else Release.FIRST


def _too_early(error: FieldError) -> bool:
    return re.split(r"\W", error.field)[0] in ADDITIONS and bool(_TOO_EARLY.search(error.message))


def _read(seq: int, version: str, text: str | None) -> Row:
    try:
        if text is None:
            raise Invalid.at("body", "an event is at most 1 MiB; link to large content")
        event = documents.parse(text)
        if not isinstance(event, dict):
            raise Invalid.at("body", "an event is a JSON object; was it encoded twice?")
        documents.check(event)
    except Invalid as error:
        return Row(seq, version, {}, str(error))
    return Row(seq, version, event)
