"""What counts as wording, which is all that the scope `content` may change."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from tidings.config.drafts import TemplateDraft
from tidings.config.spec import Config
from tidings.model.delivery import Channel
from tidings.model.fields import path_of
from tidings.rules.ruleset import RuleSet
from tidings.templates import variants
from tidings.templates.library import Templates
from tidings.templates.spec import TemplateSpec

# Listed, so that a new field needs `admin` until somebody decides otherwise.
_WORDING = frozenset(
    {"title", "title_file", "subject", "subject_file", "body", "body_file", "text", "text_file"}
    | {"url", "format", "html", "html_file", "layout", "image", "actions"}
    | {"button", "unsubscribe_label", "preferences_label"}
)
_ACTION = re.compile(r"""\baction_url\b(?:\s*\(\s*(["'])([^"'\\]*)\1\s*[,)])?""")

# The template and category of each live announcement. No rule of the config names them.
Announced = Collection[tuple[str, str]]


def is_wording(path: Sequence[str | int]) -> bool:
    """`path` leads from a template to one of its fields, or into one."""
    rest = path[2:] if path[0] == "locales" else path
    return rest[1 if rest[0] in tuple(Channel) else 0] in _WORDING


def categories_of(rules: RuleSet, template: str) -> list[str]:
    """Those of the rules that send it, including removed ones whose work goes on."""
    senders = [
        *rules.rules.items(),
        *((name, answer.rule) for name, answer in rules.answers.items()),
        *((name, last.rules[name]) for name, last in rules.removed.rules.items()),
    ]
    return [
        rule.category
        for name, rule in senders
        if any((step.template or name) == template for step in rule.sends)
    ]


def template_guard(rules: RuleSet, template: str, announced: Announced) -> str | None:
    """Why none of the template is open to editors, if so."""
    announcing = (category for used, category in announced if used == template)
    for name in (*categories_of(rules, template), *announcing):
        if (category := rules.category(name)).sensitive or category.mandatory:
            kind = "sensitive" if category.sensitive else "mandatory"
            return f"the {kind} category {name} uses the template {template}"
    return None


def file_guard(config: Config, file: str, announced: Announced) -> str | None:
    """Why the file is not open to editors, if so."""
    for name in config.templates:
        for path, files in config.rules.templates.files_of(name).items():
            if file in files and (guard := template_guard(config.rules, name, announced)):
                return f"{guard}, which uses {file}"
            if file in files and not is_wording(path[1:]):
                return f"{path_of(('templates', *path))} uses {file}"
    return None


def beyond_wording(
    config: Config, draft: TemplateDraft, compiled: Templates, announced: Announced
) -> Iterator[str]:
    """Each reason why the draft needs `admin`."""
    live = TemplateDraft.of(config, draft.name)
    if guard := template_guard(config.rules, draft.name, announced):
        yield guard
    changed = draft.changed_files(config)
    for file in changed:
        if guard := file_guard(config, file, announced):
            yield guard
    old, new = live.spec, draft.spec
    before, after = (dict(_settings(each.model_dump(by_alias=True))) for each in (old, new))
    for path in {**before, **after}:
        if before.get(path) != after.get(path):
            yield f"{path_of(path)} is not wording"
    # A new translation could hide the sender of the one that its readers had.
    own = config.rules.defaults.locale
    for locale in {**old.locales, **new.locales}:
        if _in_force(old, locale, own) != _in_force(new, locale, own):
            yield f"this changes more than wording for readers of {locale}"
    if _adds_action(config, draft, compiled):
        yield "a new action link would let readers emit another event"
    # Compiling every template that shares a file is slow, and seldom needed.
    if changed and any(map(_ACTION.search, {**config.written["files"], **changed}.values())):
        for name in sorted(set().union(*(users_of(config, f) for f in changed)) - {draft.name}):
            other = TemplateDraft(name, config.templates[name], changed)
            if _adds_action(config, other, other.templates(config)):
                yield f"a new action link would let readers of {name} emit another event"


def users_of(config: Config, file: str) -> set[str]:
    files_of = config.rules.templates.files_of
    return {name for name in config.templates if any(file in s for s in files_of(name).values())}


def _adds_action(config: Config, draft: TemplateDraft, compiled: Templates) -> bool:
    known = _texts(config, TemplateDraft.of(config, draft.name), config.rules.templates)
    actions = {found[2] for text in known for found in _ACTION.finditer(text)} - {None}
    new = _texts(config, draft, compiled) - known
    return any(found[2] not in actions for text in new for found in _ACTION.finditer(text))


def _settings(
    layer: Mapping[str, Any], at: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Whatever is set, and is not wording."""
    for key, value in layer.items():
        path = (*at, key)
        in_channel = len(at) % 2 and at != ("locales",)
        if at == ("locales",) or (not in_channel and key in ("locales", *Channel)):
            yield from _settings(value or {}, path)
        elif not is_wording(path) and value is not None and (value or key != "headers"):
            yield path, value


def _in_force(spec: TemplateSpec, locale: str, own: str) -> list[object]:
    found: list[object] = []
    for channel in Channel:
        variant = variants.resolve("", spec, channel, locale, own)
        parts: list[variants.Source | variants.Tree]
        parts = [*variant.fields.values(), *variant.trees.values(), *variant.headers.values()]
        parts += [*variant.cc, *variant.bcc]
        found += [each for each in parts if not is_wording(each.path[1:])]
    return found


def _texts(config: Config, draft: TemplateDraft, templates: Templates) -> set[str]:
    files = {**config.written["files"], **draft.files}
    used = {files[each] for some in templates.files_of(draft.name).values() for each in some}
    return used | {source.text for source in variants.sources(draft.name, draft.spec)}
