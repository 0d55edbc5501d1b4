"""Printing. Users' text is never read as markup, and cannot steer the terminal."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from rich.progress import Progress

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

# Control characters, those that reorder text, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def say(text: str = "", *, err: bool = False) -> None:
    typer.echo(_UNSAFE.sub("?", text), err=err)


def one_line(value: object) -> str:
    return "" if value is None else re.sub(r"[\t\n\r\u2028\u2029]+", " ", str(value))


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


def print_table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Never cut to the terminal's width, so that ids can be copied."""
    # Counted in a terminal's cells: a Chinese character takes two.
    from rich.cells import cell_len

    shown = ([_UNSAFE.sub("?", one_line(c)) or "-" for c in r] for r in rows)
    lines = [[head.upper() for head in heads], *shown]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (c + " " * (width - cell_len(c)) for c, width in zip(line, widths, strict=True))
        say("  ".join(cells).rstrip())


def print_with_tenants(
    heads: Sequence[str], rows: Iterable[Sequence[object]], tenants: Sequence[str | None]
) -> None:
    """A table whose second column is each row's tenant, if any row has one."""
    if any(tenants):
        heads = [heads[0], "tenant", *heads[1:]]
        rows = ([row[0], tenant, *row[1:]] for row, tenant in zip(rows, tenants, strict=True))
    print_table(heads, rows)


def progress_bar(*columns: Any) -> "Progress":
    """On standard error, and only if that is a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def count(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def moment(instant: str | None) -> str:
    """An answer's time, to the second."""
    return f"{instant[:10]} {instant[11:19]}Z" if instant else ""
