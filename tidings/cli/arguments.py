"""Reading what a command is given. A mistake is `Invalid`, under the option's or file's name."""

import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeVar

from tidings.config.folder import decode
from tidings.model.errors import Invalid

T = TypeVar("T")


def chosen(option: str, given: list[str], known: Collection[str]) -> list[str]:
    names = [name for each in given for name in each.lower().replace(",", " ").split()]
    for name in names or [""]:
        if name not in known:
            raise Invalid.at(option, f"{name!r} is not one of {', '.join(known)}")
    return list(dict.fromkeys(names))


def parsed(option: str, parse: Callable[[str], T], given: str) -> T:
    try:
        return parse(given)
    except ValueError as error:
        raise Invalid.at(option, str(error)) from None


def read_json(name: str) -> Any:
    """A file's JSON, or that of standard input for `-`."""
    if name == "-" and sys.stdin.isatty():
        raise Invalid.at("", "give an event type or a JSON file, or pipe an event in")
    try:
        raw = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    except OSError as error:
        raise Invalid.at(name, f"cannot read it: {error.strerror}") from None
    label = "stdin" if name == "-" else name
    return parse_json(decode(raw, label), label)


def parse_json(text: str, label: str) -> Any:
    from tidings.model import documents

    try:
        return documents.parse(text.encode(errors="surrogateescape"))
    except Invalid as error:
        raise Invalid.at(label, error.errors[0].message) from None
