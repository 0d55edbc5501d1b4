"""The keys that cannot hold `${NAME}`, because they are acted on where there is no environment."""

from collections.abc import Iterator

from pydantic import BaseModel

from tidings.config.errors import Problem
from tidings.config.nodes import Spot
from tidings.config.spec import CallbackSpec, SourceSpec
from tidings.config.variables import holds_variable
from tidings.model.replies import Texting
from tidings.providers.base import Exclusive, ProviderSpec

_LITERAL: dict[type, tuple[str, ...]] = {
    ProviderSpec: ("type", "per_tenant"),
    Exclusive: ("exclusive",),
    Texting: tuple(Texting.model_fields),
    CallbackSpec: ("statuses", "events"),
    SourceSpec: ("timeout",),
}


def literal_keys(model: type[BaseModel]) -> list[str]:
    return [key for base, keys in _LITERAL.items() if issubclass(model, base) for key in keys]


def literal_problems(model: type[BaseModel], entry: Spot) -> Iterator[Problem]:
    for key in literal_keys(model):
        if holds_variable(spot := entry.get(key)):
            yield spot.problem("write this out; it cannot be a variable")
