"""The `tidings` command. Only the command that runs is loaded, and it imports what it needs."""

import os
import sys
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

from tidings.cli.collector import spare_the_start
from tidings.cli.output import say
from tidings.model.errors import TidingsError

# Each is a function or a group of this package, in the order of `--help`.
_COMMANDS = {
    "dev": "dev.dev",
    "serve": "server.serve",
    "migrate": "server.migrate",
    "doctor": "doctor.doctor",
    "init": "offline.init",
    "check": "offline.check",
    "simulate": "offline.simulate",
    "test": "offline.test",
    "plan": "plan.plan",
    "apply": "config.apply",
    "pull": "config.pull",
    "emit": "events.emit",
    "explain": "events.explain",
    "cancel": "stopping.cancel",
    "status": "status.status",
    "stats": "stats.stats",
    "import": "importing.import_recipients",
    "relay": "relay.relay",
    "keys": "keys.keys",
    "dead": "dead.dead",
    "providers": "providers.providers",
    "channels": "providers.channels",
    "rules": "stopping.rules",
    "tenants": "tenants.tenants",
    "suppressions": "suppressions.suppressions",
    "schedules": "schedules.schedules",
}


class _Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        # A mistyped name is compared with those that are loaded.
        for name in [cmd_name] if cmd_name in _COMMANDS else _COMMANDS:
            module, attribute = _COMMANDS[name].split(".")
            found = getattr(import_module(f"tidings.cli.{module}"), attribute)
            holder = typer.Typer(rich_markup_mode=None)
            if isinstance(found, typer.Typer):
                holder.add_typer(found, name=name)
            else:
                holder.command(name)(found)
            self.commands.update(typer.main.get_group(holder).commands)
        return self.commands.get(cmd_name)


app = typer.Typer(
    name="tidings",
    cls=_Commands,
    # Typer makes a group only of what has commands or a callback.
    callback=lambda: None,
    help="A notification pipeline: events in, tracked deliveries out.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # They would print local variables, secrets among them.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _spare_extras(command: list[str]) -> None:
    """Libraries load these if they can, and do well without."""
    modules: dict[str, Any] = sys.modules
    # Pydantic would search every installed package for plug-ins, which see all input.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # httpx's own command, with Rich, Click and Pygments.
    modules.setdefault("httpx._main", None)
    if command == ["emit"]:
        # Only providers speak HTTP/2, and scripts run this command in loops.
        modules.setdefault("h2", None)
    elif command == ["serve"] and modules.setdefault("rich", None) is None:
        # Tracebacks are logged plainly. A plug-in may still want Rich.
        import_module("structlog")
        del modules["rich"]


def main() -> None:
    # Any other may run for long, and would keep the body of every request that it made.
    if sys.argv[1:2] in (["emit"], ["test"], ["serve"]):
        spare_the_start()
    _spare_extras(sys.argv[1:2])
    try:
        app(prog_name="tidings")
    except TidingsError as error:
        for line in str(error).splitlines():
            say(f"error: {line}", err=True)
        sys.exit(1)
