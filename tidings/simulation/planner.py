"""Runs and digests on the virtual clock."""

from bisect import insort
from collections import defaultdict
from datetime import datetime
from functools import partial
from itertools import takewhile
from operator import attrgetter
from uuid import UUID

from tidings.model.event import Event
from tidings.model.recipient import Target
from tidings.model.run import Decision, Digest, Run, Why
from tidings.rules import digests, planning
from tidings.simulation.sender import Sender
from tidings.simulation.world import Tombstone, World

_CANCELLED = "It was cancelled."


class Planner:
    def __init__(self, world: World, sender: Sender) -> None:
        self._world = world
        self._clock = world.clock
        self._sender = sender
        self._tombstones: list[Tombstone] = []
        # The runs that sleep, or wait in a digest.
        self._waiting: dict[UUID, Run] = {}
        self._holders: dict[bytes, tuple[Run, datetime]] = {}
        self._open: dict[bytes, Digest] = {}
        self._digests: dict[UUID, Digest] = {}
        self._members: dict[UUID, list[Run]] = defaultdict(list)

    def start(self, event: Event, target: Target) -> None:
        world, now = self._world, self._clock.now
        later = list(takewhile(lambda each: each.seq > event.seq, reversed(self._tombstones)))
        for name, rule in world.config.rules.match(event.type).rules.items():
            if any(tombstone.covers(event, target, name) for tombstone in later):
                cancelled = Decision(event.seq, name, target.id, Why.CANCELLED, _CANCELLED)
                world.decisions.append(cancelled)
                continue
            scene = world.scene(event.seq, target)
            started = planning.start(name, rule, target, scene, now)
            if isinstance(started, Decision):
                world.decisions.append(started)
            elif holder := self._hold(started):
                self._record(planning.as_duplicate(started.run, scene, holder, now))
            else:
                self._advance(started.run)

    def cancel(self, tombstone: Tombstone) -> None:
        def covered(run: Run) -> bool:
            return tombstone.covers(self._world.events[run.event_seq], run.target, run.rule)

        insort(self._tombstones, tombstone, key=attrgetter("seq"))
        self._holders = {
            key: (run, until)
            for key, (run, until) in self._holders.items()
            if until > self._clock.now and not covered(run)
        }
        for run in list(filter(covered, self._waiting.values())):
            del self._waiting[run.id]
            if run.digest_id:
                self._digests[run.digest_id].count -= 1
            self._world.decisions.append(Decision.on(run, Why.CANCELLED, _CANCELLED))
        self._sender.cancel(tombstone)

    def _hold(self, started: planning.Start) -> str | None:
        """Take the run's dedupe key, or give the id of the event that holds it."""
        if started.dedupe:
            key, until = started.dedupe
            if key in self._holders and self._holders[key][1] > self._clock.now:
                return self._world.events[self._holders[key][0].event_seq].id
            self._holders[key] = started.run, until
        return None

    def _record(self, progress: planning.Progress) -> None:
        self._world.decisions += progress.decisions
        self._sender.add(progress.deliveries)

    def _advance(self, run: Run) -> None:
        progress = planning.advance(run, self._world.scene_of_run(run), self._clock.now)
        self._record(progress)
        if isinstance(progress.then, planning.Join):
            self._join(run, progress.then)
        elif progress.then:
            self._waiting[run.id] = run
            self._clock.call_at(run.due_at, partial(self._wake, run))

    def _wake(self, run: Run) -> None:
        if self._waiting.pop(run.id, None):
            self._advance(run)

    def _join(self, run: Run, join: planning.Join) -> None:
        tz = self._world.config.rules.zone_of(self._world.scene_of_run(run).recipient)
        digest = digests.join(self._open.get(join.key), join.key, join.spec, run, tz)
        self._open[join.key] = self._digests[digest.id] = digest
        self._clock.call_at(digest.closes_at, partial(self._close, digest))
        if run.digest_id is None:
            self._advance(run)
        else:
            self._waiting[run.id] = run
            self._members[digest.id].append(run)

    def _close(self, digest: Digest) -> None:
        world = self._world
        if digest.closes_at > self._clock.now:
            return
        closing, kept = digests.Closing(digest.closes_at), []
        for run in self._members.pop(digest.id, ()):
            if self._waiting.pop(run.id, None) is None:
                continue
            if dropped := closing.add(run, world.scene_of_run(run)):
                world.decisions.append(dropped)
            else:
                kept.append(run)
        if carrier := closing.finish():
            detail = digests.digested_detail(closing.count, world.events[carrier.event_seq].id)
            world.decisions += (
                Decision.on(run, Why.DIGESTED, detail, carrier.event_seq)
                for run in kept
                if run is not carrier
            )
            self._advance(carrier)
