"""A provider's keys for incoming texts. The rules act on them, so they hold no variables."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tidings.config.nodes import Spot
from tidings.config.reading import read
from tidings.model.replies import Texting
from tidings.providers.base import Provider


def texting_of(adapter: type[Provider[Any]], entry: Spot) -> Texting | None:
    """None if nobody can text it. Mistakes are reported with the provider's other keys."""
    if not issubclass(adapter.spec_type, Texting):
        return None
    keys = {key: spot.node for key, spot in _keys(entry) if spot.node.value is not None}
    return read(Texting, Spot(replace(entry.node, value=keys), entry.path), [])


def _keys(entry: Spot) -> Iterator[tuple[str, Spot]]:
    return ((key, spot) for key, spot in entry.entries().items() if key in Texting.model_fields)
