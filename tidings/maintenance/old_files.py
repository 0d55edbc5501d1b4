"""A file that nothing has used goes after a day, and S3 is rid of the files that have gone."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from tidings.db.transaction import AnyRow, Transaction
from tidings.maintenance.pages import Done
from tidings.model.files import UNUSED_KEPT, UPLOAD_LASTS
from tidings.model.lanes import Work
from tidings.providers.aws.s3 import S3, TIMEOUT, S3Trouble
from tidings.runtime.leased import Answer, Runner
from tidings.runtime.live import Runtime
from tidings.scheduler.agenda import Agenda
from tidings.scheduler.loops import Loops
from tidings.store import files
from tidings.telemetry.logs import log

_PAGE = 50
_RETRY = timedelta(minutes=1)
# An upload that began at the last moment has ended by then.
_LAST_UPLOAD = UPLOAD_LASTS + timedelta(hours=1)


async def page(tx: Transaction, _: Runtime, __: Any) -> Done:
    return Done(await files.drop_never_used(tx, tx.now - UNUSED_KEPT, _PAGE))


def start(loops: Loops, runtime: Runtime, agenda: Agenda) -> None:
    if runtime.s3:
        Runner(runtime.db, agenda, Work.DISCARD.lane(), _Discards(runtime, runtime.s3)).start(loops)


class _Discards:
    slots, batch = 4, 1

    def __init__(self, runtime: Runtime, s3: S3) -> None:
        self._clock, self._s3 = runtime.db.clock, s3
        self.lease = TIMEOUT + runtime.settings.lease

    async def load(self, tx: Transaction, ids: list[UUID]) -> list[tuple[list[UUID], AnyRow]]:
        return [([row.id], row) for row in await files.discards(tx, ids)]

    async def call(self, request: AnyRow) -> Answer[UUID | None]:
        id, created_at, location = request
        now = self._clock.now()
        try:
            await self._s3.delete(location)
        except S3Trouble as error:
            log.warning("could not delete a file from S3", file=str(id), cause=str(error))
            return Answer(None, {id: now + _RETRY}, trouble=str(error))
        # While its URL lasts, it could be uploaded again.
        return Answer(None, {id: last}) if now < (last := created_at + _LAST_UPLOAD) else Answer(id)

    async def record(self, tx: Transaction, results: Sequence[UUID | None]) -> None:
        await files.discarded(tx, list(filter(None, results)))

    async def close(self) -> None:
        pass
