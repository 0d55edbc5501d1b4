"""YAML values that remember where they were written."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from tidings.config.errors import Problem
from tidings.model.fields import path_of

Path = tuple[str | int, ...]


@dataclass(slots=True)
class Node:
    value: "dict[str, Node] | list[Node] | str | int | float | bool | None"
    file: str
    # For the value of a key, the key's line.
    line: int
    # For a scalar: its text before YAML gave it a type, and where it stands in the file.
    typed: str = ""
    span: tuple[int, int] = (0, 0)
    anchor: str | None = None
    # Whether it is a `|` block, whose lines are lines of the file.
    block: bool = False

    def plain(self, *, nulls: bool = True) -> Any:
        """As JSON values. Without `nulls`, a key that was left empty counts as not written."""
        if isinstance(self.value, dict):
            return {
                key: child.plain(nulls=nulls)
                for key, child in self.value.items()
                if nulls or child.value is not None
            }
        if isinstance(self.value, list):
            return [child.plain(nulls=nulls) for child in self.value]
        return self.value

    def scalars(self) -> Iterator["Node"]:
        if isinstance(self.value, dict | list):
            for child in self.value.values() if isinstance(self.value, dict) else self.value:
                yield from child.scalars()
        else:
            yield self


@dataclass(frozen=True, slots=True)
class Spot:
    """A node, and the path by which it was reached."""

    node: Node
    path: Path = ()

    @property
    def text(self) -> str | None:
        return None if self.node.value is None else self.node.typed or None

    def entries(self) -> dict[str, "Spot"]:
        children = self.node.value if isinstance(self.node.value, dict) else {}
        return {key: Spot(child, (*self.path, key)) for key, child in children.items()}

    def get(self, key: str) -> "Spot":
        """The key's value; an empty one here if there is no such key."""
        children = self.node.value if isinstance(self.node.value, dict) else {}
        child = children.get(key) or replace(self.node, value=None)
        return Spot(child, (*self.path, key))

    def each(self) -> list["Spot"]:
        """The items of a list. A single value stands for a list of one."""
        if isinstance(self.node.value, list):
            return [Spot(child, (*self.path, i)) for i, child in enumerate(self.node.value)]
        return [] if self.node.value is None else [self]

    def find(self, location: Iterable[str | int]) -> "Spot":
        """What a model's location points at, passing over the parts that short forms leave out."""
        spot = self
        for part in location:
            value = spot.node.value
            if isinstance(value, dict) and isinstance(part, str) and part in value:
                spot = spot.get(part)
            elif isinstance(value, list) and isinstance(part, int) and part < len(value):
                spot = Spot(value[part], (*spot.path, part))
        return spot

    def problem(self, message: str) -> Problem:
        return Problem(self.node.file, self.node.line, path_of(self.path), message)
