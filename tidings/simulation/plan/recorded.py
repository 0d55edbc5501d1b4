"""What really happened, laid onto the events and deliveries of a play."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from sys import intern
from typing import Any

from tidings.model.actor import actor_of
from tidings.model.arrival import Arrival
from tidings.model.delivery import Channel, Delivery
from tidings.model.event import EventIn
from tidings.model.keys import Tenant
from tidings.model.outcomes import ReceiptKind
from tidings.model.recipient import Target
from tidings.model.traffic import TrafficEvent, TrafficOutcome
from tidings.rules.context import circumstances
from tidings.rules.effects import Effects
from tidings.rules.ruleset import RuleSet
from tidings.simulation.scenario import Mark

News = tuple[datetime, Mark | ReceiptKind]


@dataclass(slots=True)
class Recorded:
    """Of one event, by recipient."""

    outcomes: defaultdict[str | None, list[TrafficOutcome]] = field(
        default_factory=lambda: defaultdict(list)
    )
    # By recipient and the step's `as`.
    answers: dict[tuple[str | None, str], Mapping[str, Any]] = field(default_factory=dict)

    def like(self, delivery: Delivery, at: datetime) -> TrafficOutcome | None:
        """That of the real delivery which is most like this one, sent at that time."""

        def distance(real: TrafficOutcome) -> tuple[bool, bool, bool, float]:
            # Devices cannot be told apart, so one that failed stands only for want of another.
            lost = real.channel is Channel.PUSH and real.failed_at is not None
            apart = abs(((real.sent_at or real.failed_at or at) - at).total_seconds())
            return real.rule != delivery.rule, real.provider != delivery.provider, lost, apart

        theirs = self.outcomes.get(delivery.recipient or delivery.address, ())
        return min((e for e in theirs if e.channel is delivery.channel), key=distance, default=None)


def news_of(real: TrafficOutcome, delivery: Delivery) -> Iterable[News]:
    """What was learnt of it after it went, and when. Another provider might not have failed."""
    bounced = real.sent_at and real.provider == delivery.provider
    times: dict[Mark | ReceiptKind, datetime | None] = {
        ReceiptKind.SOFT_BOUNCE: real.failed_at if bounced else None,
        ReceiptKind.DELIVERED: real.delivered_at,
        "seen": real.seen_at,
        "read": real.read_at,
        ReceiptKind.OPENED: real.opened_at,
        ReceiptKind.CLICKED: real.clicked_at,
    }
    return ((at, what) for what, at in times.items() if at)


def arrival_of(rules: RuleSet, event: TrafficEvent) -> Arrival:
    """A sensitive event is for nobody here, but still cancels and wakes the runs of others."""
    match, tenant, data = rules.match(event.type), Tenant(event.tenant), event.data or {}
    ids = [id for each in event.to if (id := Target.from_json(each).id)]
    effects, hidden = None, event.data is None
    if match.concerns_others:
        said = {"id": event.id, "type": event.type, "key": event.key, "time": event.accepted_at}
        said |= circumstances(actor_of(event.actor, event.actor_profile), event.tags or ())
        effects = Effects(match, tenant, said | {"data": data})
    return Arrival(
        event=_BARE.model_copy(update={"data": data}),
        slot=event.due_at,
        size=event.size,
        attached=0,
        id=event.id,
        tenant=tenant,
        # Ids are unique only within a CloudEvent's source, and these are no repeats.
        source=str(event.seq),
        type=intern(event.type),
        key=event.key,
        priority=match.priority,
        sensitive=match.sensitive,
        fingerprint=b"",
        due_at=event.due_at,
        expires_at=event.expires_at,
        recipient=ids[0] if len(ids) == len(event.to) == 1 else None,
        recipients=None,
        targets=[] if hidden else event.to,
        fanout=None if hidden else event.fanout,
        actor=event.actor,
        actor_profile=event.actor_profile,
        tags=event.tags,
        data=None,
        sealed=None,
        attachments=None,
        traceparent=None,
        patches=(),
        cancels=effects.cancels(ids) if effects else (),
        calls=effects.calls(ids) if effects else (),
        faults=effects.faults if effects and not hidden else (),
        contents={},
    )


_BARE = EventIn.model_construct(type="")
