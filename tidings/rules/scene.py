"""What expressions and templates can see, and what a delivery keeps from its run."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from tidings.model.delivery import Delivery
from tidings.model.event import Event
from tidings.model.recipient import Recipient, Target
from tidings.model.run import Digested, Marks
from tidings.rules.ruleset import RuleSet

_NO_MARKS = Marks()


class Extra(StrEnum):
    """The keys of `Delivery.extras`."""

    WHEN = "when"  # The step's condition, to test again at sending.
    POSITION = "position"  # The step's place in its run.
    OVERLAY = "overlay"  # Profile fields that hold for this event only.
    DEVICE = "device"  # The provider and token of a push delivery.
    DIGEST = "digest"  # The count, and the latest events' seqs.
    FALLBACK = "fallback"  # The channels left to try, and the seconds to wait first.
    PREFER = "prefer"  # The provider to try first.
    CHARGED = "charged"  # Its caps have counted it.


def target_of(delivery: Delivery) -> Target:
    return Target(delivery.recipient, delivery.extras.get(Extra.OVERLAY))


def digested_of(delivery: Delivery) -> Digested | None:
    stored = delivery.extras.get(Extra.DIGEST)
    return Digested(stored["count"], tuple(stored["seqs"])) if stored else None


@dataclass(frozen=True, slots=True)
class Scene:
    rules: RuleSet
    event: Event
    recipient: Recipient
    marks: Marks = field(default=_NO_MARKS)
    # After a digest: how many events it held, and the latest of them.
    count: int = 1
    events: Sequence[Event] = ()

    def context(self) -> dict[str, Any]:
        """The variables of templates and of a rule's own expressions."""
        recipient, profile = self.recipient, self.recipient.profile
        events = [_described(event) for event in self.events or (self.event,)]
        visible = {
            "attributes": {},
            **profile,
            "id": recipient.id,
            "timezone": profile.get("timezone") or self.rules.defaults.timezone,
            "locale": self.rules.locale_of(recipient),
            "options": recipient.preferences.options,
        }
        if "webhook" in profile:
            visible["webhook"] = {"url": profile["webhook"].get("url")}
        return {
            "event": _described(self.event) if self.events else events[0],
            "data": self.event.data or {},
            "recipient": visible,
            "count": self.count,
            "events": events,
        }

    def step_context(self) -> dict[str, Any]:
        return self.context() | asdict(self.marks)


def _described(event: Event) -> dict[str, Any]:
    return {
        "id": event.id,
        "type": event.type,
        "key": event.key,
        "time": event.accepted_at,
        "data": event.data or {},
    }
