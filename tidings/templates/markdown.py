"""Markdown bodies, written out as HTML, plain text or a chat provider's markup.

Values never reach the parser. Each is held back behind a placeholder and put into the parsed
tree as text, so none can become markup, and all recipients share one parse.
"""

import html
import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from tidings.model.content import Markup
from tidings.templates.errors import TemplateError
from tidings.templates.escaping import CHAT
from tidings.templates.links import safe_url
from tidings.templates.scope import Escape, spend

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode as Node

MAX_LENGTH = 128 * 1024

_PLACEHOLDER = re.compile("\ue000([0-9]{1,7})\ue001")
# Many mail clients drop style sheets, so each element carries its own.
_CELL = "padding:8px 12px 8px 0;border-bottom:1px solid #8884;text-align:left;"
_HEADING = "margin:24px 0 8px;line-height:1.3;font-size:"
_STYLES = {
    "p": "margin:0 0 16px;",
    "h1": f"{_HEADING}20px;",
    "h2": f"{_HEADING}18px;",
    "h3": f"{_HEADING}16px;",
    "ul": "margin:0 0 16px;padding:0 0 0 24px;",
    "ol": "margin:0 0 16px;padding:0 0 0 24px;",
    "blockquote": "margin:0 0 16px;padding:0 0 0 16px;border-left:3px solid #8886;",
    "table": "width:100%;margin:0 0 16px;border-collapse:collapse;",
    "th": _CELL,
    "td": _CELL,
}
_CODE = "font-family:Menlo,Consolas,monospace;font-size:14px;background:#8882;border-radius:4px;"


@dataclass(frozen=True, slots=True)
class _Dialect:
    escape: Escape
    strong: str = "{}"
    em: str = "{}"
    s: str = "{}"
    code: str = "{}"
    fence: str = "{}"
    link: str = "{text} ({url})"
    quote: str = "> "


_DIALECTS: dict[Markup | None, _Dialect] = {
    None: _Dialect(str),
    "slack": _Dialect(CHAT["slack"], "*{}*", "_{}_", "~{}~", "`{}`", "```{}```", "<{url}|{text}>"),
    "discord": _Dialect(
        CHAT["discord"], "**{}**", "*{}*", "~~{}~~", "`{}`", "```\n{}\n```", "[{text}]({url})"
    ),
    "teams": _Dialect(CHAT["teams"], "**{}**", "_{}_", link="[{text}]({url})"),
    "telegram": _Dialect(
        CHAT["telegram"],
        *("<b>{}</b>", "<i>{}</i>", "<s>{}</s>", "<code>{}</code>", "<pre>{}</pre>"),
        link='<a href="{url}">{text}</a>',
        quote="&gt; ",
    ),
}


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class Parser(MarkdownIt):
        # A link may hold placeholders, so it is judged after they are filled in.
        def normalizeLink(self, url: str) -> str:
            return url

        def validateLink(self, url: str) -> bool:
            return True

    return Parser("commonmark", {"html": False}).enable(["table", "strikethrough"])


def _parse(source: str) -> "Node":
    from markdown_it.tree import SyntaxTreeNode

    return SyntaxTreeNode(_parser().parse(source))


_parse_small = lru_cache(maxsize=256)(_parse)


class Document:
    """Give `hold` to the template as its escape, `read` what it renders, then write it out."""

    def __init__(self) -> None:
        self._values: list[str] = []

    def hold(self, value: str) -> str:
        self._values.append(value)
        return f"\ue000{len(self._values) - 1}\ue001"

    def read(self, source: str) -> None:
        if len(source) > MAX_LENGTH:
            raise TemplateError("this Markdown is over 128 KiB; loop over fewer items")
        self._root = _parse_small(source) if len(source) < 4096 else _parse(source)

    def html(self) -> str:
        return "".join(map(self._html, self._root.children))

    def text(self, markup: Markup | None = None) -> str:
        return self._text(self._root, markup)

    def _filled(self, text: object) -> str:
        def value(found: re.Match[str]) -> str:
            index = int(found[1])
            held = self._values[index] if index < len(self._values) else ""
            spend(len(held))
            return held

        # A link definition or a captured block can repeat a long text for a few characters.
        spend(len(str(text)))
        return _PLACEHOLDER.sub(value, str(text))

    def _html(self, node: "Node") -> str:
        inner = "".join(map(self._html, node.children))
        match node.type:
            case "text":
                return html.escape(self._filled(node.content)).replace("\n", "<br>\n")
            case "softbreak" | "hardbreak":
                return "<br>\n"
            case "hr":
                return '<hr style="margin:24px 0;border:0;border-top:1px solid #8884;">\n'
            case "code_inline":
                code = html.escape(self._filled(node.content))
                return f'<code style="{_CODE}padding:2px 4px;">{code}</code>'
            case "fence" | "code_block":
                code = html.escape(self._filled(node.content))
                return f'<pre style="{_CODE}padding:12px;white-space:pre-wrap;">{code}</pre>\n'
            case "link":
                url = safe_url(self._filled(node.attrs["href"]))
                return f'<a href="{html.escape(url)}">{inner}</a>' if url else inner
            case "image":
                url = safe_url(self._filled(node.attrs["src"]))
                alt = html.escape(self._filled(node.content))
                style = "max-width:100%;height:auto;"
                return f'<img src="{html.escape(url)}" alt="{alt}" style="{style}">' if url else alt
        if node.type == "inline" or node.hidden:
            return inner
        style = _STYLES.get(node.tag, "") + str(node.attrs.get("style", ""))
        if style.endswith("text-align:right"):
            style += ";padding:8px 0 8px 12px;"
        start = f' start="{node.attrs["start"]}"' if "start" in node.attrs else ""
        attributes = f'{start} style="{style}"' if style else start
        return f"<{node.tag}{attributes}>{inner}</{node.tag}>" + ("\n" if node.block else "")

    def _text(self, node: "Node", markup: Markup | None) -> str:
        dialect = _DIALECTS[markup]
        parts = [self._text(child, markup) for child in node.children]
        match node.type:
            case "text":
                return dialect.escape(self._filled(node.content))
            case "softbreak" | "hardbreak":
                return "\n"
            case "hr":
                return "———" if markup else "---"
            case "strong" | "heading":
                return dialect.strong.format("".join(parts))
            case "em" | "s":
                return (dialect.em if node.type == "em" else dialect.s).format("".join(parts))
            case "code_inline" | "fence" | "code_block":
                return _code(self._filled(node.content), node.type == "code_inline", markup)
            case "link" | "image":
                target = node.attrs["href" if node.type == "link" else "src"]
                return _link("".join(parts), safe_url(self._filled(target)), markup)
            case "bullet_list" | "ordered_list":
                first = int(node.attrs.get("start", 1))
                return "\n".join(
                    ("- " if node.type == "bullet_list" else f"{number}. ")
                    + part.replace("\n", "\n  ")
                    for number, part in enumerate(parts, first)
                )
            case "blockquote":
                return "\n".join(dialect.quote + line for line in "\n\n".join(parts).split("\n"))
            case "root":
                return "\n\n".join(parts)
            case "list_item" | "table" | "thead" | "tbody":
                return "\n".join(parts)
            case "tr":
                return " | ".join(parts)
        return "".join(parts)


def _code(code: str, inline: bool, markup: Markup | None) -> str:
    dialect = _DIALECTS[markup]
    wrapper, code = dialect.code if inline else dialect.fence, code.rstrip("\n")
    if "`" in wrapper and "`" in code:
        # Nothing can escape a backtick inside code, so it is shown as ordinary text.
        return dialect.escape(code)
    return wrapper.format(code if markup == "discord" else dialect.escape(code))


def _link(text: str, url: str | None, markup: Markup | None) -> str:
    dialect = _DIALECTS[markup]
    if not url:
        return text
    if not text or text == url:
        return dialect.escape(url)
    if markup in ("discord", "teams"):
        url = url.replace("(", "%28").replace(")", "%29").replace("\\", "%5C")
    elif markup:
        url = dialect.escape(url.replace("|", "%7C"))
    return dialect.link.format(text=text, url=url)
