"""One message being rendered: its fields, each escaped for where it goes."""

from dataclasses import dataclass
from typing import Any

from tidings.model.content import Content, Markup
from tidings.model.fields import path_of
from tidings.templates.errors import TemplateError
from tidings.templates.escaping import CHAT, one_line
from tidings.templates.folder import Folder
from tidings.templates.links import Shorten, rewrite_links, safe_url
from tidings.templates.markdown.as_text import as_text
from tidings.templates.markdown.document import Document
from tidings.templates.scope import Escape, Scope
from tidings.templates.variants import Source, Variant


@dataclass(slots=True)
class Draft:
    folder: Folder
    variant: Variant
    scope: Scope
    variables: dict[str, Any]
    track: Shorten | None

    def render(self, source: Source | None, escape: Escape | None = None) -> str:
        return self.unstripped(source, escape).strip()

    def unstripped(self, source: Source | None, escape: Escape | None) -> str:
        if source is None:
            return ""
        self.enter(source, escape)
        try:
            return self.folder.program(source).render(self.variables)
        except TemplateError as error:
            raise placed(error, source) from None

    def enter(self, source: Source, escape: Escape | None) -> None:
        self.scope.escape, self.scope.translated = escape, source.translated

    def line(self, field: str) -> str:
        source = self.variant.fields.get(field)
        return one_line(self.render(source)) if source else ""

    def url(self) -> tuple[str | None, str | None]:
        """The address as written, and as the recipient gets it."""
        url = safe_url(self.render(self.variant.fields.get("url")))
        return url, self.track(url) if url and self.track else url

    def document(self) -> Document:
        document = Document()
        # Spaces at the start may make a code block.
        document.read(self.unstripped(self.variant.fields.get("body"), document.hold))
        return document

    def body(self) -> str:
        if self.variant.markdown:
            return as_text(self.document())
        return self.render(self.variant.fields.get("body"))


def placed(error: TemplateError, source: Source) -> TemplateError:
    place = path_of(("templates", *source.path))
    if error.file:
        place += f" ({error.file}, line {error.line})" if error.line else f" ({error.file})"
    return TemplateError(f"{place}: {error}", error.line, error.file)


def common(draft: Draft) -> dict[str, Any]:
    """The fields of a `Content` that every channel has."""
    return {"title": draft.line("title"), "body": draft.body(), "url": draft.url()[1]}


def plain(draft: Draft) -> Content:
    return Content(**common(draft))


def chat(draft: Draft, markup: Markup) -> Content:
    escape = CHAT[markup]

    def field(name: str) -> str:
        # Under `chat:` the author writes the provider's markup. Shared fields are plain text.
        source = draft.variant.fields.get(name)
        if source and source.for_chat:
            return draft.render(source, escape)
        return escape(draft.render(source))

    body = as_text(draft.document(), markup) if draft.variant.markdown else field("body")
    title = one_line(field("title"))
    if markup == "telegram":
        title, body = rewrite_links(title, None), rewrite_links(body, None)
    return Content(title=title, body=body, url=draft.url()[1])
