"""A scenario's `reply`: a text that somebody sends to a provider."""

from tidings.engine.replies import hear
from tidings.model import addresses
from tidings.model.errors import Invalid
from tidings.model.fields import suggest
from tidings.model.keys import NO_TENANT, Member
from tidings.model.replies import Incoming
from tidings.simulation.pipeline import Pipeline
from tidings.simulation.scenario import Replying


async def reply(pipeline: Pipeline, given: Replying) -> None:
    rules, number = pipeline.config.rules, await _number(pipeline, given)
    record = await pipeline.world.record()
    sent = [
        (each.sent_at, each.event_seq, each.provider, each.tenant)
        for each in record.deliveries
        if each.address == number and each.sent_at and given.provider in (None, each.provider)
    ]
    name, tenant = max(sent)[2:] if sent else (given.provider, NO_TENANT)
    if name is None:
        raise Invalid.at("reply", f"nothing has gone to {given.sender} yet; give provider")
    takers = [each for each, facts in rules.providers.items() if facts.texting]
    if name not in takers:
        raise Invalid.at("reply", f"no provider {name!r} takes replies{suggest(name, takers)}")
    owner = rules.owner(name, given.tenant or tenant)
    if rules.providers[name].per_tenant and not owner:
        raise Invalid.at("reply", f"each tenant has its own {name}; give tenant")

    # It brings the HTTP client, which only a config with such a provider has loaded.
    from tidings.providers.sms.base import SmsProvider, keyword

    adapter = pipeline.config.providers[name].adapter
    kind = (adapter.keyword if issubclass(adapter, SmsProvider) else keyword)(given.text)
    text = Incoming(name, owner, number, kind, given.text, str(len(record.event_ids) + 1))
    async with pipeline.batch() as batch:
        await hear(batch, text)


async def _number(pipeline: Pipeline, given: Replying) -> str:
    member = Member(given.tenant or NO_TENANT, given.sender)
    async with pipeline.batch() as batch:
        known = (await batch.storage.recipients([member])).get(member)
    typed = (known.profile.get("phone") if known else None) or given.sender
    try:
        return addresses.parse_phone(typed, pipeline.config.rules.defaults.region)
    except ValueError:
        message = f"{given.sender!r} is no phone number, and no recipient who has one"
        raise Invalid.at("reply", message) from None
