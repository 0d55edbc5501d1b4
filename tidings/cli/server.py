"""The `serve` and `migrate` commands."""

from typing import Annotated

import typer

from tidings.cli.arguments import chosen
from tidings.cli.environment import database_settings
from tidings.cli.output import say
from tidings.model.errors import Invalid
from tidings.model.settings import Settings

ROLES = ("api", "scheduler", "worker")


def serve(
    role: Annotated[
        list[str] | None,
        typer.Option(metavar="R,…", help="Of api, scheduler and worker.", show_default="all"),
    ] = None,
    channel: Annotated[
        list[str] | None,
        typer.Option(metavar="C,…", help="The channels that a worker sends.", show_default="all"),
    ] = None,
    host: Annotated[str, typer.Option(metavar="H", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535)] = 8000,
    processes: Annotated[
        int,
        typer.Option(metavar="N", min=1, max=64, help="How many share the port: one for a core."),
    ] = 1,
) -> None:
    """Run Tidings in production. Run any number of each role."""
    from tidings.model.delivery import Channel

    roles = chosen("--role", role, ROLES) if role else list(ROLES)
    channels = chosen("--channel", channel, list(Channel)) if channel else list(Channel)
    if channel and "worker" not in roles:
        raise Invalid.at("--channel", "this only applies to the worker role")
    settings = Settings.from_env()

    from tidings.cli.process import run

    run(settings, roles, [Channel(name) for name in channels], host, port, processes)


def migrate(
    finish: Annotated[
        bool,
        typer.Option(
            "--finish", help="Turn on what is new, once no process of the previous release is left."
        ),
    ] = False,
) -> None:
    """Bring the database's schema up to date. Safe to run twice at once."""
    import asyncio

    from tidings.db.migrate import upgrade
    from tidings.db.schema import HEAD

    finished = asyncio.run(upgrade(database_settings().database_url, finish=finish))
    say(f"The schema is at {HEAD}.")
    if not finished:
        say("Replace the previous release's processes, then run `tidings migrate --finish`.")
