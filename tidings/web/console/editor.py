"""The template editor's form. It carries the whole draft, so the server keeps nothing."""

import asyncio
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import Field

from tidings.config import content_scope
from tidings.config.drafts import TemplateDraft
from tidings.config.errors import ConfigInvalid, Problem
from tidings.config.folder import tidy
from tidings.config.loader import load
from tidings.config.spec import Config
from tidings.model import documents
from tidings.model.addresses import parse_locale
from tidings.model.delivery import Channel
from tidings.model.errors import Forbidden, Invalid
from tidings.model.fields import Model, path_of, validate
from tidings.runtime import configs, publishing
from tidings.store import announcements
from tidings.store.api_keys import Scope
from tidings.templates.library import Templates
from tidings.templates.spec import SPELLINGS
from tidings.templates.variants import Path
from tidings.web.console.requests import Visit

# The fields that get a box even while they are empty, for all channels and then for one.
_OFFERED: dict[tuple[str, ...], tuple[str, ...]] = {
    (): ("title", "body", "url"),
    ("email",): ("subject", "body", "button"),
    ("sms",): ("body",),
    ("push",): ("title", "body"),
    ("chat",): ("title", "body"),
    ("inbox",): ("title", "body"),
}
_ABSENT: Any = object()


class _Carried(Model):
    fields: dict[str, Any]
    files: dict[str, str]
    # What the draft was made from.
    version: int = Field(ge=1, lt=2**31)
    revision: str


class _Undo(Model):
    undo: int | None = Field(default=None, ge=2, lt=2**31)


@dataclass(frozen=True, slots=True)
class Box:
    """One text to type in: a field, or a file."""

    # A field's path, or a file's.
    name: str
    label: str
    text: str | None
    path: Path = ()
    # Why this person cannot change it.
    locked: str | None = None
    # Seldom needed.
    spare: bool = False

    @property
    def input(self) -> str:
        return f"{'field' if self.path else 'file'}:{self.name}"


@dataclass(slots=True)
class Editor:
    visit: Visit
    config: Config
    draft: TemplateDraft
    version: int
    revision: str
    announced: content_scope.Announced
    problems: list[Problem] = field(default_factory=list)
    # What somebody else has meanwhile published where the draft has changed too, by box.
    clashes: dict[str, object] = field(default_factory=dict)
    _checked: Templates | None = None

    @classmethod
    async def of(cls, visit: Visit) -> "Editor":
        """With whatever has been typed, if this person may edit."""
        await visit.runtime.reload()
        config = visit.runtime.config
        live = TemplateDraft.of(config, visit.needs("name"))
        announced = await announcements.live_uses(visit.runtime.db)
        editor = cls(visit, config, live, config.version, live.revision, announced)
        if not editor.open:
            return editor
        if undone := visit.read(_Undo).undo:
            await editor._merge(await editor._at(undone - 1), undone)
        elif "draft" in visit.fields:
            documents.check(document := documents.parse(visit.fields["draft"]))
            carried = validate(_Carried, document)
            editor.draft = TemplateDraft(live.name, carried.fields, carried.files)
            editor.version, editor.revision = carried.version, carried.revision
            if locale := visit.fields.get("editing"):
                editor._take_typed(locale)
        return editor

    @property
    def guard(self) -> str | None:
        """Why it is closed to somebody who may edit others."""
        if self.visit.admin or not self.visit.key.allows(Scope.CONTENT):
            return None
        return content_scope.template_guard(self.config.rules, self.draft.name, self.announced)

    @property
    def open(self) -> bool:
        return self.visit.key.allows(Scope.CONTENT) and not self.guard

    @property
    def changed(self) -> bool:
        return self.draft.revision != self.revision

    @property
    def carried(self) -> str:
        draft = {"fields": self.draft.fields, "files": self.draft.files}
        return documents.dump(draft | {"version": self.version, "revision": self.revision})

    @property
    def locales(self) -> list[str]:
        own = self.config.rules.defaults.locale
        return list(dict.fromkeys((own, *_mapping(self.draft.fields.get("locales")))))

    async def checked(self) -> Templates:
        """Compiled once, for both a test send and the page that follows it."""
        if self._checked is None:
            key = self.visit.key
            self._checked = await publishing.check(self.config, self.draft, key, self.announced)
        return self._checked

    async def compiled(self) -> Templates | None:
        """None if it cannot be published, and `problems` then says why."""
        if self.draft == TemplateDraft.of(self.config, self.draft.name):
            return self.config.rules.templates
        try:
            return await self.checked()
        except (ConfigInvalid, Invalid, Forbidden) as error:
            self.refused(error)
            return None

    def refused(self, error: Exception) -> None:
        if isinstance(error, ConfigInvalid):
            self.problems = error.problems
        elif isinstance(error, Invalid):
            self.problems = [Problem("", None, each.field, each.message) for each in error.errors]
        else:
            self.problems = [Problem("", None, "", str(error))]

    async def catch_up(self) -> None:
        """Lay the draft's changes over what has been published since it was begun."""
        self.config = self.visit.runtime.config
        await self._merge(self.draft, self.version)

    async def _merge(self, mine: TemplateDraft, since: int) -> None:
        base, live = await self._at(since), TemplateDraft.of(self.config, mine.name)
        fields = self._merged(base.fields, mine.fields, live.fields, ())
        files = {
            path: self._merged(base.files.get(path), mine.files[path], text, (path,))
            if path in mine.files
            else text
            for path, text in live.files.items()
        }
        self.draft, self._checked = TemplateDraft(mine.name, fields, files), None
        self.version, self.revision = self.config.version, live.revision

    def _merged(self, base: Any, mine: Any, theirs: Any, path: Path) -> Any:
        if base == mine or mine == theirs:
            return theirs
        if isinstance(mine, dict) and isinstance(theirs, dict):
            three = _mapping(base), mine, theirs
            merged = {
                key: self._merged(a, b, c, (*path, key))
                for key in theirs | mine
                for a, b, c in [[each.get(key, _ABSENT) for each in three]]
            }
            return {key: value for key, value in merged.items() if value is not _ABSENT}
        if base != theirs:
            self.clashes[path_of(path)] = "" if theirs is _ABSENT else theirs
        return mine

    async def _at(self, version: int) -> TemplateDraft:
        files = await configs.files_of(self.visit.runtime, version)
        return TemplateDraft.of(await asyncio.to_thread(load, files), self.draft.name)

    def boxes(self, locale: str) -> list[Box]:
        layers: list[Path] = [()] if locale == self.locales[0] else []
        if not layers or locale in _mapping(self.draft.fields.get("locales")):
            layers.append(("locales", locale))
        found = [box for layer in layers for box in self._fields(layer, brief=len(layers) == 1)]
        return sorted([*found, *self._files(layers)], key=lambda each: bool(each.locked))

    def _fields(self, at: Path, *, brief: bool) -> Iterator[Box]:
        layer: Mapping[str, Any] = self.draft.fields
        for key in at:
            layer = _mapping(layer.get(str(key)))
        texts: dict[Path, str | None] = {}
        for channel, keys in _OFFERED.items():
            given = _mapping(layer.get(channel[0])) if channel else layer
            if not channel or Channel(channel[0]) in self.config.rules.known_channels:
                texts |= {(*channel, key): None for key in keys if _is_free(key, given)}
        texts |= dict(_texts({key: each for key, each in layer.items() if key != "locales"}, ()))
        for inner, text in texts.items():
            path = (*at, *inner)
            locked = (
                None
                if self.visit.admin or content_scope.is_wording(path)
                else "this is not wording"
            )
            technical = str(inner[-1]).endswith(("_file", "layout", "format"))
            spare = len(inner) > 1 if text is None else technical
            yield Box(path_of(path), _label(inner if brief else path), text, path, locked, spare)

    def _files(self, layers: list[Path]) -> Iterator[Box]:
        used = {
            file
            for path, files in self.config.rules.templates.files_of(self.draft.name).items()
            if (path[1:3] if path[1] == "locales" else ()) in layers
            for file in files
        }
        for path in sorted(used & self.draft.files.keys()):
            guard = content_scope.file_guard(self.config, path, self.announced)
            yield Box(
                path, path, self.draft.files[path], locked=None if self.visit.admin else guard
            )

    def sharers(self, file: str) -> list[str]:
        """The other templates that use the file."""
        return sorted(content_scope.users_of(self.config, file) - {self.draft.name})

    def _take_typed(self, locale: str) -> None:
        fields, files = deepcopy(dict(self.draft.fields)), dict(self.draft.files)
        for box in self.boxes(locale):
            typed = tidy(self.visit.fields.get(box.input, ""))
            if box.locked or typed == tidy(box.text or ""):
                continue
            if box.path:
                _put(fields, box.path, typed)
            else:
                files[box.name] = typed
        self.draft = replace(self.draft, fields=fields, files=files)

    def added_locale(self) -> str | None:
        if not (typed := self.visit.fields.get("new_locale", "").strip()):
            return None
        try:
            locale = parse_locale(typed)
        except ValueError as error:
            raise Invalid.at("new_locale", str(error)) from None
        same = (each for each in self.locales if each.replace("_", "-").lower() == locale.lower())
        return next(same, locale)


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _is_free(key: str, layer: Mapping[str, Any]) -> bool:
    """Whether nothing else in the layer sets the same thing."""
    spellings = next(keys for keys in SPELLINGS.values() if key in keys)
    return all(layer.get(each) is None for each in spellings if each != key)


def _texts(value: object, at: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(value, str):
        yield at, value
    elif isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(each, (*at, key))


def _label(path: Path) -> str:
    words = " ".join(str(each + 1) if isinstance(each, int) else each for each in path).split()
    words = [each.upper() if each in ("sms", "url", "html") else each for each in words]
    label = " ".join(words).replace("_", " ").replace("whatsapp", "WhatsApp")
    return label[:1].upper() + label[1:]


def _put(into: Any, path: Path, text: str) -> None:
    """Emptying a field removes it, and any channel or locale that then has nothing."""
    key, rest = path[0], path[1:]
    if rest:
        if isinstance(into, dict) and not into.get(key):
            into[key] = {}
        _put(into[key], rest, text)
    else:
        into[key] = text
    if isinstance(into, dict) and not into[key]:
        del into[key]
