"""What console pages share: who is visiting, what they may do, and how to answer them."""

import hmac
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, TypeVar
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel

from tidings.model import documents
from tidings.model.errors import Invalid
from tidings.model.fields import Model, validate
from tidings.model.keys import Tenant
from tidings.model.tenant import TenantId
from tidings.queries import events, tenant_list
from tidings.queries.event_names import EventName
from tidings.runtime.live import Runtime
from tidings.store import audit
from tidings.store.api_keys import ApiKey, Scope
from tidings.web.asgi import headers_of
from tidings.web.bodies import MIB, read_body
from tidings.web.console import sessions
from tidings.web.console.sessions import NOTICE, home_of, runtime_of
from tidings.web.pages import error_page, page
from tidings.web.problems import Refusal, answer_to
from tidings.web.turns import Turns

M = TypeVar("M", bound=BaseModel)

# With this, forms post their true `Origin`.
HEADERS = {"Referrer-Policy": "same-origin"}
# The first digit of the status, if not the status itself.
_TITLES = {403: "That is not allowed", 404: "Nothing found", 4: "That did not work"}


class _SignedOut(Exception):
    pass


class Within(Model):
    tenant: TenantId | None = None


class _Pause(Model):
    paused: bool


@dataclass(frozen=True, slots=True)
class Visit:
    request: Request
    runtime: Runtime
    key: ApiKey
    # Whether the installation has tenants. Without any, no page speaks of them.
    tenanted: bool
    # The query of a GET, or the form of a POST, without blank fields.
    fields: dict[str, str] = field(default_factory=dict)

    @property
    def admin(self) -> bool:
        return self.key.allows(Scope.ADMIN)

    @property
    def tenant(self) -> Tenant | None:
        return self.read(Within).tenant

    @property
    def event(self) -> EventName:
        return EventName(self.needs("id"), self.fields.get("source"), self.tenant)

    @property
    def paused(self) -> bool:
        """Whether the form asks for a pause, or for its end."""
        return self.read(_Pause).paused

    def read(self, model: type[M], **fixed: object) -> M:
        """The fields that `model` has."""
        given = {name: value for name, value in self.fields.items() if name in model.model_fields}
        return validate(model, given | fixed)

    def needs(self, name: str) -> str:
        if name not in self.fields:
            raise Invalid.at(name, "this is required")
        return self.fields[name]

    def url(self, path: str = "", /, **query: object) -> str:
        given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
        return f"{home_of(self.request)}{path}{given and '?'}{given}"

    def show(self, template: str, /, *, status: int = 200, **context: Any) -> Response:
        request = self.request
        notice = self.runtime.keyring.claims(NOTICE, request.cookies.get(NOTICE, ""))
        response = page(
            request,
            f"console/{template}.html",
            status=status,
            headers=HEADERS,
            url=self.url,
            here=here_of(request),
            fields=self.fields,
            now=self.runtime.db.clock.now(),
            operator=self.key,
            admin=self.admin,
            writer=self.key.allows(Scope.CONTENT),
            keeps_tenants=self.key.allows(Scope.TENANTS),
            tenanted=self.tenanted,
            only_cancels=partial(events.only_cancels, self.runtime.config.rules),
            token=sessions.form_token(request),
            notice=notice,
            **context,
        )
        if notice:
            sessions.set_cookie(request, response, NOTICE, None, 0)
        return response

    def recorded(self, action: str, target: str | None = None) -> AbstractAsyncContextManager[None]:
        """Around a change, for the audit trail. `action` is the API's name for it."""
        return audit.recording(self.runtime.db, self.key, action, target)

    def done(self, notice: str, *, warn: bool = False) -> Response:
        """Back to the page that held the form, which says this once."""
        response = redirect(self.request, self.fields.get("back"))
        sessions.set_cookie(self.request, response, NOTICE, [notice[:400], warn], 60)
        return response

    def done_pausing(self, what: str) -> Response:
        if self.paused:
            return self.done(f"Paused {what}. What waits for it can still expire.")
        return self.done(f"Resumed {what}.")


def here_of(request: Request) -> str:
    """The URL of this page from the console's root on, as `redirect` takes it."""
    path: str = request.scope["raw_path"].decode("latin-1").partition("/console")[2]
    query: str = request.scope["query_string"].decode("latin-1")
    return f"{path}{query and '?'}{query}"


def redirect(request: Request, here: str | None = None) -> Response:
    """Never to another site: the target always starts with the console's own path."""
    inside = here if here and here.startswith(("/", "?")) else ""
    return RedirectResponse(home_of(request) + inside, 303, {"Cache-Control": "no-store"})


async def read_form(request: Request) -> dict[str, str]:
    sessions.refuse_other_sites(request)
    body = await read_body(request.receive, headers_of(request.scope), 4 * MIB)
    try:
        async with Turns(body):
            form = dict(parse_qsl(body.decode(), errors="strict", max_num_fields=1000))
    except ValueError:
        raise Invalid.at("form", "it could not be read; reload the page and try again") from None
    documents.check(form)
    return form


async def _visiting(request: Request) -> Visit:
    if not (key := await sessions.key_of(request)):
        raise _SignedOut
    runtime = runtime_of(request)
    tenanted = await tenant_list.in_use(runtime.db)
    if request.method != "POST":
        query = {name: value for name, value in request.query_params.items() if value}
        return Visit(request, runtime, key, tenanted, query)
    form = await read_form(request)
    if not hmac.compare_digest(
        form.pop("token", "").encode(), sessions.form_token(request).encode()
    ):
        raise Refusal(403, "That form is from another session. Reload its page and try again.")
    return Visit(request, runtime, key, tenanted, form)


Reader = Annotated[Visit, Depends(_visiting)]


def _needing(scope: Scope, refusal: str) -> Any:
    async def check(visit: Reader) -> Visit:
        if not visit.key.allows(scope):
            raise Refusal(403, refusal)
        return visit

    return Depends(check)


Admin = Annotated[
    Visit, _needing(Scope.ADMIN, "This key cannot change that. Sign in with an admin key.")
]
Writer = Annotated[
    Visit, _needing(Scope.CONTENT, "Editing templates needs the content or admin scope.")
]
_NO_KEEPER = "This key cannot change tenants. Use one with the tenants or admin scope."
TenantKeeper = Annotated[Visit, _needing(Scope.TENANTS, _NO_KEEPER)]


class _PageRoute(APIRoute):
    """Answers a refusal with a page, where the API would answer with JSON."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def kindly(request: Request) -> Response:
            try:
                return await handle(request)
            except _SignedOut:
                wanted = here_of(request) if request.method == "GET" else ""
                return redirect(request, "/sign-in" + (wanted and "?" + urlencode({"to": wanted})))
            except Exception as error:
                return _refused(request, error)

        return kindly


def _refused(request: Request, error: Exception) -> Response:
    answer = answer_to(error)
    detail = documents.parse(answer.body)["detail"]
    title = _TITLES.get(answer.status) or _TITLES.get(answer.status // 100, "Something went wrong")
    return error_page(
        request, answer.status, title, detail, ("Back to the console", home_of(request))
    )


def console_router() -> APIRouter:
    return APIRouter(prefix="/console", route_class=_PageRoute)
