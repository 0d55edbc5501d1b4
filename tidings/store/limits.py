"""Limits that hold across processes: caps, budgets and rates."""

from collections.abc import Collection, Mapping
from datetime import datetime
from decimal import Decimal
from itertools import groupby

from sqlalchemy import text

from tidings.db.arrays import Arrays
from tidings.db.database import Database
from tidings.db.transaction import Transaction, Write
from tidings.engine.changes import Spend, TenantSpend
from tidings.model.keys import Key, Tenant, fold
from tidings.rules.caps import InLine, Meter
from tidings.store.tables import deliveries as tables
from tidings.store.tables.tenants import tenant_rates, tenant_spend

_LOCK_CAPS = text("""
    INSERT INTO caps (key, charges, until)
    SELECT key, '{}', :now FROM unnest(CAST(:keys AS bytea[])) AS given(key)
    ON CONFLICT (key) DO UPDATE SET key = excluded.key RETURNING key, charges, (
        SELECT expected_at FROM cap_lines WHERE cap_lines.key = caps.key
        ORDER BY event_seq DESC, delivery DESC LIMIT 1)""")
_PLACES = Arrays(tables.cap_lines, " ".join(InLine._fields))
_LINES = text(f"""
    SELECT first.* FROM unnest(CAST(:keys AS bytea[])) AS given(key), LATERAL (
        SELECT {_PLACES.names} FROM cap_lines WHERE key = given.key
        ORDER BY event_seq FETCH FIRST (:limit) ROWS WITH TIES) AS first""")
_JOIN_LINES = text(f"""
    INSERT INTO cap_lines SELECT * FROM {_PLACES}
    ON CONFLICT (key, event_seq, delivery) DO UPDATE SET expected_at = excluded.expected_at""")
_LEAVE_LINES = text(f"""
    DELETE FROM cap_lines c USING {_PLACES}
    WHERE (c.key, c.event_seq, c.delivery) = (given.key, given.event_seq, given.delivery)""")
_CAPS = Arrays(tables.caps, "key charges until")
_SAVE_CAPS = text(f"""
    INSERT INTO caps SELECT * FROM {_CAPS}
    ON CONFLICT (key) DO UPDATE SET {_CAPS.assignments("excluded")}""")

_LOCK_BUDGETS = text("""
    SELECT count(pg_advisory_xact_lock(hashtext('tidings.budget.' || name)))
    FROM unnest(CAST(:names AS text[])) AS given(name)""")
_PERIODS = Arrays(tenant_spend, "tenant minute")
_SPENT = text(f"""
    SELECT tenant, coalesce(CASE WHEN tenant = ''
        THEN (SELECT sum(amount) FROM spend WHERE channel = :channel AND minute >= given.minute)
        ELSE (SELECT sum(amount) FROM tenant_spend
            WHERE tenant = given.tenant AND channel = :channel AND minute >= given.minute) END, 0)
    FROM {_PERIODS}""")
_TENANT_SPEND = Arrays(tenant_spend, "tenant channel minute amount")
_ADD_TENANT_SPEND = text(f"""
    INSERT INTO tenant_spend SELECT * FROM {_TENANT_SPEND}
    ON CONFLICT (tenant, channel, minute)
    DO UPDATE SET amount = tenant_spend.amount + excluded.amount""")
_LOCK_RATES = text("""
    INSERT INTO tenant_rates
    SELECT tenant, :channel, :now FROM unnest(CAST(:tenants AS text[])) AS given(tenant)
    ON CONFLICT (tenant, channel) DO UPDATE SET tenant = excluded.tenant
    RETURNING tenant, spent_until""")
_RATES = Arrays(tenant_rates, "tenant spent_until")
_SAVE_RATES = text(f"""
    UPDATE tenant_rates SET spent_until = given.spent_until FROM {_RATES}
    WHERE tenant_rates.tenant = given.tenant AND channel = :channel""")
_SPEND = Arrays(tables.spend, "channel minute provider amount")
_ADD_SPEND = text(f"""
    INSERT INTO spend SELECT * FROM {_SPEND}
    ON CONFLICT (channel, minute, provider)
    DO UPDATE SET amount = spend.amount + excluded.amount""")

_DRAW = text("""
    INSERT INTO rates AS bucket (name, tokens, drawn, refilled_at)
    VALUES (:name, CAST(:size AS float8) - CAST(:first AS integer), :first, clock_timestamp())
    ON CONFLICT (name) DO UPDATE SET (tokens, drawn, refilled_at) = (
        SELECT held - drawn, drawn, now FROM
            (SELECT greatest(clock_timestamp(), bucket.refilled_at) AS now) AS clock,
            LATERAL (SELECT least(:size, bucket.tokens + CAST(:rate AS float8)
                * CAST(extract(epoch FROM now - bucket.refilled_at) AS float8)) AS held) AS refill,
            LATERAL (SELECT greatest(0, least(
                CAST(:wanted AS integer), floor(held - CAST(:leave AS float8)))) AS drawn) AS draw)
    RETURNING drawn, tokens""")


async def lock_caps(tx: Transaction, keys: Collection[Key]) -> dict[Key, Meter]:
    if not keys:
        return {}
    tx.courtesy.withdraw()
    rows = await tx.rows(_LOCK_CAPS, keys=sorted(keys), now=tx.now)
    return {key: Meter(charges, last_turn) for key, charges, last_turn in rows}


async def lines(tx: Transaction, keys: Collection[Key], limit: int) -> list[list[InLine]]:
    places = sorted(InLine(*row) for row in await tx.rows(_LINES, keys=list(keys), limit=limit))
    return [list(line) for _, line in groupby(places, lambda place: place.key)]


async def change_lines(
    tx: Transaction, *, joining: Collection[InLine], leaving: Collection[InLine]
) -> None:
    for statement, places in (_LEAVE_LINES, leaving), (_JOIN_LINES, joining):
        if places:
            await tx.execute(statement, **_PLACES.rows(places))


def saving_caps(caps: Collection[tuple[Key, object, datetime]]) -> list[Write]:
    return [(_SAVE_CAPS, _CAPS.rows(caps))] if caps else []


async def lock_spend(
    tx: Transaction, channel: str, since: Mapping[Tenant, datetime]
) -> dict[Tenant, Decimal]:
    tx.courtesy.withdraw()
    await tx.execute(_LOCK_BUDGETS, names=[fold(channel, each) for each in sorted(since)])
    rows = await tx.rows(_SPENT, channel=channel, **_PERIODS.rows(since.items()))
    return {tenant: Decimal(amount) for tenant, amount in rows}


async def add_spend(tx: Transaction, amounts: Mapping[Spend, Decimal]) -> None:
    """By channel, minute and provider. A refund is a negative amount."""
    if rows := sorted((*key, amount) for key, amount in amounts.items() if amount):
        await tx.execute(_ADD_SPEND, **_SPEND.rows(rows))


async def add_tenant_spend(tx: Transaction, amounts: Mapping[TenantSpend, Decimal]) -> None:
    if rows := sorted((*key, amount) for key, amount in amounts.items() if amount):
        await tx.execute(_ADD_TENANT_SPEND, **_TENANT_SPEND.rows(rows))


async def lock_rates(
    tx: Transaction, channel: str, tenants: Collection[Tenant]
) -> dict[Tenant, datetime]:
    """Until when each has spent its rate on the channel."""
    tx.courtesy.withdraw()
    rows = await tx.rows(_LOCK_RATES, channel=channel, tenants=sorted(tenants), now=tx.now)
    return {row[0]: row[1] for row in rows}


async def save_rates(tx: Transaction, channel: str, until: Mapping[Tenant, datetime]) -> None:
    await tx.execute(_SAVE_RATES, channel=channel, **_RATES.rows(until.items()))


async def draw(
    db: Database, name: str, *, rate: float, size: float, wanted: int, leave: float = 0
) -> tuple[int, float]:
    """Draw up to `wanted` tokens from a bucket of `size` that gains `rate` a second.

    `leave` tokens stay for others. Gives those drawn, and the seconds until there is one more.
    """
    first = max(0, min(wanted, int(size - leave)))
    [(drawn, left)] = await db.ask(
        _DRAW, name=name, rate=rate, size=size, wanted=wanted, leave=leave, first=first
    )
    return drawn, max(0.0, (leave + 1 - left) / rate)
