"""The `tidings` command. Each command imports what it needs, so that `--help` is quick."""

import sys

import typer

from tidings.cli import dev, offline, server
from tidings.cli.output import say
from tidings.model.errors import TidingsError

app = typer.Typer(
    name="tidings",
    help="A notification pipeline: events in, tracked deliveries out.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # They would print local variables, secrets among them.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.command()(dev.dev)
app.command()(server.serve)
app.command()(server.migrate)
app.add_typer(server.keys, name="keys")
app.command()(offline.init)
app.command()(offline.check)
app.command()(offline.simulate)
app.command()(offline.test)


def main() -> None:
    try:
        app(prog_name="tidings")
    except TidingsError as error:
        for line in str(error).splitlines():
            say(f"error: {line}", err=True)
        sys.exit(1)
