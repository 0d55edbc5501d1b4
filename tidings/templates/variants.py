"""Finds the source of each field, for one channel in one locale."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tidings.model.delivery import Channel
from tidings.model.documents import leaves
from tidings.templates.locales import matching
from tidings.templates.spec import (
    SPELLINGS,
    STRUCTURED,
    EmailFields,
    Fields,
    TemplateSpec,
    Translation,
    WhatsAppFields,
)

DEFAULT_LAYOUT = "tidings/email.html"

Path = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Source:
    """One field as written. `text` is a file's name if `is_file`."""

    path: Path
    text: str
    is_file: bool = False

    @property
    def translated(self) -> bool:
        return self.path[1] == "locales"

    @property
    def locale(self) -> str | None:
        return str(self.path[2]) if self.translated else None

    @property
    def for_chat(self) -> bool:
        return self.path[1:][-2:-1] == ("chat",)


@dataclass(frozen=True, slots=True)
class Tree:
    """A structured field as written: JSON with a `Source` in place of each string."""

    path: Path
    value: Any


@dataclass(frozen=True, slots=True)
class Variant:
    fields: dict[str, Source]
    trees: dict[str, Tree]
    cc: tuple[Source, ...]
    bcc: tuple[Source, ...]
    headers: dict[str, Source]
    markdown: bool
    # The locale that the wording was written for; None for the template's own.
    locale: str | None


def _layers(
    name: str, spec: TemplateSpec, tags: Sequence[str], channels: Sequence[Channel]
) -> Iterator[tuple[Path, Fields]]:
    """The most specific first. The right language matters more than the right channel."""
    translations: list[tuple[Path, Translation]] = [
        ((name, "locales", tag), spec.locales[tag]) for tag in tags
    ]
    for path, translation in (*translations, ((name,), spec)):
        for channel in channels:
            if override := getattr(translation, channel.value):
                yield (*path, channel.value), override
        yield path, translation


def _fields(path: Path, layer: Fields) -> dict[str, Source]:
    # Not `getattr`: a model is slow to say that it has no such field.
    given = vars(layer)
    return {
        field: Source(
            (*path, "from" if key == "sender" else key), text, key.endswith(("_file", "layout"))
        )
        for field, keys in SPELLINGS.items()
        for key in keys
        if (text := given.get(key)) is not None
    }


def _trees(path: Path, layer: Fields) -> dict[str, Tree]:
    return {
        key: Tree((*path, key), _with_sources((*path, key), written))
        for key in STRUCTURED
        if (written := vars(layer).get(key)) is not None
    }


def _with_sources(path: Path, value: object) -> object:
    if isinstance(value, dict):
        return {key: _with_sources((*path, key), each) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_sources((*path, index), each) for index, each in enumerate(value)]
    return Source(path, value) if isinstance(value, str) else value


def _copies(path: Path, key: str, entries: tuple[str, ...] | None) -> tuple[Source, ...]:
    return tuple(Source((*path, key, index), text) for index, text in enumerate(entries or ()))


def _headers(path: Path, layer: EmailFields) -> dict[str, Source]:
    return {name: Source((*path, "headers", name), text) for name, text in layer.headers.items()}


def sources(name: str, spec: TemplateSpec) -> Iterator[Source]:
    """Everything written in a template, for every channel and locale."""
    for path, layer in _layers(name, spec, list(spec.locales), list(Channel)):
        yield from _fields(path, layer).values()
        yield from leaves([tree.value for tree in _trees(path, layer).values()], Source)
        if isinstance(layer, EmailFields):
            yield from _copies(path, "cc", layer.cc)
            yield from _copies(path, "bcc", layer.bcc)
            yield from _headers(path, layer).values()


def resolve(name: str, spec: TemplateSpec, channel: Channel, locale: str, own: str) -> Variant:
    """`locale` is the reader's, and `own` that of the wording outside `locales`."""
    tags = matching(locale, spec.locales, own)
    fields: dict[str, Source] = {}
    trees: dict[str, Tree] = {}
    headers: dict[str, tuple[str, Source]] = {}
    cc: tuple[Source, ...] = ()
    bcc: tuple[Source, ...] = ()
    declared = None
    for path, layer in reversed(list(_layers(name, spec, tags, [channel]))):
        fields |= _fields(path, layer)
        trees |= _trees(path, layer)
        declared = layer.format or declared
        if isinstance(layer, WhatsAppFields) and layer.language is None:
            # Never the reader's own, in which the template may not be approved.
            tag = str(path[2]) if path[1] == "locales" else own
            fields["language"] = Source((*path, "language"), tag)
        if isinstance(layer, EmailFields):
            cc = cc if layer.cc is None else _copies(path, "cc", layer.cc)
            bcc = bcc if layer.bcc is None else _copies(path, "bcc", layer.bcc)
            headers |= {key.lower(): (key, each) for key, each in _headers(path, layer).items()}
    if channel == Channel.EMAIL and "html" not in fields:
        fields.setdefault("layout", Source((name, "email", "layout"), DEFAULT_LAYOUT, is_file=True))
    body = fields.get("body")
    implied = body is not None and body.is_file and body.text.lower().endswith(".md")
    markdown = declared == "markdown" if declared else implied
    written_for = tags[0] if tags else None
    return Variant(fields, trees, cc, bcc, dict(headers.values()), markdown, written_for)
