"""When each lane next has work, as far as this process knows, and claiming that work fairly."""

import asyncio
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from math import inf
from typing import NamedTuple, Protocol
from uuid import UUID

from sqlalchemy import TextClause

from tidings.db.database import Database
from tidings.db.transaction import Transaction
from tidings.model.keys import Tenant, fold, unfold
from tidings.model.lanes import OWN, Timer
from tidings.scheduler import timers
from tidings.scheduler.shares import Shares
from tidings.scheduler.survey import Survey
from tidings.scheduler.timers import SIGNAL_HORIZON, Ticket

_POLL, _DEAF_POLL, _SLOWEST_POLL = 1.0, 0.1, 5.0
_HORIZON = SIGNAL_HORIZON.total_seconds()
# Covers the rounding of a time on its way through a float.
_SLACK = 0.001
# Turns that a tenant had no timers for are dealt again, up to this many times in all.
_DEALS = 3


class Allowance(NamedTuple):
    weight: float
    # The most that it may claim now, and until when it then rests.
    most: float = inf
    rests_until: float = 0
    # Under a rate: until when that is spent, and the seconds that each timer adds.
    spent_until: float = 0
    interval: float = 0


class Terms(Protocol):
    """What tenants may have. Work without a tenant has a weight of 1 and no limit."""

    async def allow(
        self, tx: Transaction, lane: str, tenants: list[Tenant]
    ) -> Mapping[Tenant, Allowance]: ...

    async def spend(self, tx: Transaction, lane: str, until: Mapping[Tenant, float]) -> None: ...

    async def limit_any(self, tx: Transaction, lane: str, tenants: list[Tenant]) -> bool:
        """Whether one of them is paused or has a rate. This locks nothing."""


class Agenda:
    """Fed by signals, by each claim, and by a survey that makes up for whatever those miss.

    A tenant's earliest time is also where its claim starts to read, which keeps the claim clear of
    the dead rows that an old snapshot leaves at the head of the index. In a lane whose name ends in
    `OWN`, each tenant's part counts as a lane of its own, with the tenant folded into the name.
    """

    def __init__(self, db: Database, terms: Terms | None = None) -> None:
        self._db, self._terms = db, terms
        self._lanes: defaultdict[str, Shares] = defaultdict(Shares)
        # The lanes whose work this process does. What it hears of others is soon forgotten.
        self._served: set[str] = set()
        self._changed: dict[str, asyncio.Event] = {}
        self._watchers: list[Callable[[str], object]] = []
        self._survey, self._survey_took = Survey(), 0.0
        db.signals.subscribe(timers.DUE, self.ring)

    @property
    def behind(self) -> list[str]:
        """The lanes that have tenants, and a timer which nobody has claimed in time."""
        return self._survey.behind

    def watch(self, watcher: Callable[[str], object]) -> None:
        """Call `watcher` with a lane's name each time that it is seen to have timers."""
        self._watchers.append(watcher)

    def ring(self, share: str, due_at: float) -> None:
        """`share` is a lane's name, with the timer's tenant folded in."""
        lane, tenant = unfold(share)
        name = share if lane.endswith(OWN) else lane
        # A later timer is left to the survey, so that idle tenants take no memory.
        near = due_at < self._db.clock.seconds() + _HORIZON
        if near and self._lanes[name].ring(tenant, due_at):
            self._stir(name)
        for watcher in self._watchers if near or name == lane else ():
            watcher(name)

    def wake(self, tenant: Tenant) -> None:
        """End a tenant's rests, since its terms have changed."""
        for name, shares in self._lanes.items():
            if unfold(name)[1] in ("", tenant):
                shares.rest(tenant, 0)
                self._stir(name)

    def charge(self, lane: str, effort: Mapping[Tenant, int]) -> None:
        """Count more than the one that each claimed timer counts."""
        for tenant, count in effort.items():
            self._lanes[lane].charge(tenant, count)

    def is_clear(self, lane: str) -> bool:
        """Whether this process knows of no timer there that is due, or is being claimed."""
        shares = self._lanes.get(lane)
        return not shares or shares.is_clear(self._db.clock.seconds() + _SLACK)

    async def needs_no_turn(self, tx: Transaction, lane: str, new: Iterable[Timer]) -> bool:
        """Whether a claim would give these timers at once, and no others before them."""
        if not self.is_clear(lane):
            return False
        named = list({each.tenant for each in new if each.tenant})
        return not (self._terms and named and await self._terms.limit_any(tx, lane, named))

    def _stir(self, lane: str) -> None:
        if changed := self._changed.get(lane):
            changed.set()

    def _serve(self, lane: str) -> Shares:
        self._served.add(lane)
        (shares := self._lanes[lane]).restore()
        return shares

    async def due(self, lane: str) -> None:
        """Wait until the lane may have a due timer. One task waits on each lane."""
        shares = self._serve(lane)
        changed = self._changed[lane] = asyncio.Event()
        try:
            while (wait := shares.next_at() - self._db.clock.seconds()) > 0:
                changed.clear()
                alarm = asyncio.get_running_loop().call_later(min(wait + _SLACK, 60), changed.set)
                try:
                    await changed.wait()
                finally:
                    alarm.cancel()
        finally:
            del self._changed[lane]

    async def lock(self, tx: Transaction, lane: str, limit: int) -> list[Ticket]:
        """Claim due timers for the length of the transaction, which must move or delete them."""
        return await self._claim(tx, timers.LOCK, lane, limit)

    async def consume(self, tx: Transaction, lane: str, limit: int) -> list[Ticket]:
        """Remove due timers, for the caller to do their work in this transaction."""
        return await self._claim(tx, timers.CONSUME, lane, limit)

    async def lease(self, tx: Transaction, lane: str, limit: int, seconds: float) -> list[Ticket]:
        """Claim due timers for longer than the transaction. Their fences stay."""
        until = tx.now + timedelta(seconds=seconds)
        return await self._claim(tx, timers.LEASE, lane, limit, until=until)

    async def _claim(
        self, tx: Transaction, statement: TextClause, name: str, limit: int, **more: datetime
    ) -> list[Ticket]:
        """The tickets come in the order of their turns, so any first few of them are fair too."""
        shares, tickets = self._serve(name), list[Ticket]()
        tx.after_commit(shares.committed)
        if shares.next_at() == inf:
            shares.ring(unfold(name)[1], 0)

        for deal in range(_DEALS):
            turns, since = shares.deal(limit - len(tickets), tx.now.timestamp(), in_runs=not deal)
            if not turns:
                shares.drained()
                break
            ids = [ticket.id for ticket in tickets]
            found = await self._fill(tx, statement, name, Counter(turns), since, ids, more)
            tickets += [found[tenant].popleft() for tenant in turns if found[tenant]]
            if len(tickets) == limit:
                break
        return tickets

    async def _fill(
        self,
        tx: Transaction,
        statement: TextClause,
        name: str,
        wanted: Mapping[Tenant, int],
        since: Mapping[Tenant, float],
        ids: list[UUID],
        more: Mapping[str, datetime],
    ) -> Mapping[Tenant, deque[Ticket]]:
        shares, lane = self._lanes[name], unfold(name)[0]
        named = [tenant for tenant in wanted if tenant]
        allowed = await self._terms.allow(tx, lane, named) if self._terms and named else {}
        quotas = dict(wanted) | {t: int(min(wanted[t], a.most)) for t, a in allowed.items()}
        rows = await tx.rows(
            statement,
            lane=lane,
            tenants=list(quotas),
            quotas=list(quotas.values()),
            since=[datetime.fromtimestamp(max(since[each] - _SLACK, 0), UTC) for each in quotas],
            ids=ids,
            now=tx.now,
            **more,
        )
        found = {tenant: deque[Ticket]() for tenant in quotas}
        last, following = dict[Tenant, datetime](), dict[Tenant, datetime | None]()
        for id, fence, due_at, tenant in rows:
            if id is None:
                following[tenant] = due_at
            else:
                found[tenant].append(Ticket(id, fence, tenant))
                last[tenant] = due_at

        for tenant, quota in quotas.items():
            count = len(found[tenant])
            if allowance := allowed.get(tenant):
                shares.weigh(tenant, allowance.weight)
                if count >= allowance.most:
                    shares.rest(tenant, allowance.rests_until)
            shares.charge(tenant, count)
            if not quota:
                shares.ring(tenant, since[tenant])
            elif due_at := last[tenant] if count == quota else following[tenant]:
                self.ring(fold(lane, tenant), due_at.timestamp())
        rated = {
            t: a.spent_until + a.interval * len(found[t]) for t, a in allowed.items() if a.interval
        }
        if self._terms and rated:
            await self._terms.spend(tx, lane, rated)
        return found

    async def survey(self) -> None:
        started = time.monotonic()
        async with self._db.transaction() as tx:
            found = await self._survey.take(tx)
        self._survey_took = time.monotonic() - started
        for name, shares in list(self._lanes.items()):
            used = name in self._served and shares.tidy(tx.now.timestamp())
            if not used and name not in self._changed:
                del self._lanes[name]
                self._served.discard(name)
        for lane, tenant, due_at, _ in found:
            self.ring(fold(lane, tenant), due_at.timestamp())

    async def until_survey(self) -> None:
        poll = _POLL if self._db.signals.heard else _DEAF_POLL
        # Under an old snapshot the survey wades through dead rows, so it is done less often.
        await asyncio.sleep(min(max(poll, 10 * self._survey_took), _SLOWEST_POLL))
