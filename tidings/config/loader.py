"""From a folder's files to a config, or to every reason why not."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

from pydantic import BaseModel

from tidings.config import advice, references
from tidings.config.errors import ConfigInvalid, Problem, in_order
from tidings.config.folder import MAX_FILE_BYTES, TOO_LARGE, is_config, tidy
from tidings.config.languages import read_wording
from tidings.config.literals import literal_problems
from tidings.config.nodes import Spot
from tidings.config.per_tenant import listed_keys, listing_problems
from tidings.config.reading import NOT_A_MAPPING, read
from tidings.config.secrets import MASK, left_in_comments, secret_keys
from tidings.config.sections import SECTIONS, SETTINGS, Sections
from tidings.config.spec import (
    OUTCOMES,
    CallbackEntry,
    CallbackSpec,
    Config,
    InboxSpec,
    ProviderEntry,
    SourceEntry,
    SourceSpec,
)
from tidings.config.texting import texting_of
from tidings.config.variables import VARIABLE, holds_variable
from tidings.model.delivery import BY_PHONE, Channel, Status
from tidings.model.documents import storable
from tidings.model.durations import parse_duration
from tidings.model.happenings import Happening
from tidings.model.replies import Texting
from tidings.providers.registry import provider_class
from tidings.rules.ruleset import ProviderFacts, RuleSet
from tidings.rules.spec import Category, ChannelSpec, Defaults
from tidings.rules.steps import Rule
from tidings.templates.library import Templates
from tidings.templates.spec import TemplateSpec

M = TypeVar("M", bound=BaseModel)


def load(files: Mapping[str, str], version: int = 0) -> Config:
    """Needs no environment: a key that holds `${NAME}` is checked when it is resolved."""
    problems = [problem for name, text in files.items() for problem in _unstorable(name, text)]
    if problems:
        raise ConfigInvalid(problems)
    sections = Sections({n: tidy(text) for n, text in files.items() if is_config(n)}, problems)
    template_files = {n: tidy(text) for n, text in files.items() if not is_config(n)}

    def entries(section: str, model: type[M]) -> dict[str, M]:
        found = {name: read(model, spot, problems) for name, spot in sections[section].items()}
        return {name: entry for name, entry in found.items() if entry is not None}

    providers = {
        name: provider
        for name, spot in sections["providers"].items()
        if (provider := _provider(spot, problems))
    }
    callbacks = {
        name: callback
        for name, spot in sections["callbacks"].items()
        if (callback := _callback(name, spot, problems))
    }
    sources = {
        name: source
        for name, spot in sections["sources"].items()
        if (source := _source(name, spot, problems))
    }
    inbox = read(InboxSpec, sections.settings("inbox"), problems) or InboxSpec()
    defaults = read(Defaults, sections.settings("defaults"), problems) or Defaults()
    categories, rules = entries("categories", Category), entries("rules", Rule)
    channels = {Channel(name): spec for name, spec in entries("channels", ChannelSpec).items()}
    specs = entries("templates", TemplateSpec)
    wording = read_wording(sections, defaults.locale, problems)
    templates = Templates(specs, template_files, defaults.locale, wording)

    problems += references.template_problems(templates.problems(), sections)
    for name, rule in rules.items():
        problems += references.unknown_variables(rule, sections["rules"][name])
    if not problems:
        problems += references.unset_in_templates(rules, templates, sections)
    for channel, spec in channels.items():
        if spec.allowed_countries is not None and channel not in BY_PHONE:
            spot = sections["channels"][channel].get("allowed_countries")
            problems.append(spot.problem("this only applies to sms and whatsapp; remove it"))
    if sections.whole:
        channel_of = {name: entry.adapter.channel for name, entry in providers.items()}
        problems += references.dangling(sections, channel_of)
        for name, rule in rules.items():
            problems += references.missing_frequencies(rule, sections["rules"][name], sections)
        for name, entry in providers.items():
            if issubclass(entry.adapter.spec_type, Texting):
                problems += references.of_texting(sections, sections["providers"][name])
    if problems:
        raise ConfigInvalid(problems)

    ruleset = RuleSet(
        version=version,
        defaults=defaults,
        categories=categories,
        rules=rules,
        channels=channels,
        providers={
            name: ProviderFacts(
                entry.type,
                entry.adapter.channel,
                entry.adapter.fixed_address(entry.raw),
                entry.adapter.has_idempotency_key,
                bool(entry.per_tenant),
                not secret_keys(entry.adapter.spec_type).isdisjoint(entry.per_tenant),
                reports=entry.adapter.has_receipts or bool(entry.adapter.look_up_after),
                reads_bounces=entry.reads_bounces,
                exclusive=bool(entry.exclusive),
                texting=texting_of(entry.adapter, sections["providers"][name]),
            )
            for name, entry in providers.items()
        },
        templates=templates,
    )
    warnings = [*advice.warnings(sections, ruleset, providers), *left_in_comments(files)]
    return Config(
        version=version,
        rules=ruleset,
        providers=providers,
        callbacks=callbacks,
        sources=sources,
        inbox=inbox,
        warnings=tuple(in_order(warnings)),
        written={section: _written(sections, section) for section in SECTIONS}
        | {"files": template_files},
        templates={name: spot.node.plain() or {} for name, spot in sections["templates"].items()},
    )


def _unstorable(name: str, text: str) -> Iterator[Problem]:
    if not name or storable(name, 255) != name:
        yield Problem(storable(name, 255), None, "", "give the file a name of plain text")
    elif len(text) > MAX_FILE_BYTES:
        yield Problem(name, None, "", TOO_LARGE)
    elif storable(text, len(text)) != text:
        lines = enumerate(tidy(text).split("\n"), start=1)
        line = next(number for number, each in lines if storable(each, len(each)) != each)
        yield Problem(name, line, "", "remove the NUL or broken character; save it as UTF-8")


def _written(sections: Sections, section: str) -> dict[str, object]:
    values = {name: spot.node.plain(nulls=False) for name, spot in sections[section].items()}
    if section in SETTINGS:
        return {key: value for key, value in values.items() if value is not None}
    return {name: value or {} for name, value in values.items()}


def _provider(spot: Spot, problems: list[Problem]) -> ProviderEntry | None:
    if not (type_name := spot.get("type").text):
        required = spot.get("type").problem("this key is required; write one such as smtp")
        problems.append(spot.problem(NOT_A_MAPPING) if spot.text else required)
        return None
    try:
        adapter = provider_class(type_name)
    except ValueError as error:
        problems.append(spot.get("type").problem(str(error)))
        return None
    listed = listed_keys(spot)
    _check_unresolved(adapter.spec_type, spot, problems, listed)
    problems += listing_problems(adapter, spot)
    return ProviderEntry(type_name, adapter, spot.node.plain(nulls=False), listed)


def _callback(name: str, spot: Spot, problems: list[Problem]) -> CallbackEntry | None:
    known = len(problems)
    _check_unresolved(CallbackSpec, spot, problems)
    statuses, events = spot.get("statuses"), spot.get("events")
    if len(problems) > known:
        return None
    raw = spot.node.plain(nulls=False)
    listed = frozenset(Status(each.node.typed) for each in statuses.each())
    told = frozenset(Happening(each.node.typed) for each in events.each())
    if "statuses" in raw and not (listed or told):
        problems.append(statuses.problem("list at least one status, or some events"))
    return CallbackEntry(name, listed if "statuses" in raw else frozenset(OUTCOMES), told, raw)


def _source(name: str, spot: Spot, problems: list[Problem]) -> SourceEntry | None:
    known = len(problems)
    _check_unresolved(SourceSpec, spot, problems)
    if len(problems) > known:
        return None
    timeout = spot.get("timeout")
    usual = SourceSpec.model_fields["timeout"].default
    limit = parse_duration(timeout.text) if timeout.text else usual
    return SourceEntry(name, limit, spot.node.plain(nulls=False))


def _check_unresolved(
    model: type[BaseModel], entry: Spot, problems: list[Problem], absent: tuple[str, ...] = ()
) -> None:
    read(model, entry, problems, excused=holds_variable, absent=absent)
    problems += literal_problems(model, entry)
    for spot in entry.entries().values():
        for node in spot.node.scalars():
            if "${" in VARIABLE.sub("", node.typed):
                message = "write a variable as ${NAME}: letters, digits and _, with no default"
                problems.append(spot.problem(message))
            elif MASK in node.typed:
                message = 'this is a masked secret; write the secret again, or "${NAME}"'
                problems.append(spot.problem(message))
