"""When each lane next has work, as far as this process knows."""

import asyncio
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from sqlalchemy import TextClause, text

from tidings.db.database import Database
from tidings.db.transaction import Transaction
from tidings.scheduler import timers
from tidings.scheduler.timers import Ticket

# One index descent for each lane, however many timers wait.
_SURVEY = text("""
    WITH RECURSIVE heads AS (
        (SELECT lane, due_at FROM timers ORDER BY lane, due_at LIMIT 1)
        UNION ALL
        SELECT following.* FROM heads, LATERAL (
            SELECT lane, due_at FROM timers WHERE lane > heads.lane ORDER BY lane, due_at LIMIT 1
        ) AS following)
    SELECT * FROM heads""")
_POLL, _DEAF_POLL, _SLOWEST_POLL = 1.0, 0.1, 5.0
# Covers the rounding of a time on its way through a float.
_SLACK = 0.001


async def heads(tx: Transaction) -> dict[str, datetime]:
    """Every lane that has a timer, and its earliest."""
    return {row.lane: row.due_at for row in await tx.rows(_SURVEY)}


class Agenda:
    """Fed by signals, by each claim, and by a survey that makes up for whatever those miss.

    A lane's earliest time is also where its claim starts to read, which keeps the claim clear of
    the dead rows that an old snapshot leaves at the head of the index.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        self._earliest: dict[str, float] = {}
        self._changed: dict[str, asyncio.Event] = {}
        self._watchers: list[Callable[[str], object]] = []
        self._survey_took = 0.0
        db.signals.subscribe(timers.DUE, self.ring)

    def watch(self, watcher: Callable[[str], object]) -> None:
        """Call `watcher` with a lane's name each time that it is seen to have timers."""
        self._watchers.append(watcher)

    def ring(self, lane: str, due_at: float) -> None:
        if due_at < self._earliest.get(lane, float("inf")):
            self._earliest[lane] = due_at
            if changed := self._changed.get(lane):
                changed.set()
        for watcher in self._watchers:
            watcher(lane)

    async def due(self, lane: str) -> None:
        """Wait until the lane may have a due timer. One task waits on each lane."""
        changed = self._changed[lane] = asyncio.Event()
        try:
            while (wait := self._earliest.get(lane, float("inf")) - self._db.clock.seconds()) > 0:
                changed.clear()
                alarm = asyncio.get_running_loop().call_later(min(wait + _SLACK, 60), changed.set)
                try:
                    await changed.wait()
                finally:
                    alarm.cancel()
        finally:
            del self._changed[lane]

    async def lock(self, tx: Transaction, lane: str, limit: int) -> list[Ticket]:
        """Claim due timers for the length of the transaction, which must move or delete them."""
        return await self._claim(tx, timers.LOCK, lane, limit)

    async def consume(self, tx: Transaction, lane: str, limit: int) -> list[Ticket]:
        """Remove due timers, for the caller to do their work in this transaction."""
        return await self._claim(tx, timers.CONSUME, lane, limit)

    async def lease(self, tx: Transaction, lane: str, limit: int, seconds: float) -> list[Ticket]:
        """Claim due timers for longer than the transaction. Their fences stay."""
        until = tx.now + timedelta(seconds=seconds)
        return await self._claim(tx, timers.LEASE, lane, limit, until=until)

    async def _claim(
        self, tx: Transaction, statement: TextClause, lane: str, limit: int, **more: datetime
    ) -> list[Ticket]:
        # If this transaction fails, the next survey finds the lane again.
        since = datetime.fromtimestamp(max(self._earliest.pop(lane, 0.0) - _SLACK, 0), UTC)
        rows = await tx.rows(statement, lane=lane, since=since, now=tx.now, limit=limit, **more)
        claimed = [row for row in rows if row[0] is not None]
        following = next(row[2] for row in rows if row[0] is None)
        if len(claimed) == limit:
            following = max(row[2] for row in claimed)
        if following:
            self.ring(lane, following.timestamp())
        return [Ticket(id, fence) for id, fence, _ in claimed]

    async def survey(self) -> None:
        started = time.monotonic()
        async with self._db.transaction() as tx:
            found = await heads(tx)
        self._survey_took = time.monotonic() - started
        for lane in self._earliest.keys() - found.keys() - self._changed.keys():
            if "@" in lane:
                del self._earliest[lane]
        for lane, due_at in found.items():
            self.ring(lane, due_at.timestamp())

    async def until_survey(self) -> None:
        poll = _POLL if self._db.signals.heard else _DEAF_POLL
        # Under an old snapshot the survey wades through dead rows, so it is done less often.
        await asyncio.sleep(min(max(poll, 10 * self._survey_took), _SLOWEST_POLL))
