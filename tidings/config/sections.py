"""The sections of every config file, merged."""

import re
from collections.abc import Mapping

from tidings.config.errors import ConfigInvalid, Problem
from tidings.config.nodes import Node, Spot
from tidings.config.parsing import parse
from tidings.config.reading import NOT_A_MAPPING, unknown
from tidings.model.delivery import Channel
from tidings.model.fields import NAME_ADVICE, suggest

# Those that hold keys, then those that hold named entries.
SETTINGS = ("defaults", "inbox")
# These are the application's own URLs, each with a signing secret.
ENDPOINTS = ("callbacks", "sources")
SECTIONS = (
    *SETTINGS,
    "categories",
    "providers",
    "channels",
    "rules",
    "templates",
    "wording",
    *ENDPOINTS,
)
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


class Sections:
    def __init__(self, files: Mapping[str, str], problems: list[Problem]) -> None:
        self._problems = problems
        self._entries: dict[str, dict[str, Spot]] = {section: {} for section in SECTIONS}
        # False if something could not be read, which may have defined any name.
        self.whole = True
        self.files = sorted(files)
        for name, text in sorted(files.items()):
            try:
                for document in parse(name, text, problems):
                    self._add(Spot(document))
            except ConfigInvalid as error:
                problems += error.problems
                self.whole = False

    def __getitem__(self, section: str) -> Mapping[str, Spot]:
        return self._entries[section]

    def settings(self, section: str) -> Spot:
        keys = {key: spot.node for key, spot in self[section].items()}
        first = next(iter(keys.values()), Node(None, "", 0))
        return Spot(Node(keys, first.file, first.line), (section,))

    def _add(self, document: Spot) -> None:
        sections = self._mapping(document)
        if "type" in sections and sections.keys().isdisjoint(SECTIONS):
            message = "this looks like an event, not config; move it into the events/ folder"
            self._problems.append(document.problem(message))
            return
        for section, spot in sections.items():
            if section in SECTIONS:
                for name, entry in self._mapping(spot).items():
                    self._define(section, name, entry)
            elif section != "$schema":
                self._problems.append(spot.problem(unknown("section", section, list(SECTIONS))))
                self.whole &= not suggest(section.lower(), SECTIONS)

    def _mapping(self, spot: Spot) -> dict[str, Spot]:
        if spot.node.value not in (None, []) and not isinstance(spot.node.value, dict):
            self._problems.append(spot.problem(NOT_A_MAPPING))
            self.whole = False
        return spot.entries()

    def _define(self, section: str, name: str, entry: Spot) -> None:
        if first := self[section].get(name):
            message = f"this is also defined at {first.node.file}:{first.node.line}; keep one"
            self._problems.append(entry.problem(message))
        elif section == "channels" and name not in tuple(Channel):
            self._problems.append(entry.problem(unknown("channel", name, list(Channel))))
        else:
            self._entries[section][name] = entry
            if section not in SETTINGS and not NAME.fullmatch(name):
                self._problems.append(entry.problem(NAME_ADVICE))
