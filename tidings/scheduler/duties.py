"""Work that stays inside the database. Its timer goes in the transaction that does it."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from uuid import UUID

from tidings.db.batching import in_halves, is_outage, isolating, next_size
from tidings.db.connecting import TookTooLong
from tidings.db.database import Database
from tidings.db.spacing import Spacing
from tidings.db.transaction import Transaction
from tidings.scheduler import failures, timers
from tidings.scheduler.agenda import Agenda
from tidings.scheduler.loops import Loops
from tidings.telemetry.logs import log


@dataclass(slots=True)
class Duty:
    lane: str
    # Gets the ids of due timers, already deleted. It sets again any that must fire once more,
    # and may give the number that it put back for want of time.
    handle: Callable[[Transaction, list[UUID]], Awaitable[int | None]]
    batch: int = 200
    # Whether nobody waits for it, so that its work may gather even at a light load.
    patient: bool = False
    # How many to take next.
    _fitting: int = 0

    def start(self, loops: Loops, db: Database, agenda: Agenda, urgent: bool | None = None) -> None:
        spacing = Spacing(self.batch, urgent=bool(urgent), patient=self.patient)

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
        size, put_back = self._fitting or self.batch, None
        try:
            async with db.transaction() as tx:
                ids = [ticket.id for ticket in await agenda.consume(tx, self.lane, size)]
                put_back = await self.handle(tx, ids) if ids else 0
            self._fitting = next_size(size, len(ids), put_back or 0, self.batch)
        except Exception as error:
            if not ids:
                raise
            await self._redo(db, ids, error)
        # One that was cut short has more waiting, as a full one does.
        return self.batch if len(ids) == size or put_back else len(ids)

    async def _redo(self, db: Database, ids: list[UUID], error: Exception) -> None:
        async def handle_some(some: Sequence[UUID]) -> Sequence[UUID]:
            await db.run(partial(self._handle_again, some))
            return some

        if not isinstance(error, TookTooLong):
            results = await isolating(handle_some, ids)
        else:
            # The whole batch would only take as long again.
            log.warning(str(error), lane=self.lane, batch=len(ids))
            results = await in_halves(handle_some, ids) if len(ids) > 1 else [error]
        for id, result in zip(ids, results, strict=True):
            if isinstance(result, Exception):
                if is_outage(result):
                    raise result
                await failures.set_aside(db, self.lane, id, result)

    async def _handle_again(self, ids: Sequence[UUID], tx: Transaction) -> None:
        if still_due := await timers.consume(tx, ids):
            await self.handle(tx, still_due)
