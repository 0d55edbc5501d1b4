"""The recipients of the deliveries that match the list's filters."""

from collections.abc import AsyncIterator
from uuid import UUID

from sqlalchemy import text

from tidings.queries.deliveries import TABLES, DeliveryFilter, conditions
from tidings.queries.event_names import in_one_tenant
from tidings.queries.holds import Holds
from tidings.runtime.live import Runtime

_PAGE = 5000


async def recipients_of(
    runtime: Runtime, wanted: DeliveryFilter
) -> AsyncIterator[list[str | None]]:
    """In pages, with one entry for each delivery. None stands for one that has no recipient."""
    holds = await Holds.load(runtime)
    async with runtime.db.read() as tx:
        wanted = await in_one_tenant(tx, wanted)
    where, params = conditions(wanted, runtime.config.rules.defaults.region)
    page = text(f"""
        SELECT d.id, d.recipient FROM {TABLES} WHERE {where} AND d.id > :after
        ORDER BY d.id LIMIT :n""")
    after = UUID(int=0)
    while True:
        async with runtime.db.read() as tx:
            rows = await tx.rows(page, after=after, n=_PAGE, now=tx.now, **params, **holds.params)
        yield [row.recipient for row in rows]
        if len(rows) < _PAGE:
            return
        after = rows[-1].id
