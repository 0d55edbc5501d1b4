"""Settling attempts, in shared commits."""

import asyncio
import time
from collections.abc import Sequence
from functools import partial

from tidings.channels.bulkheads import Bulkheads
from tidings.db.batching import isolating
from tidings.db.connecting import TookTooLong
from tidings.db.spacing import Spacing
from tidings.db.transaction import Transaction
from tidings.engine.calls import Result
from tidings.engine.settle import settle
from tidings.model.delivery import Priority
from tidings.model.errors import ServiceUnavailable
from tidings.runtime.live import Runtime
from tidings.scheduler.failures import TRIES
from tidings.telemetry.logs import log

_BATCH = 500
_RETRY_EVERY = 0.2


class Results:
    def __init__(self, runtime: Runtime, bulkheads: Bulkheads, *, urgent: bool) -> None:
        self._runtime = runtime
        # A provider that is held still takes critical work.
        priority = Priority.CRITICAL if urgent else Priority.NORMAL
        self._usable = partial(bulkheads.usable, priority=priority)
        # This stays small: while the database is down, nothing new is taken either.
        self._waiting: list[Result] = []
        self._task: asyncio.Task[None] | None = None
        self._spacing = Spacing(_BATCH, urgent=urgent)

    def add(self, result: Result) -> None:
        self._waiting.append(result)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())

    async def flush(self) -> None:
        if self._task:
            await self._task

    async def _drain(self) -> None:
        while self._waiting:
            await self._spacing.wait()
            results, self._waiting = self._waiting[:_BATCH], self._waiting[_BATCH:]
            began = time.monotonic()
            for result, error in zip(results, await isolating(self._commit, results), strict=True):
                if error:
                    # Its lease will lapse, and the doubt be recorded.
                    id = result.call.message.id
                    log.error("could not settle", delivery_id=id, exc_info=error)
            self._spacing.follow(len(results), began)

    async def _commit(self, results: Sequence[Result]) -> list[None]:
        """A result that is dropped becomes doubt, so an outage is waited out."""
        too_slow = 0
        while True:
            try:
                await self._runtime.db.run(partial(self._settle, results))
            except TookTooLong:
                too_slow += 1
                if len(results) > 1 or too_slow == TRIES:
                    raise
            except ServiceUnavailable:
                await asyncio.sleep(_RETRY_EVERY)
            else:
                return [None] * len(results)

    async def _settle(self, results: Sequence[Result], tx: Transaction) -> None:
        await settle(self._runtime.batch(tx), results, self._usable)
