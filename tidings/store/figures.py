"""Figures. Each batch appends one row of changes, and a scheduler folds those into the totals.

A change commits with the delivery that it counts, and readers add those that are not folded yet.
"""

from datetime import date
from typing import Any

from sqlalchemy import text

from tidings.db.transaction import Transaction
from tidings.model import documents
from tidings.model.figures import Counts
from tidings.model.keys import Tenant
from tidings.model.tenant import EVERY_TENANT

# A part of a WITH. It rides on a statement that the batch makes anyway, and so costs no round trip.
CHANGE = """figured AS (
    INSERT INTO figure_changes (changes)
    SELECT CAST(:figures AS json) WHERE CAST(:figures AS json) IS NOT NULL)"""
_ADD = text(f"WITH {CHANGE} SELECT")

_REST = "day, rule, step, template, category, channel, provider, measure"
_UPSERT = f"""ON CONFLICT (tenant, {_REST})
    DO UPDATE SET amount = figures.amount + excluded.amount"""
_FOLDED_AT_ONCE, _ROWS_AT_ONCE = 200, 2000


def _unpacked(changes: str) -> str:
    """Rows like those of `figures`, from a table like `figure_changes`.

    With many tenants most changes are alike, and taking one apart costs more than counting it.
    """
    return f"""
        SELECT owner AS tenant, DATE '1970-01-01' + CAST(c ->> 1 AS integer) AS day,
            c ->> 2 AS rule, CAST(c ->> 3 AS integer) AS step, c ->> 4 AS template,
            c ->> 5 AS category, c ->> 6 AS channel, c ->> 7 AS provider, c ->> 8 AS measure,
            CAST(c ->> 9 AS numeric) * times AS amount
        FROM (
            SELECT c, count(*) AS times
            FROM {changes}, jsonb_array_elements(CAST(changes AS jsonb)) AS c GROUP BY c) AS alike,
            unnest(ARRAY[c ->> 0, '{EVERY_TENANT}']) AS owner"""


# For a FROM. One statement sees each change either folded or not.
ALL = f"""(
    SELECT tenant, {_REST}, amount FROM figures
    UNION ALL {_unpacked("figure_changes")}) AS figure"""

_FOLD = text(f"""
    WITH taken AS (
        DELETE FROM figure_changes WHERE number = ANY(ARRAY(
            SELECT number FROM figure_changes ORDER BY number LIMIT {_FOLDED_AT_ONCE}))
        RETURNING changes),
    added AS (
        INSERT INTO figures SELECT tenant, {_REST}, sum(amount) FROM ({_unpacked("taken")}) AS each
        GROUP BY tenant, {_REST} ORDER BY tenant, {_REST} {_UPSERT})
    SELECT count(*) FROM taken""")
# Whatever changes the totals takes its turn.
_TURN, _TRY_TURN = (
    text(f"SELECT {lock}(hashtext('tidings.figures'))")
    for lock in ("pg_advisory_xact_lock", "pg_try_advisory_xact_lock")
)
_UNNAME = text(f"""
    WITH gone AS (
        DELETE FROM figures WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM figures WHERE tenant = :tenant AND day >= :since AND day < :before
            ORDER BY day DESC LIMIT {_ROWS_AT_ONCE}))
        RETURNING {_REST}, amount)
    INSERT INTO figures SELECT '', * FROM gone {_UPSERT}""")
_DROP_OLD = text(f"""
    DELETE FROM figures WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM figures
        WHERE day < CAST(CAST(:today AS date) - interval '13 months' AS date)
        ORDER BY day LIMIT {_ROWS_AT_ONCE}))""")


def change(counts: Counts) -> dict[str, Any]:
    """The parameter of `CHANGE`. This empties `counts`, so they ride on one statement only."""
    rows = [(*figure, amount) for figure, amount in counts.items()]
    counts.clear()
    return {"figures": documents.dump(rows) if rows else None}


async def add(tx: Transaction, counts: Counts) -> None:
    """For those that have found no statement to ride on."""
    if counts:
        await tx.execute(_ADD, **change(counts))


async def try_turn(tx: Transaction) -> bool:
    """False if another transaction is changing the totals."""
    return bool(await tx.value(_TRY_TURN))


async def fold(tx: Transaction) -> bool:
    """True if there may be more."""
    return bool(await tx.value(_FOLD) == _FOLDED_AT_ONCE)


async def unname(
    tx: Transaction, tenant: Tenant, *, since: date = date.min, before: date = date.max
) -> bool:
    """Count a page of a tenant's figures, latest first, as nobody's. True if it found any."""
    await tx.execute(_TURN)
    while await fold(tx):
        pass
    return bool(await tx.execute(_UNNAME, tenant=tenant, since=since, before=before))


async def drop_old(tx: Transaction) -> bool:
    """True if there may be more."""
    return await tx.execute(_DROP_OLD, today=tx.now.date()) == _ROWS_AT_ONCE
