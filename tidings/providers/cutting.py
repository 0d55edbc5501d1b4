"""Shortening text to a provider's limit, without breaking a character, an escape or a tag."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable

from tidings.model.content import Markup

_JOINER = "\u200d"
_OPEN_ENTITY = r"&#?\w{0,10}\Z"
_OPEN_LINK = r"(?<!\\)\[[^\[\]]{0,500}(\](\([^()]{0,2000})?)?\Z"
# What is left at the end when a cut falls inside an escape, a tag or a link.
_BROKEN_END: dict[Markup, re.Pattern[str]] = {
    "slack": re.compile(rf"<[^<>]*\Z|{_OPEN_ENTITY}"),
    "telegram": re.compile(rf"<[^<>]*\Z|{_OPEN_ENTITY}"),
    "discord": re.compile(rf"(?<!\\)<[^<>\s]*\Z|{_OPEN_LINK}"),
    "teams": re.compile(f"{_OPEN_ENTITY}|{_OPEN_LINK}"),
}
_TAG = re.compile(r"<(/?)([A-Za-z][\w-]*)[^<>]*>")
# More characters than any provider that we cut for will take.
_LONGEST = 50_000


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", errors="replace")) // 2


def cut(text: str, fits: Callable[[str], bool], markup: Markup | None = None) -> str:
    """The text if it fits, else a long start of it that does with an ellipsis, else nothing."""
    if len(text) <= _LONGEST and fits(text):
        return text
    ends = range(min(len(text), _LONGEST))
    too_long = bisect_left(ends, True, key=lambda end: not fits(_start(text, end, markup)))
    return _start(text, too_long - 1, markup) if too_long else ""


def _start(text: str, end: int, markup: Markup | None) -> str:
    # An endless run of marks is no character; give up on it rather than lose the text.
    whole = (at for at in range(end, max(end - 32, 0), -1) if not _continues(text, at))
    start = text[: next(whole, end)]
    if markup:
        start = _BROKEN_END[markup].sub("", start)
    if markup in ("discord", "teams") and (len(start) - len(start.rstrip("\\"))) % 2:
        start = start[:-1]
    return start + "…" + (_closing_tags(start) if markup == "telegram" else "")


def _continues(text: str, at: int) -> bool:
    """Whether this code point and the one before it are drawn as one character."""
    point = text[at]
    if _is_flag_half(point):
        first = at
        while first and _is_flag_half(text[first - 1]):
            first -= 1
        return (at - first) % 2 == 1
    return (
        _JOINER in (point, text[at - 1])
        or unicodedata.category(point).startswith("M")
        or "\U0001f3fb" <= point <= "\U0001f3ff"  # Skin tones.
    )


def _is_flag_half(point: str) -> bool:
    return "\U0001f1e6" <= point <= "\U0001f1ff"


def _closing_tags(html: str) -> str:
    opened: list[str] = []
    for slash, name in _TAG.findall(html):
        if not slash:
            opened.append(name)
        elif opened:
            opened.pop()
    return "".join(f"</{name}>" for name in reversed(opened))
