"""The one loop that runs every background service: wait, step, back off, stop."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from tidings.db.pool import Rank, ranked
from tidings.db.right_of_way import Action, RightOfWay, yielding_to
from tidings.model.errors import ServiceUnavailable
from tidings.telemetry.logs import log

_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.05, 1.0
# A service that failed, and has since waited this long for work, is idle and not in trouble.
_QUIET = 1.0


class Finished(Exception):
    """Raised by a service that has no more to do."""


def every(seconds: float) -> Action:
    return partial(asyncio.sleep, seconds)


async def wait_at_most(seconds: float, event: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


class Loops:
    """Owns services. Stopping interrupts a service that waits, and lets a step finish."""

    def __init__(self) -> None:
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._stepping: set[str] = set()
        self._stopping = False
        self._way = RightOfWay()
        # Why services failed, until their next good step, and since when each has been waiting.
        self._causes: dict[str, str] = {}
        self._waiting_since: dict[str, float] = {}

    @property
    def troubles(self) -> dict[str, str]:
        """The services that are failing now, and why."""
        now = time.monotonic()
        return {
            name: cause
            for name, cause in self._causes.items()
            if now - self._waiting_since.get(name, now) < _QUIET
        }

    def __contains__(self, name: str) -> bool:
        return name in self._tasks

    def start(
        self,
        name: str,
        step: Action,
        *,
        wait: Action,
        last: Action | None = None,
        urgent: bool | None = None,
    ) -> None:
        """Repeat `wait` and then `step`. `last` runs when the service ends.

        A service that is not `urgent` gives way to those that are. By default it does neither.
        An urgent one may also use the database connection that is kept for critical work.
        """
        if urgent:
            step = self._way.urgent(step)
        elif urgent is not None:
            wait = self._way.yielding(wait)
        if not self._stopping:
            rank = Rank.CRITICAL if urgent else Rank.ORDINARY
            with ranked(rank), yielding_to(self._way if urgent is False else None):
                self._tasks[name] = asyncio.create_task(
                    self._run(name, step, wait, last), name=name
                )

    async def stop(self) -> None:
        self._stopping = True
        for name, task in self._tasks.items():
            if name not in self._stepping:
                task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def _run(self, name: str, step: Action, wait: Action, last: Action | None) -> None:
        backoff = 0.0
        try:
            while not self._stopping:
                try:
                    await asyncio.sleep(backoff)
                    self._waiting_since[name] = time.monotonic()
                    await wait()
                    del self._waiting_since[name]
                    self._stepping.add(name)
                    await step()
                except Finished:
                    return
                except Exception as error:
                    self._report(name, error)
                    backoff = min(max(backoff * 2, _FIRST_BACKOFF), _LONGEST_BACKOFF)
                else:
                    backoff = 0.0
                    if self._causes.pop(name, None):
                        log.info("recovered", service=name)
                finally:
                    self._stepping.discard(name)
                    self._waiting_since.pop(name, None)
        finally:
            self._causes.pop(name, None)
            if not self._stopping:
                del self._tasks[name]
            if last:
                await last()

    def _report(self, name: str, error: Exception) -> None:
        """Say it once, however long it lasts and however many services it stops."""
        expected = isinstance(error, ServiceUnavailable)
        cause = str(error) if expected else type(error).__name__
        if cause not in self._causes.values():
            if expected:
                log.warning(cause, service=name)
            else:
                log.error("a service failed and will try again", service=name, exc_info=error)
        self._causes[name] = cause
