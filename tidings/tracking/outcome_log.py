"""A log line for each delivery in trouble, or at the debug level for every status entered.

A line holds ids and closed words. A `detail` could quote an address or the message.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from sqlalchemy import text

from tidings.db.database import Database
from tidings.model.delivery import TROUBLE
from tidings.model.errors import ServiceUnavailable
from tidings.scheduler.loops import Loops
from tidings.telemetry.logs import log
from tidings.telemetry.outcomes import Entered

# A delivery knows only its event's number, and the hot path is not made to fetch more.
_EVENT_IDS = text("SELECT seq, id FROM events WHERE seq = ANY(CAST(:seqs AS bigint[]))")


class OutcomeLog:
    def __init__(self, db: Database, *, everything: bool) -> None:
        self._db, self._everything = db, everything
        self._waiting: list[Entered] = []
        self._news = asyncio.Event()

    def start(self, loops: Loops) -> None:
        self._db.observers.append(self._observe)
        loops.start("outcome log", self._write, wait=self._news.wait, last=self._write)

    def _observe(self, _: datetime, entered: Sequence[Entered]) -> None:
        self._waiting += (
            entered if self._everything else [each for each in entered if each.status in TROUBLE]
        )
        if self._waiting:
            self._news.set()

    async def _write(self) -> None:
        waiting, self._waiting = self._waiting, []
        self._news.clear()
        if not waiting:
            return
        event_ids: dict[int, str] = {}
        with suppress(ServiceUnavailable):
            async with self._db.transaction() as tx:
                rows = await tx.rows(_EVENT_IDS, seqs=list({each.event_seq for each in waiting}))
            event_ids = {row.seq: row.id for row in rows}
        for each in waiting:
            (log.warning if each.status in TROUBLE else log.debug)(
                f"delivery {each.status}",
                event_id=event_ids.get(each.event_seq),
                delivery_id=str(each.id),
                channel=each.channel.value,
                provider=each.provider,
                reason=each.reason and each.reason.value,
            )
