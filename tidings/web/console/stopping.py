"""Cancelling the events of one type after a count of what that would stop."""

from datetime import datetime
from functools import partial

from fastapi import Response

from tidings.model.cancels import Wanted
from tidings.model.errors import Invalid
from tidings.model.fields import Id, Model
from tidings.model.moments import parse_typed
from tidings.planner.cancel import cancel_events
from tidings.queries import bulk_cancels
from tidings.web.console.requests import Admin, Reader, Visit, console_router

router = console_router()


class _OfType(Model):
    type: Id


@router.get("/events/cancel-by-type")
async def count_events(visit: Reader) -> Response:
    show = partial(visit.show, "cancel", wanted=None, counts=None, error=None)
    if "type" not in visit.fields:
        return show()
    try:
        wanted = _wanted(visit)
    except Invalid as error:
        return show(status=422, error=str(error))
    return show(wanted=wanted, counts=await bulk_cancels.foresee(visit.runtime, wanted))


@router.post("/events/cancel-by-type")
async def cancel_by_type(visit: Admin) -> Response:
    wanted = _wanted(visit)
    async with visit.recorded("cancel_events", str(wanted)):
        cancel = await cancel_events(visit.runtime, wanted)
    if not (counts := await bulk_cancels.after(visit.runtime, cancel)):
        return visit.done("The cancel holds, but its events could not be counted.", warn=True)
    first = "the first " if counts.partial else ""
    said = f"Stopped {counts.stopped:,} of {first}{counts.matched:,}."
    return visit.done(f"{said} Messages already sent: {counts.already_sent:,}.")


def _wanted(visit: Visit) -> Wanted:
    """The period ends now at the latest, so a cancel reaches only what its page has counted."""
    now = visit.runtime.db.clock.now()
    until = min(_time(visit, "until", now) or now, now)
    return Wanted(visit.read(_OfType).type.strip(), _time(visit, "since", now), until, visit.tenant)


def _time(visit: Visit, name: str, now: datetime) -> datetime | None:
    if not (written := visit.fields.get(name, "").strip()):
        return None
    try:
        return parse_typed(written, now)
    except ValueError as error:
        raise Invalid.at(name, str(error)) from None
