"""Events of which nothing may run any more."""

from collections.abc import Collection, Iterable

from tidings.db.transaction import Transaction
from tidings.model.event import Event
from tidings.model.lanes import Work, beside, event_timer
from tidings.model.run import Decision, Why
from tidings.rules.ruleset import RuleSet
from tidings.scheduler import timers
from tidings.store import broadcasts, events, sweeps, tombstones
from tidings.store.tombstones import Subject


def _subjects(rules: RuleSet, event: Event) -> list[Subject]:
    """Every run that it starts. A topic's members stand as one nameless recipient."""
    recipients = [target.id for target in event.targets] or [None]
    names = rules.match(event.type).rules or [""]
    return [Subject.of(event, recipient, name) for recipient in recipients for name in names]


async def wholly_stopped(tx: Transaction, rules: RuleSet, whole: Collection[Event]) -> list[Event]:
    """Those that are cancelled for every rule and every recipient."""
    doubtful = {
        event.seq: _subjects(rules, event)
        for event in whole
        if event.precedes_a_cancel and not event.cancelled
    }
    stopped = await tombstones.stopped(tx, [each for some in doubtful.values() for each in some])
    return [
        event
        for event in whole
        if event.cancelled or (event.seq in doubtful and stopped.issuperset(doubtful[event.seq]))
    ]


async def end(
    tx: Transaction, rules: RuleSet, stopped: Collection[Event], *, unplanned: Collection[int]
) -> None:
    """Mark events cancelled. The `unplanned` among them had runs to start, and now never will."""
    await timers.delete(tx, [event_timer(seq) for seq in unplanned])
    await broadcasts.finish(tx, unplanned)
    await hasten_scrubs(tx, stopped)
    await sweeps.mark_cancelled(tx, [event.seq for event in stopped if not event.cancelled])
    decisions = [
        Decision(
            event.seq,
            subject.rule or None,
            subject.recipient or None,
            Why.CANCELLED,
            "It was cancelled before its runs had all started."
            if event.fanout
            else "It was cancelled before it was due.",
        )
        for event in stopped
        if event.seq in unplanned
        for subject in _subjects(rules, event)
    ]
    await events.record(tx, decisions)
    # Retention goes by due time, which for these may lie years ahead.
    early = [event_timer(event.seq) for event in stopped if event.due_at > tx.now]
    await timers.hasten(tx, Work.RETIRE.lane(), [beside(id, Work.RETIRE) for id in early])


async def hasten_scrubs(tx: Transaction, changed: Iterable[Event]) -> None:
    """Have the sensitive ones looked at now, as their work may have ended sooner than planned."""
    ids = [beside(event_timer(each.seq), Work.SCRUB) for each in changed if each.sensitive]
    await timers.put(tx, [timers.Timer(id, Work.SCRUB.lane(), tx.now) for id in sorted(set(ids))])
