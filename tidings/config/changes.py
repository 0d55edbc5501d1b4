"""What applying one config over another would change. It names keys, and never shows values."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from tidings.config.spec import Config


@dataclass(frozen=True, slots=True)
class Change:
    # A section of the config, or `files` for a template file.
    section: str
    name: str
    kind: Literal["added", "changed", "removed"]
    # The keys that differ, for a changed entry.
    keys: tuple[str, ...] = ()


def changes(old: Config, new: Config) -> list[Change]:
    found = []
    for section in {**new.written, **old.written}:
        before, after = old.written.get(section, {}), new.written.get(section, {})
        for name in sorted({*before, *after}):
            if name not in before:
                found.append(Change(section, name, "added"))
            elif name not in after:
                found.append(Change(section, name, "removed"))
            elif before[name] != after[name]:
                found.append(Change(section, name, "changed", (*_keys(before[name], after[name]),)))
    return found


def _keys(before: Any, after: Any) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(after, dict):
        yield from (key for key in before | after if before.get(key) != after.get(key))
