"""What expressions and templates can see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from tidings.model import documents, webhooks
from tidings.model.actor import Actor
from tidings.model.delivery import Delivery
from tidings.model.event import Event
from tidings.model.keys import Member
from tidings.model.recipient import Recipient
from tidings.model.run import Marks
from tidings.rules.ruleset import RuleSet

_NO_MARKS = Marks()
_SHOWN_ACTORS = 10


# Never changed, but not frozen: two are made for each delivery, and that takes five times as long.
@dataclass(slots=True)
class Context:
    rules: RuleSet
    event: Event
    recipient: Recipient
    marks: Marks = field(default=_NO_MARKS)
    # After a digest: how many events it held, and the latest of them.
    count: int = 1
    events: Sequence[Event] = ()
    # The event's expiry, or the last among a digest's.
    expires_at: datetime | None = None
    # For a run that has waited: the config version that it started under.
    started_under: int | None = None
    # `steps.NAME`, and whether any of them is sensitive.
    results: Mapping[str, Any] = field(default_factory=dict)
    sensitive_results: bool = False
    # Who caused its events, each once and latest first, and where their profiles are found.
    actors: Sequence[Actor] = ()
    people: Mapping[Member, Recipient] = field(default_factory=dict, repr=False)
    # Looked up only for steps that ask.
    online: bool = False

    def routing(self, delivery: Delivery) -> RuleSet:
        """The rules that route it. An older run still plans for a channel that has been removed."""
        last = self.rules.removed.channels.get(delivery.channel)
        older = last and self.started_under is not None and self.started_under <= last.version
        return last if last and older else self.rules

    def variables(self) -> dict[str, Any]:
        """The variables of templates and of a rule's own expressions."""
        recipient, profile = self.recipient, self.recipient.profile
        events = [self._described(event) for event in self.events or (self.event,)]
        event = self._described(self.event) if self.events else events[0]
        account, options = recipient.account, recipient.preferences.options
        if account.preferences.options:
            options = documents.merge(account.preferences.options, options)
        visible = {
            "attributes": {},
            **profile,
            "id": recipient.id,
            "timezone": self.rules.zone_of(recipient).key,
            "locale": self.rules.locale_of(recipient),
            "options": options,
        }
        if "webhook" in profile:
            visible["webhook"] = {"url": profile["webhook"].get("url")}
        if endpoints := profile.get("webhooks"):
            visible["webhooks"] = [webhooks.shown(each, admin=False) for each in endpoints]
        variables = {
            "event": event,
            "data": self.event.data or {},
            "recipient": visible,
            "count": self.count,
            "events": events,
            "steps": self.results,
            "direct": self.event.names(recipient.id),
            "actors": self.shown_actors(),
            "actor_count": len(self.actors),
        }
        if self.event.actor:
            variables["actor"] = event["actor"]
        if account.id:
            variables["tenant"] = account.variable()
        return variables

    def shown_actors(self) -> list[dict[str, Any]]:
        return [self._actor(each) for each in self.actors[:_SHOWN_ACTORS]]

    def sensitive(self, delivery: Delivery) -> bool:
        """Its category may have become so since acceptance."""
        return self.private or self.rules.category(delivery.category).sensitive

    @property
    def private(self) -> bool:
        """Whether any of the data in it is sensitive."""
        return (
            self.event.sensitive
            or self.sensitive_results
            or any(event.sensitive for event in self.events)
        )

    def step_variables(self) -> dict[str, Any]:
        return self.variables() | self.marks._asdict() | {"online": self.online}

    def _described(self, event: Event) -> dict[str, Any]:
        fields = described(event)
        if event.actor:
            fields["actor"] = self._actor(event.actor)
        return fields

    def _actor(self, actor: Actor) -> dict[str, Any]:
        stored = self.people.get(Member(self.event.tenant, actor.id or ""))
        return actor.variable(stored.profile if stored else {})


def described(event: Event) -> dict[str, Any]:
    return {
        "id": event.id,
        "type": event.type,
        "key": event.key,
        "time": event.accepted_at,
        "data": event.data or {},
    } | circumstances(event.actor, event.tags)


def circumstances(actor: Actor | None, tags: Sequence[str]) -> dict[str, Any]:
    """What is known without reading a profile. If absent, `event | tojson` does not show them."""
    known = {"actor": actor and {"id": actor.id}, "tags": list(tags)}
    return {name: value for name, value in known.items() if value}
