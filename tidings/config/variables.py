"""`${NAME}`, read from a server's environment only at the moment of use."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from tidings.config.nodes import Path
from tidings.config.reading import explain
from tidings.model.errors import FieldError, Invalid
from tidings.model.fields import path_of

M = TypeVar("M", bound=BaseModel)

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")


def resolve(model: type[M], raw: Mapping[str, Any], environ: Mapping[str, str], at: Path) -> M:
    """Read `raw` with its variables filled in, or raise `Invalid` without showing their values."""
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
            # A value read from a file often ends in a newline.
            used[name] = environ.get(name, "").rstrip("\r\n")
            if not used[name]:
                message = f"the variable {name} is not set; set it in the server's environment"
                unset.append(FieldError(path_of(path), message))
        return VARIABLE.sub(lambda found: used[found[1]], value)

    filled = fill(raw, at)
    if unset:
        raise Invalid(unset)
    try:
        return model.model_validate(filled)
    except ValidationError as refusal:
        raise Invalid(
            FieldError(path_of((*at, *error["loc"])), _hide(explain(error, model), used))
            for error in refusal.errors(include_url=False)
        ) from None


def _hide(message: str, used: Mapping[str, str]) -> str:
    for name, value in sorted(used.items(), key=lambda item: -len(item[1])):
        for spelling in (repr(value)[1:-1], value, value.strip()):
            if spelling:
                whole = rf"(?<!\w){re.escape(spelling)}(?!\w)"
                message = re.sub(whole, f"${{{name}}}", message, flags=re.IGNORECASE)
    # What is still in quotes may be a part of a value.
    return re.sub(
        r"(?<!\w)'([^']+)'",
        lambda found: "'…'" if any(found[1] in value for value in used.values()) else found[0],
        message,
    )
