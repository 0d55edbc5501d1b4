"""Running the chores. Each chore has one timer, so one scheduler at a time does its next page."""

import time
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any, NamedTuple
from uuid import UUID

from tidings.db.transaction import Transaction
from tidings.maintenance import (
    old_audit,
    old_bookmarks,
    old_files,
    old_limits,
    old_tombstones,
    retention,
    tally_folding,
)
from tidings.maintenance.pages import Done
from tidings.model.ids import digest
from tidings.model.keys import NO_TENANT
from tidings.model.lanes import Timer, Work
from tidings.runtime.live import Runtime
from tidings.scheduler import timers
from tidings.store import chores

_REST = timedelta(seconds=1)


class Chore(NamedTuple):
    name: str
    page: Callable[[Transaction, Runtime, Any], Awaitable[Done]]
    # Once it has caught up, it rests for a tenth of the retention, but no longer than this.
    longest_rest: timedelta


_CHORES = {
    UUID(bytes=digest("chore", chore.name)): chore
    for chore in (
        Chore("events", retention.page, timedelta(seconds=5)),
        Chore("tombstones", old_tombstones.page, timedelta(hours=1)),
        Chore("limits", old_limits.page, timedelta(minutes=1)),
        Chore("files", old_files.page, timedelta(minutes=10)),
        Chore("audit", old_audit.page, timedelta(hours=1)),
        Chore("bookmarks", old_bookmarks.page, timedelta(hours=1)),
        Chore("tallies", tally_folding.page, timedelta(seconds=5)),
    )
}


async def begin(tx: Transaction) -> None:
    """See that each chore has its timer."""
    await timers.hasten(tx, Work.CHORE.lane(), _CHORES)


async def do(runtime: Runtime, tx: Transaction, ids: list[UUID]) -> None:
    for id in _CHORES.keys() & ids:
        chore, started = _CHORES[id], time.monotonic()
        cursor = await chores.cursor(tx, chore.name)
        done = await chore.page(tx, runtime, cursor)
        if done.cursor != cursor:
            await chores.move(tx, chore.name, done.cursor)
        if done.more:
            # Rest for half as long as the page took, so that a long catch-up leaves room.
            rest = timedelta(seconds=(time.monotonic() - started) * 1.5)
        else:
            keep = runtime.config.rules.defaults.retention
            rest = min(max(keep / 10, _REST), chore.longest_rest)
        await timers.put(tx, [Timer(id, Work.CHORE.lane(), tx.now + rest, NO_TENANT)])
    # During an upgrade, the previous release drops the timer of a chore that it does not know.
    await timers.hasten(tx, Work.CHORE.lane(), _CHORES.keys() - await timers.existing(tx, _CHORES))
