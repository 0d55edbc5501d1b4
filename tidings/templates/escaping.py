"""Keeps text as text in each target."""

import html
import re

from tidings.model.content import Markup
from tidings.templates.scope import Escape

_BREAKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_DISCORD = re.compile(
    r"(?P<link>https?://[\w./?=&%#+:~-]+)|[\\*_~`|\[\]<>]|^ *[#-]|^ *\d+\.(?= )", re.MULTILINE
)
_TEAMS = re.compile(
    r"(?P<link>https?://[\w./?=&%#+:~-]+)|[\\*_~`\[\]<>]|^ *[#+-](?= )|^ *\d+\.(?= )", re.MULTILINE
)


def one_line(text: str) -> str:
    if not text.isprintable():
        text = " ".join(filter(None, (part.strip() for part in _BREAKS.split(text))))
    return text.strip()


def _entities(text: str) -> str:
    return html.escape(text, quote=False)


def _backslashed(found: re.Match[str]) -> str:
    # A backslash inside a bare link would become part of its address.
    return found[0] if found["link"] else f"{found[0][:-1]}\\{found[0][-1]}"


CHAT: dict[Markup, Escape] = {
    "slack": _entities,
    "telegram": lambda text: _entities(text).replace('"', "&quot;"),
    "discord": lambda text: _DISCORD.sub(_backslashed, text),
    "teams": lambda text: _TEAMS.sub(_backslashed, text),
}
