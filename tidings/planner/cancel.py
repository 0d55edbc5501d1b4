"""Cancelling an event by its id, every event that has a key, or those of a type in a period."""

from collections.abc import Awaitable, Callable
from typing import TypeVar
from uuid import UUID

from tidings.db.transaction import Transaction
from tidings.engine import bulk_cancels, cancels
from tidings.engine.batch import Batch
from tidings.engine.sweep import sweep
from tidings.inbox import retracting
from tidings.model.cancels import BulkCancel, Retraction, Wanted
from tidings.model.keys import Tenant
from tidings.model.releases import Release
from tidings.runtime.live import Runtime
from tidings.scheduler import timers
from tidings.store import takes

T = TypeVar("T")


async def cancel_event(runtime: Runtime, seq: int, *, retract: bool = False) -> None:
    items = Retraction.of_event(seq) if retract else None
    timer = await _cancel(runtime, lambda batch: cancels.cancel_event(batch, seq), items)
    await _sweep_first_page(runtime, timer)


async def cancel_key(
    runtime: Runtime, tenant: Tenant, key: str, recipient: str | None, *, retract: bool = False
) -> None:
    which = tenant, key, recipient
    items = Retraction.of_key(*which) if retract else None
    timer = await _cancel(runtime, lambda batch: cancels.cancel_key(batch, *which), items)
    await _sweep_first_page(runtime, timer)


async def cancel_events(runtime: Runtime, wanted: Wanted, *, retract: bool = False) -> BulkCancel:
    await runtime.gate.require("A cancel by `type`", Release.SECOND)
    items = Retraction.of_type(wanted) if retract else None
    cancel = await _cancel(runtime, lambda batch: bulk_cancels.cancel_events(batch, wanted), items)
    await takes.outlast(runtime.db)
    return cancel


async def _cancel(
    runtime: Runtime, cancel: Callable[[Batch], Awaitable[T]], items: Retraction | None
) -> T:
    if items is None:
        return await runtime.db.run(lambda tx: cancel(runtime.batch(tx)))

    async def both(tx: Transaction) -> T:
        await retracting.begin(runtime, tx, items)
        return await cancel(runtime.batch(tx))

    await runtime.gate.require("`retract`", Release.SECOND)
    made = await runtime.db.run(both)
    await retracting.finish(runtime, items.id)
    return made


async def _sweep_first_page(runtime: Runtime, timer: UUID) -> None:
    """After the cancel has committed, so that no planning can start unaware of it meanwhile."""

    async def first_page(tx: Transaction) -> None:
        # If a scheduler has the timer, this waits until it has done the page.
        if due := await timers.consume(tx, [timer]):
            await sweep(runtime.batch(tx), due)

    await runtime.db.run(first_page)
