"""Why due deliveries wait. No row is touched while a lane is held, so it is worked out on read."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import text

from tidings.config.runtime import Runtime
from tidings.model.delivery import Reason
from tidings.model.lanes import SendLane, send_lane
from tidings.model.times import format_instant
from tidings.rules.routing import lane_providers
from tidings.rules.ruleset import RuleSet
from tidings.store import provider_states
from tidings.store.provider_states import ProviderState

# Hops along the index from each lane to the next.
LANES = """
    WITH RECURSIVE lanes(lane) AS (
        SELECT min(lane) FROM timers
        UNION ALL SELECT (SELECT min(lane) FROM timers WHERE lane > lanes.lane)
        FROM lanes WHERE lane IS NOT NULL)"""
_LANES = text(f"{LANES} SELECT lane FROM lanes WHERE lane IS NOT NULL")

# Over `deliveries d` and `events e`, with the parameters of `Holds.params` and `:now`.
_DUE = "d.status = 'scheduled' AND d.due_at <= :now"
_HOLD = """CASE WHEN e.paused THEN 'paused'
    ELSE (CAST(:hold_reasons AS text[]))[array_position(CAST(:held_lanes AS text[]), d.lane)] END"""
STATUS = f"CASE WHEN {_DUE} AND {_HOLD} IS NULL THEN 'queued' ELSE d.status END"
REASON = f"CASE WHEN {_DUE} THEN {_HOLD} ELSE d.reason END"


@dataclass(frozen=True, slots=True)
class Hold:
    reason: Reason
    detail: str


@dataclass(frozen=True, slots=True)
class Holds:
    by_lane: Mapping[str, Hold]

    @classmethod
    async def load(cls, runtime: Runtime) -> "Holds":
        states, now = await provider_states.load(runtime.db), runtime.db.clock.now()
        if not any(s.paused or s.throttled(now) or s.unavailable(now) for s in states.values()):
            return cls({})
        lanes = {name: send_lane(name) for (name,) in await runtime.db.ask(_LANES)}
        rules = runtime.config.rules
        holds = {name: lane and hold_on(lane, rules, states, now) for name, lane in lanes.items()}
        return cls({name: hold for name, hold in holds.items() if hold})

    @property
    def params(self) -> dict[str, Any]:
        reasons = [hold.reason.value for hold in self.by_lane.values()]
        return {"held_lanes": list(self.by_lane), "hold_reasons": reasons}


def hold_on(
    lane: SendLane, rules: RuleSet, states: Mapping[str, ProviderState], now: datetime
) -> Hold | None:
    """A lane is held while its channel is paused, or none of its providers can be used."""
    if states.get(provider_states.channel_row(lane.channel), ProviderState()).paused:
        return Hold(Reason.PAUSED, f"An operator has paused the {lane.channel} channel.")
    names = lane_providers(rules, lane)
    holds = [hold for name in names if (hold := provider_hold(name, states.get(name), now))]
    if not holds or len(holds) < len(names):
        return None
    # Name what is likely to end first.
    order = (Reason.RATE_LIMITED, Reason.PROVIDER_UNAVAILABLE, Reason.PAUSED)
    reason = min((hold.reason for hold in holds), key=order.index)
    return Hold(reason, " ".join(hold.detail for hold in holds))


def provider_hold(name: str, state: ProviderState | None, now: datetime) -> Hold | None:
    if state is None:
        return None
    if state.paused:
        return Hold(Reason.PAUSED, f"An operator has paused the provider {name}.")
    if state.unavailable(now):
        detail = f"The provider {name} is unavailable. {state.detail or ''}".strip()
        return Hold(Reason.PROVIDER_UNAVAILABLE, detail)
    if state.throttled_until and state.throttled(now):
        until = format_instant(state.throttled_until.replace(microsecond=0))
        return Hold(Reason.RATE_LIMITED, f"The provider {name} asked us to wait until {until}.")
    return None
