"""A Markdown body as a tree.

Values never reach the parser. Each is held back behind a placeholder and put into the parsed
tree as text, so none can become markup, and all recipients share one parse.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from tidings.templates.errors import TemplateError
from tidings.templates.held import PLACEHOLDER, Held
from tidings.templates.links import safe_url

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import StateInline
    from markdown_it.tree import SyntaxTreeNode

MAX_LENGTH = 128 * 1024

_IN_ANGLES = re.compile(r"<([^\s<>]{1,2048})>")
_WRITTEN_URL = re.compile(
    r"(?<![A-Za-z0-9])https?://[\w\ue000][\w\ue000\ue001.~:/?#@!$&'()*+,;=%\[\]-]*", re.IGNORECASE
)
# What CommonMark takes between angle brackets.
_ABSOLUTE = re.compile(r"[A-Za-z][A-Za-z0-9+.-]{1,31}:[^\x00-\x20<>]+")
_EMAIL = re.compile(r"[\w.!#$&'*+/=^`{|}~-]+@[\w-]+(\.[\w-]+)*")


@dataclass(frozen=True, slots=True)
class Node:
    """Of markdown-it's types, and two that show their own address: `url` and `angled`."""

    type: str
    children: tuple["Node", ...] = ()
    # The text, or a link's or an image's address.
    content: str = ""
    # Empty for what has no element of its own.
    tag: str = ""
    block: bool = False
    start: int = 1
    align: str = ""


class Document(Held):
    """Give `hold` to the template as its escape, and `read` what it renders."""

    def read(self, source: str) -> None:
        if len(source) > MAX_LENGTH:
            raise TemplateError("this Markdown is over 128 KiB; loop over fewer items")
        self.root = _parse_small(source) if len(source) < 4096 else _parse(source)

    def address(self, node: Node) -> str | None:
        """Where a link or an image leads, if that is allowed."""
        return safe_url(self.fill(node.content))

    def own_link(self, node: Node) -> tuple[str, str | None]:
        """What a `url` or an `angled` shows, and where it leads."""
        text = self.fill(node.content)
        if node.type == "url" or _ABSOLUTE.fullmatch(text):
            url = safe_url(text)
            return url or text, url
        return (text, f"mailto:{text}") if _EMAIL.fullmatch(text) else (f"<{text}>", None)

    def words(self, node: Node) -> str:
        """Without any markup, as an image's `alt` is."""
        if node.type in ("url", "angled"):
            return self.own_link(node)[0]
        if node.type in ("text", "code_inline"):
            return self.fill(node.content)
        return " " if node.type == "break" else "".join(map(self.words, node.children))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class Parser(MarkdownIt):
        # A link may hold placeholders, so it is judged after they are filled in.
        def normalizeLink(self, url: str) -> str:
            return url

        def normalizeLinkText(self, link: str) -> str:
            return link

        def validateLink(self, url: str) -> bool:
            return True

    parser = Parser("commonmark", {"html": False}).enable(["table", "strikethrough"])
    parser.inline.ruler.after("autolink", "angled", _angled)
    return parser


def _angled(state: "StateInline", silent: bool) -> bool:
    """`<{{ data.url }}>`: only its value can tell whether this is a link."""
    found = _IN_ANGLES.match(state.src, state.pos, state.posMax)
    if not (found and PLACEHOLDER.search(found[1])):
        return False
    if not silent:
        state.push("angled", "", 0).content = found[1]
    state.pos = found.end()
    return True


def _parse(source: str) -> Node:
    from markdown_it.tree import SyntaxTreeNode

    return Node("root", _children(SyntaxTreeNode(_parser().parse(source)), linked=False))


_parse_small = lru_cache(maxsize=256)(_parse)


def _children(parent: "SyntaxTreeNode", linked: bool) -> tuple[Node, ...]:
    # Each points back at its parent. Left so, a large tree would stop the process for a collection.
    children, parent.children = parent.children, []
    return tuple(each for child in children for each in _nodes(child, linked))


def _nodes(node: "SyntaxTreeNode", linked: bool) -> Iterator[Node]:
    match kind := node.type:
        case "text" | "text_special":
            yield from [Node("text", content=node.content)] if linked else _with_urls(node.content)
        case "softbreak" | "hardbreak":
            yield Node("break")
        case "inline":
            yield from _children(node, linked)
        case "link" if node.markup == "autolink":
            yield Node("angled", content=node.children.pop().content)
        case "link" | "image":
            address = node.attrs["href" if kind == "link" else "src"]
            yield Node(kind, _children(node, linked=True), str(address))
        case _:
            yield Node(
                "fence" if kind == "code_block" else kind,
                _children(node, linked),
                node.content,
                "" if node.hidden else node.tag,
                node.block,
                int(node.attrs.get("start", 1)),
                str(node.attrs.get("style", "")).removeprefix("text-align:"),
            )


def _with_urls(text: str) -> Iterator[Node]:
    done = 0
    for found in _WRITTEN_URL.finditer(text):
        url = _without_punctuation(found[0])
        yield Node("text", content=text[done : found.start()])
        yield Node("url", content=url)
        done = found.start() + len(url)
    yield Node("text", content=text[done:])


def _without_punctuation(url: str) -> str:
    """The sentence's full stop and closing bracket are no part of the address."""
    spare = {close: url.count(close) - url.count(start) for start, close in ("()", "[]")}
    end = len(url)
    while (last := url[end - 1]) in ".,:;!?'*(" or spare.get(last, 0) > 0:
        spare[last] = spare.get(last, 0) - 1
        end -= 1
    return url[:end]
