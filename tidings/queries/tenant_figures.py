"""One tenant's outcomes and spend."""

from collections import Counter
from collections.abc import Mapping
from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

from sqlalchemy import text

from tidings.db.transaction import Transaction
from tidings.engine.budgets import minute_of
from tidings.model.delivery import Channel
from tidings.model.ids import first_id_at
from tidings.model.keys import Tenant
from tidings.model.tenant import Budget
from tidings.queries.backlogs import MOST_OF_TENANT


class Spend(NamedTuple):
    today: Decimal
    month: Decimal
    # Within the period of its budget, if it has one.
    budgeted: Decimal | None


_OUTCOMES = text(f"""
    SELECT status, count(*) FROM (
        SELECT status FROM deliveries
        WHERE tenant = :tenant AND tenant <> '' AND id >= :since AND id < :until
        ORDER BY tenant DESC, id DESC LIMIT {MOST_OF_TENANT}) AS latest
    GROUP BY 1""")
_TODAY = "date_trunc('day', CAST(:now AS timestamptz), 'UTC')"
_SPEND = text(f"""
    SELECT channel, coalesce(sum(amount) FILTER (WHERE minute >= {_TODAY}), 0),
        coalesce(sum(amount) FILTER (WHERE minute >= {_TODAY} - interval '29 days'), 0),
        sum(amount) FILTER (WHERE minute >= since)
    FROM tenant_spend LEFT JOIN unnest(CAST(:channels AS text[]), CAST(:since AS timestamptz[]))
        AS budget(channel, since) USING (channel)
    WHERE tenant = :tenant GROUP BY 1""")


async def outcomes(tx: Transaction, id: Tenant, period: timedelta) -> Counter[str]:
    """By status, the latest deliveries that first came due in this period."""
    since, until = (first_id_at(tx.now + each) for each in (-period, timedelta(milliseconds=1)))
    rows = await tx.rows(_OUTCOMES, tenant=id, since=since, until=until)
    return Counter({row[0]: row[1] for row in rows})


async def spend(
    tx: Transaction, id: Tenant, budgets: Mapping[Channel, Budget]
) -> dict[Channel, Spend]:
    since = [minute_of(tx.now - each.per) for each in budgets.values()]
    rows = await tx.rows(_SPEND, tenant=id, now=tx.now, channels=list(budgets), since=since)
    return {Channel(channel): Spend(*amounts) for channel, *amounts in rows}
