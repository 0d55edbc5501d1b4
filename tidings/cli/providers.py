"""`tidings providers` and `tidings channels`: an operator's hold on what is sent."""

from typing import Annotated, Any

import typer

from tidings.cli.api import Api, segment
from tidings.cli.arguments import tenant_option
from tidings.cli.output import Json, one_line, print_json, print_table, say

providers = typer.Typer(help="List, pause, resume and test providers.", no_args_is_help=True)
channels = typer.Typer(help="Pause and resume channels.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="Its name in the config.")]

PROVIDER_HEADS = ("provider", "type", "channel", "state", "spent today", "why")


def provider_row(each: dict[str, Any], now: str) -> tuple[object, ...]:
    spent = next((f"{day['amount']:,.4f}" for day in each["spend"] if day["day"] == now[:10]), None)
    why = each["detail"]
    if trouble := (each.get("bounces") or {}).get("trouble"):
        why = f"{why or ''} Its bounce mailbox cannot be read: {trouble}".strip()
    return each["name"], each["type"], each["channel"], each["state"], spent, why


@providers.command("list")
def list_providers(as_json: Json = False) -> None:
    """List the providers, with their state and today's spend."""
    with Api() as api:
        answer = api.call("GET", "/v1/status")
    if as_json:
        print_json({"items": answer["providers"]})
    else:
        print_table(
            PROVIDER_HEADS, (provider_row(each, answer["now"]) for each in answer["providers"])
        )


@providers.command("pause")
def pause_provider(name: Name, as_json: Json = False) -> None:
    """Stop using a provider. Its work goes to the channel's next provider, or waits."""
    switch("providers", name, "pause", as_json)


@providers.command("resume")
def resume_provider(name: Name, as_json: Json = False) -> None:
    """Use a paused provider again."""
    switch("providers", name, "resume", as_json)


@providers.command("test")
def try_provider(
    name: Name,
    to: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Where to send it.")] = None,
    tenant: Annotated[str | None, tenant_option("Use this tenant's own credential.")] = None,
    as_json: Json = False,
) -> None:
    """Send one real message, to try a provider's credentials."""
    owner = f"/tenants/{segment(tenant)}" if tenant else ""
    with Api() as api:
        answer = api.call("POST", f"/v1{owner}/providers/{segment(name)}/test", {"to": to})
    if as_json:
        print_json(answer)
    else:
        said = answer["detail"] or answer["provider_id"]
        line = f"{name} to {answer['address']}: {answer['outcome']}"
        say(one_line(f"{line} ({said})" if said else line))
    if answer["outcome"] != "accepted":
        raise typer.Exit(1)


@channels.command("pause")
def pause_channel(channel: str, as_json: Json = False) -> None:
    """Hold a channel's deliveries. They spend no attempts meanwhile."""
    switch("channels", channel.lower(), "pause", as_json)


@channels.command("resume")
def resume_channel(channel: str, as_json: Json = False) -> None:
    """Let a paused channel's deliveries go."""
    switch("channels", channel.lower(), "resume", as_json)


def switch(kind: str, name: str, action: str, as_json: bool, *, shown: str | None = None) -> None:
    with Api() as api:
        answer = api.call("POST", f"/v1/{kind}/{segment(name)}/{action}")
    if as_json:
        print_json(answer)
    else:
        say(f"{action.title()}d {shown or name}.")
