"""Nodes into models, with each refusal placed at its line."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tidings.config.errors import Problem
from tidings.config.nodes import Path, Spot
from tidings.model.fields import message_of, suggest

M = TypeVar("M", bound=BaseModel)

NOT_A_MAPPING = "write keys and values here, as `key: value` with a space after the colon"
_MESSAGES = {
    "missing": "this key is required",
    "model_type": NOT_A_MAPPING,
    "dict_type": NOT_A_MAPPING,
    "list_type": "write a list here",
    "string_type": "write one piece of text here",
    "bool_parsing": "write true or false",
    "int_parsing": "write a whole number, such as 1500",
    "bool_type": "write true or false",
    "string_too_short": "this cannot be empty",
    "too_short": "this cannot be empty",
}
_SPLIT_TEXT = " (inside { }, text that holds a comma needs quotes)"


def read(
    model: type[M],
    spot: Spot,
    problems: list[Problem],
    *,
    excused: Callable[[Spot], bool] = lambda _: False,
    absent: Collection[str] = (),
    **context: object,
) -> M | None:
    """The model, or None with the reasons added to `problems` unless their value is `excused`.

    The `absent` keys get their values later, so no rule between keys can be judged without them.
    """
    while True:
        value = spot.node.plain()
        try:
            return model.model_validate({} if value is None else value, context=context)
        except ValidationError as refusal:
            errors = refusal.errors(include_url=False)
        if not sum(_mend(spot, error) for error in errors):
            break
    # A misspelt key is one mistake, not an unknown key and a missing one.
    hints = {
        (error["loc"][:-1], suggest(error["loc"][-1], keys_at(model, error["loc"][:-1])))
        for error in errors
        if error["type"] == "extra_forbidden"
    }
    for error in errors:
        kind, location = error["type"], error["loc"]
        place = spot.find(location)
        if absent and (not location or (kind == "missing" and location[0] in absent)):
            continue
        if kind == "missing":
            if (location[:-1], suggest(location[-1], location[-1:])) in hints:
                continue
            place = spot.find(location[:-1]).get(str(location[-1]))
        elif kind == "too_short" and place.node.value:
            continue  # Short only because its items were refused.
        elif kind != "extra_forbidden" and excused(place):
            continue
        split = kind == "extra_forbidden" and place.node.value is None
        problems.append(place.problem(explain(error, model) + (_SPLIT_TEXT if split else "")))
    return None


def _mend(spot: Spot, error: ErrorDetails) -> bool:
    """Read a number as it was typed where text is wanted, and an empty key as not written."""
    place = spot.find(error["loc"])
    if error["type"] == "string_type" and isinstance(place.node.value, int | float):
        place.node.value = place.node.typed
        return True
    path = place.path[len(spot.path) :]
    parent = spot.find(path[:-1]).node.value
    empty = place.node.value is None and error["type"] != "extra_forbidden"
    if path and empty and isinstance(parent, dict):
        del parent[str(path[-1])]
        return True
    return False


def explain(error: ErrorDetails, model: type[BaseModel]) -> str:
    kind, location, facts = error["type"], error["loc"], error.get("ctx", {})
    if kind == "extra_forbidden":
        return unknown("key", str(location[-1]), keys_at(model, location[:-1]))
    if kind in ("enum", "literal_error"):
        choices = facts["expected"].split("'")[1::2]
        return f"write {facts['expected']}{suggest(str(error['input']).lower(), choices)}"
    message = message_of(error).replace("Input should", "this must")
    return _MESSAGES.get(kind, message)


def unknown(what: str, name: str, known: list[str]) -> str:
    if not name.isascii() and (odd := next(c for c in name if not c.isascii())):
        return f"unknown {what}; it holds the character U+{ord(odd):04X}, so type it again"
    if ":" in name:
        return f"unknown {what}; put a space after the colon"
    return f"unknown {what}" + (suggest(name.lower(), known) or f"; use {', '.join(known)}")


def keys_at(model: type[BaseModel], location: Path) -> list[str]:
    """The keys that the model nested at `location` takes."""
    names = (part for part in location if isinstance(part, str))
    for name in names:
        fields = {field.alias or key: field for key, field in model.model_fields.items()}
        for part in parts_of(fields[name].annotation if name in fields else None):
            if get_origin(part) is dict:
                next(names, None)
            elif isinstance(part, type) and issubclass(part, BaseModel):
                model = part
                break
    return [field.alias or key for key, field in model.model_fields.items()]


def parts_of(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from parts_of(argument)
