"""The CSV file of rows that were not imported. It can be corrected and imported in its turn."""

import csv
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from tidings.model.errors import Invalid

OWN_COLUMNS = ("rejected_line", "rejected_reason")

# After any separator too: a spreadsheet set to another one than ours splits cells there.
_CELL_START = r"(?:^|(?<=[,;|\t\r\n]))"
_FORMULA = r"""(?=[ "']*[=+\-@＝＋－＠])"""
_GUARD = re.compile(_CELL_START + _FORMULA)
_UNGUARD = re.compile(_CELL_START + "'" + _FORMULA)


def guarded(cell: str) -> str:
    """The cell as text that no spreadsheet takes for a formula."""
    return _GUARD.sub("'", cell.strip().replace("\x00", "\ufffd"))


def unguarded(cell: str) -> str:
    return _UNGUARD.sub("", cell)


class Rejects:
    """Made at the first rejected row, under a name that is not taken."""

    def __init__(self, source: Path, titles: Sequence[str]) -> None:
        self._source = source
        # A file of rejects that is rejected again gets new lines and reasons, not a second pair.
        self._skip = len(OWN_COLUMNS) if tuple(titles[:2]) == OWN_COLUMNS else 0
        self._titles = titles
        self._file: TextIO | None = None
        self.path: Path | None = None

    def add(self, line: int, reason: str, cells: Sequence[str]) -> None:
        if self._file is None:
            self._file = self._create()
            self._write(self._file, [*OWN_COLUMNS, *self._titles[self._skip :]])
        self._write(self._file, [str(line), reason, *cells[self._skip :]])

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _write(self, file: TextIO, cells: Sequence[str]) -> None:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerow(map(guarded, cells))

    def _create(self) -> TextIO:
        folders = [self._source.parent, Path()] if self._source.is_file() else [Path()]
        for folder in folders:
            number = 1
            while True:
                suffix = f"-{number}" if number > 1 else ""
                self.path = folder / f"{self._source.stem}.rejected{suffix}.csv"
                try:
                    # It holds people's addresses, and may hold secrets.
                    made = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
                except FileExistsError:
                    number += 1
                except OSError:
                    break
                else:
                    # Without the mark, Excel reads UTF-8 as Windows-1252.
                    return open(made, "w", encoding="utf-8-sig", errors="replace", newline="")
        raise Invalid.at(str(self.path), "cannot write the rejected rows; run in a writable folder")
