"""Creating, pausing and deleting schedules. `slots` fires them."""

from collections.abc import Mapping
from datetime import datetime
from uuid import UUID

from tidings.db.transaction import Transaction
from tidings.model import documents
from tidings.model.arrival import Arrival
from tidings.model.errors import Invalid, inside
from tidings.model.files import file_ids
from tidings.model.schedule import Schedule, ScheduleIn, Timing, wall_time
from tidings.planner import own_clocks, slots
from tidings.rules import recurrence
from tidings.rules.attaching import with_files
from tidings.runtime.live import Runtime
from tidings.scheduler import timers
from tidings.store import files, schedules

_PER_SLOT = {
    "id": "each slot gives the event its id",
    "send_at": "each slot gives the event its time; use delay to send later than the slot",
    "expires_at": "one instant cannot serve every slot; give the category a ttl",
}
_LOCAL_TIME = dict.fromkeys(
    ("delay", "send_at_local"), "with timezone: recipient, the cron line gives each person's time"
)


def _check(runtime: Runtime, given: ScheduleIn, now: datetime) -> Arrival:
    event = given.event
    try:
        for name, why in (_PER_SLOT | (_LOCAL_TIME if given.on_own_clocks else {})).items():
            if event.get(name) is not None:
                raise Invalid.at(name, f"leave this out: {why}")
        if given.on_own_clocks:
            event = event | {"send_at_local": wall_time(now)}
        return slots.prepare(runtime, event, None, now)
    except Invalid as error:
        raise inside("event", error) from None


def files_of(runtime: Runtime, given: ScheduleIn) -> set[UUID]:
    if not given.event.get("attachments"):
        return set()
    return file_ids(_check(runtime, given, runtime.db.clock.now()).attachments)


async def _keep_files(
    tx: Transaction, id: str, arrival: Arrival, faults: Mapping[str, str]
) -> None:
    """Its files last as long as it does, however long it waits between slots."""
    holder, attachments = files.of_schedule(id), arrival.attachments or []
    ids = file_ids(attachments)
    try:
        with_files(attachments, await files.find(tx, ids, lock=True), faults)
    except Invalid as error:
        raise inside("event", error) from None
    await files.use(tx, {holder: attachments})
    await files.release(tx, [holder], kept=ids)


async def put(
    runtime: Runtime,
    id: str,
    given: ScheduleIn,
    tx: Transaction,
    file_faults: Mapping[str, str] | None = None,
) -> None:
    """Create or replace one. Putting the same times again never loses or repeats a slot."""
    arrival = _check(runtime, given, tx.now)
    zone = given.timezone or runtime.config.rules.defaults.timezone
    timing = Timing.model_validate(given.model_dump(exclude={"event"}) | {"timezone": zone})
    await schedules.hold(tx, id)
    await _keep_files(tx, id, arrival, file_faults or {})
    schedule = Schedule(
        id=id,
        tenant=arrival.tenant,
        timing=timing,
        sealed=runtime.keyring.seal("schedule", documents.dump(given.event).encode()),
        sensitive=arrival.sensitive,
        created_at=tx.now,
        updated_at=tx.now,
    )
    upcoming = next(recurrence.slots(timing, tx.now), None)
    schedule.next_at = None if timing.paused else upcoming
    if upcoming and recurrence.too_dense(timing, upcoming):
        most = f"at most {recurrence.MOST_OWED} slots in 26 hours"
        raise Invalid.at("cron", f"timezone: recipient allows {most}; for more, name one zone")
    same_times = False
    if old := await schedules.find(tx, id):
        schedule.created_at, schedule.recent = old.created_at, old.recent
        schedule.last_event_id = old.last_event_id
        policies = {"missed", "overlap"}
        same_times = old.timing.model_dump(exclude=policies) == timing.model_dump(exclude=policies)
        if same_times:
            schedule.next_at, schedule.owed = old.next_at, old.owed
            schedule.running_since = old.running_since
        else:
            await own_clocks.stop(tx, old)
    elif upcoming is None and not recurrence.under_way(timing, tx.now):
        field = "ends_at" if timing.ends_at else "cron"
        raise Invalid.at(field, "no slot is left before the schedule ends, so it can never fire")
    if not same_times:
        await own_clocks.start(tx, schedule)
    await schedules.save(tx, schedule)
    if timer := slots.next_timer(runtime, schedule, tx.now):
        await timers.put(tx, timer)
    else:
        await timers.delete(tx, [schedules.timer_of(id)])


async def pause(id: str, paused: bool, tx: Transaction) -> None:
    """Slots that pass during a pause are not missed: they do not exist."""
    # This leaves the timer due, and the scheduler sets it back to the next slot.
    await schedules.hold(tx, id)
    schedule = await schedules.get(tx, id)
    if paused != schedule.timing.paused:
        await own_clocks.stop(tx, schedule)
        schedule.timing = schedule.timing.model_copy(update={"paused": paused})
        schedule.next_at = None if paused else next(recurrence.slots(schedule.timing, tx.now), None)
        schedule.owed, schedule.updated_at = [], tx.now
        await own_clocks.start(tx, schedule)
        await schedules.save(tx, schedule)


async def delete(id: str, tx: Transaction) -> None:
    await schedules.hold(tx, id)
    await timers.delete(tx, [schedules.timer_of(id)])
    schedule = await schedules.get(tx, id)
    await own_clocks.stop(tx, schedule)
    await schedules.delete(tx, schedule)
