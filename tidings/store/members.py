"""Recipients as each tenant knows them: the general profile, and a layer over it."""

from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import text

from tidings.db.arrays import Arrays
from tidings.db.transaction import Transaction
from tidings.model.keyring import Keyring
from tidings.model.keys import Member, Tenant
from tidings.model.recipient import Recipient, Stored
from tidings.store import consent_callbacks, consents, recipients
from tidings.store.tables import tenants as tables

Layer = tuple[dict[str, Any], dict[str, Any]]

_MEMBERS = Arrays(tables.members, "tenant recipient")
_LAYERS = text(f"""
    SELECT given.*, profile, preferences FROM {_MEMBERS} JOIN members USING (tenant, recipient)""")
_WITH_LAYERS = text(f"""
    SELECT given.*, r.profile, r.preferences, m.profile, m.preferences
    FROM {_MEMBERS} LEFT JOIN members m USING (tenant, recipient)
    JOIN recipients r ON r.id = given.recipient""")
_ROWS = Arrays(tables.members, "tenant recipient joined profile preferences")
_SAVE = text(f"""
    INSERT INTO members (created_at, updated_at, {_ROWS.names}) SELECT :now, :now, * FROM {_ROWS}
    ON CONFLICT (tenant, recipient) DO UPDATE SET updated_at = :now,
        joined = members.joined OR excluded.joined, {_ROWS.assignments("excluded", skip=3)}""")
_ZONES = text("""
    SELECT id, coalesce(
        (SELECT profile ->> 'timezone' FROM members WHERE tenant = :tenant AND recipient = id),
        profile ->> 'timezone')
    FROM recipients WHERE id = ANY(CAST(:ids AS text[]))""")
_DROP = text(f"""
    DELETE FROM members m USING {_MEMBERS}
    WHERE (m.tenant, m.recipient) = (given.tenant, given.recipient)""")
_TENANTS = text("SELECT tenant FROM members WHERE recipient = :id ORDER BY tenant")


async def layers(tx: Transaction, people: Collection[Member]) -> dict[Member, Layer]:
    """The profile and preferences of those who have a layer."""
    if not (asked := [each for each in people if each.tenant]):
        return {}
    rows = await tx.rows(_LAYERS, **_MEMBERS.rows(asked))
    return {Member(tenant, id): (profile, wishes) for tenant, id, profile, wishes in rows}


async def load(
    tx: Transaction, people: Collection[Member], *, pin: bool = False
) -> dict[Member, Recipient]:
    """Those that are stored."""
    # A pin must come first: a layer read with it could be older than the pin.
    if not pin and any(each.tenant for each in people):
        return await _with_layers(tx, people)
    general = await recipients.load(tx, {each.id for each in people}, pin=pin)
    found = {each: known for each in people if (known := general.get(each.id))}
    for member, layer in (await layers(tx, found)).items():
        found[member] = found[member].under(*layer)
    return found


async def _with_layers(tx: Transaction, people: Collection[Member]) -> dict[Member, Recipient]:
    found = {}
    for tenant, id, profile, wishes, *layer in await tx.rows(_WITH_LAYERS, **_MEMBERS.rows(people)):
        general = Recipient.from_json(id, profile, wishes)
        found[Member(tenant, id)] = general if layer[0] is None else general.under(*layer)
    return found


async def preferences(tx: Transaction, people: Collection[Member]) -> dict[Member, dict[str, Any]]:
    """As they are stored. With a tenant, those of the layer alone."""
    general = await recipients.preferences(tx, [each.id for each in people if not each.tenant])
    found = {each: general[each.id] for each in people if not each.tenant and each.id in general}
    return found | {member: wishes for member, (_, wishes) in (await layers(tx, people)).items()}


async def lock(
    tx: Transaction, people: Collection[Member], *, create: bool
) -> dict[Member, Stored]:
    """With a tenant, the layer alone. With `create`, recipients who do not exist are made."""
    general = await recipients.lock(tx, {each.id for each in people}, create=create)
    found = {each: known for each in people if (known := general.get(each.id))}
    stored = await layers(tx, found)
    for member, known in found.items():
        if member.tenant:
            layer = stored.get(member, ({}, {}))
            found[member] = Stored(member, *layer, layer, known.new)
    return found


async def save(tx: Transaction, keyring: Keyring, edited: Iterable[Stored]) -> None:
    """Writes only those that have changed."""
    changed = [each for each in edited if each.changed]
    await recipients.save(tx, (each for each in changed if not each.member.tenant))
    if rows := [(*e.member, e.joins, e.profile, e.preferences) for e in changed if e.member.tenant]:
        await tx.execute(_SAVE, now=tx.now, **_ROWS.rows(rows))
    await record_choices(tx, keyring, changed)
    await consent_callbacks.preferences_changed(tx, changed)


async def record_choices(tx: Transaction, keyring: Keyring, edited: Iterable[Stored]) -> None:
    """Add their entries to the consent record, to be found by the addresses that they have now."""
    choosing = [each for each in edited if each.entries]
    general = await recipients.load(tx, {each.id for each in choosing if each.member.tenant})
    entries = []
    for each in choosing:
        profile = (
            {**general[each.id].profile, **each.profile} if each.member.tenant else each.profile
        )
        email, phone = (
            keyring.address_hash(profile[name]) if profile.get(name) else None
            for name in ("email", "phone")
        )
        entries += [made._replace(address_hash=email, phone_hash=phone) for made in each.entries]
    await consents.add(tx, entries)


async def zones(tx: Transaction, tenant: Tenant, ids: Collection[str]) -> dict[str, str | None]:
    rows = await tx.rows(_ZONES, tenant=tenant, ids=list(ids)) if ids else ()
    return {row[0]: row[1] for row in rows}


async def of_recipient(tx: Transaction, id: str) -> list[Member]:
    """One for each layer that they have."""
    return [Member(tenant, id) for (tenant,) in await tx.rows(_TENANTS, id=id)]


async def drop(tx: Transaction, people: Collection[Member]) -> None:
    if people:
        await tx.execute(_DROP, **_MEMBERS.rows(people))
