"""The `plan` command."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Annotated

import typer

from tidings.cli.arguments import chosen, instant
from tidings.cli.collector import tune_collector
from tidings.cli.offline import Folder, refusals
from tidings.cli.output import Json, count, print_json, progress_bar, say
from tidings.config.folder import read_folder
from tidings.model.errors import Invalid
from tidings.model.times import parse_instant


def plan(
    folder: Folder,
    since: Annotated[
        str, typer.Option(metavar="TIME", help="The period's start: a duration ago, or RFC 3339.")
    ] = "7d",
    as_json: Json = False,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print Markdown, for a pull request.")
    ] = False,
    fail_on: Annotated[
        str | None,
        typer.Option(metavar="errors", help="Exit 1 on a new template or expression error."),
    ] = None,
) -> None:
    """Play stored events under the live config and a folder, and show the difference."""
    from tidings.cli import plan_report
    from tidings.cli.traffic import PatientApi, StoredTraffic, connect
    from tidings.config.loader import load
    from tidings.config.secrets import masks_as_variables, redact
    from tidings.simulation.plan.compare import compare

    if as_json and markdown:
        raise Invalid.at("--markdown", "give either --json or --markdown, not both")
    failing = fail_on is not None and chosen("--fail-on", [fail_on], ["errors"])
    if (start := parse_instant(instant("--since", since))) > datetime.now(UTC):
        raise Invalid.at("--since", "give a time in the past, such as 7d")
    with refusals(as_json):
        load(files := read_folder(folder))
    # The live config comes without its secrets, so this one is compared without them too.
    proposed = masks_as_variables(redact(files))
    with PatientApi() as api, _progress() as progress:
        stored = api.call("GET", "/v1/config")
        live = load(masks_as_variables(stored["files"]), stored["version"])
        tune_collector()
        result = compare(live, proposed, StoredTraffic(api), connect, start, progress)

    if as_json:
        print_json(result)
    elif markdown:
        say("\n".join(plan_report.as_markdown(result)))
    else:
        plan_report.print_text(result)
    if failing and any(each["new_errors"] for each in result["rules"]):
        raise typer.Exit(1)


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    with progress_bar() as bar:
        task = bar.add_task("Reading", total=None)
        yield lambda done, total: bar.update(
            task, completed=done, total=total, description=f"Playing {count(total, 'event')}"
        )
