"""Why due deliveries wait. No row is touched while a lane is held, so it is worked out on read."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import text

from tidings.config.spec import ProviderEntry
from tidings.config.variables import VARIABLE
from tidings.model import documents
from tidings.model.delivery import Reason
from tidings.model.durations import Rate, parse_rate
from tidings.model.environment import variable
from tidings.model.errors import Invalid
from tidings.model.keys import NO_TENANT, Tenant, fold, unfold
from tidings.model.lanes import SendLane, send_lane
from tidings.model.tenant import EVERY_TENANT, Terms
from tidings.rules.routing import lane_providers
from tidings.rules.ruleset import RuleSet
from tidings.rules.sending import TENANT_PAUSED, no_provider
from tidings.runtime.live import Runtime
from tidings.store import paused_rules, provider_states
from tidings.store.provider_states import Hold, ProviderState

# Hops along the index from each lane to the next.
LANES = """
    WITH RECURSIVE lanes(lane) AS (
        SELECT min(lane) FROM timers
        UNION ALL SELECT (SELECT min(lane) FROM timers WHERE lane > lanes.lane)
        FROM lanes WHERE lane IS NOT NULL)"""
_LANES = text(f"{LANES} SELECT lane FROM lanes WHERE lane IS NOT NULL")
_EMPTY = text("""
    SELECT name, CAST(extract(epoch FROM now() - refilled_at) AS float8) FROM rates
    WHERE split_part(name, chr(31), 1) = ANY(:names) AND (drawn = 0 OR tokens < 1)""")
# Tenants that are paused, and then those that are ahead of a rate, with its channel.
_TENANTS = text("""
    SELECT id, NULL, terms FROM tenants WHERE paused UNION ALL
    SELECT tenant, channel, terms FROM tenant_rates LEFT JOIN tenants ON id = tenant
    WHERE spent_until > now()""")

# Over `deliveries d` and `events e`, with the parameters of `Holds.params` and `:now`.
_DUE = "d.status = 'scheduled' AND d.due_at <= :now"
_HELD_AS = "CAST(:holds AS jsonb) ->> ({})"
# As `Holds.of` looks.
_KEYS = (
    "chr(31) || d.tenant",
    "d.lane || chr(31) || d.tenant",
    "d.lane",
    "d.channel || chr(31) || d.tenant",
)
_HOLD = f"""CASE WHEN e.paused OR d.rule = ANY(CAST(:paused_rules AS text[])) THEN 'paused'
    ELSE coalesce({", ".join(map(_HELD_AS.format, _KEYS))}) END"""
STATUS = f"CASE WHEN {_DUE} AND {_HOLD} IS NULL THEN 'queued' ELSE d.status END"
REASON = f"CASE WHEN {_DUE} THEN {_HOLD} ELSE d.reason END"


@dataclass(frozen=True, slots=True)
class Standing:
    """What holds up each provider, as of `now`."""

    rules: RuleSet
    states: dict[str, ProviderState]
    # The providers whose rate is used up, with that rate.
    spent: Mapping[str, Rate]
    now: datetime

    @classmethod
    async def load(cls, runtime: Runtime) -> "Standing":
        config, db = runtime.config, runtime.db
        rates = {name: rate for name, e in config.providers.items() if (rate := _rate(e, runtime))}
        empty = await db.ask(_EMPTY, names=[f"provider:{name}" for name in rates]) if rates else ()
        # While work waits for a token, its worker is back for one as soon as it is there.
        spent = {
            name: rate
            for bucket, age in empty
            for name in [bucket.removeprefix("provider:")]
            if age < 1 / (rate := rates[unfold(name)[0]]).per_second + 1
        }
        return cls(config.rules, await provider_states.load(db), spent, db.clock.now())

    @property
    def clear(self) -> bool:
        # Lanes of a channel that has been removed are held too.
        return not self.rules.removed.channels and not any(
            map(self.of_provider, {*self.states, *self.spent})
        )

    def of_lane(self, lane: SendLane) -> Hold | None:
        """A lane is held while its channel is paused, or none of its providers can be used."""
        if self.states.get(provider_states.channel_row(lane.channel), ProviderState()).paused:
            return Hold(Reason.PAUSED, provider_states.channel_paused(lane.channel))
        if not self.rules.serves(lane.channel):
            return Hold(Reason.PROVIDER_UNAVAILABLE, no_provider(lane.channel))
        if lane.own and not lane.tenant:
            # Only what holds for any tenant's credential holds the whole lane.
            lane = replace(lane, tenant=EVERY_TENANT)
        holds = []
        for name in lane_providers(self.rules, lane):
            hold, state = self.of_provider(name), provider_states.of(self.states, name)
            # One worker's trouble holds nothing while another can send.
            served = state.served(self.now) and not (state.paused or state.held(self.now))
            if not hold or (served and not state.throttled(self.now)):
                return None
            holds.append(hold)
        # Name what is likely to end first.
        order = (Reason.RATE_LIMITED, Reason.PROVIDER_UNAVAILABLE, Reason.PAUSED)
        reason = min((hold.reason for hold in holds), key=order.index, default=None)
        return Hold(reason, " ".join(hold.detail for hold in holds)) if reason else None

    def of_provider(self, name: str) -> Hold | None:
        if hold := provider_states.of(self.states, name).hold(name, self.now):
            return hold
        if rate := self.spent.get(name):
            detail = f"The provider {unfold(name)[0]} is at its rate of {rate}."
            return Hold(Reason.RATE_LIMITED, detail)
        return None


def _rate(entry: ProviderEntry, runtime: Runtime) -> Rate | None:
    written = entry.raw.get("rate")
    environ = runtime.settings.environ
    with suppress(ValueError, Invalid):
        if written:
            return parse_rate(VARIABLE.sub(lambda found: variable(found[1], environ), written))
    return None


@dataclass(frozen=True, slots=True)
class Holds:
    # By lane. With a tenant folded in: by lane, by channel, or by nothing for all its work.
    by_name: Mapping[str, Hold]
    paused_rules: Sequence[str] = ()

    @classmethod
    async def load(cls, runtime: Runtime) -> "Holds":
        return await cls.under(runtime, await Standing.load(runtime))

    @classmethod
    async def under(cls, runtime: Runtime, standing: Standing) -> "Holds":
        holds = await _of_tenants(runtime)
        rules = [row.name for row in await runtime.db.ask(paused_rules.ALL)]
        if standing.clear:
            return cls(holds, rules)
        troubled = {unfold(name)[1] for name in (*standing.states, *standing.spent)}
        for (name,) in await runtime.db.ask(_LANES):
            if lane := send_lane(name):
                for tenant in troubled | {NO_TENANT} if lane.own else [NO_TENANT]:
                    if hold := standing.of_lane(replace(lane, tenant=tenant)):
                        holds[fold(name, tenant)] = hold
        return cls(holds, rules)

    def of(self, lane: str, tenant: Tenant) -> Hold | None:
        """Why a tenant's due deliveries in a lane wait, if they do."""
        names = fold("", tenant), fold(lane, tenant), lane, fold(lane.partition(".")[0], tenant)
        return next(filter(None, map(self.by_name.get, names)), None)

    def of_tenant(self, lane: str, tenant: Tenant) -> Hold | None:
        """The same, if it is not the whole lane that is held."""
        return self.of(lane, tenant) if tenant and lane not in self.by_name else None

    @property
    def params(self) -> dict[str, Any]:
        reasons = {name: each.reason for name, each in self.by_name.items()}
        return {"holds": documents.dump(reasons), "paused_rules": self.paused_rules}


async def _of_tenants(runtime: Runtime) -> dict[str, Hold]:
    holds, defaults = {}, runtime.config.rules.defaults.tenant
    for tenant, channel, terms in await runtime.db.ask(_TENANTS):
        if channel is None:
            holds[fold("", tenant)] = Hold(Reason.PAUSED, TENANT_PAUSED)
        elif rate := Terms.model_validate(terms or {}).over(defaults).rates.get(channel):
            detail = f"Its tenant is at its {channel} rate of {rate}."
            holds[fold(channel, tenant)] = Hold(Reason.RATE_LIMITED, detail)
    return holds
