"""A config's templates, ready to render."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal
from zoneinfo import ZoneInfo

from tidings.model.content import Content, Markup
from tidings.model.delivery import Channel
from tidings.model.fields import suggest
from tidings.templates import phones, structured, variants
from tidings.templates.draft import Draft, chat, plain
from tidings.templates.email import email
from tidings.templates.errors import TemplateError, TemplateProblem
from tidings.templates.folder import VARIABLES, Folder
from tidings.templates.links import tracker, with_pixel
from tidings.templates.sandbox import GLOBALS
from tidings.templates.scope import MAX_OUTPUT, SCOPE, Scope, too_large
from tidings.templates.spec import TemplateSpec
from tidings.templates.wording import Wording

_WORDING = frozenset({"title", "body", "url", "html", "template"})
_OTHERS = {
    Channel.SMS: phones.sms,
    Channel.WHATSAPP: phones.whatsapp,
    Channel.PUSH: structured.push,
    Channel.WEBHOOK: structured.webhook,
    Channel.INBOX: structured.inbox,
}


class Templates:
    """`files` holds the config folder's other text files, by POSIX path within it.

    `locale` is that of the wording outside a template's `locales`.
    """

    def __init__(
        self,
        specs: Mapping[str, TemplateSpec],
        files: Mapping[str, str],
        locale: str = "en",
        wording: Wording | None = None,
    ) -> None:
        self.wording = wording or Wording({}, locale)
        self._specs = specs
        self._locale = locale
        self._files = files
        self._folder = Folder(files)
        self._names: dict[str, frozenset[str]] = {}
        self._used: dict[str, dict[variants.Path, set[str]]] = {}
        # Bounded, since recipients bring their own locales.
        self._variant = lru_cache(maxsize=16384)(self._resolve)

    def __contains__(self, name: object) -> bool:
        return name in self._specs

    def __iter__(self) -> Iterator[str]:
        return iter(self._specs)

    def problems(self) -> list[TemplateProblem]:
        """Compile everything. A fault in a file is reported once, however many use the file."""
        return self._once(self._folder.problems)

    def layout_problems(self) -> list[TemplateProblem]:
        """Those of a file that takes the default layout's place."""
        return [each for source in self._own_default("") for each in self._folder.problems(source)]

    def warnings(self) -> list[TemplateProblem]:
        """What renders, but probably not as it was meant to."""
        unregistered = (p for each in self._specs.items() for p in phones.unregistered(*each))
        return [*self._once(self._folder.warnings), *unregistered]

    def action_warnings(self, doubt: Callable[[str], str | None]) -> list[TemplateProblem]:
        """`doubt` is given the event type of each action link, and says what is wrong with it."""
        return self._once(
            lambda source: (
                TemplateProblem(source.path, program.file, line, message)
                for program in self._folder.reach(source)[0]
                for type, line in program.facts.actions.items()
                if (message := doubt(type))
            )
        )

    def _once(
        self, find: Callable[[variants.Source], Iterable[TemplateProblem]]
    ) -> list[TemplateProblem]:
        found: dict[object, TemplateProblem] = {}
        for name, spec in self._specs.items():
            for source in variants.sources(name, spec):
                for each in find(source):
                    found.setdefault((each.file or each.path, each.line, each.message), each)
        return list(found.values())

    def has_whatsapp_template(self, name: str) -> bool:
        """Whether it names an approved one, for readers of any locale."""
        fields = self._spec(name).whatsapp
        return bool(fields and fields.template)

    def locales(self, name: str) -> tuple[str, ...]:
        return tuple(self._spec(name).locales)

    def names(self, name: str) -> frozenset[str]:
        """The variables that the template's own fields and files may read.

        Email also shows `unsubscribe_url`, and its default layout `preferences_url`, if given.
        """
        if name not in self._names:
            self._names[name] = VARIABLES.intersection(
                variable
                for source in variants.sources(name, self._spec(name))
                for program in self._folder.reach(source)[0]
                for variable in program.facts.reads
            )
        return self._names[name]

    def files_of(self, name: str) -> dict[variants.Path, set[str]]:
        """The folder's files that each field uses, directly or through others."""
        if name in self._used:
            return self._used[name]
        self._used[name] = {
            source.path: {
                path
                for program in self._folder.reach(source)[0]
                if (path := program.file) and path in self._files
            }
            for source in (*variants.sources(name, self._spec(name)), *self._own_default(name))
        }
        return self._used[name]

    def _own_default(self, name: str) -> list[variants.Source]:
        """A file of the folder may take the default layout's place, without being named."""
        layout = variants.DEFAULT_LAYOUT
        replaced = layout in self._files or f"templates/{layout}" in self._files
        return [variants.Source((name, "layout"), layout, is_file=True)] if replaced else []

    def fields_of(self, name: str, variable: str) -> set[str]:
        """The variable's fields that the template spells out, unless it defines that name."""
        if variable not in self.names(name):
            return set()
        sources = variants.sources(name, self._spec(name))
        facts = [program.facts for source in sources for program in self._folder.reach(source)[0]]
        if any(variable in each.defines for each in facts):
            return set()
        return {field for each in facts for read, field in each.fields if read == variable}

    def render(
        self,
        name: str,
        channel: Channel,
        context: Mapping[str, Any],
        *,
        locale: str,
        zone: ZoneInfo,
        missing: Literal["error", "blank"],
        markup: Markup | None = None,
        shorten: Callable[[str], str] | None = None,
        pixel: Callable[[], str] | None = None,
    ) -> Content:
        variant = self._variant(name, channel, locale)
        track = None
        if shorten and self._specs[name].track_links:
            track = tracker(shorten, context.get("unsubscribe_url"), context.get("preferences_url"))
        scope = Scope(locale, zone, blank=missing == "blank", sms=channel == Channel.SMS)
        draft = Draft(self._folder, variant, scope, {**GLOBALS, **context}, track)
        token = SCOPE.set(scope)
        try:
            if channel == Channel.EMAIL:
                content = email(draft, self.wording)
            elif channel == Channel.CHAT and markup:
                content = chat(draft, markup)
                if markup == "slack":
                    content = structured.with_blocks(draft, content)
            else:
                content = _OTHERS.get(channel, plain)(draft)
        except RecursionError:
            raise TemplateError(f"templates.{name}: this nests too deeply; flatten it") from None
        finally:
            SCOPE.reset(token)
        if content.html and pixel and self._specs[name].track_opens:
            content = replace(content, html=with_pixel(content.html, pixel()))
        _check_size(content)
        return content

    def _spec(self, name: str) -> TemplateSpec:
        if name not in self._specs:
            hint = suggest(name, self._specs) or "; add it under templates"
            raise TemplateError(f"there is no template {name!r}{hint}")
        return self._specs[name]

    def _resolve(self, name: str, channel: Channel, locale: str) -> variants.Variant:
        variant = variants.resolve(name, self._spec(name), Channel(channel), locale, self._locale)
        # A webhook carries the event's data, so it needs no wording.
        if channel != Channel.WEBHOOK and _WORDING.isdisjoint(variant.fields):
            raise TemplateError(f"templates.{name} has nothing to say by {channel}; add a body")
        return variant


def _check_size(content: Content) -> None:
    parts = [content.title, content.body, content.url or ""]
    if more := content.structured():
        parts.append(json.dumps(more, ensure_ascii=False))
    if content.html is not None:
        parts += [content.html, content.sender or "", content.reply_to or ""]
        parts += [*content.cc, *content.bcc, *content.headers.values()]
    # A character is at most four bytes, so most messages need no encoding to be sure.
    if sum(map(len, parts)) * 4 > MAX_OUTPUT and (
        sum(len(part.encode(errors="replace")) for part in parts) > MAX_OUTPUT
    ):
        raise too_large()
