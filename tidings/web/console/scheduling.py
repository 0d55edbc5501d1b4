"""Schedules and broadcasts, and pausing or cancelling them."""

from contextlib import suppress
from functools import partial

from fastapi import Response

from tidings.model.errors import NotFound
from tidings.planner import cancel, reschedule, schedules
from tidings.queries import broadcasts, cancels, deliveries, events
from tidings.queries import schedules as views
from tidings.web.console.requests import Admin, Reader, Visit, console_router

router = console_router()


@router.get("/schedules")
async def list_schedules(visit: Reader) -> Response:
    found = await views.search(visit.runtime, visit.read(views.ScheduleQuery, limit=50))
    return visit.show("schedules", found=found)


@router.get("/schedule")
async def schedule(visit: Reader) -> Response:
    found = await views.get(visit.runtime, visit.needs("id"))
    return visit.show("schedule", schedule=found)


@router.post("/schedules/pause")
async def pause_schedule(visit: Admin) -> Response:
    id, paused = visit.needs("id"), visit.paused
    async with visit.recorded("change_schedule", id):
        await visit.runtime.db.run(partial(schedules.pause, id, paused))
    return visit.done(f"{'Paused' if paused else 'Resumed'} the schedule {id}.")


@router.post("/schedules/delete")
async def delete_schedule(visit: Admin) -> Response:
    id = visit.needs("id")
    # It may be gone already, as after a double click.
    with suppress(NotFound):
        async with visit.recorded("delete_schedule", id):
            await visit.runtime.db.run(partial(schedules.delete, id))
    return visit.done(f"The schedule {id} is deleted.")


@router.get("/broadcasts")
async def list_broadcasts(visit: Reader) -> Response:
    return visit.show(
        "broadcasts", broadcasts=await broadcasts.latest(visit.runtime.db, visit.tenant)
    )


@router.post("/events/pause")
async def pause_broadcast(visit: Admin) -> Response:
    id, paused, seq = visit.needs("id"), visit.paused, await _seq(visit)
    if paused and (late := await cancels.too_late(visit.runtime, seq)):
        return visit.done(late, warn=True)
    async with visit.recorded("change_event", id):
        await reschedule.change(visit.runtime, seq, when=None, paused=paused)
    return visit.done(f"{'Paused' if paused else 'Resumed'} the broadcast {id}.")


@router.post("/events/cancel")
async def cancel_event(visit: Admin) -> Response:
    id, seq = visit.needs("id"), await _seq(visit)
    async with visit.recorded("cancel", id):
        await cancel.cancel_event(visit.runtime, seq)
    if late := await cancels.too_late(visit.runtime, seq):
        return visit.done(late, warn=True)
    counts = (await events.get(visit.runtime, visit.event)).counts
    return visit.done(f"Cancelled the event {id}. {deliveries.in_words(counts)}")


async def _seq(visit: Visit) -> int:
    return await events.seq_of(visit.runtime.db, visit.event)
