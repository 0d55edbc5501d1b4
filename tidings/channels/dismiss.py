"""Taking deliveries off the lists of trouble without sending them. Their status stays."""

from collections.abc import AsyncIterable, Collection
from functools import partial
from uuid import UUID

from tidings.db.transaction import Transaction
from tidings.model.delivery import TROUBLE, no_delivery, not_in_trouble
from tidings.model.paging import View
from tidings.runtime.live import Runtime
from tidings.store import dead_letters, deliveries


class Dismissed(View):
    dismissed: int


async def dismiss_one(runtime: Runtime, id: UUID) -> None:
    """Safe to repeat."""

    async def work(tx: Transaction) -> None:
        if not (found := await deliveries.lock(tx, [id])):
            raise no_delivery(id)
        if (status := found[0].status) not in TROUBLE:
            raise not_in_trouble(status, "dismissed")
        await _dismiss(runtime, [id], tx)

    await runtime.db.run(work)


async def dismiss_all(runtime: Runtime, pages: AsyncIterable[Collection[UUID]]) -> Dismissed:
    counts = [await runtime.db.run(partial(_dismiss, runtime, ids)) async for ids in pages]
    return Dismissed(dismissed=sum(counts))


async def _dismiss(runtime: Runtime, ids: Collection[UUID], tx: Transaction) -> int:
    locked = await deliveries.lock(tx, ids)
    listed = await dead_letters.listed(tx, ids)
    dismissed = [each for each in locked if each.id in listed]
    for each in dismissed:
        each.note(tx.now, each.status, None, "An operator dismissed it.", dismissed=True)
    await deliveries.save(tx, dismissed, runtime.config.callbacks)
    await dead_letters.dismiss(tx, listed)
    return len(listed)
