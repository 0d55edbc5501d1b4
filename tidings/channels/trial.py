"""One real message, to try a provider's credentials or a template. It makes no delivery."""

from dataclasses import replace
from functools import partial
from math import ceil
from typing import Any, Literal, assert_never

from pydantic import Field

from tidings.channels.calls import call
from tidings.channels.pausing import check_provider
from tidings.config.content_scope import categories_of
from tidings.model import addresses
from tidings.model.consent import ALL, in_force
from tidings.model.content import Content
from tidings.model.delivery import Channel
from tidings.model.documents import storable
from tidings.model.errors import Conflict, Invalid, NotFound, TooSoon
from tidings.model.ids import new_id
from tidings.model.keys import NO_TENANT, Tenant, fold
from tidings.model.outcomes import Accepted, Outcome, Refused, Throttled, Unavailable, Unknown
from tidings.model.paging import View
from tidings.model.recipient import Recipient
from tidings.providers.base import Message
from tidings.rules import sending
from tidings.rules.routing import providers_for
from tidings.rules.ruleset import RuleSet
from tidings.rules.steps import DEFAULT_CATEGORY
from tidings.runtime.live import Runtime
from tidings.store import credentials, limits, provider_states, suppressions
from tidings.store.api_keys import ApiKey, Scope
from tidings.tenants.credentials import entry_of

_CONTENT = Content(title="A test from Tidings", body="This provider works")
# Those whose addresses a person can type. A webhook would be signed, and act on an application.
_TESTABLE = (Channel.EMAIL, Channel.SMS, Channel.WHATSAPP)
_TESTS_AN_HOUR = 20


class Trial(View):
    outcome: Literal["accepted", "refused", "unavailable", "throttled", "unknown"]
    address: str
    detail: str | None = None
    provider_id: str | None = Field(default=None, description="Its id for the message.")


async def try_provider(runtime: Runtime, name: str, owner: Tenant, to: str | None) -> Trial:
    """It is sent from this process, paused or not. With an `owner`, on that tenant's credential."""
    check_provider(runtime, name)
    credential = await _credential(runtime, name, owner)
    entry, rules = runtime.config.providers[name], runtime.config.rules
    channel = entry.adapter.channel
    address = rules.providers[name].fixed_address or _address(channel, to, rules.defaults.region)
    if not sending.allowed(address, runtime.settings.only_to):
        raise Invalid.at("to", "this address does not match TIDINGS_ONLY_TO")
    async with runtime.db.read() as tx:
        scopes = await suppressions.scopes(tx, runtime.keyring, [address])
        if ALL in in_force(scopes[address], owner):
            raise Conflict("This address is suppressed; try another.")
    outcome = await _send(runtime, name, credential, address, _CONTENT, owner)
    if owner and isinstance(outcome, Accepted):
        back = partial(provider_states.report, name=fold(name, owner), until=None, detail=None)
        await runtime.db.run(back)
    return _shown(outcome, addresses.shown(address, secret_path=channel is Channel.CHAT))


def testable(rules: RuleSet, template: str) -> list[Channel]:
    return [each for each in _TESTABLE if _shared(rules, template, each, None)]


async def try_template(
    runtime: Runtime,
    key: ApiKey,
    template: str,
    content: Content,
    channel: Channel,
    to: str,
    tenant: Tenant,
) -> Trial:
    """It goes to that address alone, through the first provider that all tenants share."""
    rules = runtime.config.rules
    if channel not in _TESTABLE:
        raise Invalid.at("channel", "a test goes by email, sms or whatsapp")
    address = _address(channel, to, rules.defaults.region)
    if not (name := _shared(rules, template, channel, Recipient(None, {"phone": address}))):
        raise Conflict(f"No shared provider sends there by {channel}.")
    async with runtime.db.read() as tx:
        scopes = (await suppressions.scopes(tx, runtime.keyring, [address]))[address]
    for category in _categories(rules, template):
        kind = sending.Kind(channel, category, tenant)
        if bar := sending.barred(rules, kind, address, scopes, runtime.settings.only_to):
            raise Conflict(bar[1])
    bucket = f"tests:{runtime.keyring.hash('tests', key.signature.encode()).hex()}"
    drawn, wait = await limits.draw(
        runtime.db, bucket, rate=_TESTS_AN_HOUR / 3600, size=_TESTS_AN_HOUR, wanted=1
    )
    if not drawn:
        raise TooSoon(f"You may send {_TESTS_AN_HOUR} an hour; try again in {ceil(wait)} s.")
    content = replace(content, cc=(), bcc=())
    if channel is Channel.EMAIL:
        content = replace(content, title=f"[Test] {content.title}")
    if not key.allows(Scope.ADMIN):
        # They may be filled from the sample, which the editor writes.
        content = replace(content, sender=None, reply_to=None, headers={})
    return _shown(await _send(runtime, name, None, address, content, NO_TENANT), address)


def _categories(rules: RuleSet, template: str) -> list[str]:
    return categories_of(rules, template) or [DEFAULT_CATEGORY]


def _shared(rules: RuleSet, template: str, channel: Channel, to: Recipient | None) -> str | None:
    names = providers_for(rules, _categories(rules, template)[0], channel, to)
    return next((name for name in names if not rules.providers[name].per_tenant), None)


async def _send(
    runtime: Runtime,
    name: str,
    credential: dict[str, Any] | None,
    address: str,
    content: Content,
    owner: Tenant,
) -> Outcome:
    entry, now = runtime.config.providers[name], runtime.db.clock.now()
    id = str(new_id(now))
    message = Message(
        id=id,
        address=address,
        content=content,
        now=now,
        tenant=owner or None,
        event_id=id,
        event_type="tidings.test",
        event_time=now,
        data={},
    )
    provider = entry.build(name, runtime.settings.environ, credential=credential)
    try:
        return (await call(provider, [message], None))[0]
    finally:
        await provider.close()


async def _credential(runtime: Runtime, name: str, owner: Tenant) -> dict[str, Any] | None:
    if not owner:
        if runtime.config.providers[name].per_tenant:
            raise Conflict(
                f"Each tenant has its own {name}; use POST /v1/tenants/ID/providers/{name}/test."
            )
        return None
    entry = entry_of(runtime, name)
    async with runtime.db.read() as tx:
        for stored in (await credentials.load(tx, [fold(name, owner)])).values():
            if stored.type == entry.type:
                return stored.open(runtime.keyring)
    raise NotFound(f"The tenant {owner!r} has no credential for {name}.")


def _address(channel: Channel, to: str | None, region: str) -> str:
    if not (to := (to or "").strip()):
        raise Invalid.at("to", "give the address to send to")
    try:
        match channel:
            case Channel.EMAIL:
                return addresses.parse_email(to)
            case Channel.SMS | Channel.WHATSAPP:
                return addresses.parse_phone(to, region)
            case Channel.WEBHOOK:
                return addresses.parse_url(to)
            case _:
                return to
    except ValueError as error:
        raise Invalid.at("to", str(error)) from None


def _shown(outcome: Outcome, address: str) -> Trial:
    match outcome:
        case Accepted():
            return Trial(outcome="accepted", address=address, provider_id=outcome.provider_id)
        case Refused():
            return Trial(outcome="refused", address=address, detail=storable(outcome.detail))
        case Unavailable():
            return Trial(outcome="unavailable", address=address, detail=storable(outcome.detail))
        case Throttled():
            return Trial(outcome="throttled", address=address, detail=storable(outcome.detail))
        case Unknown():
            return Trial(outcome="unknown", address=address, detail=storable(outcome.detail))
        case _:
            assert_never(outcome)
