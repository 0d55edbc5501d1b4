"""What route modules share: the router, the caller's key, the runtime and the body."""

from collections.abc import Callable, Coroutine, Iterator
from typing import Annotated, Any, get_args, get_type_hints
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Path, Query, Request, Response, params
from fastapi.dependencies.models import Dependant
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from tidings.ingest.intake import Intake
from tidings.model import documents
from tidings.model.errors import FieldError, Invalid
from tidings.model.event import MAX_BATCH_BYTES
from tidings.model.fields import path_of, suggest, validate
from tidings.model.keys import NO_TENANT, Member
from tidings.model.tenant import TenantId, is_tenant
from tidings.runtime.live import Runtime
from tidings.store import audit
from tidings.store.api_keys import ApiKey, Scope
from tidings.tenants.accounts import require_tenants
from tidings.web.asgi import headers_of
from tidings.web.bodies import MIB, read_body
from tidings.web.keys import Keys, require
from tidings.web.openapi import request_body
from tidings.web.problems import problems
from tidings.web.turns import Turns


async def _runtime(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


async def _intake(request: Request) -> Intake:
    intake: Intake = request.app.state.intake
    return intake


Live = Annotated[Runtime, Depends(_runtime)]
LiveIntake = Annotated[Intake, Depends(_intake)]
PathId = Annotated[str, Path(min_length=1, max_length=255)]
PathTenant = Annotated[TenantId, Path()]


async def _member(
    id: PathId,
    request: Request,
    tenant: Annotated[TenantId | None, Query(description="Their layer for this tenant.")] = None,
) -> Member:
    if tenant:
        await require_tenants(await _runtime(request))
    return Member(tenant or NO_TENANT, id)


# The recipient in the path, as the tenant in the query knows them.
PathMember = Annotated[Member, Depends(_member)]


async def _caller(request: Request) -> ApiKey:
    """Found once, so that a request spends once from its key's rate."""
    if "key" not in request.scope:
        keys: Keys = request.app.state.keys
        request.scope["key"] = await keys.authorize(request.headers.get("authorization", ""))
    key: ApiKey = request.scope["key"]
    return key


class _Scoped(HTTPBearer):
    def __init__(self, *scopes: Scope) -> None:
        super().__init__(scheme_name="ApiKey")
        self._scopes = scopes

    async def __call__(self, request: Request) -> ApiKey:  # type: ignore[override]
        return require(await _caller(request), *self._scopes)


# For a route's `dependencies`, or as `Annotated[ApiKey, ADMIN]` before the body.
EMIT = Depends(_Scoped(Scope.EMIT))
READ = Depends(_Scoped(Scope.READ))
ADMIN = Depends(_Scoped(Scope.ADMIN))
CONTENT = Depends(_Scoped(Scope.CONTENT))
TENANTS = Depends(_Scoped(Scope.TENANTS))
ANY_KEY = Depends(_Scoped())
# An application's changes whose answers show stored data.
EMIT_AND_READ = Depends(_Scoped(Scope.EMIT, Scope.READ))


class _JsonBody:
    def __init__(self, model: type[BaseModel], limit: int, required: bool, raw: bool) -> None:
        self.model, self.limit, self.required, self.raw = model, limit, required, raw

    async def __call__(self, request: Request) -> Any:
        body = await read_body(request.receive, headers_of(request.scope), self.limit)
        async with Turns(body):
            # A longer limit is for files, whose text may be full of punctuation.
            if self.limit <= MAX_BATCH_BYTES:
                documents.check_density(body)
            document = documents.parse(body) if self.required or body.strip() else {}
            documents.check(document)
            if self.raw:
                if not isinstance(document, dict):
                    raise Invalid.at("body", "send a JSON object")
                return document
            region = (await _runtime(request)).config.rules.defaults.region
            return validate(self.model, document, region=region)


def json_body(
    model: type[BaseModel], *, limit: int = MIB, required: bool = True, raw: bool = False
) -> Any:
    """As `given: Annotated[Model, json_body(Model)]`. With `raw`, `model` only describes a dict."""
    return Depends(_JsonBody(model, limit, required, raw))


class _ApiRoute(APIRoute):
    """Refuses unknown query parameters, describes its `json_body`, and audits admins' changes."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        for hint in get_type_hints(endpoint, include_extras=True).values():
            for mark in get_args(hint):
                if isinstance(mark, params.Depends) and isinstance(mark.dependency, _JsonBody):
                    body = request_body(mark.dependency.model, required=mark.dependency.required)
                    options["openapi_extra"] = body | (options.get("openapi_extra") or {})
        super().__init__(path, endpoint, **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, known = super().get_route_handler(), set(_query_names(self.dependant))

        async def strictly(request: Request) -> Response:
            for name in request.query_params:
                if name not in known:
                    raise Invalid.at(name, "unknown query parameter" + suggest(name, known))
                if len(request.query_params.getlist(name)) > 1:
                    raise Invalid.at(name, "give this query parameter once")
            return await handle(request)

        async def audited(request: Request) -> Response:
            runtime, key = await _runtime(request), await _caller(request)
            target = "/".join(unquote(str(each)) for each in request.path_params.values())
            if "/recipients/" in self.path:
                target = audit.hidden(runtime.keyring, target)
                # Removing a member must not read as an erasure.
                if is_tenant(tenant := request.query_params.get("tenant")):
                    target += f" in {tenant}"
            async with audit.recording(runtime.db, key, self.name, target):
                try:
                    return await strictly(request)
                except RequestValidationError as error:
                    raise invalid(error) from None

        powers = ADMIN.dependency, CONTENT.dependency, TENANTS.dependency
        admin = any(each.call in powers for each in self.dependant.dependencies)
        return audited if admin and self.methods != {"GET"} else strictly


def invalid(error: RequestValidationError) -> Invalid:
    return Invalid(
        FieldError(path_of(each["loc"][1:]), each["msg"].removeprefix("Value error, "))
        for each in error.errors()
    )


def _query_names(dependant: Dependant) -> Iterator[str]:
    for field in dependant.query_params:
        kind = field.field_info.annotation
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            yield from (each.alias or name for name, each in kind.model_fields.items())
        else:
            yield field.alias
    for inner in dependant.dependencies:
        yield from _query_names(inner)


def api_router(tag: str) -> APIRouter:
    """For JSON routes under `/v1`. A route's function name is its operation id, and so a promise.

    Pages and providers' webhooks, which must put up with any query, use a plain `APIRouter`.
    """
    return APIRouter(
        prefix="/v1", tags=[tag], route_class=_ApiRoute, responses=problems(401, 403, 422, 429, 503)
    )
