"""The api role's routes, behind one front that guards the URL and serves the hot path."""

import re
from collections.abc import Sequence
from functools import cache, partial
from importlib.metadata import version
from urllib.parse import unquote, unquote_to_bytes

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Match
from starlette.types import ASGIApp, Receive, Scope, Send

from tidings.ingest.intake import Intake
from tidings.model.errors import Invalid, TidingsError
from tidings.model.keys import NO_TENANT
from tidings.runtime.live import Runtime
from tidings.web import openapi
from tidings.web.bodies import MIB, Room
from tidings.web.emitting import Emitting, handshake
from tidings.web.keys import Keys
from tidings.web.problems import Refusal, answer_to
from tidings.web.routes import routers
from tidings.web.routing import invalid

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
# A shared provider's receipts. Other spellings, and tenants' own, are left to the router.
_RECEIPTS = re.compile(rb"/v1/webhooks/([\w.-]{1,64})")


def create_api(runtime: Runtime, intake: Intake, extra: Sequence[APIRouter] = ()) -> ASGIApp:
    keys = Keys(runtime.db)
    routed = _routed(runtime, intake, keys, extra)
    emitting = Emitting(intake, keys)
    hot = {b"/v1/events": emitting.one, b"/v1/events/batch": emitting.batch}

    async def front(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await routed(scope, receive, send)
        try:
            path = scope["raw_path"]
            if scope["method"] == "POST" and (handle := hot.get(path)):
                answer = await handle(scope, receive)
            elif scope["method"] == "OPTIONS" and path in hot and (consent := handshake(scope)):
                answer = consent
            elif scope["method"] == "POST" and (named := _RECEIPTS.fullmatch(path)):
                _decoded("query", scope["query_string"])
                receiving = routed.state.receiving
                answer = await receiving.answer(named[1].decode(), NO_TENANT, scope, receive)
            else:
                answer, scope = None, {**scope, "path": _routable(scope)}
        except Exception as error:
            answer = answer_to(error)
        await (answer.send(send) if answer else routed(scope, receive, send))
        return None

    return front


def _routed(runtime: Runtime, intake: Intake, keys: Keys, extra: Sequence[APIRouter]) -> FastAPI:
    whole = _joined(extra) if extra else _usual()
    app = FastAPI(
        title="Tidings",
        version=version("tidings"),
        servers=[{"url": runtime.settings.public_url}],
        # Its documentation pages load scripts from another site.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=whole.lifespan_context,
        exception_handlers=dict.fromkeys(
            (TidingsError, RequestValidationError, HTTPException, Exception), _refuse
        ),
    )
    app.state.runtime, app.state.intake, app.state.keys = runtime, intake, keys
    app.state.upload_room = Room(32 * MIB)
    app.router.routes += whole.routes
    app.openapi = cache(partial(openapi.describe, app))  # type: ignore[method-assign]
    return app


def prepare_routes() -> None:
    """FastAPI prepares a route when a request first passes it, which each fork would repeat."""
    for route in _usual().routes:
        route.matches({"type": "http", "method": "GET", "path": "/-", "headers": []})


@cache
def _usual() -> APIRouter:
    """Routes are slow to prepare and hold no state, so a process's applications share them."""
    return _joined(())


def _joined(extra: Sequence[APIRouter]) -> APIRouter:
    whole = APIRouter(
        generate_unique_id_function=lambda route: route.name, dependencies=[Depends(_decode_path)]
    )
    for router in (*routers(), *extra):
        whole.include_router(router)
    return whole


def _routable(scope: Scope) -> str:
    """The decoded path, but with `/` and `%` inside a segment still escaped."""
    _decoded("query", scope["query_string"])
    segments = (_decoded("path", each) for each in scope["raw_path"].split(b"/"))
    return "/".join(each.replace("%", "%25").replace("/", "%2F") for each in segments)


def _decoded(part: str, raw: bytes) -> str:
    try:
        text = unquote_to_bytes(raw).decode()
    except UnicodeDecodeError:
        raise Invalid.at(part, "percent-encode the URL's text as UTF-8") from None
    if "\x00" in text:
        raise Invalid.at(part, "remove the NUL character (%00)")
    return text


async def _decode_path(request: Request) -> None:
    request.scope["path_params"] = {
        name: unquote(value) if isinstance(value, str) else value
        for name, value in request.path_params.items()
    }


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = invalid(error)
    elif isinstance(error, HTTPException):
        error = _refusal(request, error)
    answer = answer_to(error)
    return Response(answer.body, answer.status, answer.headers, answer.media_type)


def _refusal(request: Request, error: HTTPException) -> Refusal:
    if error.status_code == 405:
        # Starlette names only the methods of the first route with this path.
        allowed = ", ".join(
            method
            for method in _METHODS
            for scope in [{**request.scope, "method": method}]
            if any(route.matches(scope)[0] is Match.FULL for route in request.app.routes)
        )
        return Refusal(405, f"This route takes {allowed}.", {"Allow": allowed})
    if error.detail == "Not Found":
        return Refusal(404, "There is no such route. /openapi.json lists them.")
    return Refusal(error.status_code, error.detail, error.headers)
