"""What a header row means, and the recipient that a row of cells under it describes."""

import re
from collections.abc import Sequence
from typing import Any

from tidings.ingest.imports.rejects import OWN_COLUMNS, unguarded
from tidings.model.errors import Invalid

Path = tuple[str, ...]

_SPELLINGS = {
    "id": "id",
    "email": "email emailaddress mail",
    "phone": "phone phonenumber",
    "name": "name",
    "timezone": "timezone tz",
    "locale": "locale",
}
# Columns that serve as a field when the file has no column of the field's own name.
_STAND_INS = {
    "id": "recipientid userid externalid customerid",
    "phone": "mobile mobilephone mobilenumber telephone",
    "name": "fullname",
}
_FIELD_OF = {each: field for field, names in _SPELLINGS.items() for each in names.split()}
_STANDS_FOR = {each: field for field, names in _STAND_INS.items() for each in names.split()}
_GROUPS = ("attributes", "chat", "webhook", "preferences")
_CHOICES = ("categories", "channels")
_CHOICE_PATHS = [("preferences", each) for each in _CHOICES]
_ANSWERS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "0"), False
)
# How databases and spreadsheets export a missing value. Null, in mixed case, is a surname.
_BLANKS = frozenset(("", "NULL", "\\N", "#N/A"))
_SPACE = " \t\n\r\xa0\u2007\u202f\u3000\u200b\ufeff\x1a"
# How spreadsheets and exports mark a cell as text.
_MARKED_TEXT = re.compile(r"""="([^"]*)"|'(\d+|[=+\-@].*)""", re.DOTALL)
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
_FLOAT = re.compile(r"(\+?\d{7,})\.0{1,2}")


def _bare(title: str) -> str:
    return re.sub(r"[\W_]+", "", title.lower())


def header_score(titles: Sequence[str]) -> int:
    """How many fields these cells name. None do, unless one of them can identify a recipient."""
    fields = {_FIELD_OF.get(name) or _STANDS_FOR.get(name) for name in map(_bare, titles)} - {None}
    return len(fields) if fields & {"id", "email"} else 0


class Columns:
    def __init__(self, titles: Sequence[str], place: str) -> None:
        self.titles = [title.strip(_SPACE) for title in titles]
        while not self.titles[-1]:
            self.titles.pop()
        self._names = [_bare(title) for title in self.titles]
        self._guarded = OWN_COLUMNS[0] in self.titles
        self._paths = [_path(title) for title in self.titles]
        self.notes: list[str] = []
        self._use_stand_ins(place)
        self._check_clashes(place)
        self._by_email = ("id",) not in self._paths
        if self._by_email:
            if ids := [t for t in self.titles if re.search(r"(?:\b|_)(?i:u?u?id)$|[a-z]I[dD]$", t)]:
                advice = f"rename {ids[0]!r} to id, or copy the emails to a column named id"
                raise Invalid.at(place, f"there is no id column; {advice}")
            self.notes.append("There is no id column, so each email, in lower case, is the id.")
        if extra := [path[1] for path in self._paths if path[:1] == ("attributes",)]:
            self.notes.append(f"Stored as attributes: {', '.join(extra)}.")
        if unnamed := [str(n) for n, title in enumerate(self.titles, 1) if not _bare(title)]:
            self.notes.append(f"Left out for want of a header: column {', '.join(unnamed)}.")
        self._used = [(n, path[:-1], path[-1]) for n, path in enumerate(self._paths) if path]

    def recipient(self, cells: Sequence[str]) -> dict[str, Any] | None:
        """None for a blank row or the header again. A blank cell sets nothing."""
        cells = [cell.strip(_SPACE) for cell in cells]
        if (width := len(self.titles)) != len(cells):
            if any(cells[width:]):
                advice = "put quotes around a value that holds the separator"
                raise Invalid.at("", f"this row has more cells than the header's {width}; {advice}")
            cells += [""] * (width - len(cells))
        found: dict[str, Any] = {}
        for index, parents, name in self._used:
            cell = cells[index]
            if self._guarded:
                cell = unguarded(cell)
            elif cell and cell[0] in "='" and (marked := _MARKED_TEXT.fullmatch(cell)):
                cell = marked[1] or marked[2] or ""
            if cell in _BLANKS:
                continue
            if not parents:
                found[name] = cell
                continue
            holder = found
            for parent in parents:
                holder = holder.setdefault(parent, {})
            is_choice = parents[:2] in _CHOICE_PATHS
            holder[name] = _answer(cell, self.titles[index]) if is_choice else cell
        if not found or cells[:width] == self.titles:
            return None
        return self._checked(found)

    def _checked(self, found: dict[str, Any]) -> dict[str, Any]:
        if self._by_email and "email" in found:
            found["id"] = found["email"].lower()
        if not (id := found.get("id")):
            raise Invalid.at("email" if self._by_email else "id", "this cell is blank")
        if "+" in id and _ROUNDED.fullmatch(id):
            advice = "format its column as text and enter it again"
            raise Invalid.at("id", f"a spreadsheet has rounded this id; {advice}")
        if found.keys() <= {"id", "attributes"} and self._is_remark(id, alone=len(found) == 1):
            raise Invalid.at("id", "this looks like a note or a total, not a recipient; remove it")
        if "." in found.get("phone", "") and (number := _FLOAT.fullmatch(found["phone"])):
            found["phone"] = number[1]
        return found

    def _is_remark(self, id: str, *, alone: bool) -> bool:
        if alone and len(self._used) > 1 and " " in id:
            return True
        return _bare(id) in ("", "total", "totals", "subtotal", "grandtotal", "sum")

    def _use_stand_ins(self, place: str) -> None:
        for field in _STAND_INS:
            able = [n for n, name in enumerate(self._names) if _STANDS_FOR.get(name) == field]
            if able and (field,) not in self._paths:
                titles = [repr(self.titles[n]) for n in able]
                if len(able) > 1:
                    message = f"{' and '.join(titles)} could each be the {field}; name one {field}"
                    raise Invalid.at(place, message)
                self._paths[able[0]] = (field,)
                self.notes.append(f"The {field} is read from {titles[0]}.")

    def _check_clashes(self, place: str) -> None:
        named = [pair for pair in zip(self._paths, self.titles, strict=True) if pair[0]]
        for n, (path, title) in enumerate(named):
            for other, other_title in named[:n]:
                if path[: len(other)] == other[: len(path)]:
                    message = f"the columns {other_title!r} and {title!r} set the same field"
                    raise Invalid.at(place, f"{message}; rename or remove one")


def _path(title: str) -> Path:
    """Where a column's values go: nowhere, for an empty path."""
    if not _bare(title) or title in OWN_COLUMNS:
        return ()
    if field := _FIELD_OF.get(_bare(title)):
        return (field,)
    group, *rest = (part.strip() for part in title.lower().split("."))
    if rest and all(rest):
        if group in _CHOICES:
            return ("preferences", group, *rest)
        if group == "attributes":
            return (group, *map(_snake, rest))
        if group in _GROUPS:
            return (group, *rest)
    return ("attributes", _snake(title))


def _snake(title: str) -> str:
    return re.sub(r"\W+", "_", title.lower()).strip("_")


def _answer(cell: str, title: str) -> bool:
    if cell.lower() not in _ANSWERS:
        raise Invalid.at(title, "write yes or no, or leave the cell blank")
    return _ANSWERS[cell.lower()]
