"""`tidings suppressions`: undoing what a provider got wrong."""

from typing import Annotated

import typer

from tidings.cli.api import Api
from tidings.cli.arguments import TenantFilter, instant
from tidings.cli.output import Json, count, print_json, say

suppressions = typer.Typer(help="Lift suppressions.", no_args_is_help=True)


@suppressions.command("lift")
def lift(
    since: Annotated[str, typer.Option(metavar="TIME", help="RFC 3339, or 1h for an hour ago.")],
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Now, by default.")] = None,
    provider: Annotated[str | None, typer.Option(metavar="NAME", help="Only its bounces.")] = None,
    tenant: TenantFilter = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
    as_json: Json = False,
) -> None:
    """Lift the suppressions that bounces made in a period. Opt-outs stay."""
    period = {"since": instant("--since", since), "until": instant("--until", until)}
    which = {"provider": provider, "dry_run": dry_run, **period}
    which |= {} if tenant is None else {"tenant": tenant}
    with Api(timeout=3600) as api:
        answer = api.call("POST", "/v1/suppressions/lift", which)
    if as_json:
        print_json(answer)
    else:
        addresses = count(answer["lifted"], "address", "addresses")
        say(f"{'Would lift' if dry_run else 'Lifted'} {addresses}.")
