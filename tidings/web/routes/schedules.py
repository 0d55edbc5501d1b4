"""Recurring events."""

from functools import partial
from typing import Annotated

from fastapi import Query
from pydantic import StrictBool

from tidings.ingest import uploads
from tidings.model.event import ADDITIONS, addition_in
from tidings.model.fields import Model
from tidings.model.paging import Page
from tidings.model.releases import Release
from tidings.model.schedule import ScheduleIn
from tidings.planner import schedules
from tidings.queries import schedules as views
from tidings.queries.schedules import ScheduleDetail, ScheduleQuery, ScheduleView
from tidings.web.bodies import MIB
from tidings.web.problems import problems
from tidings.web.routing import EMIT, EMIT_AND_READ, READ, Live, PathId, api_router, json_body

router = api_router("schedules")


class ScheduleChange(Model):
    paused: StrictBool


@router.get("/schedules", dependencies=[READ])
async def list_schedules(
    query: Annotated[ScheduleQuery, Query()], runtime: Live
) -> Page[ScheduleView]:
    """In order of id."""
    return await views.search(runtime, query)


@router.put("/schedules/{id}", dependencies=[EMIT_AND_READ])
async def put_schedule(
    id: PathId, given: Annotated[ScheduleIn, json_body(ScheduleIn, limit=16 * MIB)], runtime: Live
) -> ScheduleDetail:
    """Creates or replaces it. Putting the same times again never loses or repeats a slot."""
    if field := addition_in(given.event):
        await runtime.gate.require(*ADDITIONS[field])
    if given.on_own_clocks:
        await runtime.gate.require("`timezone: recipient`", Release.SECOND)
    faults = await uploads.faults(runtime, schedules.files_of(runtime, given))
    await runtime.db.run(partial(schedules.put, runtime, id, given, file_faults=faults))
    return await views.get(runtime, id)


@router.get("/schedules/{id}", dependencies=[READ], responses=problems(404))
async def get_schedule(id: PathId, runtime: Live) -> ScheduleDetail:
    return await views.get(runtime, id)


@router.patch("/schedules/{id}", dependencies=[EMIT_AND_READ], responses=problems(404))
async def change_schedule(
    id: PathId, given: Annotated[ScheduleChange, json_body(ScheduleChange)], runtime: Live
) -> ScheduleDetail:
    """Pauses or resumes it. Slots that pass during a pause are never emitted."""
    await runtime.db.run(partial(schedules.pause, id, given.paused))
    return await views.get(runtime, id)


@router.delete("/schedules/{id}", dependencies=[EMIT], status_code=204, responses=problems(404))
async def delete_schedule(id: PathId, runtime: Live) -> None:
    """Events that it has already emitted carry on, for those whose time has come."""
    await runtime.db.run(partial(schedules.delete, id))
