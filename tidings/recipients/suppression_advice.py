"""What an operator should hear: that an entry will block nothing, or that a lift frees nothing."""

import re
from collections.abc import Collection

from sqlalchemy import text

from tidings.model.consent import category_scope
from tidings.model.delivery import Channel
from tidings.model.keys import NO_TENANT, Member, Tenant
from tidings.model.preferences import Preferences
from tidings.runtime.live import Runtime
from tidings.store import members, recipients

_DOMAIN = re.compile(r"@?([\w-]+\.)+[^\W\d_]{2,}")
_WAS_SENT_TO = text("""
    SELECT 1 FROM deliveries
    WHERE lower(left(address, 255)) = lower(left(CAST(:address AS text) COLLATE "C", 255))
    AND channel <> 'inbox' LIMIT 1""")


async def doubt(runtime: Runtime, address: str, scope: str) -> str | None:
    """Why suppressing this address is likely to block nothing."""
    for name, category in runtime.config.rules.categories.items():
        if category.mandatory and scope == category_scope(name):
            return f"The category {name} is mandatory, so only suppressing everything stops it."
    if "*" in address.partition("@")[0] or _DOMAIN.fullmatch(address):
        return "Only whole addresses are matched, never a domain or a pattern."
    if "@" in address[1:] or "://" in address or address.startswith("+"):
        return None
    async with runtime.db.read() as tx:
        if await tx.value(_WAS_SENT_TO, address=address):
            return None
        stored = (await recipients.load(tx, [address])).get(address)
    if not stored:
        return (
            f"{address} is no email address or phone number, and nothing was sent to it. "
            "It blocks only a device or a chat with exactly that id."
        )
    own = " or ".join(filter(None, map(stored.profile.get, ("email", "phone"))))
    return f"{address} is a recipient's id, not an address. Suppress {own or 'their address'}."


async def opt_outs(
    runtime: Runtime, address: str, named: Collection[str], tenants: Collection[Tenant]
) -> list[str]:
    """What its owners and those `named` have turned off, in general and in these tenants."""
    channel = Channel.SMS if address.startswith("+") else Channel.EMAIL
    if channel is Channel.EMAIL and ("@" not in address or "://" in address):
        return []
    async with runtime.db.read() as tx:
        ids = {*await recipients.owners(tx, address), *named}
        people = {Member(tenant, id) for tenant in (NO_TENANT, *tenants) for id in ids}
        found = await members.preferences(tx, people)
    return [
        f"{id} has turned off {', '.join(off)} in their preferences"
        + (f" for the tenant {tenant}." if tenant else ".")
        for (tenant, id), each in sorted(found.items())
        if (off := _turned_off(runtime, Preferences.model_validate(each or {}), channel))
    ]


def _turned_off(runtime: Runtime, preferences: Preferences, channel: Channel) -> list[str]:
    if preferences.channels.get(channel) is False:
        return [channel]
    return [
        name
        for name in preferences.categories
        if preferences.said(name, channel) is False
        and not runtime.config.rules.category(name).mandatory
    ]
