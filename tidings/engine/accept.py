"""Accept: an event, its timer, its recipients and the cancels that it causes commit together."""

from collections.abc import Sequence

from tidings.engine import recipients
from tidings.engine.batch import Batch
from tidings.engine.events import plan_events
from tidings.model.arrival import Arrival, Verdict
from tidings.model.cancels import Tombstone
from tidings.model.keys import NO_TENANT
from tidings.model.lanes import Timer, Work, event_timer
from tidings.model.run import Decision, Why
from tidings.rules.ruleset import RuleSet

# The most recipients, and bytes, that are planned while their events' emitters wait.
_LIGHT_TARGETS, _LIGHT_BYTES = 250, 2**18


def are_light(rules: RuleSet, arrivals: Sequence[Arrival]) -> bool:
    """Whether planning them all is little work, and needs no lock that a planner could hold."""
    targets = sum(len(each.targets) if each.targets else 1 for each in arrivals)
    if targets > _LIGHT_TARGETS or sum(each.size for each in arrivals) > _LIGHT_BYTES:
        return False
    matches = (rules.match(type).rules for type in {each.type for each in arrivals})
    return not any(each.fanout for each in arrivals) and all(
        its and not any(rule.meets_others for rule in its.values()) for its in matches
    )


async def accept(batch: Batch, arrivals: Sequence[Arrival], *, plan: bool = False) -> list[Verdict]:
    """Store those that are new, in order. With `plan`, those that are due need no timer."""
    firsts: dict[tuple[str, str], Arrival] = {}
    for arrival in arrivals:
        firsts.setdefault((arrival.id, arrival.source), arrival)
        arrival.due_at = arrival.event.due_at(arrival.slot or batch.now)
    stored = dict(zip(firsts, await batch.storage.add_events(list(firsts.values())), strict=True))

    verdicts, new = [], []
    for arrival in arrivals:
        key = arrival.id, arrival.source
        if isinstance(found := stored[key], int):
            new.append((found, arrival))
            stored[key] = arrival.fingerprint
            verdicts.append(Verdict.ACCEPTED)
        else:
            verdicts.append(Verdict.DUPLICATE if found == arrival.fingerprint else Verdict.CONFLICT)

    changes, due = batch.changes, []
    for seq, arrival in new:
        # A late slot does not go ahead of the work that is waiting.
        due_at = max(arrival.due_at, batch.now)
        if plan and due_at == batch.now:
            due.append(event_timer(seq))
        else:
            lane = Work.PLAN.lane(arrival.priority)
            changes.new_timers.append(Timer(event_timer(seq), lane, due_at, arrival.tenant))
        if arrival.sensitive:
            changes.new_timers.append(
                Timer(event_timer(seq, Work.SCRUB), Work.SCRUB.lane(), due_at, NO_TENANT)
            )
        if arrival.cancels:
            changes.cancel((Tombstone(*pattern, seq) for pattern in arrival.cancels), batch.now)
        if arrival.calls:
            changes.call(arrival.calls, arrival, seq, batch.now)
        for rule, detail in arrival.faults:
            changes.decisions.append(Decision(seq, rule, None, Why.EXPRESSION_ERROR, detail))
    await batch.write()
    await recipients.merge_profiles(batch, [patch for _, each in new for patch in each.patches])
    if due:
        await plan_events(batch, due)
    return verdicts
