"""A config folder on disk, read as people and their editors save it."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from tidings.config.errors import ConfigInvalid, Problem

MAX_FILE_BYTES = 2 * 2**20
TOO_LARGE = "this file is over 2 MiB; split it"
SCHEMA_FILE = "tidings.schema.json"

_CONFIG = (".yaml", ".yml", ".json")
_TEMPLATE = (
    *(".html", ".htm", ".txt", ".text", ".md", ".markdown", ".css", ".svg", ".xml"),
    *(".j2", ".jinja", ".jinja2", ".tmpl", ".tpl"),
)
# At the top of the folder only.
_RESERVED = ("tests", "events", "demo.json", SCHEMA_FILE)
_DROPPINGS = re.compile(r"[.#~].*|__MACOSX|__pycache__|node_modules", re.DOTALL)


def is_config(name: str) -> bool:
    return name.lower().endswith(_CONFIG)


def tidy(text: str) -> str:
    """Without a byte order mark or an end-of-file mark, and with one kind of line end."""
    # A file that was converted twice has CR CR LF. A bare CR is a line end of its own.
    return re.sub(r"(?<!\r)\r++\n|\r", "\n", text.lstrip("\ufeff").removesuffix("\x1a"))


def read_folder(path: Path | str) -> dict[str, str]:
    """The config and template files, by their POSIX path within the folder."""
    root = Path(path)
    if not root.is_dir():
        fix = "give the folder that holds it" if root.exists() else "`tidings init` makes one"
        raise ConfigInvalid.at(str(root), None, f"this is not a folder; {fix}")
    files: dict[str, str] = {}
    problems: list[Problem] = []
    for file in walk(root, leave_out=_RESERVED):
        name = file.relative_to(root).as_posix()
        if name.lower().endswith(_CONFIG + _TEMPLATE):
            try:
                files[name] = read_text(file, name)
            except ConfigInvalid as error:
                problems += error.problems
    if problems:
        raise ConfigInvalid(problems)
    # Applying the wrong folder must not empty the live config.
    if not any(map(is_config, files)):
        message = "this folder has no .yaml, .yml or .json file; `tidings init` writes one"
        raise ConfigInvalid.at(str(root), None, message)
    return files


def walk(
    folder: Path, leave_out: tuple[str, ...] = (), above: tuple[Path, ...] = ()
) -> Iterator[Path]:
    """The files in order of name. Links are followed: a mounted ConfigMap is made of them."""
    if (real := folder.resolve()) in above:
        return
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise ConfigInvalid.at(str(folder), None, f"cannot read it: {error.strerror}") from None
    for entry in entries:
        if entry.name in leave_out or _DROPPINGS.fullmatch(entry.name):
            continue
        if os.path.isdir(entry):
            yield from walk(entry, above=(*above, real))
        elif os.path.isfile(entry) or not os.path.exists(entry):
            yield entry


def read_text(path: Path, name: str) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ConfigInvalid.at(name, None, f"cannot read it: {error.strerror}") from None
    if len(raw) > MAX_FILE_BYTES:
        raise ConfigInvalid.at(name, None, TOO_LARGE)
    return decode(raw, name)


def decode(raw: bytes, name: str) -> str:
    try:
        # YAML tells UTF-8, UTF-16 and UTF-32 apart as JSON does.
        return tidy(raw.decode(json.detect_encoding(raw)))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise ConfigInvalid.at(name, line, "this is not UTF-8 text; save it as UTF-8") from None
