"""An operator's commands: `status`, `dead`, `providers` and `channels`."""

from datetime import datetime
from itertools import islice
from typing import Annotated, Any

import typer

from tidings.cli.api import Api, ApiError, segment
from tidings.cli.output import Json, count, moment, one_line, print_json, print_table, say
from tidings.model.errors import Invalid

dead = typer.Typer(help="List and replay the dead-letter queue.", no_args_is_help=True)
providers = typer.Typer(help="List, pause, resume and test providers.", no_args_is_help=True)
channels = typer.Typer(help="Pause and resume channels.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="Its name in the config.")]
Filter = Annotated[str | None, typer.Option(metavar="NAME", help="Only those of this one.")]
Time = Annotated[str | None, typer.Option(metavar="TIME", help="By when it was first due.")]
EventId = Annotated[str | None, typer.Option("--event", metavar="ID", help="Only this event's.")]
Trouble = Annotated[str, typer.Option("--status", metavar="NAME", help="dead, failed or unknown.")]


def status(as_json: Json = False) -> None:
    """Show the backlogs, the providers and the dead letters."""
    with Api() as api:
        answer = api.call("GET", "/v1/status")
    if as_json:
        print_json(answer)
        return

    def counted(number: int) -> str:
        return f"{number:,}" + ("+" if number >= answer["count_limit"] else "")

    version = answer["config_version"]
    say(f"Config version {version}." if version else "No config yet: run `tidings apply DIR`.")
    if paused := [each["name"] for each in answer["channels"] if each["paused"]]:
        say(f"Paused channels: {', '.join(paused)}.")
    lanes = [
        (e["lane"], counted(e["due"]), _age(e, answer["now"]), counted(e["later"]), e["detail"])
        for e in answer["lanes"]
    ]
    _section(("lane", "due", "oldest", "later", "held"), lanes, "Nothing is waiting.")
    _section(_PROVIDER, [_provider(e, answer["now"]) for e in answer["providers"]], "No providers.")
    letters = [
        (counted(e["count"]), e["reason"], e["rule"], e["channel"], e["detail"])
        for e in answer["dead"]
    ]
    _section(("dead", "reason", "rule", "channel", "latest"), letters, "No dead letters.")


@dead.command("list")
def list_dead(
    rule: Filter = None,
    channel: Filter = None,
    reason: Filter = None,
    recipient: Filter = None,
    event_id: EventId = None,
    since: Time = None,
    until: Time = None,
    status: Trouble = "dead",
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=10**9)] = 100,
    as_json: Json = False,
) -> None:
    """List dead deliveries, latest first."""
    filters = _filters(rule, channel, reason, recipient, event_id, since, until)
    with Api() as api:
        every = api.items("/v1/deliveries", status=status, limit=min(limit + 1, 1000), **filters)
        found = list(islice(every, limit + 1))
    if as_json:
        print_json({"items": found[:limit], "more": len(found) > limit})
    elif not found:
        say(f"No {status} deliveries{' match' if filters else ''}.")
    else:
        names = ("rule", "channel", "recipient", "reason", "detail")
        rows = ((e["id"], moment(e["due_at"]), *(e[n] for n in names)) for e in found[:limit])
        print_table(("id", "due", *names), rows)
        if len(found) > limit:
            say(f"There are more than these {limit:,}; raise --limit.", err=True)


@dead.command("replay")
def replay_dead(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]…", help="Deliveries.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Replay every one.")] = False,
    rule: Filter = None,
    channel: Filter = None,
    reason: Filter = None,
    recipient: Filter = None,
    event_id: EventId = None,
    since: Time = None,
    until: Time = None,
    status: Trouble = "dead",
    as_json: Json = False,
) -> None:
    """Send dead deliveries again: by id, by filters, or all."""
    filters = _filters(rule, channel, reason, recipient, event_id, since, until)
    if bool(ids) == bool(filters or everything):
        raise Invalid.at("", "give either delivery ids, or filters such as --rule, or --all")
    with Api(timeout=3600) as api:
        if ids:
            answer = _replay_each(api, ids)
        else:
            answer = api.call("POST", "/v1/deliveries/retry", filters | {"status": status})
    if as_json:
        print_json(answer)
    else:
        say(f"Replayed {count(answer['retried'], 'delivery', 'deliveries')}.")
        if answer["skipped"] and not ids:
            say(f"Left {answer['skipped']:,} that are past their expiry, or whose data is erased.")
    if ids and answer["skipped"]:
        raise typer.Exit(1)


def _replay_each(api: Api, ids: list[str]) -> dict[str, int]:
    answer = {"retried": 0, "skipped": 0}
    for id in dict.fromkeys(ids):
        try:
            api.call("POST", f"/v1/deliveries/{segment(id)}/retry")
            answer["retried"] += 1
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            say(f"error: {one_line(id)}: {error}", err=True)
            answer["skipped"] += 1
    return answer


@providers.command("list")
def list_providers(as_json: Json = False) -> None:
    """List the providers, with their state and today's spend."""
    with Api() as api:
        answer = api.call("GET", "/v1/status")
    if as_json:
        print_json({"items": answer["providers"]})
    else:
        print_table(_PROVIDER, (_provider(each, answer["now"]) for each in answer["providers"]))


@providers.command("pause")
def pause_provider(name: Name, as_json: Json = False) -> None:
    """Stop using a provider. Its work goes to the channel's next provider, or waits."""
    _switch("providers", name, "pause", as_json)


@providers.command("resume")
def resume_provider(name: Name, as_json: Json = False) -> None:
    """Use a paused provider again."""
    _switch("providers", name, "resume", as_json)


@providers.command("test")
def try_provider(
    name: Name,
    to: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Where to send it.")] = None,
    as_json: Json = False,
) -> None:
    """Send one real message, to try a provider's credentials."""
    with Api() as api:
        answer = api.call("POST", f"/v1/providers/{segment(name)}/test", {"to": to})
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
    _switch("channels", channel.lower(), "pause", as_json)


@channels.command("resume")
def resume_channel(channel: str, as_json: Json = False) -> None:
    """Let a paused channel's deliveries go."""
    _switch("channels", channel.lower(), "resume", as_json)


def _switch(kind: str, name: str, action: str, as_json: bool) -> None:
    with Api() as api:
        answer = api.call("POST", f"/v1/{kind}/{segment(name)}/{action}")
    if as_json:
        print_json(answer)
    else:
        say(f"{action.title()}d {name}.")


def _filters(*values: str | None) -> dict[str, Any]:
    names = ("rule", "channel", "reason", "recipient", "event_id", "since", "until")
    return {name: value for name, value in zip(names, values, strict=True) if value is not None}


_PROVIDER = ("provider", "type", "channel", "state", "spent today", "why")


def _provider(each: dict[str, Any], now: str) -> tuple[object, ...]:
    spent = next((f"{day['amount']:,.4f}" for day in each["spend"] if day["day"] == now[:10]), None)
    return each["name"], each["type"], each["channel"], each["state"], spent, each["detail"]


def _age(lane: dict[str, Any], now: str) -> str | None:
    from tidings.model.durations import format_duration

    if not lane["oldest_due_at"]:
        return None
    then, later = (datetime.fromisoformat(at) for at in (lane["oldest_due_at"], now))
    return format_duration(later.replace(microsecond=0) - then.replace(microsecond=0))


def _section(heads: tuple[str, ...], rows: list[Any], otherwise: str) -> None:
    say()
    if rows:
        print_table(heads, rows)
    else:
        say(otherwise)
