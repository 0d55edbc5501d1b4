"""The whole pipeline in memory, with what an application and its recipients can do to it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import count
from operator import itemgetter
from typing import Any

from tidings.model import documents
from tidings.model.delivery import Channel, Delivery
from tidings.model.durations import TEN_YEARS
from tidings.model.event import Event, EventIn
from tidings.model.fields import validate
from tidings.model.outcomes import Receipt, ReceiptKind
from tidings.model.preferences import Preferences
from tidings.model.recipient import Recipient, Target
from tidings.rules import pacing
from tidings.rules.arriving import cancels, prepare
from tidings.rules.settling import apply_receipt
from tidings.simulation.planner import Planner
from tidings.simulation.scenario import Mark
from tidings.simulation.sender import Sender
from tidings.simulation.world import Tombstone, World


class Pipeline:
    def __init__(self, world: World) -> None:
        self.world = world
        self._clock = world.clock
        self._planner = Planner(world, Sender(world))
        self._seqs = count(1)
        self._ids: set[str] = set()

    def finish(self) -> None:
        """Run all that is left. Work that would wait for ever stays scheduled."""
        self._clock.run_until(self._clock.now + 2 * TEN_YEARS)

    def emit(self, given: EventIn) -> None:
        world, now, seq = self.world, self._clock.now, next(self._seqs)
        if given.id in self._ids:
            return
        arrival = prepare(world.config.rules, world.links.keyring, given, now)
        event = world.events[seq] = Event(
            seq=seq,
            id=given.id or f"#{len(world.events) + 1}",
            type=given.type,
            accepted_at=now,
            due_at=arrival.due_at,
            key=given.key,
            data=given.data or {},
            targets=given.targets(),
            expires_at=given.expires_at,
            priority=arrival.priority,
            sensitive=arrival.sensitive,
        )
        self._ids.add(event.id)
        for inline in given.to or ():
            if inline.id is not None:
                self.change_profile(inline.id, inline.patch())
        self._cancel_on(seq, arrival.cancels)
        self._clock.call_at(event.due_at, partial(self._plan, event, given))

    def cancel(self, id: str | None, key: str | None, recipient: str | None) -> None:
        self._planner.cancel(Tombstone(next(self._seqs), id, key, recipient))

    def change_profile(self, id: str, patch: Mapping[str, Any]) -> None:
        known = self.world.recipients.get(id) or Recipient(id)
        profile = documents.merge(dict(known.profile), dict(patch))
        self.world.recipients[id] = replace(known, profile=profile)

    def change_preferences(self, id: str, patch: Mapping[str, Any]) -> None:
        known = self.world.recipients.get(id) or Recipient(id)
        stored = known.preferences.model_dump(mode="json", exclude_unset=True)
        if len(stored.get("quiet_hours") or ()) == 1:
            stored["quiet_hours"] = stored["quiet_hours"][0]
        preferences = validate(Preferences, documents.merge(stored, dict(patch)))
        self.world.recipients[id] = replace(known, preferences=preferences)

    def mark(self, recipient: str, mark: Mark, event_id: str | None = None) -> int:
        """Mark what has gone to the recipient so far, and count what it applies to."""
        marked = [
            delivery
            for delivery in self.world.deliveries
            if delivery.recipient == recipient
            and delivery.sent_at
            and event_id in (None, self.world.events[delivery.event_seq].id)
            and (delivery.channel is Channel.INBOX or mark not in ("seen", "read"))
        ]
        for delivery in marked:
            _mark(delivery, mark, self._clock.now)
        return len(marked)

    def _cancel_on(self, seq: int, patterns: Iterable[tuple[str, str, str]]) -> None:
        for key, recipient, rule in patterns:
            self._planner.cancel(Tombstone(seq, None, key or None, recipient or None, rule))

    def _plan(self, event: Event, given: EventIn) -> None:
        world, rules, targets = self.world, self.world.config.rules, event.targets
        if (topic := given.topic) is not None:
            members = world.recipients if topic == "all" else world.topics.get(topic, ())
            ids = sorted({*members} - {*(given.exclude or ())})
            targets = list(map(Target, ids))
            self._cancel_on(event.seq, cancels(rules.match(event.type), event.key, ids))
        gap = timedelta(seconds=pacing.gap_of(given.fanout() or {}, len(targets)))
        due = [(self._due_for(event, given.send_at_local, each), each) for each in targets]
        free_at = event.due_at
        for due_at, target in sorted(due, key=itemgetter(0)):
            release_at = min(max(due_at, free_at), event.due_at + 2 * TEN_YEARS)
            self._clock.call_at(release_at, partial(self._planner.start, event, target))
            free_at = release_at + gap

    def _due_for(self, event: Event, local: str | None, target: Target) -> datetime:
        tz = self.world.config.rules.zone_of(Recipient.of(target, self.world.recipients))
        return event.due_at if local is None else pacing.local_due(local, tz, event.due_at)


def _mark(delivery: Delivery, mark: Mark, now: datetime) -> None:
    if mark in ("seen", "read"):
        delivery.seen_at = delivery.seen_at or now
        delivery.read_at = delivery.read_at or (now if mark == "read" else None)
    else:
        apply_receipt(delivery, delivery.provider or "", Receipt(kind=ReceiptKind(mark)), now)
