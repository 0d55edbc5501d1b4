"""Everything that the rules know of one config version."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from zoneinfo import ZoneInfo

from tidings.model.delivery import Channel, Priority
from tidings.model.recipient import Recipient
from tidings.model.times import zone
from tidings.rules.spec import Category, ChannelSpec, Defaults
from tidings.rules.steps import CancelOn, Rule
from tidings.templates.library import Templates

_PLAIN_CATEGORY = Category()
_PLAIN_CHANNEL = ChannelSpec()
_REMEMBERED_TYPES = 10_000


@dataclass(frozen=True, slots=True)
class ProviderFacts:
    type: str
    # Set if it sends to one place, whoever the recipient is.
    fixed_address: str | None = None


@dataclass(frozen=True, slots=True)
class Match:
    """What an event of one type sets off."""

    rules: Mapping[str, Rule]
    cancels: tuple[tuple[str, CancelOn], ...]
    priority: Priority
    sensitive: bool


@dataclass(frozen=True, kw_only=True)
class RuleSet:
    version: int = 0
    defaults: Defaults = field(default_factory=Defaults)
    categories: Mapping[str, Category] = field(default_factory=dict)
    rules: Mapping[str, Rule] = field(default_factory=dict)
    channels: Mapping[Channel, ChannelSpec] = field(default_factory=dict)
    providers: Mapping[str, ProviderFacts] = field(default_factory=dict)
    templates: Templates = field(default_factory=lambda: Templates({}, {}))
    _matches: dict[str, Match] = field(default_factory=dict, init=False, repr=False)

    def match(self, event_type: str) -> Match:
        """Worked out once for each type, so the number of rules does not slow planning."""
        if event_type not in self._matches:
            if len(self._matches) >= _REMEMBERED_TYPES:
                self._matches.clear()
            self._matches[event_type] = self._match(event_type)
        return self._matches[event_type]

    def _match(self, event_type: str) -> Match:
        rules = {name: rule for name, rule in self.rules.items() if covers(rule.event, event_type)}
        categories = [self.category(rule.category) for rule in rules.values()]
        priorities = {category.priority for category in categories}
        return Match(
            rules=rules,
            cancels=tuple(
                (name, cancel)
                for name, rule in self.rules.items()
                for cancel in rule.cancel_on
                if covers(cancel.event, event_type)
            ),
            priority=next((each for each in Priority if each in priorities), Priority.NORMAL),
            sensitive=any(category.sensitive for category in categories),
        )

    def category(self, name: str) -> Category:
        """A category that has since left the config has no exemptions."""
        return self.categories.get(name, _PLAIN_CATEGORY)

    def channel(self, channel: Channel) -> ChannelSpec:
        return self.channels.get(channel, _PLAIN_CHANNEL)

    def zone_of(self, recipient: Recipient) -> ZoneInfo:
        return zone(recipient.profile.get("timezone") or self.defaults.timezone)

    def locale_of(self, recipient: Recipient) -> str:
        return recipient.profile.get("locale") or self.defaults.locale


def covers(patterns: Iterable[str], event_type: str) -> bool:
    """Only `*` is special in a pattern."""
    return any(
        fnmatchcase(event_type, pattern.replace("[", "[[]").replace("?", "[?]"))
        if "*" in pattern
        else pattern == event_type
        for pattern in patterns
    )
