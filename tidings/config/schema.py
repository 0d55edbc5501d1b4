"""The JSON Schema of a config file, for editors. Run this module to write the shipped copy."""

import json
from datetime import timedelta
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from tidings.config.folder import SCHEMA_FILE
from tidings.config.literals import literal_keys
from tidings.config.sections import ENDPOINTS, NAME
from tidings.config.spec import CallbackSpec, InboxSpec, SourceSpec
from tidings.config.variables import VARIABLE
from tidings.model.delivery import Channel
from tidings.model.durations import format_duration
from tidings.providers.registry import provider_class, provider_types
from tidings.rules.spec import Category, ChannelSpec, Defaults
from tidings.rules.steps import Rule
from tidings.templates.spec import TemplateSpec
from tidings.templates.wording import WordingSpec

SHIPPED = Path(__file__).with_name(SCHEMA_FILE)

_SETTINGS: dict[str, type[BaseModel]] = {"defaults": Defaults, "inbox": InboxSpec}
_NAMED: dict[str, type[BaseModel]] = {
    "categories": Category,
    "channels": ChannelSpec,
    "rules": Rule,
    "templates": TemplateSpec,
    "wording": WordingSpec,
    "callbacks": CallbackSpec,
    "sources": SourceSpec,
}


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def encode_default(self, dft: Any) -> Any:
        return format_duration(dft) if isinstance(dft, timedelta) else super().encode_default(dft)


def schema() -> dict[str, Any]:
    providers: dict[str, type[BaseModel]] = {
        name: provider_class(name).spec_type for name in provider_types()
    }
    models = [*_SETTINGS.values(), *_NAMED.values(), *providers.values()]
    found, top = models_json_schema(
        [(model, "validation") for model in models], schema_generator=_ForEditors
    )
    refs = {model: ref for (model, _), ref in found.items()}
    definitions = top["$defs"] | {"Variable": {"type": "string", "pattern": VARIABLE.pattern}}
    for definition in definitions.values():
        # Docstrings are for those who read the code.
        definition.pop("description", None)
    for model in {*providers.values(), *(_NAMED[each] for each in ENDPOINTS)}:
        keys = definitions[refs[model]["$ref"].rpartition("/")[2]]["properties"]
        for key, value in keys.items():
            if key not in literal_keys(model):
                keys[key] = {"anyOf": [value, {"$ref": "#/$defs/Variable"}]}
    for name, model in providers.items():
        definition = definitions[refs[model]["$ref"].rpartition("/")[2]]
        _open_to_tenants(definition, provider_class(name).tenant_keys)
    provider = {
        "type": "object",
        "required": ["type"],
        # A plug-in adds a type.
        "properties": {"type": {"anyOf": [{"enum": sorted(providers)}, {"type": "string"}]}},
        "allOf": [
            {"if": {"properties": {"type": {"const": name}}, "required": ["type"]}, "then": refs[m]}
            for name, m in providers.items()
        ],
    }
    sections = {name: _or_empty(refs[model]) for name, model in _SETTINGS.items()}
    sections |= {name: _named(_or_empty(refs[model])) for name, model in _NAMED.items()}
    sections["channels"]["propertyNames"] = {"enum": [channel.value for channel in Channel]}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Tidings config",
        "type": ["object", "null"],
        "properties": sections | {"providers": _named(provider), "$schema": {"type": "string"}},
        "additionalProperties": False,
        "$defs": definitions,
    }


def _open_to_tenants(definition: dict[str, Any], keys: tuple[str, ...]) -> None:
    """A required key may be left out if `per_tenant` lists it."""
    if not keys:
        return
    choice = {"enum": list(keys), "type": "string"}
    definition["properties"]["per_tenant"] = {"anyOf": [choice, {"type": "array", "items": choice}]}
    for key in [each for each in definition["required"] if each in keys]:
        definition["required"].remove(key)
        lists_it = {"anyOf": [{"const": key}, {"type": "array", "contains": {"const": key}}]}
        listed = {"required": ["per_tenant"], "properties": {"per_tenant": lists_it}}
        definition.setdefault("allOf", []).append({"if": listed, "else": {"required": [key]}})


def _or_empty(entry: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [entry, {"type": "null"}]}


def _named(entry: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": ["object", "null"],
        "propertyNames": {"pattern": f"^{NAME.pattern}$"},
        "additionalProperties": entry,
    }


if __name__ == "__main__":
    SHIPPED.write_text(json.dumps(schema(), indent=1, sort_keys=True) + "\n")
