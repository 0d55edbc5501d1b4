"""`${NAME}`, read from a server's environment only at the moment of use."""

import re
from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Any, NoReturn, TypeVar, cast

from pydantic import BaseModel, ValidationError, create_model, field_validator
from pydantic_core import ErrorDetails

from tidings.config.nodes import Path, Spot
from tidings.config.reading import explain
from tidings.model.documents import leaves
from tidings.model.environment import variable
from tidings.model.errors import FieldError, Invalid
from tidings.model.fields import path_of

M = TypeVar("M", bound=BaseModel)

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")


def resolve(
    model: type[M],
    raw: Mapping[str, Any],
    environ: Mapping[str, str],
    at: Path,
    supplied: Mapping[str, Any] | None = None,
) -> M:
    """Read `raw` with its variables filled in, or raise `Invalid` without showing their values.

    A tenant's `supplied` values are laid in as they are, and their faults go by the bare key.
    """
    supplied = supplied or {}
    unset: list[FieldError] = []
    used: dict[str, str] = {}

    def fill(value: Any, path: Path) -> Any:
        if isinstance(value, Mapping):
            return {key: fill(child, (*path, key)) for key, child in value.items()}
        if isinstance(value, list):
            return [fill(child, (*path, index)) for index, child in enumerate(value)]
        if not isinstance(value, str):
            return value
        for name in VARIABLE.findall(value):
            try:
                used[name] = variable(name, environ)
            except Invalid as error:
                used[name] = ""
                unset.append(FieldError(path_of(path), str(error)))
                continue
            if not used[name]:
                message = f"the variable {name} is not set; set it in the server's environment"
                unset.append(FieldError(path_of(path), message))
        return VARIABLE.sub(lambda found: used[found[1]], value)

    filled = fill(raw, at)
    if unset:
        raise Invalid(unset)
    try:
        # They were checked before they were stored, so a costly check need not be done again.
        return model.model_validate({**filled, **supplied}, context={"stored": supplied.keys()})
    except ValidationError as refusal:
        masks = {value: f"${{{name}}}" for name, value in used.items()} | _masks(supplied)
        raise Invalid(
            FieldError(
                path_of(error["loc"] if _is_under(error, supplied) else (*at, *error["loc"])),
                _hide(explain(error, model), masks),
            )
            for error in refusal.errors(include_url=False)
        ) from None


def read_supplied(model: type[M], raw: Mapping[str, Any], supplied: Mapping[str, Any]) -> M | None:
    """Check a tenant's values, leaving variables unread. None if a rule needs one of those."""
    unread = {
        k: _Unread() for k, value in raw.items() if any("${" in t for t in leaves(value, str))
    }
    try:
        return cast(M, _passing_unread(model).model_validate({**raw, **unread, **supplied}))
    except ValidationError as refusal:
        raise Invalid(
            FieldError(path_of(error["loc"]), _hide(explain(error, model), _masks(supplied)))
            for error in refusal.errors(include_url=False)
        ) from None
    except (TypeError, AttributeError):
        return None


def _is_under(error: ErrorDetails, keys: Collection[str]) -> bool:
    return bool(error["loc"]) and error["loc"][0] in keys


def _masks(supplied: Mapping[str, Any]) -> dict[str, str]:
    # Hiding a placeholder such as "a" would only garble the message.
    return {text: "…" for text in leaves(supplied, str) if len(text) > 3}


def _hide(message: str, masks: Mapping[str, str]) -> str:
    for value in sorted(masks, key=len, reverse=True):
        for spelling in (repr(value)[1:-1], value, value.strip()):
            if spelling:
                whole = rf"(?<!\w){re.escape(spelling)}(?!\w)"
                message = re.sub(whole, masks[value], message, flags=re.IGNORECASE)
    # What is still in quotes may be a part of a value.
    return re.sub(
        r"(?<!\w)'([^']+)'",
        lambda found: "'…'" if any(found[1] in value for value in masks) else found[0],
        message,
    )


def holds_variable(spot: Spot) -> bool:
    return any(isinstance(n.value, str) and "${" in n.value for n in spot.node.scalars())


def faults_between_keys(
    model: type[BaseModel], entry: Spot, absent: Collection[str] = ()
) -> list[str]:
    """What is wrong with the keys taken together, whatever variables and `absent` keys hold."""
    unread = {key: _Unread() for key, spot in entry.entries().items() if holds_variable(spot)}
    unread |= {key: _Unread() for key in absent}
    if not unread:
        return []
    try:
        _passing_unread(model).model_validate(entry.node.plain(nulls=False) | unread)
    except ValidationError as refusal:
        return [explain(error, model) for error in refusal.errors() if not error["loc"]]
    except Exception:
        # The rule needs a variable's value, so only `resolve` can tell.
        return []
    return []


class _Unread:
    """A value that holds a variable. A rule can see that it is given, and no more."""

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError("this value is not known yet")

    __eq__ = __hash__ = __str__ = _refuse


@cache
def _passing_unread(model: type[BaseModel]) -> type[BaseModel]:
    def let_pass(value: object, check: Callable[[object], object]) -> object:
        return value if isinstance(value, _Unread) else check(value)

    validators: dict[str, Any] = {"_let_pass": field_validator("*", mode="wrap")(let_pass)}
    return create_model(model.__name__, __base__=model, __validators__=validators)
