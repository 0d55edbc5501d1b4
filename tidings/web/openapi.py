"""The OpenAPI document, with the bodies that we read ourselves instead of leaving to FastAPI."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel

from tidings.web.problems import Problem, problems

_REFERENCE = "#/components/schemas/{model}"
_BODIES: dict[str, type[BaseModel]] = {}
_DESCRIPTION = (
    "Errors are RFC 9457 problems that name the field. Unknown fields are refused. "
    "Answers may gain fields, statuses and reasons."
)


def schema_of(model: type[BaseModel]) -> dict[str, Any]:
    """A reference to the model, which the document will then hold."""
    if _BODIES.setdefault(model.__name__, model) is not model:
        raise TypeError(f"two request bodies are named {model.__name__}")
    return {"$ref": _REFERENCE.format(model=model.__name__)}


def request_body(
    model: type[BaseModel], *, required: bool = True, also: Mapping[str, object] | None = None
) -> dict[str, Any]:
    """For a route's `openapi_extra`. `also` holds the schemas of other media types."""
    schemas = {"application/json": schema_of(model), **(also or {})}
    content = {media_type: {"schema": schema} for media_type, schema in schemas.items()}
    return {
        "requestBody": {"required": required, "content": content},
        "responses": {str(code): each for code, each in problems(413, 415).items()},
    }


def describe(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(
        title=app.title,
        version=app.version,
        description=_DESCRIPTION,
        routes=app.routes,
        servers=app.servers,
    )
    schemas = document.setdefault("components", {}).setdefault("schemas", {})
    models: list[type[BaseModel]] = [Problem, *_BODIES.values()]
    for model in models:
        schema = model.model_json_schema(ref_template=_REFERENCE)
        for name, each in {**schema.pop("$defs", {}), model.__name__: schema}.items():
            schemas.setdefault(name, each)
    document["components"]["schemas"] = dict(sorted(schemas.items()))
    return document
