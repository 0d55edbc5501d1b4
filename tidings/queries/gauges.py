"""The installation's gauges, read from the database when Prometheus asks and at no other time."""

import asyncio
import time
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from decimal import Decimal
from typing import Any

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import text

from tidings.engine.budgets import minute_of
from tidings.model.delivery import Channel, Reason
from tidings.model.errors import ServiceUnavailable
from tidings.model.keys import unfold
from tidings.model.lanes import Work, send_lane
from tidings.queries import backlogs, mailboxes
from tidings.queries.backlogs import MOST_COUNTED
from tidings.queries.holds import Holds, Standing
from tidings.queries.status import DEAD_WORK
from tidings.runtime.live import Runtime
from tidings.store.provider_states import ProviderState

# `/metrics` takes no key, so however often it is asked, the database is asked this seldom.
_FRESH = 1.0
# Well inside Prometheus's timeout: the process's own counters must get out during an outage.
_PATIENCE = 4.0
_HOLDING = (Reason.PAUSED, Reason.RATE_LIMITED, Reason.PROVIDER_UNAVAILABLE)

_DEAD = text(f"""
    SELECT count(*) FROM (
        SELECT FROM deliveries WHERE trouble = 'dead' LIMIT {MOST_COUNTED}) AS d""")
_SPEND = text("""
    SELECT provider, sum(amount) AS amount FROM spend
    WHERE channel = ANY(:channels) AND minute >= :since GROUP BY 1""")


class Gauges(Collector):
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._read: list[Metric] = []
        self._read_at = float("-inf")
        self._reading = asyncio.Lock()

    async def refresh(self) -> None:
        async with self._reading:
            if time.monotonic() - self._read_at < _FRESH:
                return
            try:
                async with asyncio.timeout(_PATIENCE):
                    self._read = await _read(self._runtime)
            except (ServiceUnavailable, TimeoutError):
                # No value is better than an old one.
                self._read = []
            self._read_at = time.monotonic()

    def collect(self) -> Iterator[Metric]:
        yield _single("database_up", "Whether this scrape read the database", bool(self._read))
        yield from self._read


async def _read(runtime: Runtime) -> list[Metric]:
    config, standing = runtime.config, await Standing.load(runtime)
    holds = await Holds.under(runtime, standing)
    budgets = {name: each.budget for name, each in config.rules.channels.items() if each.budget}
    async with runtime.db.read(_PATIENCE) as tx:

        async def spend(channels: Iterable[str], per: timedelta) -> dict[str, Decimal]:
            since = minute_of(tx.now - per)
            rows = await tx.rows(_SPEND, channels=list(channels), since=since)
            return {row.provider: row.amount for row in rows}

        lanes = await backlogs.by_lane(tx, runtime.settings.lease, count_later=False)
        # One customer's trouble is no reason to wake the operator.
        lanes = await backlogs.without_held_tenants(tx, lanes, holds)
        dead = await tx.value(_DEAD)
        dead_work = sum(count for _, _, count in await tx.rows(DEAD_WORK))
        daily = await spend(Channel, timedelta(days=1))
        spent = {name: sum((await spend([name], b.per)).values()) for name, b in budgets.items()}
    # A lane that is always there, so that these gauges are too.
    due, ages = {Work.PLAN.lane(): 0}, {Work.PLAN.lane(): 0.0}
    for each in lanes:
        family = each.lane.partition("@")[0]
        due[family] = due.get(family, 0) + each.due
        age = (tx.now - (each.oldest_due_at or tx.now)).total_seconds()
        ages[family] = max(ages.get(family, 0.0), age)
    held = {name: bool((lane := send_lane(name)) and standing.of_lane(lane)) for name in due}
    states = {name: standing.states.get(name, ProviderState()) for name in config.providers}
    broken = {
        name: state.unavailable(tx.now) or state.held(tx.now) for name, state in states.items()
    }
    paused = {name: state.paused for name, state in states.items()}
    daily = {name: daily.get(name, Decimal(0)) for name in states}
    holding = {(unfold(name)[1], hold.reason) for name, hold in holds.by_name.items()}
    tenants = {why: sum(1 for id, each in holding if id and each is why) for why in _HOLDING}
    boxes = {n: not e.trouble for n, e in (await mailboxes.by_provider(runtime)).items()}
    allowed = {name: budget.amount for name, budget in budgets.items()}
    return [
        _by("lane", "backlog", "Timers that are due", due),
        _by("lane", "oldest_due_seconds", "How long the oldest due timer has waited", ages),
        _by("lane", "lane_held", "Whether a pause, a rate or a breaker holds it", held),
        _by("reason", "tenants_held", "Tenants some of whose work is held", tenants),
        _single("dead_letters", "Deliveries that are dead", dead),
        _single("dead_work", "Other work that failed at every try", dead_work),
        _by("provider", "provider_breaker_open", "Whether any worker's breaker is open", broken),
        _by("provider", "provider_paused", "Whether an operator has paused it", paused),
        _by("provider", "bounce_mailbox_up", "Whether its latest reading went well", boxes),
        _single("rules_paused", "Rules that an operator has paused", len(holds.paused_rules)),
        _by("provider", "provider_spend", "Spent in the last 24 hours", daily),
        _by("channel", "budget_spent", "Spent in the budget's period", spent),
        _by("channel", "budget_amount", "What the budget allows", allowed),
    ]


def _single(name: str, about: str, value: float) -> Metric:
    return GaugeMetricFamily(f"tidings_{name}", about, value=float(value))


def _by(label: str, name: str, about: str, values: Mapping[Any, float | Decimal]) -> Metric:
    family = GaugeMetricFamily(f"tidings_{name}", about, labels=[label])
    for key, value in values.items():
        family.add_metric([key], float(value))
    return family
