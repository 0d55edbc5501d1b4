"""What users may rely on, read from the code. `make surface` writes it down."""

import inspect
import json
import typing
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import typer.main

from tidings.cli.main import app
from tidings.model.settings import Settings
from tidings.web.api import _routed

OPENAPI = Path(__file__).parents[2] / "docs/openapi.json"
NAMES = Path(__file__).with_name("names.json")
_PUBLIC = ("tidings.client", "tidings.outbox", "tidings.providers", "tidings.testing")


def openapi():
    return _routed(SimpleNamespace(settings=Settings(database_url="")), None, None, ()).openapi()


def names():
    """Each name and its parameters: `x` is required, `x=` is not, and `*` ends the positional."""
    found = dict(_commands("tidings", typer.main.get_command(app)))
    for module in map(import_module, _PUBLIC):
        for name in module.__all__:
            found |= _python(f"{module.__name__}.{name}", getattr(module, name))
    return dict(sorted(found.items()))


def _commands(name, command):
    kinds = {"argument": [], "option": []}
    for each in command.params:
        for flag in (*each.opts, *each.secondary_opts):
            kinds[each.param_type_name].append(flag if each.required else f"{flag}=")
    yield name, " ".join([*kinds["argument"], "*", *kinds["option"]])
    for word in command.list_commands(None) if hasattr(command, "commands") else ():
        yield from _commands(f"{name} {word}", command.get_command(None, word))


def _python(name, value):
    found = {name: _parameters(value)}
    if inspect.isclass(value):
        for owner in value.__mro__:
            if owner.__module__.startswith("tidings."):
                for member in {*vars(owner), *inspect.get_annotations(owner)}:
                    if not member.startswith(("_", "model_")):
                        found[f"{name}.{member}"] = _parameters(getattr(value, member, None))
    return found


def _parameters(value):
    # What other libraries give a class, such as an enum's constructor, is theirs to change.
    function = value.__init__ if inspect.isclass(value) else value
    if not inspect.isroutine(function) or not _is_ours(function):
        return ""
    positional, keywords = [], []
    for each in inspect.signature(function).parameters.values():
        if typing.get_origin(each.annotation) is typing.Unpack:
            [fields] = typing.get_args(each.annotation)
            required = fields.__required_keys__
            keywords += [key if key in required else f"{key}=" for key in fields.__annotations__]
        elif each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            keywords.append("*args=" if each.kind is each.VAR_POSITIONAL else "**kwargs=")
        elif each.name != "self":
            written = each.name if each.default is each.empty else f"{each.name}="
            (keywords if each.kind is each.KEYWORD_ONLY else positional).append(written)
    return " ".join([*positional, "*", *keywords])


def _is_ours(function):
    return (getattr(function, "__module__", None) or "").startswith("tidings.")


if __name__ == "__main__":
    for path, content in [(OPENAPI, openapi()), (NAMES, names())]:
        path.write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", "utf-8")
