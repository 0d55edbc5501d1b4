"""YAML 1.2 text into nodes. Built from the parser's events, so that bounds hold as it is read."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from math import isfinite
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from tidings.config.errors import ConfigInvalid, Problem
from tidings.config.nodes import Node

_MAX_DEPTH = 64
# What the aliases of one file may repeat. A value weighs its characters and a little more.
_MAX_REPEATED = 4 * 2**20
_VALUE_WEIGHT = 32

# `+15005550006` and `007` stay text: as numbers they would lose characters.
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,254})")
_FLOAT = re.compile(r"-?((0|[1-9][0-9]*)(\.[0-9]*|(?=[eE]))|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_CORE_TAG = re.compile(r"!|tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)")
_QUOTE_BRACES = 'put quotes around text that starts with "{{" or "{%"'
_TAKEN_FOR_TEXT = (
    (r"(^ *|:)\xa0", "this line has a no-break space; type a plain one"),
    (r"^\s*(//|/\*)", "start a comment with #"),
    (r"^ *[\w-]+:[^\s:]+$", "put a space after the colon"),
)
_HINTS = (
    *_TAKEN_FOR_TEXT,
    (r"^ *\t", "indent with spaces, not tabs"),
    (r"^```", "remove the Markdown fence"),
    (r"^(<<<<<<<|=======|>>>>>>>)", "finish the merge conflict"),
    (r"[:,-] +\{[{%]", _QUOTE_BRACES),
    (r"[{\[].*[^\"']\$\{", 'inside { } or [ ], put quotes around "${NAME}"'),
    (r"[:,\[-] *[*@`%]", "put quotes around text that starts with *, @, ` or %"),
    (r"[“”‘’]", "use straight quotes"),
    (r": [^\"'{\[]*: ", 'put quotes around text that holds ": "'),
    (r"\t", "use spaces, not tabs"),
)


def parse(name: str, text: str, problems: list[Problem]) -> list[Node]:
    """The file's documents. Adds lesser faults to `problems`; raises if it cannot be read."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _Builder(name, text, problems).documents()
    except MarkedYAMLError as error:
        marks = [mark.line for mark in (error.problem_mark, error.context_mark) if mark]
        cause = error.problem or error.context
        raise _unreadable(name, text, marks or [0], f"{cause}") from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        message = f"remove the control character U+{error.character:04X}"
        raise ConfigInvalid.at(name, line, message) from None
    except (ValueError, OverflowError, AssertionError, NotImplementedError):
        # How the parser refuses an escape beyond Unicode, or an unknown %YAML version.
        message = "this is not valid YAML; check its \\U escapes, tags and % directives"
        raise ConfigInvalid.at(name, None, message) from None


def _unreadable(name: str, text: str, marks: list[int], cause: str) -> ConfigInvalid:
    lines = text.split("\n")
    # What the parser takes for text is only noticed on the next line.
    suspects = [(mark, _HINTS) for mark in marks] + [(max(marks[0] - 1, 0), _TAKEN_FOR_TEXT)]
    for mark, hints in suspects:
        for pattern, hint in hints:
            if re.search(pattern, "".join(lines[mark : mark + 1])[:500]):
                return ConfigInvalid.at(name, mark + 1, f"this is not valid YAML; {hint}")
    start = f" from line {marks[-1] + 1} on" if marks[-1] != marks[0] else ""
    message = f"this is not valid YAML ({cause}); check the indents, quotes and brackets{start}"
    return ConfigInvalid.at(name, min(marks[0], text.rstrip().count("\n")) + 1, message)


class _Builder:
    def __init__(self, name: str, text: str, problems: list[Problem]) -> None:
        self._name = name
        self._problems = problems
        self._events: Iterator[Any] = YAML(typ="safe", pure=True).parse(text)
        self._anchors: dict[str, Node] = {}
        self._repeated = 0

    def documents(self) -> list[Node]:
        return [
            self._node(next(self._events), 0)
            for event in self._events
            if isinstance(event, events.DocumentStartEvent)
        ]

    def _refuse(self, event: Any, message: str) -> ConfigInvalid:
        return ConfigInvalid.at(self._name, event.start_mark.line + 1, message)

    def _node(self, event: Any, depth: int) -> Node:
        if depth > _MAX_DEPTH:
            raise self._refuse(event, f"this nests more than {_MAX_DEPTH} levels; flatten it")
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._refuse(
                    event, "no earlier anchor has this name; put quotes around text with a * first"
                )
            return self._copy(self._anchors[event.anchor], event, depth)
        if event.tag and not _CORE_TAG.fullmatch(event.tag):
            raise self._refuse(event, "tags are not read; put quotes around text with a ! first")
        node = Node(None, self._name, event.start_mark.line + 1, anchor=event.anchor)
        if isinstance(event, events.ScalarEvent):
            self._scalar(node, event)
        elif isinstance(event, events.SequenceStartEvent):
            node.value = [self._node(item, depth + 1) for item in self._inside()]
        else:
            node.value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _inside(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            yield event

    def _copy(self, node: Node, event: Any, depth: int) -> Node:
        self._repeated += _VALUE_WEIGHT + len(node.typed)
        if self._repeated > _MAX_REPEATED or depth > _MAX_DEPTH:
            raise self._refuse(event, "the aliases in this file expand to too much; use fewer")
        value = node.value
        if isinstance(value, dict):
            self._repeated += sum(map(len, value))
            value = {key: self._copy(child, event, depth + 1) for key, child in value.items()}
        elif isinstance(value, list):
            value = [self._copy(child, event, depth + 1) for child in value]
        return replace(node, value=value)

    def _scalar(self, node: Node, event: Any) -> None:
        try:
            # JSON escapes an emoji as two halves.
            text = event.value.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            raise self._refuse(event, "this holds half of a surrogate pair; remove it") from None
        if "\x00" in text:
            raise self._refuse(event, "remove the NUL character")
        node.value = node.typed = text
        node.span, node.block = (event.start_mark.index, event.end_mark.index), event.style == "|"
        if event.style or (event.tag or "").endswith(("!", ":str")):
            return
        if text in _WORDS:
            node.value = _WORDS[text]
        elif _INTEGER.fullmatch(text):
            node.value = int(text)
        elif _FLOAT.fullmatch(text) and isfinite(float(text)):
            node.value = float(text)

    def _mapping(self, depth: int) -> dict[str, Node]:
        """Keys are text as typed, so `+1`, `no` and `1.10` stay themselves."""
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for event in self._inside():
            key = self._node(event, depth)
            if isinstance(key.value, dict | list):
                raise self._refuse(event, f"a key must be plain text; {_QUOTE_BRACES}")
            child = replace(self._node(next(self._events), depth), line=key.line)
            if key.typed == "<<":
                for source in child.value if isinstance(child.value, list) else [child]:
                    if not isinstance(source.value, dict):
                        raise self._refuse(event, "<< takes a mapping, or a list of them")
                    merged = source.value | merged
            elif first := own.get(key.typed):
                message = f"this is also defined at {self._name}:{first.line}; keep one"
                self._problems.append(Problem(self._name, key.line, key.typed, message))
            else:
                own[key.typed] = child
        return merged | own
