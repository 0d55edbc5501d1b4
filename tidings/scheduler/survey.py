"""Finding the timers that no signal has told of, without reading every tenant each time."""

import time
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import text

from tidings.db.transaction import Transaction
from tidings.model.keys import Tenant
from tidings.scheduler.timers import SHARE

_LANES = "unnest(CAST(:lanes AS text[])) AS given(name)"
# Two index descents for each lane, however many timers wait.
_HEADS = text(f"""
    WITH RECURSIVE heads(name, owner, due_at) AS (
        (SELECT lane, tenant, due_at FROM timers ORDER BY lane, due_at LIMIT 1)
        UNION ALL
        SELECT following.* FROM heads, LATERAL (
            SELECT lane, tenant, due_at FROM timers WHERE lane > name ORDER BY lane, due_at LIMIT 1
        ) AS following)
    SELECT *, owner <> '' OR coalesce((
        SELECT true FROM timers WHERE {SHARE} > name || chr(31) AND {SHARE} < name || chr(32)
        ORDER BY {SHARE} LIMIT 1), false)
    FROM heads""")
_BETWEEN = text(f"""
    SELECT name, found.* FROM {_LANES}, LATERAL (
        SELECT tenant, min(due_at) FROM timers
        WHERE lane = name AND due_at > :since AND due_at <= :until GROUP BY 1) AS found""")
# One descent for each tenant that has a timer in these lanes.
_EACH = text(f"""
    WITH RECURSIVE shares(name, owner, due_at) AS (
        SELECT name, first.* FROM {_LANES}, LATERAL (
            SELECT tenant, due_at FROM timers
            WHERE {SHARE} >= name || chr(31) AND {SHARE} < name || chr(32)
            ORDER BY {SHARE}, due_at LIMIT 1) AS first
        UNION ALL
        SELECT name, following.* FROM shares, LATERAL (
            SELECT tenant, due_at FROM timers
            WHERE {SHARE} > name || chr(31) || owner AND {SHARE} < name || chr(32)
            ORDER BY {SHARE}, due_at LIMIT 1) AS following)
    SELECT * FROM shares WHERE due_at <= :until""")
# A timer may commit this long after its due time and still be found by the next survey.
_BEHIND, _AHEAD = timedelta(seconds=1), timedelta(seconds=2)
# In seconds, and as a multiple of what reading them took.
_BETWEEN_COUNTS, _THRIFT = 3.0, 100


class Head(NamedTuple):
    """The earliest timer of a lane, or of one tenant in it."""

    lane: str
    tenant: Tenant
    due_at: datetime
    # Whether the lane has any tenant's timers.
    shared: bool = True


async def heads(tx: Transaction) -> list[Head]:
    """One for every lane that has a timer."""
    return [Head(*row) for row in await tx.rows(_HEADS)]


async def each_tenant(tx: Transaction, lanes: Collection[str], until: datetime) -> list[Head]:
    """One for every tenant with a timer in these lanes that is due by then."""
    return [Head(*row) for row in await tx.rows(_EACH, lanes=list(lanes), until=until)]


class Survey:
    """A lane's head hides its other tenants. Those are found as their times come near.

    What that misses is overdue by then, and so is its lane's head. Only in such a lane, and only
    now and then, is every tenant read.
    """

    def __init__(self) -> None:
        self._since: datetime | None = None
        self._count_at = 0.0
        # The lanes that have tenants, and a timer which nobody has claimed in time.
        self.behind: list[str] = []

    async def take(self, tx: Transaction) -> list[Head]:
        found, until = await heads(tx), tx.now + _AHEAD
        near = [each.lane for each in found if each.shared and each.due_at <= until]
        self.behind = [e.lane for e in found if e.shared and e.due_at <= tx.now - _BEHIND]
        if near:
            since = (self._since or tx.now) - _BEHIND
            rows = await tx.rows(_BETWEEN, lanes=near, since=since, until=until)
            found += [Head(*row) for row in rows]
        if self.behind and (began := time.monotonic()) >= self._count_at:
            found += await each_tenant(tx, self.behind, until)
            self._count_at = began + max(_BETWEEN_COUNTS, (time.monotonic() - began) * _THRIFT)
        self._since = tx.now
        return found
