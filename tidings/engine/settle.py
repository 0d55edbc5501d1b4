"""Settle: recording what providers answered, and what follows from it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta

from tidings.engine import budgets, recipients
from tidings.engine.batch import Batch
from tidings.engine.calls import Result
from tidings.engine.recipients import DeadDevice
from tidings.model.consent import ALL, Cause, Suppression
from tidings.model.delivery import BY_PHONE, Channel, Delivery, Status
from tidings.model.documents import storable
from tidings.model.keys import Member, fold
from tidings.model.lanes import Work, beside, look_up_lane
from tidings.model.outcomes import Accepted, Refused, Throttled, Unknown
from tidings.rules import routing, settling


async def settle(batch: Batch, results: Sequence[Result], usable: Callable[[str], object]) -> None:
    """`usable` says of a provider whether it could be failed over to now."""
    changes, unsent = batch.changes, []
    saved = [each.call.delivery for each in results]
    locked = {each.id: each for each in await batch.storage.relock_deliveries(saved)}
    changes.changed += locked.values()
    for result in results:
        call = result.call
        # A delivery may have been erased meanwhile, wholly or all but its counts.
        if not (delivery := locked.get(call.delivery.id)):
            continue
        refused = not isinstance(result.outcome, Accepted | Unknown)
        # A commit whose answer was lost is done again, and must not refund twice.
        if refused and settling.is_answered(delivery, call.attempt):
            continue
        _apply(batch, result, delivery, usable)
        if refused:
            delivery.charge(call.outlet.name, -call.cost)
        if delivery.address is None:
            continue
        if not call.context.sensitive(delivery):
            changes.contents[delivery.id] = call.message.content
        after = call.outlet.adapter.look_up_after
        if after and delivery.status in (Status.SENT, Status.UNKNOWN):
            id, lane = beside(delivery.id, Work.LOOK_UP), look_up_lane(own=bool(call.outlet.owner))
            changes.set(id, lane, batch.now + after, delivery.tenant)
        if refused:
            unsent.append(result)
    await _learn_from(batch, unsent)
    await batch.write()


def _apply(
    batch: Batch, result: Result, delivery: Delivery, usable: Callable[[str], object]
) -> None:
    (call, outcome), rules, now = result, batch.rules, batch.now
    name, adapter, recipient = call.outlet.name, call.outlet.adapter, call.context.recipient
    if isinstance(outcome, Accepted):
        if outcome.provider_id:
            outcome = replace(outcome, provider_id=storable(outcome.provider_id, 255))
            if adapter.has_receipts or adapter.look_up_after:
                delivery.receipt_ref = f"{fold(name, call.outlet.owner)}:{outcome.provider_id}"
        settling.settle(rules, delivery, call.attempt, name, outcome, now)
        return

    detail = storable(outcome.detail)
    if call.context.sensitive(delivery) or delivery.address is None:
        # A provider's own words, after the colon, may quote the message or the address.
        detail = detail.partition(":")[0]
    names = list(routing.in_order(rules, delivery, recipient))
    later = names[names.index(name) + 1 :] if name in names else names
    failover = next((n for n in later if usable(fold(n, rules.owner(n, delivery.tenant)))), None)
    outcome = replace(outcome, detail=detail)
    settling.settle(rules, delivery, call.attempt, name, outcome, now, failover)
    if delivery.wake_at and (routes := routing.routes_of(rules, delivery, recipient)):
        delivery.lane = routing.lane_of(rules, delivery, routes)


async def _learn_from(batch: Batch, unsent: Sequence[Result]) -> None:
    """Dead addresses, refunds and throttles."""
    changes, devices = batch.changes, set()
    for call, outcome in unsent:
        name, delivery, address = call.outlet.name, call.delivery, call.message.address
        owner = call.outlet.owner
        budgets.record(batch, delivery, call.outlet, call.message.now, -call.cost)
        if isinstance(outcome, Throttled) and not outcome.local:
            wait = timedelta(seconds=settling.throttle_seconds(outcome.retry_after))
            changes.throttles[fold(name, owner)] = batch.now + wait
        elif isinstance(outcome, Refused) and outcome.gone:
            if delivery.channel is Channel.PUSH:
                member = Member(delivery.tenant, delivery.recipient or "")
                devices.add(DeadDevice(member, address, name, owner))
            elif not call.context.rules.providers[name].fixed_address:
                hash = batch.links.keyring.address_hash(address)
                whose = delivery.address, delivery.recipient, f"{name} says that it is gone."
                # An SMS provider says so of a number that sent STOP, which START must lift.
                cause = Cause.STOP if delivery.channel in BY_PHONE else Cause.BOUNCE
                scope = batch.rules.texting(name).stop_scope if cause is Cause.STOP else ALL
                entry = Suppression(hash, scope, owner, cause, *whose, provider=name)
                changes.suppressions.append(entry)
    await recipients.forget_devices(batch, devices)
