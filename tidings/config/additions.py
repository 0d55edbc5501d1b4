"""What a config uses that an older release could not read. The upgrade gate refuses that.

Each release's JSON Schema and Jinja names are kept in `releases/`, so a key, choice,
provider type, filter or variable that has been added since is found without being listed.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, TemplateSyntaxError

from tidings.config import references
from tidings.config.folder import SCHEMA_FILE, is_config, tidy
from tidings.config.nodes import Spot
from tidings.config.parsing import parse
from tidings.config.spec import Config
from tidings.model.cron import parse_cron
from tidings.model.fields import path_of
from tidings.model.releases import Release
from tidings.providers.base import ProviderSpec
from tidings.templates.filters import FILTERS, TESTS
from tidings.templates.folder import VARIABLES
from tidings.templates.program import has_minified_css
from tidings.templates.sandbox import GLOBALS

Schema = Mapping[str, Any]

SNAPSHOTS = Path(__file__).with_name("releases")
NAMES = frozenset({*FILTERS, *TESTS, *GLOBALS, *VARIABLES, *references.NAMES})
_ANYTHING: Schema = {"type": ["object", "array", "string"]}


def additions(files: Mapping[str, str], config: Config, oldest: Release) -> Iterator[str]:
    """What `oldest` could not read, each worded to begin a sentence. `config` is `files` loaded."""
    old = _snapshot(oldest)
    names = {*FILTERS, *TESTS, *GLOBALS, *VARIABLES}.difference(old["names"])
    for file, text in sorted(files.items()):
        if not is_config(file):
            yield from (f"{what} in {file}" for what in _of_template(text, names, oldest))
            continue
        for document in map(Spot, parse(file, tidy(text), [])):
            yield from _unknown(document, [old], old)
            for name, spot in document.get("providers").entries().items():
                yield from _of_provider(spot, config.providers[name].adapter.__module__, old)
            for node in document.get("templates").node.scalars():
                for what in _of_template(node.typed, names, oldest):
                    yield f"{what} at {file}:{node.line}"
            if oldest < Release.SECOND:
                for rule_spot in document.get("rules").entries().values():
                    yield from _of_digests(rule_spot)
                    yield from _of_fallbacks(rule_spot)
    for rule_name, rule in config.rules.rules.items():
        for _, expression, *_ in references.expressions(rule):
            used = {*expression.names, *_used(names, f"{{{{ {expression} }}}}")}
            for name in sorted(used.difference(old["names"])):
                yield f"`{name}` in the rule {rule_name}"


@cache
def _snapshot(release: Release) -> Schema:
    """Its JSON Schema, with its Jinja names under `names`."""
    schema: Schema = json.loads((SNAPSHOTS / f"{release}.json").read_bytes())
    return schema


@cache
def _choices() -> frozenset[str]:
    """Every word that some key offers now. Others, such as `Monday`, are loose spellings."""
    shipped = SNAPSHOTS.with_name(SCHEMA_FILE).read_text()
    lists = re.findall(r'"enum": (\[.*?\])', shipped, re.DOTALL)
    return frozenset(word for each in lists for word in json.loads(each))


def _forms(schemas: Iterable[Schema], old: Schema) -> Iterator[Schema]:
    """Each form that a value may take, with references followed."""
    for schema in schemas:
        if "$ref" in schema:
            yield from _forms([old["$defs"][schema["$ref"].rpartition("/")[2]]], old)
        elif "anyOf" in schema:
            yield from _forms(schema["anyOf"], old)
        elif schema.get("type") != "null":
            yield {**_ANYTHING, **schema}


def _unknown(spot: Spot, schemas: Iterable[Schema], old: Schema) -> Iterator[str]:
    value, forms = spot.node.value, list(_forms(schemas, old))
    if isinstance(value, dict) and value:
        if not (mappings := [form for form in forms if "object" in form["type"]]):
            yield f"A mapping for {_place(spot)}"
            return
        for key, child in spot.entries().items():
            known = [schema for form in mappings for schema in _of_key(form, key, old)]
            yield from _unknown(child, known, old) if known else [_place(child)]
    elif isinstance(value, list) and value:
        if not (items := [form.get("items", {}) for form in forms if "array" in form["type"]]):
            yield f"A list for {_place(spot)}"
            return
        for child in spot.each():
            yield from _unknown(child, items, old)
    elif isinstance(value, str) and value in _choices():
        texts = [form for form in forms if "string" in form["type"]]
        if not any(value in form.get("enum", [value]) for form in texts):
            yield f"`{value}` for {_place(spot)}"


def _of_key(form: Schema, key: str, old: Schema) -> Iterator[Schema]:
    others = form.get("additionalProperties", True)
    if key in form.get("properties", {}):
        yield form["properties"][key]
    elif others is not False and all(
        key in names.get("enum", [key]) for names in _forms([form.get("propertyNames", {})], old)
    ):
        yield {} if others is True else others


def _of_provider(spot: Spot, module: str, old: Schema) -> Iterator[str]:
    by_type = {
        case["if"]["properties"]["type"]["const"]: case["then"]
        for case in old["properties"]["providers"]["additionalProperties"]["allOf"]
    }
    if (kind := spot.get("type").text) in by_type:
        yield from _unknown(spot, [by_type[kind]], old)
    elif module.startswith("tidings."):
        yield f"`{kind}` for {_place(spot.get('type'))}"
    else:
        # A plug-in's own keys are as they were, but it inherits those that all providers take.
        forms = _forms(by_type.values(), old)
        inherited = set.intersection(*(set(form["properties"]) for form in forms))
        for key, child in spot.entries().items():
            if key in ProviderSpec.model_fields.keys() - inherited:
                yield _place(child)


def _of_digests(rule: Spot) -> Iterator[str]:
    for step in references.steps_of(rule):
        at = step.get("digest").get("at")
        if at.text and parse_cron(at.text).split() != at.text.split():
            yield f"`{at.text}` for {_place(at)}"


def _of_fallbacks(rule: Spot) -> Iterator[str]:
    for step in rule.get("steps").each():
        channels = [each.text for each in step.get("send_first").each()]
        if len(set(channels)) < len(channels):
            yield f"A channel named twice in {_place(step.get('send_first'))}"


def _of_template(source: str, names: set[str], oldest: Release) -> Iterator[str]:
    yield from (f"`{name}`" for name in _used(names, source))
    if oldest < Release.SECOND:
        if has_minified_css(source):
            yield "CSS with `{#`"
        yield from (f"`{e}`" for e in ("message.direction", "message.brand") if e in source)


def _used(names: set[str], source: str) -> Iterator[str]:
    """Those of `names` inside Jinja's braces, but not as an attribute or the source's own."""
    before, names = "", names - set(re.findall(r"\{%[-+]?\s*(?:for|set)\s+(\w+)", source))
    # A file that no template uses need not be valid.
    with suppress(TemplateSyntaxError):
        for _, kind, token in Environment().lex(source) if "{" in source else ():
            if kind == "name" and token in names and before != ".":
                yield token
            before = token


def _place(spot: Spot) -> str:
    return f"`{path_of(spot.path)}` at {spot.node.file}:{spot.node.line}"
