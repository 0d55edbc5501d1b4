"""What the live config would make of an event."""

import asyncio
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from tidings.model import addresses
from tidings.model.broadcast import Topic
from tidings.model.delivery import Channel, Priority, Reason, Status
from tidings.model.errors import Invalid, inside
from tidings.model.event import EventIn, read_event
from tidings.model.fields import Instant, Model, Name, validate
from tidings.model.keyring import Keyring
from tidings.model.keys import NO_TENANT, Member
from tidings.model.links import Links
from tidings.model.paging import View
from tidings.model.recipient import Recipient, addresses_of
from tidings.model.run import Why
from tidings.queries.deliveries import ContentView
from tidings.simulation import simulate as simulation
from tidings.store import members, recipients, suppressions, tenants, topics
from tidings.web.routing import READ, Live, api_router, json_body

router = api_router("events")

_MEMBERS = 100


class SimulationIn(Model):
    event: EventIn
    at: Instant | None = Field(default=None, description="When it is sent. The default is now.")
    sources: dict[Name, dict[str, Any]] = Field(
        default_factory=dict, description="What each source answers. None is called."
    )


class _Unread(Model):
    event: dict[str, Any]
    at: Instant | None = None
    sources: dict[Name, dict[str, Any]] = Field(default_factory=dict)


class ForecastDelivery(View):
    recipient: str | None
    tenant: str | None
    rule: str
    category: str
    channel: Channel
    address: str | None
    priority: Priority
    provider: str | None
    due_at: datetime
    status: Status
    reason: Reason | None
    detail: str | None
    content: ContentView | None


class ForecastDecision(View):
    rule: str | None
    recipient: str | None
    reason: Why
    detail: str


class Forecast(View):
    rules: list[str]
    deliveries: list[ForecastDelivery]
    decisions: list[ForecastDecision]


@router.post("/simulate", dependencies=[READ])
async def simulate(
    body: Annotated[dict[str, Any], json_body(SimulationIn, raw=True)], runtime: Live
) -> Forecast:
    """Stores and sends nothing. Topics are stood for by their first 100 members."""
    given, config = validate(_Unread, body), runtime.config
    try:
        event = read_event(given.event, config.rules.defaults.region)
        tenant = event.tenant or NO_TENANT
        async with runtime.db.read() as tx:
            named = [each for each in (event.actor, *(event.to or ())) if each]
            listed = {
                name: await topics.page(tx, Topic(name, tenant), "", _MEMBERS)
                for name in event.topic or ()
            }
            first = set(sorted(set().union(*listed.values()))[:_MEMBERS])
            ids = sorted(first | {each.id for each in named if each.id is not None})
            known = await recipients.load(tx, ids)
            layers = await members.layers(tx, [Member(tenant, id) for id in known])
            account = (await tenants.accounts(tx, [tenant]))[tenant]
            profiles = [each.profile for each in known.values()]
            profiles += [profile for profile, _ in layers.values()]
            profiles += [each.model_dump() for each in event.to or ()]
            held = {address for profile in profiles for address in _addresses(profile)}
            scopes = await suppressions.scopes(tx, runtime.keyring, held)
        forecast = await asyncio.to_thread(
            simulation.simulate,
            config,
            event,
            given.at or tx.now,
            {id: known.get(id) or Recipient(id) for id in ids},
            # Working links would let a key that can only read change anybody's preferences.
            Links(runtime.settings.public_url, Keyring(b"simulation")),
            topics={name: sorted(first.intersection(some)) for name, some in listed.items()},
            account=account,
            layers=layers,
            suppressions={addresses.canonical(each): found for each, found in scopes.items()},
            sources=given.sources,
            only_to=runtime.settings.only_to,
        )
    except Invalid as error:
        raise inside("event", error) from None
    return Forecast(**forecast)


def _addresses(profile: Mapping[str, Any]) -> Iterator[str]:
    yield from (address for _, address in addresses_of(profile))
    if once := profile.get("address"):
        yield from _addresses(once)
