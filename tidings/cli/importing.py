"""`tidings import`."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tidings.cli.api import Api, unless_missing
from tidings.cli.arguments import tenant_option
from tidings.cli.environment import credentials
from tidings.cli.output import Json, count, one_line, print_json, progress_bar, say
from tidings.model.errors import Invalid, TidingsError

if TYPE_CHECKING:
    from tidings.ingest.imports.categories import Categories
    from tidings.ingest.imports.lines import Lines
    from tidings.ingest.imports.loading import Tally
    from tidings.ingest.imports.rows import Table

# About a minute of trying, which outlasts a restart of the API.
_RETRIES = 10


def import_recipients(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV or JSON Lines.")],
    topic: Annotated[
        str | None, typer.Option(metavar="NAME", help="Add everyone imported to this topic.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check every row, and store nothing.")
    ] = False,
    encoding: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="If it is not UTF-8, UTF-16 or Windows-1252."),
    ] = None,
    as_json: Json = False,
    suppress: Annotated[
        bool, typer.Option("--suppress", help="Suppress the file's addresses instead.")
    ] = False,
    opt_outs: Annotated[
        str,
        typer.Option(
            metavar="WHAT",
            help="What a row that is marked as unsubscribed turns off: channel, category:NAME, "
            "or ignore.",
        ),
    ] = "channel",
    tenant: Annotated[
        str | None, tenant_option("Write each person's layer for this tenant, or its suppressions.")
    ] = None,
) -> None:
    """Create or update recipients from a file. Exits 1 if any row is rejected."""
    import asyncio

    from tidings.client import AsyncClient
    from tidings.ingest.imports import rows, storing
    from tidings.ingest.imports.categories import Categories
    from tidings.ingest.imports.lines import Lines
    from tidings.ingest.imports.loading import Loader, Store
    from tidings.ingest.imports.rejects import Rejects

    if topic is not None and (topic == "all" or not 0 < len(topic.strip()) <= 255):
        raise Invalid.at("--topic", "use 1 to 255 characters; everyone is in `all` already")
    if topic is not None and suppress:
        raise Invalid.at("--topic", "--suppress makes no recipients to add to it")
    with _opened(file) as binary:
        lines = Lines(binary, str(file), encoding)
        client = AsyncClient(*credentials(), timeout=120, retries=_RETRIES)
        with Api() as api:
            # Fail now on a wrong URL, rather than after all the retries.
            api.call("GET", "/healthz")
            known = _categories(api)
            region = _region(api) if dry_run else ""
        categories = Categories(known)
        table = rows.read(
            lines, categories, _honouring(opt_outs, known or []), suppressing=suppress
        )
        store: Store = partial(storing.store, client, tenant, topic)
        if suppress:
            checking = partial(storing.check_suppressions, region, known or [], tenant)
            store = checking if dry_run else partial(storing.suppress, client, tenant)
        elif dry_run:
            store = partial(storing.check, region)
        with closing(Rejects(file, table.titles)) as rejects, _progress(binary) as progress:
            loader = Loader(store, rejects, progress)

            async def load() -> None:
                async with client:
                    await loader.load(table.rows)

            try:
                asyncio.run(load())
            except TidingsError as error:
                if not (line := loader.tally.last_line):
                    raise
                advice = f"Stopped after line {line:,}. Importing the whole file again is safe."
                raise TidingsError(f"{error}\n{advice}") from None
    notes = list(_notes(table, categories, lines))
    if table.header and "tenant" in table.header.names:
        notes.append("Warning: a column chooses no tenant. Import each one's rows with --tenant.")
    if as_json:
        rejected_file = rejects.path and str(rejects.path)
        more = {"dry_run": dry_run, "rejected_file": rejected_file, "notes": notes}
        print_json(asdict(loader.tally) | more)
    else:
        done, would = ("Suppressed", "Would suppress") if suppress else ("Imported", "Would import")
        summary = _summary(loader.tally, rejects.path, would if dry_run else done, tenant)
        for text in (*notes, *summary):
            say(one_line(text))
    if loader.tally.rejected:
        raise typer.Exit(1)


def _opened(file: Path) -> io.BufferedReader:
    try:
        return file.open("rb")
    except OSError as error:
        raise Invalid.at(str(file), f"cannot read it: {error.strerror}") from None


def _categories(api: Api) -> list[str] | None:
    """None from a server of the previous release, which cannot list them."""
    with unless_missing():
        return [each["name"] for each in api.items("/v1/categories")]
    return None


def _honouring(given: str, categories: list[str]) -> str:
    from tidings.ingest.imports.opt_outs import CHANNEL, IGNORE
    from tidings.model.consent import category_scope

    if given not in (known := [CHANNEL, IGNORE, *map(category_scope, categories)]):
        raise Invalid.at("--opt-outs", f"write one of {', '.join(known)}")
    return given


def _region(api: Api) -> str:
    """Where the server reads phone numbers that have no country code."""
    from tidings.config.folder import is_config, tidy
    from tidings.config.sections import Sections

    files = api.call("GET", "/v1/config")["files"]
    # The answer masks secrets, so these files would not load as a whole config.
    sections = Sections({name: tidy(text) for name, text in files.items() if is_config(name)}, [])
    return (sections.settings("defaults").get("region").text or "US").upper()


@contextmanager
def _progress(binary: io.BufferedReader) -> Iterator[Callable[["Tally"], None]]:
    # A pipe has no size, and its bar only pulses.
    size = os.fstat(binary.fileno()).st_size if binary.seekable() else None
    with progress_bar() as bar:
        task = bar.add_task("Importing", total=size)
        yield lambda tally: bar.update(
            task, completed=size and binary.tell(), description=count(tally.rows, "row")
        )


def _notes(table: "Table", categories: "Categories", lines: "Lines") -> Iterator[str]:
    if header := table.header:
        yield from header.notes
        yield from (
            f"{note}: {count(rows, 'row')}." for note, rows in header.counted.most_common(20)
        )
    for name in categories.unknown[:20]:
        yield f"Warning: the config has no category {name!r}, so its choices have no effect yet."
    if lines.first_legacy:
        yield (
            f"Line {lines.first_legacy} is the first that is not UTF-8. Such lines were read as "
            "Windows-1252; if that is wrong, import again with --encoding."
        )


def _summary(
    tally: "Tally", rejected_file: Path | None, done: str, tenant: str | None
) -> Iterator[str]:
    for each in tally.first_duplicates:
        repeat = f"duplicate {each.field} {each.value}"
        yield f"line {each.line}: {repeat}, as on line {each.earlier_line}"
    for rejection in tally.first_rejections:
        yield f"line {rejection.line}: rejected: {rejection.reason}"
    where = f" in the tenant {tenant}" if tenant else ""
    yield (
        f"{done} {tally.imported:,} of {count(tally.rows, 'row')}{where}: "
        f"{count(tally.duplicates, 'duplicate')}, {tally.rejected:,} rejected."
    )
    if rejected_file:
        yield f"The rejected rows are in {rejected_file}."
