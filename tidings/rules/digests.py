"""When digests open and close, and which of their events go on."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from tidings.model.cron import slots_after
from tidings.model.durations import TEN_YEARS
from tidings.model.ids import derived_id
from tidings.model.jitter import jitter
from tidings.model.keys import Key
from tidings.model.run import Decision, Digest, Digested, Run, Why
from tidings.rules import waits
from tidings.rules.context import Context
from tidings.rules.muting import muted
from tidings.rules.planning import failed
from tidings.rules.run_steps import JoinDigest, thaw
from tidings.rules.steps import Gathering
from tidings.templates.errors import TemplateError
from tidings.templates.expression import Expression

_DEFAULT_SPREAD = timedelta(minutes=5)


def join(
    current: Digest | None, key: Key, spec: Gathering, run: Run, tz: ZoneInfo, now: datetime
) -> Digest:
    """Add the run to the open digest of its key, or to a new one if that one's time is up.

    A lead event stays out: its `digest_id` is unset and it has moved past the step.
    """
    at, leads = run.due_at, False
    if current is None or not _takes(current, spec, at, now):
        if current:
            current.key = None
        deadline = _deadline(spec, key, at, tz)
        id = derived_id(at, "digest", run.id, run.position)
        current = Digest(
            id=id, tenant=run.tenant, key=key, opened_at=at, deadline=deadline, closes_at=at
        )
        leads = spec.lead

    if leads:
        run.position += 1
    else:
        run.digest_id = current.id
        current.count += 1

    if spec.max and current.count >= spec.max:
        current.closes_at = current.gathers_until = at
    else:
        quiet = max(at + spec.idle, current.closes_at) if spec.idle else current.deadline
        current.closes_at = min(current.deadline, quiet)
    return current


def _takes(digest: Digest, spec: Gathering, at: datetime, now: datetime) -> bool:
    if spec.max and digest.count >= spec.max:
        return False
    stretch(digest, now)
    return at < max(digest.closes_at, digest.gathers_until or digest.closes_at)


def stretch(digest: Digest, now: datetime) -> None:
    """A digest that is found overdue takes in all that is overdue with it, once."""
    if digest.gathers_until is None and now - digest.closes_at > waits.LATE:
        digest.gathers_until = now


def _deadline(spec: Gathering, key: bytes, opened_at: datetime, tz: ZoneInfo) -> datetime:
    if spec.at is None:
        return opened_at + (spec.window or TEN_YEARS)
    slots = slots_after(spec.at, tz, opened_at)
    slot = next(slots)
    spread = spec.spread
    if spread is None:
        spread = min(_DEFAULT_SPREAD, (next(slots) - slot) / 10)
    return slot + jitter(key.hex(), spread)


def left_out(run: Run, context: Context, now: datetime) -> Decision | None:
    """Why a closing digest drops the run, if it does."""
    if context.expires_at and context.expires_at <= now:
        return Decision.on(run, Why.EXPIRED, "It expired before its digest closed.")
    if silence := muted(context, run.category, now):
        return Decision.on(run, Why.MUTED, f"Left out of its digest. {silence}")
    try:
        if (test := unless(run)) and test.test(context.step_variables()):
            detail = f"Left out of its digest, because {test.source} is true."
            return Decision.on(run, Why.UNLESS, detail)
    except TemplateError as error:
        return failed(run, error)
    return None


def unless(run: Run) -> Expression | None:
    step = thaw(run.steps)[run.position]
    return step.spec.unless if isinstance(step, JoinDigest) else None


@dataclass(slots=True)
class Closing:
    """Folds a closing digest's runs, oldest first, into the one that carries on."""

    closed_at: datetime
    carrier: Run | None = None
    carrier_id: str = ""
    count: int = 0
    members: list[int] = field(default_factory=list)
    # The events of the other runs.
    carried: list[int] = field(default_factory=list)

    def add(self, run: Run, event_id: str) -> None:
        if self.carrier:
            self.carried.append(self.carrier.event_seq)
        self.carrier, self.carrier_id = run, event_id
        self.count += run.digested.count if run.digested else 1
        self.members += run.digested.members if run.digested else (run.event_seq,)

    def finish(self) -> Run | None:
        """The latest event's run, moved past the digest; None if no event is left."""
        if run := self.carrier:
            run.digested, run.digest_id = Digested(self.count, tuple(self.members)), None
            waits.restart_clock(run, max(self.closed_at, run.due_at))
            run.position += 1
        return run

    def decisions(self) -> Iterator[Decision]:
        count, carrier = self.count, self.carrier_id
        detail = f"It is one of {count} events in a digest, which event {carrier} carries."
        if run := self.carrier:
            for seq in self.carried:
                yield Decision(seq, run.rule, run.target.id, Why.DIGESTED, detail, run.event_seq)
