"""The `apply` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from tidings.cli.api import Api, ApiError
from tidings.cli.output import Json, print_json, say
from tidings.config.errors import ConfigInvalid, Problem
from tidings.config.folder import read_folder
from tidings.model.errors import Invalid


def apply(
    folder: Annotated[Path | None, typer.Argument(metavar="DIR", help="The config folder.")] = None,
    rollback: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Apply version N again, not a folder.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the changes.")] = False,
    as_json: Json = False,
) -> None:
    """Make a config folder the live version, and show what that changes."""
    if (folder is None) == (rollback is None):
        raise Invalid.at("", "give either a config folder or --rollback N")
    body: dict[str, Any] = {"files": read_folder(folder)} if folder else {"version": rollback}
    with Api() as api:
        try:
            answer = api.call("PUT", "/v1/config", body | {"dry_run": dry_run})
        except ApiError as error:
            # The problem's own detail is cut short when there are many.
            if problems := [Problem(**each) for each in error.errors if "file" in each]:
                raise ConfigInvalid(problems) from None
            raise
    if as_json:
        print_json(answer)
        return
    for warning in answer["warnings"]:
        say(f"warning: {Problem(**warning)}")
    for change in answer["changes"]:
        keys = f" ({', '.join(change['keys'])})" if change["keys"] else ""
        section = "file " if change["section"] == "files" else f"{change['section']}."
        say(f"{change['kind']:<8} {section}{change['name']}{keys}")
    if answer["applied"]:
        say(f"Version {answer['version']} is live.")
    else:
        why = "This was a dry run" if dry_run else "Nothing has changed"
        say(f"{why}: version {answer['version']} stays live.")
