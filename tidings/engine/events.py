"""Plan: events that have fallen due start their runs, or become broadcasts."""

from collections import deque
from collections.abc import Collection
from itertools import groupby, pairwise
from uuid import UUID

from tidings.engine import broadcasts, cancels
from tidings.engine.batch import Batch
from tidings.engine.starting import Start, start_runs
from tidings.engine.turns import in_turns
from tidings.model.event import Event
from tidings.model.lanes import Work, event_timer

# A batch takes no more events once it has this many recipients.
_TARGETS = 500


async def plan_events(batch: Batch, ids: Collection[UUID]) -> int:
    storage, changes = batch.storage, batch.changes
    up_to = batch.budget.share(len(ids))
    loaded = await storage.events([id.int for id in ids], up_to=up_to, whole=True)
    due = []
    for _, event in sorted(loaded.items()):
        if event.cancelled:
            cancels.end(batch, event, unplanned=True)
        else:
            due.append(event)
    if _unmatched(batch, due):
        # Its rule may have been applied a moment ago, and unmatched is final.
        await batch.catch_up()
        unmatched = _unmatched(batch, due)
        changes.unmatched += (e.seq for e in due if e.type in unmatched and not e.started)
        # An unmatched broadcast may still have its members' runs to cancel.
        due = [event for event in due if event.fanout or event.type not in unmatched]

    for event in due:
        if event.fanout:
            broadcasts.begin(batch, event)

    plain = [event for event in due if not event.fanout]
    rest, starts = deque(in_turns(plain, ids, lambda each: event_timer(each.seq))), list[Start]()
    for event in batch.budget.drain(rest, lambda each: 0 if each.loaded else each.size):
        if not event.loaded:
            event = (await storage.events([event.seq], whole=True))[event.seq]
            await batch.budget.rest(event.size)
        starts += [Start(event, each, event.due_at) for each in event.targets[event.started :]]
        if len(starts) >= _TARGETS:
            break

    # The first release could not go on with an event that is half planned.
    done = await start_runs(batch, starts, whole_events=not batch.upgraded)
    for before, each in pairwise(starts[:done]):
        if each.event is before.event:
            batch.effort[each.event.tenant] += 1
    left = [list(its) for _, its in groupby(starts[done:], lambda start: start.event.seq)]
    for its in left:
        _put_back(batch, its[0].event, len(its[0].event.targets) - len(its))
    for event in rest:
        _put_back(batch, event, event.started)
    await batch.write()
    return len(left) + len(rest)


def _put_back(batch: Batch, event: Event, started: int) -> None:
    if started > event.started:
        batch.changes.started[event.seq] = started
    # The rest of a heavy event takes turns with its like, in a lane that holds up no others.
    work, due_at = (Work.START, batch.now) if started else (Work.PLAN, event.due_at)
    batch.changes.set(event_timer(event.seq), work.lane(event.priority), due_at, event.tenant)


def _unmatched(batch: Batch, due: list[Event]) -> set[str]:
    return {each for each in {event.type for event in due} if not batch.rules.match(each).rules}
