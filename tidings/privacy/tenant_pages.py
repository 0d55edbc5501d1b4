"""Erasing what a deleted tenant has left, a page at a time."""

from collections import Counter

from tidings.db.transaction import Transaction
from tidings.model.delivery import PENDING, Channel, Status
from tidings.model.keyring import Keyring
from tidings.model.keys import Tenant, fold
from tidings.model.lanes import Work, beside, event_timer
from tidings.privacy.erasure_pages import drop_events
from tidings.privacy.opt_outs import drop_layers
from tidings.scheduler import timers
from tidings.store import (
    erasures,
    figures,
    inbox,
    provider_states,
    runs,
    schedules,
    tenant_erasures,
    tenants,
    uncounted,
)
from tidings.store.erasures import Erasure


async def drop_schedules(tenant: Tenant, tx: Transaction) -> bool:
    ids = await tenant_erasures.some_schedules(tx, tenant)
    for id in ids:
        await schedules.hold(tx, id)
        await timers.delete(tx, [schedules.timer_of(id)])
        await schedules.delete(tx, await schedules.get(tx, id))
    return bool(ids)


async def drop_account(tx: Transaction, tenant: Tenant) -> None:
    for provider in await tenant_erasures.drop_account(tx, tenant):
        await provider_states.forget(tx, fold(provider, tenant))
    await figures.unname(tx, tenant)
    tx.signal(tenants.CHANGED, tenant)


async def erase_page(keyring: Keyring, erasure: Erasure, tx: Transaction) -> bool:
    """False once nothing is left."""
    return (
        await _members(tx, keyring, erasure)
        or await _events(tx, erasure)
        or await tenant_erasures.drop_some_spend(tx, erasure)
        # A new tenant may have the id by now, and keeps its own.
        or await figures.unname(tx, erasure.tenant, before=erasure.at.date())
    )


async def _members(tx: Transaction, keyring: Keyring, erasure: Erasure) -> bool:
    if people := await tenant_erasures.some_members(tx, erasure):
        await drop_layers(tx, keyring, people)
    return bool(people)


async def _events(tx: Transaction, erasure: Erasure) -> bool:
    """What hangs on an event goes before the event does."""
    if not (seqs := await tenant_erasures.some_events(tx, erasure)):
        return False
    # This waits for a planner that has one of them in hand.
    await timers.lock(tx, [event_timer(s, work) for s in seqs for work in (None, Work.FANOUT)])
    if not (await _runs(tx, seqs) or await _deliveries(tx, seqs)):
        await drop_events(tx, seqs)
        if not await tenant_erasures.some_events(tx, erasure):
            # Its work has been counted under its name until now, up to the days that it was due.
            while await figures.unname(tx, erasure.tenant, since=erasure.at.date()):
                pass
    return True


async def _runs(tx: Transaction, seqs: list[int]) -> bool:
    if ids := await tenant_erasures.some_runs(tx, seqs):
        await timers.delete(tx, ids)
        left = Counter(run.digest_id for run in await runs.take(tx, ids) if run.digest_id)
        await runs.leave_digests(tx, left)
        await timers.delete(tx, await tenant_erasures.drop_empty_digests(tx, left))
    return bool(ids)


async def _deliveries(tx: Transaction, seqs: list[int]) -> bool:
    if ids := await tenant_erasures.some_deliveries(tx, seqs):
        others = [beside(id, work) for id in ids for work in (Work.FALLBACK, Work.LOOK_UP)]
        await timers.lock(tx, [*ids, *others])
        await timers.delete(tx, [*ids, *others])
        locked = await uncounted.lock(tx, ids)
        for each in locked:
            if each.status in PENDING:
                each.move(tx.now, Status.CANCELLED)
        await uncounted.count(tx, locked)
        gone = await tenant_erasures.drop_deliveries(tx, ids)
        # An inbox is locked before its items, and its open streams hear of the new unread count.
        if readers := {id for channel, id in gone if channel == Channel.INBOX and id}:
            await inbox.advance(tx, Counter(readers))
        await erasures.drop_hanging(tx, ids)
    return bool(ids)
