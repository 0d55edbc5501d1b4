"""A variable's value, given as `NAME` or in the file that `NAME_FILE` names."""

import os
import stat
from collections.abc import Mapping
from pathlib import Path

from tidings.model.errors import Invalid

_MOST_BYTES = 2**20


def is_set(name: str, environ: Mapping[str, str] = os.environ) -> bool:
    return any(environ.get(each, "").strip() for each in (name, f"{name}_FILE"))


def variable(name: str, environ: Mapping[str, str] = os.environ) -> str:
    """Without the newline that a file ends in. Empty if neither is set."""
    value, pointer = environ.get(name, ""), f"{name}_FILE"
    if path := environ.get(pointer, "").strip():
        if value.strip():
            raise Invalid.at(pointer, f"{name} is set too; unset one of them")
        value = read_file(pointer, path)
    return value.rstrip("\r\n")


def setting(name: str, environ: Mapping[str, str] = os.environ) -> str:
    """A variable whose value is a single line, as each of Tidings's own is."""
    value = variable(name, environ).strip()
    if "\n" in value and not environ.get(name, "").strip():
        raise Invalid.at(f"{name}_FILE", "its file has several lines; keep only the value, on one")
    return value


def read_file(pointer: str, path: str) -> str:
    """Its errors leave the path out, since a secret may have been put in its place."""
    try:
        found = Path(path).stat()
        # Opening a pipe could wait for ever.
        if not stat.S_ISREG(found.st_mode):
            raise Invalid.at(pointer, "it names a folder or a pipe; give the path of a file")
        if found.st_size > _MOST_BYTES:
            raise Invalid.at(pointer, "its file is larger than 1 MiB; check the path")
        text = Path(path).read_text("utf-8-sig")
    except OSError as error:
        advice = "give the path of a file that this user may read"
        raise Invalid.at(pointer, f"its file cannot be read ({error.strerror}); {advice}") from None
    except UnicodeError:
        raise Invalid.at(pointer, "its file is not text; save it as UTF-8") from None
    if not text.strip():
        raise Invalid.at(pointer, "its file is empty; put the value in it")
    return text
