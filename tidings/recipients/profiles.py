"""Changing profiles and preferences, and what follows: held deliveries are judged again."""

from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Collection,
    Mapping,
    Sequence,
)
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from tidings.db.gate import UpgradeUnfinished
from tidings.db.transaction import Transaction
from tidings.engine.recipients import changing, remove_devices
from tidings.model import documents
from tidings.model.consent import Via, category_scope
from tidings.model.consent_record import without_proof
from tidings.model.delivery import Channel
from tidings.model.devices import DEVICE_ID, Handle, devices_of, names_installation, registering
from tidings.model.errors import Invalid, NotFound, inside
from tidings.model.keys import Member
from tidings.model.preferences import merged_preferences, names_whatsapp
from tidings.model.recipient import Device, Profile, Stored, merged_profile
from tidings.model.releases import Release
from tidings.recipients.views import RecipientView, missing, shown
from tidings.rules import frequencies
from tidings.runtime.live import Runtime
from tidings.store import members, suppressions

MAX_DEVICES = 100
# Those that the previous release could not read, or would not erase.
_NEW_PREFERENCES = ("consent", "frequencies", "muted")

# For a change that a recipient makes themselves: whether they lack a profile for being erased.
WasErased = Callable[[Transaction], Awaitable[bool]]


class Erased(NotFound):
    """Their token or link has outlived them, and must not bring them back."""


class Merge(NamedTuple):
    """One row of an import. `profile` is a merge patch with its secrets sealed."""

    member: Member
    profile: Mapping[str, Any]
    preferences: Mapping[str, Any] | None = None


@asynccontextmanager
async def _editing(
    tx: Transaction, runtime: Runtime, people: Collection[Member], erased: WasErased | None = None
) -> AsyncIterator[dict[Member, Stored]]:
    """`erased` is given when they make the change themselves, which joins them to no tenant."""
    async with changing(runtime.batch(tx), people) as locked:
        if erased and any(each.new for each in locked.values()) and await erased(tx):
            raise Erased("This recipient has been erased.")
        for member, each in locked.items():
            each.joins = bool(member.tenant) and not erased
        yield locked


async def set_profile(
    runtime: Runtime,
    member: Member,
    given: Profile,
    *,
    merge: bool,
    erased: WasErased | None = None,
) -> RecipientView:
    if given.webhooks is not None:
        await runtime.gate.require("The field `webhooks`", Release.SECOND)
    patch = runtime.keyring.seal_profile(given.patch())
    await _require_device_ids(runtime, patch)

    async def work(tx: Transaction) -> RecipientView:
        async with _editing(tx, runtime, [member], erased=erased) as locked:
            stored = locked[member]
            base = stored.profile
            if not merge:
                # Secrets cannot be read back, so a replacement that keeps the URL keeps them.
                # A masked URL stands for the stored one.
                old, new = base.get("webhook") or {}, patch.get("webhook") or {}
                masked = given.masked()
                same = ("webhook", "url") in masked or (new and new.get("url") == old.get("url"))
                chat = {k: v for k, v in base.get("chat", {}).items() if ("chat", k) in masked}
                base = ({"webhook": old} if same else {}) | ({"chat": chat} if chat else {})
                if given.webhooks:
                    base["webhooks"] = stored.profile.get("webhooks", [])
            stored.profile = _merged(base, patch)
        return shown(member.id, stored.profile)

    return await runtime.db.run(work)


async def _require_device_ids(runtime: Runtime, patch: Mapping[str, Any]) -> None:
    if names_installation(patch):
        await runtime.gate.require(DEVICE_ID, Release.SECOND)


async def add_device(
    runtime: Runtime, member: Member, device: Device, erased: WasErased | None = None
) -> RecipientView:
    new = device.model_dump(exclude_none=True)
    await _require_device_ids(runtime, {"devices": [new]})

    async def work(tx: Transaction) -> RecipientView:
        async with _editing(tx, runtime, [member], erased=erased) as locked:
            locked[member].registers = device.token
            devices = registering(devices_of(locked[member].profile), new)
            if len(devices) > MAX_DEVICES:
                raise Invalid.at("token", f"a recipient has at most {MAX_DEVICES}; remove one")
            before = locked[member].profile
            after = before | {"devices": devices}
            locked[member].profile = documents.bounded(before, after, "keys")
        return shown(member.id, locked[member].profile)

    return await runtime.db.run(work)


async def remove_device(
    runtime: Runtime, member: Member, handles: Collection[Handle]
) -> RecipientView:
    """Removing one that is not there changes nothing, so it is safe to repeat."""

    async def work(tx: Transaction) -> RecipientView:
        await remove_devices(batch := runtime.batch(tx), {(member, each) for each in handles})
        await batch.write()
        for stored in (await members.lock(tx, [member], create=False)).values():
            return shown(member.id, stored.profile)
        raise missing(member.id)

    return await runtime.db.run(work)


async def set_preferences(
    runtime: Runtime,
    member: Member,
    given: Mapping[str, Any],
    via: str,
    *,
    merge: bool,
    erased: WasErased | None = None,
) -> dict[str, Any]:
    """The recipient's own choice: turning a category's email on undoes unsubscribing from it."""
    for name in _new_in(given):
        await runtime.gate.require(f"The field `{name}`", Release.SECOND)
    given, origin = without_proof(given, via)

    async def work(tx: Transaction) -> dict[str, Any]:
        async with _editing(tx, runtime, [member], erased=erased) as locked:
            stored = locked[member]
            frequencies.check(runtime.config.rules, given, stored.preferences)
            chosen = merged_preferences(stored.preferences if merge else {}, given)
            stored.choose(chosen, origin, given)
        wanted = [
            category_scope(name)
            for name, choice in (given.get("categories") or {}).items()
            if choice is True or (isinstance(choice, dict) and choice.get(Channel.EMAIL))
        ]
        if wanted:
            email = (await members.load(tx, [member]))[member].profile.get("email")
            hashes = [runtime.keyring.address_hash(email)] if email else []
            await suppressions.resubscribe(tx, member, hashes, wanted, origin)
        return stored.preferences

    return await runtime.db.run(work)


async def merge_all(runtime: Runtime, merges: Sequence[Merge]) -> list[Invalid | None]:
    """Merge in order, never undoing an opt-out. Gives the error of each row that was left out."""
    hooked = {each.member for each in merges if each.profile.get("webhooks")}

    async def work(tx: Transaction) -> list[Invalid | None]:
        # Checked against what is stored first, so that a refused row creates no recipient.
        errors: list[Invalid | None] = []
        stored = await members.preferences(tx, [e.member for e in merges if e.preferences])
        known = await members.load(tx, hooked) if hooked else {}
        for member, profile, wishes in merges:
            try:
                if profile.get("webhooks") is not None and not runtime.gate.allows(Release.SECOND):
                    raise Invalid.at("webhooks", str(UpgradeUnfinished("This field")))
                if not runtime.gate.allows(Release.SECOND) and names_installation(profile):
                    raise Invalid.at("devices", str(UpgradeUnfinished(DEVICE_ID)))
                endpoints = known[member].profile.get("webhooks") if member in known else None
                _merged({"webhooks": endpoints} if endpoints else {}, profile)
                if wishes:
                    stored[member] = _checked_wishes(runtime, stored.get(member, {}), wishes)
                errors.append(None)
            except Invalid as error:
                errors.append(error)
        good = {n: each for n, each in enumerate(merges) if errors[n] is None}
        async with _editing(tx, runtime, [each.member for each in good.values()]) as locked:
            for n, (member, profile, wishes) in good.items():
                each = locked[member]
                try:
                    each.profile = _merged(each.profile, profile)
                except Invalid as error:
                    errors[n] = error
                    continue
                if wishes:
                    wishes, origin = without_proof(wishes, Via.IMPORT)
                    merged = merged_preferences(each.preferences, wishes)
                    each.choose(
                        _keeping_opt_outs(
                            each.preferences, merged, runtime.config.rules.known_channels
                        ),
                        origin,
                        wishes,
                    )
        return errors

    await runtime.gate.refresh(Release.SECOND)
    return await runtime.db.run(work) if merges else []


def _merged(profile: Mapping[str, Any], patch: Mapping[str, Any]) -> dict[str, Any]:
    return documents.bounded(profile, merged_profile(profile, patch), "attributes")


def _new_in(wishes: Mapping[str, Any]) -> list[str]:
    new = [name for name in _NEW_PREFERENCES if wishes.get(name) is not None]
    return [*new, Channel.WHATSAPP] if names_whatsapp(wishes) else new


def _checked_wishes(
    runtime: Runtime, stored: Mapping[str, Any], wishes: Mapping[str, Any]
) -> dict[str, Any]:
    try:
        for name in () if runtime.gate.allows(Release.SECOND) else _new_in(wishes):
            raise Invalid.at(name, str(UpgradeUnfinished("This field")))
        frequencies.check(runtime.config.rules, wishes, stored)
        return merged_preferences(stored, without_proof(wishes, Via.IMPORT)[0])
    except Invalid as error:
        raise inside("preferences", error) from None


def _keeping_opt_outs(
    old: Mapping[str, Any], new: dict[str, Any], known: Collection[Channel]
) -> dict[str, Any]:
    def off(choices: Mapping[str, Any]) -> dict[str, bool]:
        return {name: False for name, wanted in choices.items() if wanted is False}

    kept = dict(new)
    if channels := off(old.get("channels", {})):
        kept["channels"] = new.get("channels", {}) | channels
    categories = new.get("categories", {}) | off(old.get("categories", {}))
    for name, before in old.get("categories", {}).items():
        after = categories.get(name)
        if isinstance(before, dict) and off(before) and after is not False:
            by_channel = {each.value: True for each in known} if after is True else after or {}
            categories[name] = by_channel | off(before)
    return kept | {"categories": categories} if categories else kept
