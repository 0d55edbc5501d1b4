"""Warnings: what is allowed in a config, and probably not meant."""

from collections.abc import Iterator, Mapping, Sequence

from tidings.config import references
from tidings.config.errors import Problem
from tidings.config.nodes import Spot
from tidings.config.secrets import exposed
from tidings.config.sections import ENDPOINTS, SECTIONS, SETTINGS, Sections
from tidings.config.spec import ProviderEntry
from tidings.config.variables import VARIABLE, faults_between_keys
from tidings.model.consent import category_scope
from tidings.model.delivery import Channel, Priority
from tidings.providers.advice import doubtful_keys
from tidings.providers.base import Exclusive
from tidings.rules.routing import providers_for
from tidings.rules.ruleset import RuleSet, covers
from tidings.rules.steps import Rule, Step
from tidings.templates.errors import TemplateError
from tidings.templates.expression import Expression
from tidings.templates.facts import unknown_field


def warnings(
    sections: Sections, rules: RuleSet, providers: Mapping[str, ProviderEntry]
) -> Iterator[Problem]:
    if sections.files and not any(sections[each] for each in SECTIONS if each not in SETTINGS):
        message = "nothing is configured, so no event sends anything; `tidings init` writes a start"
        yield Problem(sections.files[0], None, "", message)
    yield from _unused(sections)
    yield from _unheeded_stops(sections, rules)
    yield from references.template_problems(rules.templates.warnings(), sections)
    unheard = rules.templates.action_warnings(lambda type: _unheard(rules, type))
    yield from references.template_problems(unheard, sections)
    for name, provider in providers.items():
        spot = sections["providers"][name]
        # Not an error: a stored version may have such an entry, and must still load.
        for fault in faults_between_keys(provider.adapter.spec_type, spot, provider.per_tenant):
            yield spot.problem(f"this provider can never send: {fault}")
        if issubclass(provider.adapter.spec_type, Exclusive) and provider.exclusive is None:
            yield spot.problem(
                "a phone that changes hands would get both people's pushes; write exclusive: true, "
                "or exclusive: false if your app shows several accounts at once"
            )
    for name, rule in rules.rules.items():
        yield from _rule(rules, name, rule, sections["rules"][name])
    followed = {r.category for r in rules.rules.values() if references.following_frequency(r)}
    for name, category in rules.categories.items():
        if category.frequencies and name not in followed:
            message = "choosing one changes nothing; give a rule the step digest: {frequency: true}"
            yield sections["categories"][name].get("frequencies").problem(message)
    for section in ("providers", *ENDPOINTS):
        for entry in sections[section].values():
            keys = {key: spot.text for key, spot in entry.entries().items()}
            for key, message in doubtful_keys(keys.get("type") or "webhook", keys):
                yield entry.get(key).problem(message)
            for spot in exposed(entry):
                yield spot.problem(
                    'this secret would be stored with the config; write "${NAME}", and set NAME '
                    "in the server's environment"
                )
    for channel in rules.channels:
        yield from _channel(rules, channel, sections)


def _channel(rules: RuleSet, channel: Channel, sections: Sections) -> Iterator[Problem]:
    spec, spot = rules.channel(channel), sections["channels"][channel]
    taken: set[str] = set()
    for route, place in zip(spec.routes, spot.get("routes").each(), strict=True):
        if again := sorted(taken.intersection(route.countries)):
            yield place.get("countries").problem(f"an earlier route takes {again[0]}; remove one")
        taken.update(route.countries)
    if not spec.budget:
        return
    if not any(sections["providers"][each].get("price").entries() for each in spec.every_provider):
        yield spot.get("budget").problem("no provider of this channel has a price to count")
    elif spec.budget.reserve is None:
        spenders = {
            rules.category(rule.category).priority: rule.category
            for rule in rules.rules.values()
            if not rule.shadow and any(channel in each.step.channels for each in rule.placed)
        }
        rival = spenders.get(Priority.BULK) or spenders.get(Priority.NORMAL)
        if rival and (critical := spenders.get(Priority.CRITICAL)):
            yield spot.get("budget").problem(
                f"{rival} could spend all of this, and leave nothing for {critical}, which is "
                "critical; give it a reserve, or write reserve: 0"
            )


def _unheard(rules: RuleSet, type: str) -> str | None:
    if (match := rules.match(type)).rules or match.concerns_others:
        return None
    return f"this link would do nothing: no rule starts on, waits for or is cancelled by {type!r}"


def _unused(sections: Sections) -> Iterator[Problem]:
    templates = {
        template.text or name
        for name, rule in sections["rules"].items()
        for template in references.templates_of(rule)
    }
    templates |= {each.get("help").text or "" for each in sections["providers"].values()}
    for name, spot in sections["templates"].items():
        # An announcement names its template only when it is posted.
        if name not in templates and "inbox" not in spot.entries():
            yield spot.problem("no rule uses this template; if announcements do, add inbox: {}")
    steps = (step for rule in sections["rules"].values() for step in references.steps_of(rule))
    sources = {step.get("fetch").get("source").text for step in steps}
    for name, spot in sections["sources"].items():
        if name not in sources:
            yield spot.problem("no rule fetches from this source")
    providers = {each.text for _, listed in references.routes(sections) for each in listed.each()}
    for name, spot in sections["providers"].items():
        if name not in providers:
            yield spot.problem("nothing sends through this provider; list it under channels")


def _unheeded_stops(sections: Sections, rules: RuleSet) -> Iterator[Problem]:
    for name, category in rules.categories.items():
        for provider, spot in sections["providers"].items():
            if category.mandatory and rules.texting(provider).stop_scope == category_scope(name):
                message = f"{name} is mandatory, so a STOP to this provider would stop nothing"
                yield spot.get("stop_scope").problem(message)


def _rule(rules: RuleSet, name: str, rule: Rule, spot: Spot) -> Iterator[Problem]:
    sends = [each for each in rule.placed if each.step.channels]
    if not sends:
        yield spot.problem("this rule can never send: it has no send step")
        return
    if (after := int(sends[-1].path[1]) + 1) < len(rule.steps):
        yield spot.find(("steps", after)).problem("nothing is sent after this step")
    for use in references.expressions(rule):
        for message in _expression(use):
            yield spot.find(use.path).problem(message)
    for step, path, _ in rule.placed:
        # Not an error: a stored version or a run's frozen steps may have these, and must load.
        if step.wait and step.wait.until is None:
            for key in sorted(step.wait.model_fields_set & {"offset", "if_past"}):
                message = "this only applies with until, and is ignored beside a duration"
                yield spot.find((*path, "wait", key)).problem(message)
    for step, path, _ in sends:
        for message in _step(rules, rule, step):
            yield spot.find(path).problem(message)
        if _lacks_approval(rules, name, rule, step):
            yield spot.find(path).problem(
                "WhatsApp takes plain text only within 24 hours of the person's last message; "
                "give the template a whatsapp.template"
            )


def _lacks_approval(rules: RuleSet, name: str, rule: Rule, step: Step) -> bool:
    if Channel.WHATSAPP not in step.channels:
        return False
    replies = filter(None, (rules.texting(each).replies for each in rules.providers))
    answers = any(covers(rule.event, each) for each in replies)
    return not answers and not rules.templates.has_whatsapp_template(step.template or name)


def _expression(use: references.Use) -> Iterator[str]:
    path, expression, _, earlier = use
    yield from filter(None, (unknown_field(*each) for each in expression.fields))
    if found := VARIABLE.search(expression.source):
        yield f"{found[0]} stays as typed, since rules do not read the environment"
    if path[-1] == "when" and _always_false(expression):
        yield "this can never send: the condition is always false"
    elif references.reads_marks(expression.names):
        inbox = bool(expression.names & {"seen", "read"})
        digests = [index for index, step in enumerate(earlier) if step.digest]
        if not _marked(earlier, inbox=False):
            yield "no earlier step sends anything for this to test"
        elif not _marked(earlier, inbox=inbox):
            yield "seen and read come from the inbox, and no earlier step sends there"
        elif "opened" in expression.names and not any(Channel.EMAIL in s.channels for s in earlier):
            yield "opened comes from email, and no earlier step sends one"
        elif path[-1] == "when" and digests and not _marked(earlier[digests[-1] :], inbox=inbox):
            yield (
                "after a digest this tests its latest event alone, and decides for them all; "
                "to leave out each event by itself, use the digest's unless, as in unless: seen"
            )


def _marked(steps: Sequence[Step], *, inbox: bool) -> bool:
    """Whether the steps send something that a mark could come from."""
    return any(Channel.INBOX in step.channels if inbox else step.channels for step in steps)


def _step(rules: RuleSet, rule: Rule, step: Step) -> Iterator[str]:
    category = rules.category(rule.category)
    for channel in step.channels:
        listed = [rules.providers[name] for name in rules.channel(channel).every_provider]
        only_tenants = listed and all(each.per_tenant for each in listed)
        if category.sensitive and only_tenants and not category.via.get(channel):
            yield (
                f"this can never send by {channel}: a sensitive category uses a per_tenant "
                f"provider only if categories.{rule.category}.via.{channel} names it"
            )
        elif channel is not Channel.INBOX and not providers_for(rules, rule.category, channel):
            yield f"this can never send by {channel}: list a provider under channels.{channel}"
        if channel is Channel.INBOX and category.sensitive:
            yield "the category is sensitive, but an inbox item stays readable; send it another way"
    if step.send_first and Channel.INBOX in step.send_first[:-1]:
        yield "the inbox does not fail, so the channels after it will rarely be used"
    yield from _fallback(rules, rule, step)


def _fallback(rules: RuleSet, rule: Rule, step: Step) -> Iterator[str]:
    channels = step.send_first or ()
    for channel in dict.fromkeys(channels):
        names = providers_for(rules, rule.category, channel)
        if 0 < len(names) < channels.count(channel):
            yield (
                f"a channel that is named again takes its next provider, and {channel} has only "
                f"{len(names)}; add a provider, or name it less often"
            )
        # A webhook's answer says that it is delivered, and an app can say so of a push.
        waits = step.until and channel in channels[:-1]
        silent = [name for name in names if not rules.providers[name].reports]
        if waits and silent and channel not in (Channel.WEBHOOK, Channel.PUSH):
            yield f"{silent[0]} sends no receipts, so until: delivered will always move on from it"


def _always_false(expression: Expression) -> bool:
    try:
        return not expression.names and not expression.test({})
    except TemplateError:
        return True
