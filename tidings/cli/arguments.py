"""Reading what a command is given. A mistake is `Invalid`, under the option's or file's name."""

import sys
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from tidings.config.folder import decode
from tidings.model.errors import Invalid
from tidings.model.moments import parse_typed
from tidings.model.times import format_instant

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


def tenant_id(given: str, option: str = "--tenant") -> str:
    from tidings.model.documents import storable
    from tidings.model.tenant import parse_tenant

    if storable(given, len(given)) != given:
        raise Invalid.at(option, "write a tenant's id in UTF-8")
    return parsed(option, parse_tenant, given)


def tenant_option(help: str, *, or_none: bool = False) -> Any:
    """`--tenant`, checked before the command starts. With `or_none`, "" finds what has none."""

    def checked(given: str | None) -> str | None:
        return given if given is None or (or_none and not given) else tenant_id(given)

    return typer.Option("--tenant", metavar="ID", help=help, callback=checked)


TenantFilter = Annotated[
    str | None, tenant_option('Only this tenant\'s, or with "" those that have none.', or_none=True)
]


def in_tenant(event: Any, tenant: str | None) -> Any:
    """A file's event with `--tenant` in place of its own. What is no event is refused later."""
    return event | {"tenant": tenant} if tenant and isinstance(event, dict) else event


def instant(option: str, given: str | None, *, ahead: bool = False) -> str | None:
    """A time option as the API takes it. `ahead`: it usually lies in the future."""
    if given is None:
        return None
    now = datetime.now(UTC).replace(microsecond=0)
    return format_instant(parsed(option, lambda text: parse_typed(text, now, ahead=ahead), given))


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
