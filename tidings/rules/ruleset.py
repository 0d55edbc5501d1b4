"""Everything that the rules know of one config version."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from functools import cached_property
from zoneinfo import ZoneInfo

from tidings.model import phones
from tidings.model.delivery import USUAL_CHANNELS, Channel, Priority
from tidings.model.durations import TEN_YEARS
from tidings.model.keys import NO_TENANT, Tenant
from tidings.model.recipient import Recipient
from tidings.model.replies import Texting
from tidings.model.times import zone
from tidings.rules.replies import Answer, help_answer, help_name
from tidings.rules.spec import Category, ChannelSpec, Defaults
from tidings.rules.steps import Rule, Trigger
from tidings.templates.library import Templates
from tidings.templates.wording import Wording

_PLAIN_CATEGORY = Category()
_PLAIN_CHANNEL = ChannelSpec()
_PLAIN_TEXTING = Texting()
_REMEMBERED_TYPES = 10_000
_ANY_DAY = datetime(2027, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class ProviderFacts:
    type: str
    channel: Channel
    # Set if it sends to one place, whoever the recipient is.
    fixed_address: str | None = None
    has_idempotency_key: bool = False
    # Whether it sends only on a tenant's own credential.
    per_tenant: bool = False
    # Whether that holds a secret. With only a sender, say, the account is still the operator's.
    tenants_pay: bool = False
    # Whether it can say later what became of a message, by a receipt or a look-up.
    reports: bool = False
    # Whether it hears by bounce mail of a failure, though never that a message has arrived.
    reads_bounces: bool = False
    # Whether a push token belongs only to whoever registered it last.
    exclusive: bool = False
    # Set if people can text it.
    texting: Texting | None = None


@dataclass(frozen=True, slots=True)
class Awaited:
    """A step that waits for an event."""

    rule: str
    trigger: Trigger
    category: Category
    # The most that the rule's fixed waits before it, and its own timeout, add up to.
    keep: timedelta


@dataclass(frozen=True, slots=True)
class Match:
    """What an event of one type sets off."""

    rules: Mapping[str, Rule]
    cancels: tuple[tuple[str, Trigger], ...]
    awaited: tuple[Awaited, ...]
    priority: Priority
    sensitive: bool

    @property
    def concerns_others(self) -> bool:
        """Whether it can cancel or wake what earlier events started."""
        return bool(self.cancels or self.awaited)


@dataclass(frozen=True, slots=True)
class Removed:
    """What earlier versions had and this one lacks, each name with the last rules that had it.

    Work that is under way still goes by these. Nothing new starts from them.
    """

    rules: Mapping[str, "RuleSet"] = field(default_factory=dict)
    categories: Mapping[str, "RuleSet"] = field(default_factory=dict)
    templates: Mapping[str, "RuleSet"] = field(default_factory=dict)
    channels: Mapping[str, "RuleSet"] = field(default_factory=dict)
    # By a trigger's name.
    waits: Mapping[str, "RuleSet"] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class RuleSet:
    version: int = 0
    defaults: Defaults = field(default_factory=Defaults)
    categories: Mapping[str, Category] = field(default_factory=dict)
    rules: Mapping[str, Rule] = field(default_factory=dict)
    channels: Mapping[Channel, ChannelSpec] = field(default_factory=dict)
    providers: Mapping[str, ProviderFacts] = field(default_factory=dict)
    templates: Templates = field(default_factory=lambda: Templates({}, {}))
    removed: Removed = field(default_factory=Removed)
    _matches: dict[str, Match] = field(default_factory=dict, init=False, repr=False)

    def match(self, event_type: str) -> Match:
        """Worked out once for each type, so the number of rules does not slow planning."""
        if event_type not in self._matches:
            if len(self._matches) >= _REMEMBERED_TYPES:
                self._matches.clear()
            self._matches[event_type] = self._match(event_type)
        return self._matches[event_type]

    def _match(self, event_type: str) -> Match:
        if answer := self.answers.get(event_type):
            return Match(
                rules={event_type: answer.rule},
                cancels=(),
                awaited=(),
                priority=Priority.NORMAL,
                sensitive=False,
            )
        rules = {name: rule for name, rule in self.rules.items() if covers(rule.event, event_type)}
        categories = [self.category(rule.category) for rule in rules.values()]
        priorities = {category.priority for category in categories}
        earlier = (w for name, last in self.removed.waits.items() for w in last.waits[name])
        waits = (*(each for some in self.waits.values() for each in some), *earlier)
        awaited = tuple(each for each in waits if covers(each.trigger.event, event_type))
        return Match(
            rules=rules,
            cancels=tuple(
                (name, cancel)
                for name, rule in self._with_removed
                for cancel in rule.cancel_on
                if covers(cancel.event, event_type)
            ),
            awaited=awaited,
            priority=next((each for each in Priority if each in priorities), Priority.NORMAL),
            sensitive=any(category.sensitive for category in categories)
            or any(each.category.sensitive for each in awaited),
        )

    @cached_property
    def _with_removed(self) -> list[tuple[str, Rule]]:
        removed = ((name, last.rules[name]) for name, last in self.removed.rules.items())
        return [*self.rules.items(), *removed]

    @cached_property
    def waits(self) -> Mapping[str, list[Awaited]]:
        """By their triggers' names."""
        found: dict[str, list[Awaited]] = {}
        for name, rule in self.rules.items():
            for step, _, earlier in rule.placed:
                if step.wait and (trigger := step.wait.trigger):
                    times = (e.wait.duration or e.wait.timeout for e in (*earlier, step) if e.wait)
                    keep = min(sum(filter(None, times), timedelta(0)), TEN_YEARS)
                    awaited = Awaited(name, trigger, self.category(rule.category), keep)
                    found.setdefault(trigger.name, []).append(awaited)
        return found

    @cached_property
    def answers(self) -> dict[str, Answer]:
        """The rules that answer HELP, which no config writes out."""
        return {
            help_name(name): help_answer(name, facts.channel, facts.texting.help)
            for name, facts in self.providers.items()
            if facts.texting and facts.texting.help
        }

    def texting(self, provider: str) -> Texting:
        facts = self.providers.get(provider)
        return (facts and facts.texting) or _PLAIN_TEXTING

    @cached_property
    def sends_to_others(self) -> bool:
        """Whether an event may have work for someone whom it does not name."""
        return any(step.to for rule in self.rules.values() for step in rule.sends)

    def names_of(self, rule: str) -> Collection[str]:
        """Its own name and, if it has been renamed, the others under which it may be cancelled."""
        return self._renamed.get(rule, (rule,))

    @cached_property
    def _renamed(self) -> dict[str, list[str]]:
        # Rules with the same events and `cancel_on` are stopped by exactly the same cancels.
        alike = defaultdict(list)
        for name, rule in self._with_removed:
            if rule.cancel_on:
                alike[rule.event, rule.cancel_on].append(name)
        removed = self.removed.rules.keys()
        return {name: names for names in alike.values() if removed & names for name in names}

    def category(self, name: str) -> Category:
        if (category := self.categories.get(name)) is not None:
            return category
        if answer := self.answers.get(name):
            return answer.category
        last = self.removed.categories.get(name)
        return last.categories[name] if last else _PLAIN_CATEGORY

    def templates_with(self, name: str) -> Templates:
        return self.removed.templates.get(name, self).templates

    def channel(self, channel: Channel) -> ChannelSpec:
        return self.channels.get(channel, _PLAIN_CHANNEL)

    def serves(self, channel: Channel) -> bool:
        """Whether anything can be sent by the channel."""
        return (
            channel is Channel.INBOX
            or bool(self.channel(channel).providers or self.channel(channel).routes)
            or any(channel in each.via for each in self.categories.values())
        )

    @cached_property
    def known_channels(self) -> tuple[Channel, ...]:
        """Those to name wherever all are listed."""
        return tuple(Channel) if self.serves(Channel.WHATSAPP) else USUAL_CHANNELS

    def owner(self, provider: str, tenant: Tenant) -> Tenant:
        """Whose credential that tenant's messages use on a provider: its own, or nobody's."""
        facts = self.providers.get(provider)
        return tenant if facts and facts.per_tenant else NO_TENANT

    def zone_of(self, recipient: Recipient) -> ZoneInfo:
        """Of several, the tenant's or the default if that is one, and else the middle one."""
        if len(zones := self.zones_of(recipient)) == 1:
            return zones[0]
        if (usual := self._set_zone(recipient)) in zones:
            return usual
        return sorted(zones, key=lambda each: _ANY_DAY.replace(tzinfo=each))[len(zones) // 2]

    def zones_of(self, recipient: Recipient) -> tuple[ZoneInfo, ...]:
        """Every zone that they may be in. Only a phone number leaves that open."""
        profile = recipient.profile
        by_phone = self.defaults.timezone_from and not profile.get("timezone")
        if by_phone and (names := phones.zones_of(profile.get("phone"))):
            return tuple(map(zone, names))
        return (self._set_zone(recipient),)

    def _set_zone(self, recipient: Recipient) -> ZoneInfo:
        return zone(recipient.setting("timezone") or self.defaults.timezone)

    @cached_property
    def holds_by_phone(self) -> bool:
        """Whether a phone number can decide which hours hold a delivery."""
        closed = (window for each in self.categories.values() for window in each.closed_hours)
        return bool(self.defaults.timezone_from) or any(each.countries for each in closed)

    @property
    def wording(self) -> Wording:
        return self.templates.wording

    def locale_of(self, recipient: Recipient) -> str:
        return recipient.setting("locale") or self.defaults.locale


def covers(patterns: Iterable[str], event_type: str) -> bool:
    """Only `*` is special in a pattern."""
    return any(
        fnmatchcase(event_type, pattern.replace("[", "[[]").replace("?", "[?]"))
        if "*" in pattern
        else pattern == event_type
        for pattern in patterns
    )
