"""The one loop that runs every background service: wait, step, back off, stop."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from tidings.model.errors import ServiceUnavailable
from tidings.telemetry.logs import log

Action = Callable[[], Awaitable[object]]

_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.05, 1.0


class Finished(Exception):
    """Raised by a service that has no more to do."""


def every(seconds: float) -> Action:
    return partial(asyncio.sleep, seconds)


class Loops:
    """Owns services. Stopping interrupts a service that waits, and lets a step finish."""

    def __init__(self) -> None:
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._stepping: set[str] = set()
        self._stopping = False
        # The services that are failing now, and why.
        self.troubles: dict[str, str] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._tasks

    def start(self, name: str, step: Action, *, wait: Action, last: Action | None = None) -> None:
        """Repeat `wait` and then `step`. `last` runs when the service ends."""
        if not self._stopping:
            self._tasks[name] = asyncio.create_task(self._run(name, step, wait, last), name=name)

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
                    await wait()
                    self._stepping.add(name)
                    await step()
                except Finished:
                    return
                except Exception as error:
                    self._report(name, error)
                    backoff = min(max(backoff * 2, _FIRST_BACKOFF), _LONGEST_BACKOFF)
                else:
                    backoff = 0.0
                    if self.troubles.pop(name, None):
                        log.info("recovered", service=name)
                finally:
                    self._stepping.discard(name)
        finally:
            self.troubles.pop(name, None)
            if not self._stopping:
                del self._tasks[name]
            if last:
                await last()

    def _report(self, name: str, error: Exception) -> None:
        """Say it once, however long it lasts and however many services it stops."""
        expected = isinstance(error, ServiceUnavailable)
        cause = str(error) if expected else type(error).__name__
        if cause not in self.troubles.values():
            if expected:
                log.warning(cause, service=name)
            else:
                log.error("a service failed and will try again", service=name, exc_info=error)
        self.troubles[name] = cause
