"""What a source refers to, read from its parsed tree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import nodes

from tidings.model import actor
from tidings.model.fields import suggest
from tidings.model.recipient import Profile
from tidings.templates.errors import TemplateError
from tidings.templates.operators import METHODS
from tidings.templates.sandbox import GLOBALS

_IMPLICIT = frozenset({"loop", "self", "super", "caller", "varargs", "kwargs"})
# The variables whose fields are fixed.
FIELDS = {
    "recipient": frozenset({"id", "options", *Profile.model_fields}),
    "event": frozenset({"id", "type", "key", "time", "data", "actor", "tags"}),
    "actor": frozenset({"id", *actor.SHOWN}),
    "tenant": frozenset({"id", "name", "attributes"}),
}


@dataclass(frozen=True, slots=True)
class Facts:
    """Each name comes with the line of its first use."""

    reads: Mapping[str, int]
    # As `("recipient", "name")`.
    fields: Mapping[tuple[str, str], int]
    defines: frozenset[str]
    files: Mapping[str, int]
    optional_files: frozenset[str]
    # The text outside Jinja's braces, each piece with the line that it starts on.
    wording: tuple[tuple[int, str], ...]
    # The event types that it gives to `action_url` in quotes.
    actions: Mapping[str, int]


def nodes_of(tree: nodes.Node) -> list[nodes.Node]:
    """All that `find_all` goes through, in its order. It is slow, and would be asked many times."""
    found, ahead = [], [tree]
    while ahead:
        found.append(node := ahead.pop())
        for field in reversed(node.fields):
            if isinstance(value := getattr(node, field, None), list):
                ahead += [each for each in reversed(value) if isinstance(each, nodes.Node)]
            elif isinstance(value, nodes.Node):
                ahead.append(value)
    return found


def only(tree: Sequence[nodes.Node], *kinds: type[nodes.Node]) -> list[Any]:
    return [each for each in tree if type(each) in kinds]


def facts_of(tree: Sequence[nodes.Node]) -> Facts:
    reads: dict[str, int] = {}
    defines = {macro.name for macro in only(tree, nodes.Macro)}
    for name in only(tree, nodes.Name):
        if name.ctx != "load":
            defines.add(name.name)
        elif name.name not in GLOBALS and name.name not in _IMPLICIT:
            reads.setdefault(name.name, name.lineno)
    files: dict[str, int] = {}
    optional = set()
    for use in only(tree, nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport):
        if not isinstance(use.template, nodes.Const) or not isinstance(use.template.value, str):
            raise TemplateError("name one file, in quotes; choose with {% if %}", use.lineno)
        files.setdefault(use.template.value, use.lineno)
        if isinstance(use, nodes.Import):
            defines.add(use.target)
        elif isinstance(use, nodes.FromImport):
            defines.update(each if isinstance(each, str) else each[1] for each in use.names)
        elif isinstance(use, nodes.Include) and use.ignore_missing:
            optional.add(use.template.value)
    wording = tuple((each.lineno, each.data) for each in only(tree, nodes.TemplateData))
    fields, actions = _fields(tree), _actions(tree)
    return Facts(reads, fields, frozenset(defines), files, frozenset(optional), wording, actions)


def _actions(tree: Sequence[nodes.Node]) -> dict[str, int]:
    types: dict[str, int] = {}
    for call in only(tree, nodes.Call):
        match call.node, call.args:
            case nodes.Name(name="action_url"), [nodes.Const(value=str() as type), *_]:
                types.setdefault(type, call.lineno)
    return types


def _fields(tree: Sequence[nodes.Node]) -> dict[tuple[str, str], int]:
    fields: dict[tuple[str, str], int] = {}
    for use in only(tree, nodes.Getattr, nodes.Getitem):
        field = use.attr if isinstance(use, nodes.Getattr) else getattr(use.arg, "value", None)
        if isinstance(use.node, nodes.Name) and isinstance(field, str):
            fields.setdefault((use.node.name, field), use.lineno)
    return fields


def unknown_field(variable: str, field: str) -> str | None:
    """What to say of a field that the variable never has. It would test false without a word."""
    if variable not in FIELDS or field in FIELDS[variable] or field in METHODS:
        return None
    own = "data" if variable == "event" else f"{variable}.attributes"
    hint = suggest(field, FIELDS[variable]) or f"; your own are under {own}"
    return f"{variable} has no field {field!r}{hint}"
