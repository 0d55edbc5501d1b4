"""`send_first` deliveries that have failed, or whose patience is over."""

from collections import defaultdict, deque
from collections.abc import Collection
from datetime import datetime, timedelta
from uuid import UUID

from tidings.engine import holds, pauses
from tidings.engine.batch import Batch
from tidings.engine.changes import fallback_timer
from tidings.engine.facts import Facts, Need
from tidings.model.delivery import Delivery, Status
from tidings.model.extras import Extra
from tidings.model.lanes import Work, beside
from tidings.rules import fallback
from tidings.rules.fallback import patience

_PAUSED = timedelta(seconds=30)


async def fall_back(batch: Batch, ids: Collection[UUID]) -> int:
    changes, now, fired = batch.changes, batch.now, {beside(id, Work.FALLBACK) for id in ids}
    steps: defaultdict[UUID, list[Delivery]] = defaultdict(list)
    for each in await batch.storage.lock_steps(fired):
        steps[each.step_id].append(each)

    rest: deque[tuple[list[Delivery], Need]] = deque()
    for step in steps.values():
        siblings = fallback.siblings_in(step)
        if woken := next((each for each in siblings if each.id in fired), None):
            verdict = fallback.judge(step, now)
            if isinstance(verdict, datetime):
                changes.set(*fallback_timer(woken, verdict))
            elif verdict:
                rest.append((siblings, Need.of(siblings[0])))
            # The scrub may be asleep until a time for which this step no longer needs the data.
            if fallback.keeps_data(woken):
                changes.scrub(woken.event_seq, now)
                if verdict is None:
                    changes.changed += fallback.release_data(batch.rules, step)

    facts = await Facts.gather(batch, [need for _, need in rest])
    for siblings, need in batch.budget.drain(rest, lambda e: facts.weight(e[1], members=False)):
        unsent = [each for each in siblings if each.status is Status.SCHEDULED]
        live = await facts.live(need)
        if unsent and live and need.rule in live[0].paused_rules:
            # Resuming sets this timer again.
            pauses.remember(batch, unsent[0])
        elif facts.accounts[need.tenant].paused and live:
            # The next channel would wait just the same.
            changes.set(*fallback_timer(siblings[0], now + max(patience(siblings[0]), _PAUSED)))
        elif live:
            await facts.load(need, members=Extra.WHEN in siblings[0].extras)
            step, context = steps[siblings[0].step_id], facts.context(need)
            made = await batch.budget.do(fallback.fall, step, context, now)
            await holds.confirm(batch, ((each, context) for each in made))
            changes.make(made)
            changes.changed += siblings
    for siblings, _ in rest:
        changes.set(*fallback_timer(siblings[0], now))
    await batch.write()
    return len(rest)
