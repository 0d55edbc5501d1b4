"""Finding the dead, failed or unknown deliveries that a replay or a dismissal is for."""

from collections.abc import AsyncIterator, Collection
from datetime import datetime
from uuid import UUID

from sqlalchemy import text

from tidings.model.delivery import TROUBLE, Status
from tidings.model.errors import Invalid
from tidings.queries.deliveries import TABLES, DeliveryFilter, conditions
from tidings.queries.event_names import in_one_tenant
from tidings.queries.holds import Holds
from tidings.runtime.live import Runtime

_PAGE = 500


def matching(
    runtime: Runtime, wanted: DeliveryFilter, as_of: datetime | None = None
) -> tuple[Collection[Status], AsyncIterator[list[UUID]]]:
    """The statuses to replay, which is `dead` unless given, and the matching ids in pages."""
    status = wanted.status or (Status.DEAD,)
    if not TROUBLE.issuperset(status):
        raise Invalid.at(
            "status", "only dead, failed and unknown deliveries can be replayed or dismissed"
        )
    return status, _ids(runtime, wanted.model_copy(update={"status": status}), as_of)


async def _ids(
    runtime: Runtime, wanted: DeliveryFilter, as_of: datetime | None
) -> AsyncIterator[list[UUID]]:
    async with runtime.db.read() as tx:
        wanted = await in_one_tenant(tx, wanted)
    where, params = conditions(wanted, runtime.config.rules.defaults.region)
    # What comes to grief after the request, such as a replay that dies again, is left alone.
    page = text(f"""
        SELECT d.id FROM {TABLES} WHERE {where} AND d.id > :after AND d.updated_at <= :started
        ORDER BY d.id LIMIT {_PAGE}""")
    params |= Holds({}).params
    after = UUID(int=0)
    while True:
        async with runtime.db.read() as tx:
            params.setdefault("started", as_of or tx.now)
            ids = [id for (id,) in await tx.rows(page, after=after, now=tx.now, **params)]
        if not ids:
            return
        yield ids
        after = ids[-1]
