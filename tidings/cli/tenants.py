"""`tidings tenants`: an operator's view of the customers, and a hold on one."""

import json
from typing import Annotated, Any

import typer

from tidings.cli.api import Api, ApiError, segment
from tidings.cli.arguments import tenant_id
from tidings.cli.output import Json, moment, one_line, print_json, print_table, say
from tidings.cli.providers import switch
from tidings.model.errors import Invalid, NotFound

tenants = typer.Typer(help="List, show, pause and resume tenants.", no_args_is_help=True)

TenantId = Annotated[str, typer.Argument(metavar="ID")]
_UNSTORED = "Events and members alone do not store one."
_DETAILS = ("name", "locale", "timezone", "weight", "rates", "budgets", "attributes", "preferences")


@tenants.command("list")
def list_tenants(
    start: Annotated[str | None, typer.Argument(help="The start of an id or a name.")] = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=10**9)] = 100,
    as_json: Json = False,
) -> None:
    """List the tenants that are stored, in order of id."""
    with Api() as api:
        found = api.first(limit + 1, "/v1/tenants", q=start)
    found, more = found[:limit], len(found) > limit
    if as_json:
        print_json({"items": found, "more": more})
        return
    if found:
        rows = ((e["id"], e.get("name"), _state(e), e.get("weight")) for e in found)
        print_table(("id", "name", "state", "weight"), rows)
    elif start:
        say("No tenants match.")
    else:
        say(f"No tenants are stored. {_UNSTORED}")
    if more:
        say(f"There are more than these {limit:,}; raise --limit.", err=True)


@tenants.command("show")
def show_tenant(id: TenantId, as_json: Json = False) -> None:
    """Show a tenant, and the health of its credentials."""
    path = f"/v1/tenants/{segment(_checked(id))}"
    with Api() as api:
        try:
            tenant = api.call("GET", path)
        except ApiError as error:
            if error.status != 404:
                raise
            raise NotFound(f"{error} {_UNSTORED}") from None
        credentials = list(api.items(f"{path}/providers"))
    if as_json:
        print_json(tenant | {"providers": credentials})
        return
    say(one_line(f"{id}: {_state(tenant)}, stored {moment(tenant['created_at'])}"))
    for name in _DETAILS:
        if value := tenant.get(name):
            text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else value
            say(one_line(f"  {name}: {text}"))
    if credentials:
        say()
        rows = (
            (e["provider"], e["type"], ",".join(e["keys"]), e["state"], e["detail"])
            for e in credentials
        )
        print_table(("provider", "type", "keys", "state", "why"), rows)


@tenants.command("pause")
def pause_tenant(id: TenantId, as_json: Json = False) -> None:
    """Hold a tenant's deliveries. Its events are still accepted."""
    _switch(id, "pause", as_json)


@tenants.command("resume")
def resume_tenant(id: TenantId, as_json: Json = False) -> None:
    """Let a paused tenant's deliveries go."""
    _switch(id, "resume", as_json)


def _checked(id: str) -> str:
    if not id:
        raise Invalid.at("ID", "give a tenant's id; `tidings tenants list` shows them")
    return tenant_id(id, "ID")


def _state(tenant: dict[str, Any]) -> str:
    return "paused" if tenant["paused"] else "active"


def _switch(id: str, action: str, as_json: bool) -> None:
    switch("tenants", _checked(id), action, as_json, shown=one_line(id))
