"""The `dev` command."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tidings.model.errors import Invalid, TidingsError

if TYPE_CHECKING:
    import asyncio

    from tidings.model.settings import Settings


def dev(
    config: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="A config folder, applied again at each save.",
            show_default="the example shop",
        ),
    ] = None,
    example: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A packaged example: shop, or workspaces, an issue tracker with two tenants.",
            show_default="shop",
        ),
    ] = None,
    data_dir: Annotated[
        Path, typer.Option(metavar="DIR", help="Where data, keys and the env file are kept.")
    ] = Path(".tidings"),
    port: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=0,
            max=65535,
            help="The API's port on loopback; 0 for any free one.",
            show_default="8000 if it is free",
        ),
    ] = None,
    services_only: Annotated[
        bool,
        typer.Option("--services-only", help="Run the servers and migrate, but serve no role."),
    ] = False,
) -> None:
    """Run Tidings with a private PostgreSQL, RabbitMQ and Mailpit, until Ctrl-C."""
    from tidings.dev.demo import example_named
    from tidings.dev.runner import Options, run
    from tidings.telemetry import logs

    logs.configure(level="WARNING", json=False)
    try:
        if config and example is not None:
            raise Invalid.at("--example", "an example has its own config; leave out --config")
        packaged = example_named("shop" if example is None else example)
        options = Options(
            source=config.expanduser() if config else packaged,
            data_dir=data_dir.expanduser(),
            port=port,
            services_only=services_only,
        )
        run(options, partial(_serve, example=None if config else packaged.name))
    except TidingsError as error:
        typer.echo(error, err=True)
        raise typer.Exit(1) from None


async def _serve(
    settings: "Settings", port: int, stop: "asyncio.Event", *, example: str | None
) -> None:
    from tidings.cli.process import serve
    from tidings.web.pages import shop, workspaces

    pages = {"shop": shop.router, "workspaces": workspaces.router}
    await serve(settings, port, stop, [pages[example]] if example else [])
