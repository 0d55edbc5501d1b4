"""Waking runs, and acting on where their steps have brought them."""

from collections import deque
from collections.abc import Collection, Sequence
from typing import assert_never
from uuid import UUID

from tidings.engine import holds, pauses
from tidings.engine.batch import Batch
from tidings.engine.cancels import BEFORE_NEXT_STEP
from tidings.engine.facts import Facts, Need
from tidings.engine.members import still_wanted
from tidings.engine.signals import end_waits
from tidings.engine.turns import in_turns
from tidings.model.lanes import Timer, Work, fetch_lane
from tidings.model.recipient import Target
from tidings.model.run import Decision, Run, Why
from tidings.rules import digests, planning, run_steps
from tidings.rules.awaiting import Await
from tidings.rules.planning import Join, Progress, Sleep
from tidings.rules.run_steps import Fetch


async def wake_runs(batch: Batch, ids: Collection[UUID]) -> int:
    runs = await batch.storage.take_runs(ids, have_timers=True)
    left = await advance(batch, in_turns(runs, ids, lambda run: run.id))
    await batch.write()
    return left


async def advance(batch: Batch, runs: Sequence[Run]) -> int:
    """Gives how many the budget left for later."""
    await batch.catch_up(max((run.config_version for run in runs), default=0))
    rest = deque((run, Need.of(run)) for run in runs)
    facts = await Facts.gather(batch, [need for _, need in rest])
    progressed = []
    for run, need in batch.budget.drain(
        rest, lambda e: facts.weight(e[1], members=reads_all(e[0]))
    ):
        if await goes_on(batch, facts, run, need):
            await facts.load(need, members=reads_all(run))
            context = facts.context(need)
            if not pauses.holds_run(batch, run, context):
                progressed.append(await batch.budget.do(planning.advance, run, context, batch.now))
    for run, _ in rest:
        batch.changes.park(run)
    await follow(batch, progressed)
    return len(rest)


def reads_all(run: Run) -> bool:
    """Whether it has a digest whose other events its expressions look at."""
    return run.digested is not None and "events" in run_steps.names(run.steps)


async def goes_on(batch: Batch, facts: Facts, run: Run, need: Need) -> bool:
    """False, with a decision to say so, if the run is cancelled."""
    if await still_wanted(batch, facts, run, need):
        return True
    if run.event_seq in facts.events:
        batch.changes.decisions.append(Decision.on(run, Why.CANCELLED, BEFORE_NEXT_STEP))
    return False


async def follow(batch: Batch, progressed: Sequence[Progress]) -> None:
    # A digest's lead event goes on at once, and may reach another digest.
    while progressed:
        await holds.confirm(batch, ((d, e.context) for e in progressed for d in e.deliveries))
        joining, waiting = [], []
        for progress in progressed:
            batch.changes.make(progress.deliveries)
            batch.changes.decisions += progress.decisions
            for child in progress.children:
                _seal(batch, child)
                batch.changes.park(child)
            match progress.then:
                case None:
                    pass
                case Sleep():
                    batch.changes.park(progress.run)
                case Join():
                    joining.append((progress, progress.then))
                case Await():
                    waiting.append((progress, progress.then))
                case Fetch(source=source):
                    run, lane = progress.run, fetch_lane(source, progress.run.priority)
                    batch.changes.park(run, at=max(run.due_at, batch.now), lane=lane)
                case _:
                    assert_never(progress.then)
        if waiting:
            await end_waits(batch, waiting)
        progressed = await _join_digests(batch, joining) if joining else ()


def _seal(batch: Batch, child: Run) -> None:
    if overlay := child.target.overlay:
        child.target = Target(child.target.id, batch.links.keyring.seal_profile(overlay))


async def _join_digests(batch: Batch, joining: Sequence[tuple[Progress, Join]]) -> list[Progress]:
    """Gives the progress of the runs that lead."""
    changes, now, leading = batch.changes, batch.now, []
    current = await batch.storage.lock_open_digests({join.key for _, join in joining})
    was_closing = {each.id: each.closes_at for each in current.values()}
    lanes = {}
    for progress, join in joining:
        run, context, before = progress.run, progress.context, current.get(join.key)
        tz = batch.rules.zone_of(context.recipient)
        current[join.key] = digests.join(before, join.key, join.spec, run, tz, now)
        for each in filter(None, (before, current[join.key])):
            changes.digests[each.id], lanes[each.id] = each, Work.DIGEST.lane(run.priority)
        if run.digest_id:
            changes.park(run)
        else:
            leading.append(await batch.budget.do(planning.advance, run, context, now))

    # A later close never moves the timer: it fires early and sets itself again.
    for id, lane in lanes.items():
        digest = changes.digests[id]
        if id not in was_closing:
            changes.set(id, lane, digest.closes_at, digest.tenant)
        elif digest.closes_at < was_closing[id]:
            changes.hastened.append(Timer(id, lane, now, digest.tenant))
    if leading:
        await batch.write()
    return leading
