"""Firing schedules. A slot's event is accepted in the transaction of its timer."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from tidings.db.transaction import Transaction
from tidings.engine.accept import accept
from tidings.engine.batch import Batch
from tidings.maintenance.watching import next_look
from tidings.model import documents
from tidings.model.arrival import Arrival, Verdict
from tidings.model.delivery import Priority
from tidings.model.errors import Invalid
from tidings.model.event import read_event
from tidings.model.keys import NO_TENANT, Member
from tidings.model.lanes import Timer, Work, event_timer, is_critical
from tidings.model.recipient import merged_profile
from tidings.model.releases import Release
from tidings.model.schedule import Fate, Overlap, Schedule, wall_time
from tidings.rules import arriving, recurrence
from tidings.runtime.live import Runtime
from tidings.scheduler import timers
from tidings.store import pending, schedules

LANES = ORDINARY, CRITICAL = Work.SCHEDULE.lane(), Work.SCHEDULE.lane(Priority.CRITICAL)

# Between helpings of a catch-up, and between looks at an event that a slot waits for.
_PACE = timedelta(milliseconds=250)
# The event that a slot waits for may be cancelled long before it was expected to end.
_LONGEST_LOOK = timedelta(seconds=10)


def prepare(runtime: Runtime, event: dict[str, Any], id: str | None, now: datetime) -> Arrival:
    rules = runtime.config.rules
    # The id is set after the check, as a schedule's id and a time may be longer than an id can.
    read = read_event(event, rules.defaults.region).model_copy(update={"id": id})
    return arriving.prepare(rules, runtime.keyring, read, now)


def next_timer(runtime: Runtime, schedule: Schedule, again: datetime) -> list[Timer]:
    """Empty if it has nothing left to do. `again` is when to look at the slots that it owes."""
    if not (times := [at for at in (schedule.next_at, again if schedule.owed else None) if at]):
        return []
    critical = False
    # The first release serves only the one lane.
    if runtime.gate.allows(Release.SECOND):
        with suppress(Invalid):
            match = runtime.config.rules.match(schedule.event(runtime.keyring)["type"])
            critical = match.priority is Priority.CRITICAL
    lane = CRITICAL if critical else ORDINARY
    return [Timer(schedules.timer_of(schedule.id), lane, min(times), schedule.tenant)]


async def fire(runtime: Runtime, lane: str, tx: Transaction, ids: list[UUID]) -> int:
    """Gives how many it put back for want of time or memory."""
    batch, now = runtime.batch(tx, urgent=is_critical(lane)), tx.now
    unread = deque(await schedules.outlines(tx, ids))
    fitting = [each.timer for each in batch.budget.drain(unread, lambda each: each.size)]
    rest = deque(await schedules.load(tx, fitting))
    expected = await _busy_until(tx, rest)

    fired, armed, emitting = [], [], []
    for schedule in batch.budget.drain(rest):
        busy = schedule.id in expected
        arrivals = await batch.budget.do(_release, runtime, schedule, busy, now)
        arrivals = await _fitting_profiles(batch, schedule, arrivals)
        batch.budget.spend(sum(each.size for each in arrivals))
        again = min(next_look(expected.get(schedule.id, now), now, _PACE), now + _LONGEST_LOOK)
        fired.append(schedule)
        armed += await batch.budget.do(next_timer, runtime, schedule, again)
        emitting += [(schedule, each) for each in arrivals]

    verdicts = await accept(batch, [each for _, each in emitting]) if emitting else []
    for (schedule, arrival), verdict in zip(emitting, verdicts, strict=True):
        assert arrival.slot
        if verdict is Verdict.CONFLICT:
            taken = f"Another event already has the id {arrival.id}."
            schedule.note(arrival.slot, Fate.REFUSED, taken)
        else:
            schedule.last_event_id = arrival.id
            schedule.note(arrival.slot, Fate.EMITTED)
    await _retire_late(runtime, tx, [each for _, each in emitting])
    await schedules.advance(tx, fired)

    left = [(schedules.timer_of(each.id), each.next_at, each.tenant) for each in rest]
    left += [(each.timer, each.next_at, each.tenant) for each in unread]
    armed += (Timer(id, lane, min(at or now, now), tenant) for id, at, tenant in left)
    await timers.put(tx, armed)
    return len(left)


async def _busy_until(tx: Transaction, due: Sequence[Schedule]) -> dict[str, datetime]:
    """By schedule, where it matters: until when its last event is expected to have work."""
    minding = (each for each in due if each.timing.overlap is not Overlap.ALLOW)
    last = {each.id: (each.last_event_id or "", each.tenant) for each in minding}
    seqs = await schedules.seqs_of(tx, last.values())
    busy = await pending.until(tx, seqs.values())
    return {id: at for id, (event_id, _) in last.items() if (at := busy.get(seqs.get(event_id, 0)))}


def _release(runtime: Runtime, schedule: Schedule, busy: bool, now: datetime) -> list[Arrival]:
    recurrence.collect(schedule, now)
    arrivals = []
    for slot in recurrence.release(schedule, busy=busy):
        try:
            arrivals.append(_arrival(runtime, schedule, slot, now))
        except Invalid as error:
            _refuse(schedule, slot, error)
    return arrivals


def _arrival(runtime: Runtime, schedule: Schedule, slot: datetime, now: datetime) -> Arrival:
    event, local = schedule.event(runtime.keyring), schedule.timing.on_own_clocks
    if local:
        event["send_at_local"] = wall_time(slot)
    arrival = prepare(runtime, event, schedule.event_id(slot), now)
    arrival.slot = slot
    if local and arrival.fanout:
        arrival.fanout |= recurrence.window(schedule, slot, now).as_fanout()
    return arrival


async def _fitting_profiles(
    batch: Batch, schedule: Schedule, arrivals: list[Arrival]
) -> list[Arrival]:
    """None of them if the event's inline profiles no longer fit beside what is stored."""
    if not arrivals or not (patches := arrivals[0].patches):
        return arrivals
    stored = await batch.storage.recipients({Member(NO_TENANT, id) for id, _ in patches})
    try:
        for id, patch in patches:
            before = known.profile if (known := stored.get(Member(NO_TENANT, id))) else {}
            documents.bounded(before, merged_profile(before, patch), "to")
    except Invalid as error:
        for slot in filter(None, (each.slot for each in arrivals)):
            _refuse(schedule, slot, error)
        return []
    return arrivals


def _refuse(schedule: Schedule, slot: datetime, error: Invalid) -> None:
    schedule.note(slot, Fate.REFUSED, f"Its event is no longer valid: {error}")


async def _retire_late(runtime: Runtime, tx: Transaction, arrivals: Sequence[Arrival]) -> None:
    """Retention walks events by due time, a lease behind. It may be past a late slot already."""
    late = tx.now - timedelta(seconds=runtime.settings.lease / 4)
    seqs = await schedules.seqs_of(tx, [(a.id, a.tenant) for a in arrivals if a.due_at < late])
    ids = [event_timer(seq, Work.RETIRE) for seq in seqs.values()]
    await timers.hasten(tx, Work.RETIRE.lane(), ids)
