"""Work whose timer is dead: its events are told, and it waits a while for a replay."""

from collections.abc import Collection
from datetime import timedelta
from functools import partial
from uuid import UUID

from tidings.db.transaction import Transaction
from tidings.maintenance.watching import watch
from tidings.model.lanes import Work
from tidings.model.run import Decision, Why
from tidings.runtime.live import Runtime
from tidings.scheduler import failures, timers
from tidings.scheduler.agenda import Agenda
from tidings.scheduler.failures import DEAD, Death
from tidings.scheduler.loops import Loops
from tidings.store import dead_work, events, retention

# These may never be dropped, so they get one more try at each look.
_OWED = {
    *(Work.CAP, Work.SCHEDULE, Work.SWEEP, Work.SCRUB, Work.RETIRE, Work.ERASE, Work.CHORE),
    *(Work.MAILBOX, Work.BULK_CANCEL, Work.RETRACT, Work.RESUME, Work.DISCARD),
}
# These come after a message has gone, so their death is no reason why it was not sent.
_AFTERWARDS = {Work.RECEIPT, Work.LOOK_UP, Work.CALLBACK}
_BETWEEN_LOOKS = timedelta(hours=1)
# Work that holds sensitive data back from its erasure waits no longer than this for a replay.
_SENSITIVE_KEPT = timedelta(days=1)
_BATCH = 50


def start(loops: Loops, runtime: Runtime, agenda: Agenda) -> None:
    async def step(tx: Transaction) -> None:
        await look(runtime, tx, [ticket.id for ticket in await agenda.lock(tx, DEAD, _BATCH)])

    loops.start(DEAD, partial(runtime.db.run, step), wait=partial(agenda.due, DEAD))


async def look(runtime: Runtime, tx: Transaction, ids: Collection[UUID]) -> None:
    for id, death in (await failures.lock_dead(tx, ids)).items():
        work = death.lane.partition(".")[0]
        next_look = tx.now + _BETWEEN_LOOKS
        if work not in _OWED:
            kept = runtime.config.rules.defaults.retention
            if work not in _AFTERWARDS and await retention.sealed(tx, death.events or ()):
                kept = min(kept, _SENSITIVE_KEPT)
            next_look = min(next_look, death.at + kept)
        if death.events is None:
            if work == Work.DIGEST:
                await dead_work.shut_digest(tx, id)
            death.events = await _tell(tx, id, death, decide=work not in _OWED | _AFTERWARDS)
            await failures.keep_dead(tx, id, death, next_look)
        elif work in _OWED:
            await failures.revive(tx, id, death, tries=1)
        elif next_look > tx.now and await _is_left(tx, id, death):
            await failures.keep_dead(tx, id, death, next_look)
        else:
            await dead_work.drop(tx, [id])
            if work == Work.FANOUT:
                await dead_work.finish_broadcasts(tx, death.events, death.at)
            await _hasten(tx, Work.SCRUB, await retention.sealed(tx, death.events))
            await _hasten(tx, Work.RETIRE, death.events)


async def replay(tx: Transaction, ids: Collection[UUID]) -> int:
    """Put those that are still dead back in their lanes, and say how many."""
    dead = await failures.lock_dead(tx, ids)
    for id, death in dead.items():
        await failures.revive(tx, id, death)
    # The scrub was waiting for the next look, and the work may now end at once.
    seqs = {seq for death in dead.values() for seq in death.events or ()}
    await _hasten(tx, Work.SCRUB, await retention.sealed(tx, seqs))
    return len(dead)


async def _tell(tx: Transaction, id: UUID, death: Death, *, decide: bool) -> list[int]:
    owners = await dead_work.owners(tx, id)
    detail = (
        f"Tidings gave up on this work after {failures.TRIES} tries ({death.cause}). "
        "The scheduler's log has more, and `tidings dead replay` tries it again."
    )
    if decide:
        await events.record(tx, [Decision(*owner, Why.ERROR, detail) for owner in owners], {})
    return sorted({owner.event_seq for owner in owners})


async def _is_left(tx: Transaction, id: UUID, death: Death) -> bool:
    """A cancel or an erasure may have taken the work, and left its timer."""
    return not death.events or bool(await dead_work.owners(tx, id))


async def _hasten(tx: Transaction, work: Work, seqs: Collection[int]) -> None:
    await timers.hasten(tx, work.lane(), [watch(seq, work, tx.now).id for seq in seqs])
