"""Names that lead nowhere. They are looked up as written, so other mistakes do not hide them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from tidings.config.errors import Problem
from tidings.config.nodes import Path, Spot
from tidings.config.sections import Sections
from tidings.model.consent import category_scope
from tidings.model.delivery import BY_PHONE, Channel
from tidings.model.fields import path_of, suggest
from tidings.rules.steps import DEFAULT_CATEGORY, Rule, Step
from tidings.templates.errors import TemplateProblem
from tidings.templates.expression import Expression
from tidings.templates.library import Templates
from tidings.templates.operators import METHODS

_AUDIENCE = ("actor", "actors", "actor_count", "direct")
_VARIABLES = ("event", "data", "recipient", "tenant", "count", "events", "steps", *_AUDIENCE)
_OF_THE_OTHER_EVENT = ("event", "data")
_MARKS = ("seen", "read", "clicked", "delivered", "opened")
_OF_STEPS = (*_MARKS, "online")
NAMES = _VARIABLES + _OF_STEPS

_Given = tuple[Path, Expression | None, tuple[str, ...]]


def dangling(sections: Sections, channel_of: Mapping[str, Channel]) -> Iterator[Problem]:
    for channel, providers in routes(sections):
        yield from _route(sections, channel, providers, channel_of)
    for channel, spot in sections["channels"].items():
        if spot.get("routes").each() and channel not in BY_PHONE:
            message = f"routes go by a phone number's country, and {channel} has none; remove this"
            yield spot.get("routes").problem(message)
    for name, rule in sections["rules"].items():
        category = rule.get("category")
        if category.text and category.text not in (*sections["categories"], DEFAULT_CATEGORY):
            yield category.problem(_absent("category", category.text, sections, "categories"))
        for source in (step.get("fetch").get("source") for step in steps_of(rule)):
            if source.text and source.text not in sections["sources"]:
                yield source.problem(_absent("source", source.text, sections, "sources"))
        for template in templates_of(rule):
            if (wanted := template.text or name) not in sections["templates"]:
                message = _absent("template", wanted, sections, "templates")
                implied = (
                    "" if template.text else " (a step's template defaults to its rule's name)"
                )
                yield template.problem(message + implied)


def of_texting(sections: Sections, provider: Spot) -> Iterator[Problem]:
    template, scope = provider.get("help"), provider.get("stop_scope")
    if template.text and template.text not in sections["templates"]:
        yield template.problem(_absent("template", template.text, sections, "templates"))
    _, named, name = (scope.text or "").partition(category_scope(""))
    if named and name not in (*sections["categories"], DEFAULT_CATEGORY):
        yield scope.problem(_absent("category", name, sections, "categories"))


def routes(sections: Sections) -> Iterator[tuple[str, Spot]]:
    """Each list of providers, with its channel."""
    for channel, spot in sections["channels"].items():
        for each in (spot, *spot.get("routes").each()):
            yield channel, each.get("providers")
    for category in sections["categories"].values():
        yield from category.get("via").entries().items()


def steps_of(holder: Spot, key: str = "steps") -> Iterator[Spot]:
    """A rule's steps as written, with those in branches."""
    for step in holder.get(key).each():
        yield from (step, *steps_of(step, "then"), *steps_of(step, "else"))


def templates_of(rule: Spot) -> Iterator[Spot]:
    for step in steps_of(rule):
        if step.get("send").each() or step.get("send_first").each():
            yield step.get("template")


def _absent(what: str, name: str, sections: Sections, section: str) -> str:
    hint = suggest(name, sections[section]) or f"; add it under {section}"
    return f"there is no {what} {name!r}{hint}"


def _route(
    sections: Sections, channel: str, providers: Spot, channel_of: Mapping[str, Channel]
) -> Iterator[Problem]:
    listed = set()
    for spot in providers.each():
        if not (name := spot.text):
            continue
        if channel == Channel.INBOX:
            yield spot.problem("the inbox takes no provider; remove this")
        elif name not in sections["providers"]:
            yield spot.problem(_absent("provider", name, sections, "providers"))
        elif channel in tuple(Channel) and (own := channel_of.get(name, channel)) != channel:
            yield spot.problem(f"{name!r} sends {own}, not {channel}; list it under {own}")
        elif name in listed:
            yield spot.problem(f"{name!r} is listed twice; remove one")
        listed.add(name)


class Use(NamedTuple):
    """An expression where it stands in its rule."""

    path: Path
    expression: Expression
    # The variables that it can see, and the steps that may have been done before it.
    known: tuple[str, ...]
    earlier: tuple[Step, ...]


def expressions(rule: Rule) -> Iterator[Use]:
    def uses(at: Path, earlier: tuple[Step, ...], *given: _Given) -> Iterator[Use]:
        return (Use((*at, *path), each, known, earlier) for path, each, known in given if each)

    plain, marked = _VARIABLES, _VARIABLES + _OF_STEPS
    key = rule.dedupe.key if rule.dedupe else None
    yield from uses((), (), (("when",), rule.when, plain), (("dedupe", "key"), key, plain))
    for index, cancel in enumerate(rule.cancel_on):
        yield from uses(("cancel_on", index), (), (("when",), cancel.when, _OF_THE_OTHER_EVENT))
    for step, at, earlier in rule.placed:
        own = (("when",), step.when, marked), (("if",), step.if_, marked), (("to",), step.to, plain)
        yield from uses(at, earlier, *own)
        if wait := step.wait:
            until, when = (
                (("until",), wait.until, plain),
                (("when",), wait.when, _OF_THE_OTHER_EVENT),
            )
            yield from uses((*at, "wait"), earlier, until, when)
        if digest := step.digest:
            by, unless = (("by",), digest.by, plain), (("unless",), digest.unless, marked)
            yield from uses((*at, "digest"), earlier, by, unless)


def following_frequency(rule: Rule) -> list[Path]:
    """The places of its steps that follow the recipient's frequency."""
    return [(*at, "digest") for step, at, _ in rule.placed if step.digest and step.digest.frequency]


def missing_frequencies(rule: Rule, spot: Spot, sections: Sections) -> Iterator[Problem]:
    category = sections["categories"].get(rule.category)
    if not (category and category.get("frequencies").entries()):
        advice = f"list them under categories.{rule.category}.frequencies"
        for path in following_frequency(rule):
            yield spot.find(path).problem(f"the rule's category has no frequencies; {advice}")


def reads_marks(names: Iterable[str]) -> bool:
    return any(name in _MARKS for name in names)


def template_problems(found: Iterable[TemplateProblem], sections: Sections) -> Iterator[Problem]:
    """Each at its line of a template's file, or of the config."""
    for each in found:
        spot = sections["templates"][str(each.path[0])].find(each.path[1:])
        if each.file:
            yield Problem(each.file, each.line, "", each.message)
        else:
            line = spot.node.line + ((each.line or 0) if spot.node.block else 0)
            yield Problem(spot.node.file, line, path_of(spot.path), each.message)


def unknown_variables(rule: Rule, spot: Spot) -> Iterator[Problem]:
    """A missing value tests false, so a misspelt variable would otherwise go unnoticed."""
    for path, expression, known, earlier in expressions(rule):
        for name in sorted(expression.names.difference(known)):
            if known is _OF_THE_OTHER_EVENT:
                hint = "; this is tested on the later event alone, and sees event and data"
            elif name in _OF_STEPS:
                hint = "; only a step's when, an if and a digest's unless can see it"
            else:
                hint = suggest(name, known) or f"; write data.{name}, or quote it if it is text"
            yield spot.find(path).problem(f"there is no variable {name!r}{hint}")
        read = [field for variable, field in expression.fields if variable == "steps"]
        for message in _unset(read if "steps" in known else (), earlier):
            yield spot.find(path).problem(message)


def unset_in_templates(
    rules: Mapping[str, Rule], templates: Templates, sections: Sections
) -> Iterator[Problem]:
    """A template may serve several steps, so one of them is enough to set what it reads."""
    users: dict[str, tuple[Spot, list[Step]]] = {}
    for name, rule in rules.items():
        for step, path, earlier in rule.placed:
            if step.channels and (template := step.template or name) in templates:
                spot = sections["rules"][name].find(path)
                users.setdefault(template, (spot, []))[1].extend(earlier)
    for template, (spot, before) in users.items():
        for message in _unset(templates.fields_of(template, "steps"), before):
            yield spot.problem(f"in the template {template!r}, {message}")


def _unset(read: Iterable[str], earlier: Iterable[Step]) -> Iterator[str]:
    known = {name for step in earlier if (name := step.sets)}
    for name in sorted(set(read) - known - set(METHODS)):
        hint = suggest(name, known) or f"; give a wait or a fetch before it `as: {name}`"
        yield f"no earlier step sets steps.{name}{hint}"
