"""Work that stays inside the database. Its timer goes in the transaction that does it."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from uuid import UUID

from tidings.db.batching import isolating
from tidings.db.database import Database
from tidings.db.spacing import Spacing
from tidings.db.transaction import Transaction
from tidings.model.errors import ServiceUnavailable
from tidings.scheduler import timers
from tidings.scheduler.agenda import Agenda
from tidings.scheduler.loops import Loops
from tidings.scheduler.timers import Timer
from tidings.telemetry.logs import log

_SET_ASIDE = timedelta(minutes=1)


@dataclass(frozen=True, slots=True)
class Duty:
    lane: str
    # Gets the ids of due timers, already deleted. It sets again any that must fire once more.
    handle: Callable[[Transaction, list[UUID]], Awaitable[object]]
    batch: int = 200

    def start(self, loops: Loops, db: Database, agenda: Agenda, urgent: bool | None = None) -> None:
        spacing = Spacing(self.batch, urgent=bool(urgent))

        async def wait() -> None:
            await spacing.wait()
            await agenda.due(self.lane)

        async def step() -> None:
            began = time.monotonic()
            spacing.follow(await self.step(db, agenda), began)

        loops.start(self.lane, step, wait=wait, urgent=urgent)

    async def step(self, db: Database, agenda: Agenda) -> int:
        """Do one batch, and give its size."""
        ids: list[UUID] = []
        try:
            async with db.transaction() as tx:
                ids = [ticket.id for ticket in await agenda.consume(tx, self.lane, self.batch)]
                if ids:
                    await self.handle(tx, ids)
        except Exception:
            if not ids:
                raise
            await self._redo(db, ids)
        return len(ids)

    async def _redo(self, db: Database, ids: list[UUID]) -> None:
        async def handle_some(some: Sequence[UUID]) -> Sequence[UUID]:
            await db.run(partial(self._handle_again, some))
            return some

        for id, result in zip(ids, await isolating(handle_some, ids), strict=True):
            if isinstance(result, ServiceUnavailable):
                raise result
            if isinstance(result, Exception):
                log.error("set a timer aside", lane=self.lane, timer=str(id), exc_info=result)
                await db.run(partial(self._set_aside, id))

    async def _handle_again(self, ids: Sequence[UUID], tx: Transaction) -> None:
        if still_due := await timers.consume(tx, ids):
            await self.handle(tx, still_due)

    async def _set_aside(self, id: UUID, tx: Transaction) -> None:
        if await timers.consume(tx, [id]):
            await timers.put(tx, [Timer(id, self.lane, tx.now + _SET_ASIDE)])
