"""The way in for events. Concurrent callers share one commit."""

import time
from collections.abc import Sequence
from functools import partial
from itertools import takewhile

from tidings.db.batching import Batcher, is_outage
from tidings.db.connecting import Contention
from tidings.db.gate import UpgradeUnfinished
from tidings.db.pool import Rank, ranked
from tidings.engine.accept import accept, are_light
from tidings.engine.batch import Batch
from tidings.engine.budget import Budget
from tidings.ingest import uploads
from tidings.ingest.locked import LockedRecipients
from tidings.model.arrival import Arrival, Verdict
from tidings.model.delivery import Priority
from tidings.model.errors import Invalid, ServiceUnavailable
from tidings.model.event import ADDITIONS, LAST_TO_ADD, addition_in, read_event
from tidings.model.files import file_ids
from tidings.model.lanes import Work
from tidings.model.releases import Release
from tidings.rules.arriving import prepare
from tidings.runtime.live import Runtime
from tidings.scheduler.agenda import Agenda
from tidings.telemetry import metrics
from tidings.telemetry.logs import log

# An event weighs one, and one more for each of these in it.
_WEIGHT_BYTES = 4096
# The seconds for which a commit waits for a lock that only its planning or its profiles may need.
_FOR_LOCKS = 0.05
# The seconds of planning that an accept's emitters may be kept waiting for.
_PLANNING = 0.01


class _Locked(ServiceUnavailable):
    """The commit was given up for a recipient's row. Each request in it comes again by itself."""


class TooEarly(Invalid):
    """The event uses an addition, and can be sent as it is once the upgrade is finished."""


class Intake:
    def __init__(self, runtime: Runtime, agenda: Agenda | None = None) -> None:
        """`agenda` is that of this process's scheduler, if it has one."""
        self._runtime, self._agenda = runtime, agenda
        # A request with only critical events shares no commit with a large batch of others.
        self._batchers = {
            rank: Batcher(partial(self._commit, rank), batch=1000, backlog=10_000)
            for rank in (Rank.ACCEPTING, Rank.CRITICAL)
        }
        self._locked = LockedRecipients(runtime.db)

    @property
    def upgraded(self) -> bool:
        """Whether the first release has gone."""
        return self._runtime.gate.allows(Release.SECOND)

    def read(
        self, document: object, *, source: str = "", traceparent: str | None = None
    ) -> Arrival:
        """Check one event as parsed from JSON, or raise `Invalid`."""
        runtime = self._runtime
        rules = runtime.config.rules
        event = read_event(document, rules.defaults.region)
        now = runtime.db.clock.now()
        arrival = prepare(rules, runtime.keyring, event, now, source, traceparent)
        if isinstance(document, dict) and not runtime.gate.allows(LAST_TO_ADD):
            arrival.addition = addition_in(document)
        return arrival

    def too_early(self, arrival: Arrival) -> Invalid | None:
        if (field := arrival.addition) and not self._runtime.gate.allows(ADDITIONS[field].since):
            return TooEarly.at(field, str(UpgradeUnfinished(ADDITIONS[field].what)))
        return None

    async def accept(self, arrivals: Sequence[Arrival]) -> list[Verdict | Invalid]:
        """Answers once they have committed. After `ServiceUnavailable`, sending again is safe."""
        gate = self._runtime.gate
        used = {ADDITIONS[each.addition].since for each in arrivals if each.addition}
        if used and not await gate.refresh(max(used)):
            judged = [(each, self.too_early(each)) for each in arrivals]
            others = iter(await self.accept([each for each, early in judged if not early]))
            return [early or next(others) for _, early in judged]
        if attaching := [each for each in arrivals if each.attachments]:
            ids = {id for each in attaching for id in file_ids(each.attachments)}
            faults = await uploads.faults(self._runtime, ids)
            for each in attaching:
                each.file_faults = faults
        verdicts: list[Verdict | Invalid] = []
        for arrival, result in zip(arrivals, await self._submit(arrivals), strict=True):
            if isinstance(result, ServiceUnavailable):
                raise result
            if isinstance(result, Exception) and not isinstance(result, Invalid):
                log.error("could not store an event", event_id=arrival.id, exc_info=result)
                result = Invalid.at("body", "the database refused this event; see the server's log")
            verdicts.append(result)
        return verdicts

    async def _submit(self, arrivals: Sequence[Arrival]) -> list[Verdict | Exception]:
        critical = all(each.priority is Priority.CRITICAL for each in arrivals)
        batcher = self._batchers[Rank.CRITICAL if critical else Rank.ACCEPTING]
        deadline = time.monotonic() + self._runtime.settings.lease / 2
        done: list[Verdict | Exception] = []
        while rest := arrivals[len(done) :]:
            await self._locked.until_free(_changed_by(rest), deadline)
            weight = len(rest) + sum(each.size for each in rest) // _WEIGHT_BYTES
            results = await batcher.submit(rest, weight)
            done += takewhile(lambda each: not isinstance(each, _Locked), results)
        return done

    async def _commit(self, rank: Rank, arrivals: Sequence[Arrival]) -> list[Verdict]:
        with ranked(rank):
            verdicts = await self._store(arrivals)
        metrics.count_events(verdicts)
        return verdicts

    async def _store(self, arrivals: Sequence[Arrival]) -> list[Verdict]:
        runtime = self._runtime
        if self._may_plan(arrivals):
            try:
                async with runtime.db.transaction(_FOR_LOCKS) as tx:
                    return await _accept_and_plan(runtime.batch(tx), arrivals)
            except Exception as error:
                # Planning must never cost an event its acceptance. The planner will report it.
                if is_outage(error) and not isinstance(error, Contention):
                    raise
        if ids := _changed_by(arrivals):
            try:
                async with runtime.db.transaction(_FOR_LOCKS) as tx:
                    return await accept(runtime.batch(tx), arrivals)
            except Contention:
                if await self._locked.find(ids):
                    raise _Locked from None
        return await runtime.db.run(lambda tx: accept(runtime.batch(tx), arrivals))

    def _may_plan(self, arrivals: Sequence[Arrival]) -> bool:
        """Only when they would pass no event that is waiting for a planner."""
        lanes = map(Work.PLAN.lane, {each.priority for each in arrivals})
        clear = self._agenda is not None and all(map(self._agenda.is_clear, lanes))
        return clear and are_light(self._runtime.config.rules, arrivals)

    async def close(self) -> None:
        for batcher in self._batchers.values():
            await batcher.close()


async def _accept_and_plan(batch: Batch, arrivals: Sequence[Arrival]) -> list[Verdict]:
    batch.budget = Budget(_PLANNING, hasty=True)
    # The config may have changed since they were weighed.
    return await accept(batch, arrivals, plan=are_light(batch.rules, arrivals))


def _changed_by(arrivals: Sequence[Arrival]) -> set[str]:
    return {id for each in arrivals for id, _ in each.patches}
