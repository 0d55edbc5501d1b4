"""The text part of an email that was written only as HTML."""

import re
from html.parser import HTMLParser

_HIDDEN = frozenset({"title", "style", "script"})
_BREAKS = {
    **dict.fromkeys(("p", "table", "ul", "ol", "blockquote", "pre", "hr"), "\n\n"),
    **dict.fromkeys(("h1", "h2", "h3", "h4", "h5", "h6"), "\n\n"),
    **dict.fromkeys(("div", "tr", "br"), "\n"),
    "li": "\n- ",
    "td": " ",
    "th": " ",
}


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._hidden = False
        self._href = ""
        self._link_start = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._hidden = tag in _HIDDEN
        self.parts.append(_BREAKS.get(tag, ""))
        if tag == "a":
            self._href, self._link_start = dict(attrs).get("href") or "", len(self.parts)

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False
        if tag == "a" and self._href[:1] not in ("", "#"):
            if "".join(self.parts[self._link_start :]).strip() != self._href:
                self.parts.append(f" ({self._href})")
            self._href = ""
        elif _BREAKS.get(tag) == "\n\n":
            self.parts.append("\n\n")

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.parts.append(data.replace("\n", " "))

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        # Python's own raises on a section it does not know, and Outlook has several.
        end = self.rawdata.find(">", i)
        return end + 1 if end >= 0 else -1


def text_of(page: str) -> str:
    reader = _Reader()
    reader.feed(page)
    reader.close()
    lines = (" ".join(line.split()) for line in "".join(reader.parts).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
