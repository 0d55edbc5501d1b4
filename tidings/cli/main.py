"""The `tidings` command. Each command imports what it needs, so that `--help` is quick."""

import sys

import typer

from tidings.cli import (
    config,
    dev,
    events,
    importing,
    offline,
    plan,
    relay,
    server,
    status,
    stopping,
)
from tidings.cli.collector import tune_collector
from tidings.cli.dead import dead
from tidings.cli.keys import keys
from tidings.cli.output import say
from tidings.cli.providers import channels, providers
from tidings.cli.schedules import schedules
from tidings.cli.stats import stats
from tidings.cli.suppressions import suppressions
from tidings.cli.tenants import tenants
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
app.add_typer(keys, name="keys")
app.command()(offline.init)
app.command()(offline.check)
app.command()(offline.simulate)
app.command()(offline.test)
app.command()(plan.plan)
app.command()(config.apply)
app.command()(config.pull)
app.command()(events.emit)
app.command()(events.explain)
app.command()(stopping.cancel)
app.command()(status.status)
app.command()(stats)
app.add_typer(dead, name="dead")
app.add_typer(providers, name="providers")
app.add_typer(channels, name="channels")
app.add_typer(stopping.rules, name="rules")
app.add_typer(tenants, name="tenants")
app.add_typer(suppressions, name="suppressions")
app.command("import")(importing.import_recipients)
app.command()(relay.relay)
app.add_typer(schedules, name="schedules")


def main() -> None:
    # Imports make little garbage, and looking for it would be a fifth of their time.
    tune_collector()
    try:
        app(prog_name="tidings")
    except TidingsError as error:
        for line in str(error).splitlines():
            say(f"error: {line}", err=True)
        sys.exit(1)
