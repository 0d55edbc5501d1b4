"""Changing a recipient. What their pause or quiet hours hold is then judged again."""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from tidings.engine.batch import Batch
from tidings.engine.changes import fallback_timer
from tidings.engine.devices import take_over
from tidings.model import documents
from tidings.model.consent import ALL, Cause, Suppression
from tidings.model.delivery import Delivery
from tidings.model.devices import Handle, handles_of
from tidings.model.extras import Extra
from tidings.model.keys import NO_TENANT, Member, Tenant
from tidings.model.recipient import Stored, merged_profile
from tidings.rules import sending


@asynccontextmanager
async def changing(
    batch: Batch, members: Collection[Member], *, waking: Collection[str] | None = None
) -> AsyncIterator[dict[Member, Stored]]:
    """Lock recipients or their layers, making those that are new, and save them afterwards.

    `waking` narrows down whose held deliveries to look at. If several register one device, it
    goes to whoever comes last in `members`, which may repeat.
    """
    waking = {each.id for each in members} if waking is None else waking
    if waking:
        # Deliveries are locked before recipients.
        await batch.storage.lock_held(waking)
    locked = await batch.storage.lock_recipients(dict.fromkeys(members), create=True)
    yield locked
    changed = {member: each for member, each in locked.items() if each.changed}
    batch.changes.recipients += changed.values()
    # Only now are all the holds there that went by the recipients as they were; see `holds.py`.
    held = await batch.storage.lock_held(waking) if waking and changed else []
    woken = [each for each in held if _concerns(changed, each) and sending.wake(each, batch.now)]
    batch.changes.changed += woken
    # Their patience now ends sooner too.
    batch.changes.hastened += (
        fallback_timer(each, batch.now) for each in woken if Extra.FALLBACK in each.extras
    )
    await batch.write()
    await take_over(batch, (locked[each] for each in members))


def _concerns(changed: Collection[Member], delivery: Delivery) -> bool:
    member = Member(delivery.tenant, delivery.recipient or "")
    return member in changed or member.general in changed


async def merge_profiles(batch: Batch, given: Sequence[tuple[str, Mapping[str, Any]]]) -> None:
    """Profiles that came inside events. Most say nothing new, and those lock nothing."""
    if not given:
        return
    patches = [(Member(NO_TENANT, id), patch) for id, patch in given]
    known = await batch.storage.recipients({member for member, _ in patches})
    news, moved = [], set()
    # Of a profile, only these bear on how long a delivery is held.
    holding = ("timezone", "phone") if batch.rules.holds_by_phone else ("timezone",)
    for member, patch in patches:
        before = known[member].profile if member in known else None
        if (after := merged_profile(before, patch)) != before:
            news.append(member)
            if any(after.get(name) != (before or {}).get(name) for name in holding):
                moved.add(member.id)
    if news:
        async with changing(batch, news, waking=moved) as locked:
            for member, patch in patches:
                if each := locked.get(member):
                    merged = merged_profile(each.profile, patch)
                    each.profile = documents.bounded(each.profile, merged, "to")


async def remove_devices(
    batch: Batch, gone: Collection[tuple[Member, Handle]]
) -> set[tuple[Member, Handle]]:
    """`gone` holds profiles or layers, each with a device. Gives those that had it."""
    if not gone:
        return set()
    locked = await batch.storage.lock_recipients({member for member, _ in gone}, create=False)
    had = set()
    for member, each in locked.items():
        if devices := each.profile.get("devices"):
            had |= {(member, handle) for device in devices for handle in handles_of(device)}
            kept = [d for d in devices if all((member, h) not in gone for h in handles_of(d))]
            each.profile = each.profile | {"devices": kept}
    batch.changes.recipients += (each for each in locked.values() if each.changed)
    return had.intersection(gone)


class DeadDevice(NamedTuple):
    member: Member
    token: str
    # The provider that says so, and the tenant whose own it is, if any.
    provider: str
    owner: Tenant


async def forget_devices(batch: Batch, dead: Collection[DeadDevice]) -> None:
    """A tenant's own provider cannot remove a shared device. It is suppressed in that tenant."""
    gone = {(each.member, Handle("token", each.token)) for each in dead}
    gone |= {(each.member.general, Handle("token", each.token)) for each in dead if not each.owner}
    removed = await remove_devices(batch, gone)
    for member, token, provider, owner in dead:
        if owner and (member, Handle("token", token)) not in removed:
            whose = token, member.id or None, f"{provider} says that it is gone."
            hash = batch.links.keyring.address_hash(token)
            entry = Suppression(hash, ALL, owner, Cause.BOUNCE, *whose, provider=provider)
            batch.changes.suppressions.append(entry)
