"""What each tenant may claim now: its weight, its pause and its rates."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime
from math import floor

from tidings.db.transaction import Transaction
from tidings.model.delivery import Priority
from tidings.model.durations import Rate
from tidings.model.keys import Tenant
from tidings.model.lanes import send_lane
from tidings.model.tenant import NO_TERMS, Terms
from tidings.runtime.live import Runtime
from tidings.scheduler.agenda import Agenda, Allowance
from tidings.store import limits, tenants

# Seconds for which terms are remembered, and for which a rest lasts at most, if no signal comes.
_FRESH, LONGEST_REST = 1.0, 3.0
# A tenant may run this many seconds ahead of its rate, which bounds any burst above it.
_BURST = 0.2
_UNSTORED = NO_TERMS, False


def fair_agenda(runtime: Runtime) -> Agenda:
    terms = LiveTerms(runtime)
    agenda = Agenda(runtime.db, terms)

    def changed(id: str, _: float) -> None:
        terms.forget(Tenant(id))
        agenda.wake(Tenant(id))

    runtime.db.signals.subscribe(tenants.CHANGED, changed)
    return agenda


class LiveTerms:
    """Only tenants that have due work are read, so idle ones cost nothing."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._known: dict[Tenant, tuple[Terms, bool]] = {}
        self._known_since = 0.0

    def forget(self, tenant: Tenant) -> None:
        self._known.pop(tenant, None)

    async def allow(self, tx: Transaction, lane: str, ids: list[Tenant]) -> dict[Tenant, Allowance]:
        sending, now = send_lane(lane), tx.now.timestamp()
        defaults = self._runtime.config.rules.defaults.tenant
        allowed, rates = {}, {}
        for id, (own, paused) in (await self._read(tx, ids)).items():
            terms = own.over(defaults)
            allowed[id] = Allowance(terms.weight or 1)
            if sending and paused:
                allowed[id] = allowed[id]._replace(most=0, rests_until=now + LONGEST_REST)
            elif sending and (rate := terms.rates.get(sending.channel)):
                rates[id] = rate
        if sending and rates:
            critical = sending.priority is Priority.CRITICAL
            for id, until in (await limits.lock_rates(tx, sending.channel, rates)).items():
                spent = until.timestamp()
                allowed[id] = at_rate(allowed[id].weight, rates[id], spent, now, critical=critical)
        return allowed

    async def spend(self, tx: Transaction, lane: str, until: Mapping[Tenant, float]) -> None:
        sending = send_lane(lane)
        assert sending
        times = {id: datetime.fromtimestamp(at, UTC) for id, at in until.items()}
        await limits.save_rates(tx, sending.channel, times)

    async def limit_any(self, tx: Transaction, lane: str, ids: list[Tenant]) -> bool:
        sending, defaults = send_lane(lane), self._runtime.config.rules.defaults.tenant
        assert sending
        return any(
            paused or sending.channel in own.over(defaults).rates
            for own, paused in (await self._read(tx, ids)).values()
        )

    async def _read(self, tx: Transaction, ids: list[Tenant]) -> dict[Tenant, tuple[Terms, bool]]:
        if time.monotonic() - self._known_since > _FRESH:
            self._known, self._known_since = {}, time.monotonic()
        found = {id: known for id in ids if (known := self._known.get(id))}
        if unread := [id for id in ids if id not in found]:
            read = dict.fromkeys(unread, _UNSTORED) | await tenants.terms(tx, unread)
            self._known |= read
            found |= read
        return found


def at_rate(
    weight: float, rate: Rate, spent_until: float, now: float, *, critical: bool
) -> Allowance:
    """Critical work may run further ahead, so it finds room however busy the other lanes are."""
    interval = 1 / rate.per_second
    furthest = _BURST + max(interval, _BURST)
    # What was spent under a slower rate must not hold up a faster one.
    spent_until = min(max(spent_until, now), now + furthest + interval)
    ahead = furthest if critical else _BURST
    most = max(floor((now + ahead - spent_until) / interval + 1e-6) + 1, 0)
    rest = spent_until + most * interval - ahead - now
    return Allowance(
        weight, most, now + min(max(rest, _BURST / 4), LONGEST_REST), spent_until, interval
    )
