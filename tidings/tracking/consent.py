"""Who may not be sent to: unsubscribes, bounces, complaints, STOP and START."""

from collections.abc import Collection, Iterator, Mapping
from enum import StrEnum
from typing import Any

from sqlalchemy import text

from tidings.db.transaction import Transaction
from tidings.model.delivery import Channel
from tidings.model.keyring import Keyring
from tidings.model.links import Unsubscribe
from tidings.rules.sending import ALL, OPTIONAL, category_scope
from tidings.store import recipients, suppressions
from tidings.store.suppressions import Suppression


class Cause(StrEnum):
    """Why an address is suppressed."""

    BOUNCE = "bounced"
    COMPLAINT = "complained"
    STOP = "stop"
    UNSUBSCRIBE = "unsubscribed"
    MANUAL = "manual"


_LIFT_STOPS = text(f"""
    DELETE FROM suppressions
    WHERE address_hash = ANY(:hashes) AND scope = '{ALL}' AND reason = '{Cause.STOP}'""")


async def unsubscribe(tx: Transaction, claim: Unsubscribe) -> None:
    """Opt an address and its recipient out of a category. Doing it again changes nothing."""
    # A link outlives an erasure, and must not bring the recipient back.
    locked = await recipients.lock(tx, [claim.recipient] if claim.recipient else [], create=False)
    for each in locked.values():
        categories = each.preferences.get("categories", {}) | {claim.category: False}
        each.preferences = each.preferences | {"categories": categories}
    await recipients.save(tx, locked.values())
    scope, recipient = category_scope(claim.category), claim.recipient if locked else None
    await suppress(tx, [Suppression(claim.address_hash, scope, Cause.UNSUBSCRIBE, None, recipient)])


async def suppress(tx: Transaction, rows: Collection[Suppression]) -> None:
    # Any other cause takes a STOP's place, so that a later START does not lift it.
    await lift_stops(
        tx, [r.address_hash for r in rows if r.scope == ALL and r.reason != Cause.STOP]
    )
    await suppressions.add(tx, rows)


async def lift_stops(tx: Transaction, hashes: Collection[bytes]) -> None:
    if hashes:
        await tx.execute(_LIFT_STOPS, hashes=list(hashes))


def addresses_of(profile: Mapping[str, Any]) -> Iterator[tuple[Channel, str]]:
    found = {
        Channel.EMAIL: [profile.get("email")],
        Channel.SMS: [profile.get("phone")],
        Channel.WEBHOOK: [(profile.get("webhook") or {}).get("url")],
        Channel.CHAT: list((profile.get("chat") or {}).values()),
        Channel.PUSH: [device["token"] for device in profile.get("devices") or ()],
    }
    return ((channel, each) for channel, listed in found.items() for each in listed if each)


def opt_outs(
    keyring: Keyring, profile: Mapping[str, Any], preferences: Mapping[str, Any]
) -> Iterator[Suppression]:
    """What a recipient has turned off, as rows that hold without the recipient."""
    for channel, address in addresses_of(profile):
        scopes = [
            category_scope(name)
            for name, choice in preferences.get("categories", {}).items()
            if (choice.get(channel) if isinstance(choice, dict) else choice) is False
        ]
        if preferences.get("channels", {}).get(channel) is False:
            scopes.append(OPTIONAL)
        for scope in scopes:
            yield Suppression(keyring.address_hash(address), scope, Cause.UNSUBSCRIBE)
