"""Erasing a recipient: a tombstone and the profile at once, then the rest in pages."""

from collections.abc import Collection
from datetime import timedelta
from functools import partial
from uuid import UUID

from sqlalchemy import text

from tidings.config.runtime import Runtime
from tidings.db.transaction import Transaction
from tidings.model.ids import new_id
from tidings.model.keyring import Keyring
from tidings.model.lanes import Work
from tidings.scheduler import timers
from tidings.scheduler.timers import Timer
from tidings.store import recipients, tombstones
from tidings.store.tombstones import Subject
from tidings.tracking import consent, traces
from tidings.tracking.traces import Erasure
from tidings.tracking.unscheduling import leave_schedules

_BEGIN = text("INSERT INTO erasures (id, seq, at, recipient) VALUES (:id, :seq, :now, :recipient)")
_LOAD = text("SELECT recipient, seq, at FROM erasures WHERE id = :id")
_END = text("DELETE FROM erasures WHERE id = :id")
_LEAVE_TOPICS = text("DELETE FROM topic_members WHERE recipient = :recipient")
_DROP_PROFILE = text("DELETE FROM recipients WHERE id = :recipient")


async def erase(runtime: Runtime, recipient: str) -> None:
    """Returns once it is done. If this process dies first, the erasure's timer finishes it."""
    # First, so that a slot which fires meanwhile comes before the tombstone.
    await leave_schedules(runtime, recipient)
    erasure = await runtime.db.run(partial(begin, runtime, recipient))
    while await runtime.db.run(partial(traces.erase_page, runtime.keyring, erasure)):
        pass


async def begin(runtime: Runtime, recipient: str, tx: Transaction) -> Erasure:
    id, seq = new_id(tx.now), await tombstones.next_seq(tx)
    await tombstones.write(tx, [Subject("", recipient, "", seq)])
    # A lease from now, work that began before the tombstone has ended, so this pass is the last.
    again = tx.now + timedelta(seconds=runtime.settings.lease)
    await timers.put(tx, [Timer(id, Work.ERASE.lane(), again)])
    await tx.execute(_BEGIN, id=id, seq=seq, now=tx.now, recipient=recipient)
    await _drop_profile(tx, runtime.keyring, recipient)
    await tx.execute(_LEAVE_TOPICS, recipient=recipient)
    return Erasure(recipient, seq, tx.now)


async def _drop_profile(tx: Transaction, keyring: Keyring, recipient: str) -> None:
    for stored in (await recipients.lock(tx, [recipient], create=False)).values():
        await tx.execute(_DROP_PROFILE, recipient=recipient)
        await consent.suppress(
            tx, set(consent.opt_outs(keyring, stored.profile, stored.preferences))
        )
        addresses = [address for _, address in consent.addresses_of(stored.profile)]
        await traces.forget_addresses(tx, keyring, addresses)


async def handle(runtime: Runtime, tx: Transaction, ids: Collection[UUID]) -> None:
    for id in ids:
        row = await tx.row(_LOAD, id=id)
        if row and await traces.erase_page(runtime.keyring, Erasure(*row), tx):
            await timers.put(tx, [Timer(id, Work.ERASE.lane(), tx.now)])
        else:
            await tx.execute(_END, id=id)
