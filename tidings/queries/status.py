"""How the installation is doing: backlogs, providers, spend and dead letters."""

from datetime import date, datetime
from typing import Literal

from pydantic import Field
from sqlalchemy import text

from tidings.model.delivery import Channel, Reason
from tidings.model.errors import NotFound
from tidings.model.keys import Tenant
from tidings.model.lanes import Work, send_lane
from tidings.model.paging import View
from tidings.queries import backlogs, mailboxes
from tidings.queries.backlogs import MOST_COUNTED
from tidings.queries.dead_work import TOLD
from tidings.queries.event_names import in_tenant
from tidings.queries.holds import Standing
from tidings.queries.mailboxes import MailboxStatus
from tidings.runtime.live import Runtime
from tidings.store import paused_rules, provider_states
from tidings.store.provider_states import ProviderState

_SPEND_DAYS = 30


class LaneStatus(View):
    lane: str
    due: int
    later: int = Field(description="Not due yet, or being sent now. Internal timers are left out.")
    oldest_due_at: datetime | None
    reason: Reason | None = Field(description="Why the whole lane waits, if it does.")
    detail: str | None


class DaySpend(View):
    day: date = Field(description="In UTC.")
    amount: float


class ProviderStatus(View):
    name: str
    type: str
    channel: Channel
    per_tenant: list[str] = Field(
        description="The keys that tenants supply. Each one's credential has a state of its own."
    )
    state: Literal["ok", "paused", "rate_limited", "unavailable"]
    detail: str | None
    spend: list[DaySpend] = Field(description=f"The last {_SPEND_DAYS} days, latest first.")
    bounces: MailboxStatus | None = Field(description="Its bounce mailbox, if it has one.")


class ChannelStatus(View):
    name: Channel
    paused: bool
    providers: list[str]


class PausedRule(View):
    name: str
    paused_at: datetime


class DeadLetters(View):
    reason: Reason | None
    rule: str
    channel: Channel
    count: int
    detail: str | None = Field(description="That of the latest.")


class DeadWorkCount(View):
    lane: str
    cause: str
    count: int


class SystemStatus(View):
    now: datetime
    config_version: int
    upgrade_finished: bool = Field(description="False until `tidings migrate --finish` is run.")
    count_limit: int = Field(description="A count that reaches this may be higher.")
    lanes: list[LaneStatus]
    providers: list[ProviderStatus]
    channels: list[ChannelStatus]
    paused_rules: list[PausedRule]
    dead: list[DeadLetters]
    dead_work: list[DeadWorkCount] = Field(description="Other work that Tidings gave up on.")


_SPEND = text(f"""
    WITH days AS MATERIALIZED (
        SELECT provider, date_bin('1 day', minute, 'epoch') AS day, sum(amount) FROM spend
        WHERE minute >= date_trunc('day', now(), 'UTC') - interval '{_SPEND_DAYS - 1} days'
        GROUP BY 1, 2)
    SELECT provider, CAST(day AT TIME ZONE 'UTC' AS date), sum FROM days ORDER BY 2 DESC""")
_DEAD = f"""
    SELECT reason, rule, channel, count,
        (SELECT detail FROM deliveries WHERE id = CAST(latest AS uuid)) AS detail
    FROM (
        SELECT reason, rule, channel, count(*), max(CAST(id AS text) COLLATE "C") AS latest FROM (
            SELECT id, reason, rule, channel FROM deliveries WHERE trouble = 'dead' AND {{}}
            ORDER BY id DESC LIMIT {MOST_COUNTED}) AS dead
        GROUP BY 1, 2, 3) AS causes
    ORDER BY 4 DESC, 1, 2, 3 LIMIT 100"""
DEAD_WORK = text(f"""
    SELECT death ->> 'lane' AS lane, death ->> 'cause' AS cause, count(*)
    FROM (SELECT death FROM {TOLD} LIMIT {MOST_COUNTED}) AS dead
    GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2""")
STATES: dict[Reason | None, Literal["ok", "paused", "rate_limited", "unavailable"]] = {
    None: "ok",
    Reason.PAUSED: "paused",
    Reason.RATE_LIMITED: "rate_limited",
    Reason.PROVIDER_UNAVAILABLE: "unavailable",
}


async def overview(runtime: Runtime) -> SystemStatus:
    standing = await Standing.load(runtime)
    async with runtime.db.read() as tx:
        found = await backlogs.by_lane(tx, runtime.settings.lease)
        paused = await paused_rules.load(tx)
        dead_work = [DeadWorkCount(**row._asdict()) for row in await tx.rows(DEAD_WORK)]
    lanes = [
        LaneStatus(
            lane=name,
            due=due,
            later=later,
            oldest_due_at=oldest,
            reason=hold.reason if hold else None,
            detail=hold.detail if hold else None,
        )
        for name, due, later, oldest, _ in found
        if (due or later) and not name.startswith((Work.CHORE, Work.MAILBOX))
        for lane in [send_lane(name)]
        for hold in [lane and standing.of_lane(lane)]
    ]
    return SystemStatus(
        now=tx.now,
        config_version=runtime.config.version,
        upgrade_finished=await runtime.gate.refresh(),
        count_limit=MOST_COUNTED,
        lanes=lanes,
        providers=await _providers(runtime, standing),
        channels=[
            _channel(runtime, standing.states, each) for each in runtime.config.rules.known_channels
        ],
        paused_rules=[PausedRule(name=name, paused_at=at) for name, at in paused.items()],
        dead=await dead_letters(runtime),
        dead_work=dead_work,
    )


async def dead_letters(runtime: Runtime, tenant: Tenant | None = None) -> list[DeadLetters]:
    statement = text(_DEAD.format(in_tenant("deliveries", tenant)))
    async with runtime.db.read() as tx:
        return [DeadLetters(**row._asdict()) for row in await tx.rows(statement, tenant=tenant)]


async def providers(runtime: Runtime) -> list[ProviderStatus]:
    return await _providers(runtime, await Standing.load(runtime))


async def _providers(runtime: Runtime, standing: Standing) -> list[ProviderStatus]:
    spend, bounces = await runtime.db.ask(_SPEND), await mailboxes.by_provider(runtime)
    return [
        ProviderStatus(
            name=name,
            type=entry.type,
            channel=entry.adapter.channel,
            per_tenant=list(entry.per_tenant),
            state=STATES[hold.reason if hold else None],
            detail=hold.detail if hold else None,
            spend=[DaySpend(day=day, amount=amount) for of, day, amount in spend if of == name],
            bounces=bounces.get(name),
        )
        for name, entry in runtime.config.providers.items()
        for hold in [standing.of_provider(name)]
    ]


async def provider(runtime: Runtime, name: str) -> ProviderStatus:
    for each in await providers(runtime):
        if each.name == name:
            return each
    raise NotFound(f"The provider {name!r} has just left the config.")


async def channel(runtime: Runtime, name: Channel) -> ChannelStatus:
    return _channel(runtime, await provider_states.load(runtime.db), name)


def _channel(runtime: Runtime, states: dict[str, ProviderState], channel: Channel) -> ChannelStatus:
    state = states.get(provider_states.channel_row(channel), ProviderState())
    names = runtime.config.rules.channel(channel).every_provider
    return ChannelStatus(name=channel, paused=state.paused, providers=list(names))
