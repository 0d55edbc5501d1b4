"""`tidings dead`: the dead-letter queue."""

from typing import Annotated, Any
from uuid import UUID

import typer

from tidings.cli.api import Api, ApiError, segment, unless_missing
from tidings.cli.arguments import TenantFilter, instant
from tidings.cli.output import Json, count, moment, one_line, print_json, print_with_tenants, say
from tidings.model.delivery import TROUBLE, not_in_trouble
from tidings.model.errors import Invalid

dead = typer.Typer(help="List and replay the dead-letter queue.", no_args_is_help=True)

Filter = Annotated[str | None, typer.Option(metavar="NAME", help="Only those of this one.")]
Time = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="By when it was first due: RFC 3339, or 1h for an hour ago."),
]
EventId = Annotated[str | None, typer.Option("--event", metavar="ID", help="Only this event's.")]
Source = Annotated[str | None, typer.Option(metavar="URI", help="Only this CloudEvent source's.")]
Trouble = Annotated[str, typer.Option("--status", metavar="NAME", help="dead, failed or unknown.")]


@dead.command("list")
def list_dead(
    rule: Filter = None,
    channel: Filter = None,
    reason: Filter = None,
    recipient: Filter = None,
    event_id: EventId = None,
    source: Source = None,
    tenant: TenantFilter = None,
    since: Time = None,
    until: Time = None,
    status: Trouble = "dead",
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=10**9)] = 100,
    as_json: Json = False,
) -> None:
    """List dead deliveries, latest first, and other work that Tidings gave up on."""
    filters = _filters(rule, channel, reason, recipient, event_id, source, tenant, since, until)
    with Api() as api:
        found = api.first(limit + 1, "/v1/deliveries", status=status, **filters)
        work = _dead_work(api, filters, limit + 1) if _reaches_work(status, filters) else []
    more = max(len(found), len(work)) > limit
    if as_json:
        print_json({"items": found[:limit], "work": work[:limit], "more": more})
        return
    if found:
        names = ("rule", "channel", "recipient", "reason", "detail")
        rows = ((e["id"], moment(e["due_at"]), *(e[n] for n in names)) for e in found[:limit])
        print_with_tenants(("id", "due", *names), rows, [e.get("tenant") for e in found[:limit]])
    else:
        say(f"No {status} deliveries{' match' if filters else ''}.")
    if work:
        say()
        heads, shown = ("dead work", "died", "lane", "cause", "events"), work[:limit]
        print_with_tenants(heads, map(_work_row, shown), list(map(_tenant_of, shown)))
    if more:
        say(f"There are more than these {limit:,}; raise --limit.", err=True)


def _reaches_work(status: str, filters: dict[str, Any]) -> bool:
    """Work that is no delivery has no rule, channel or recipient to filter by."""
    return status == "dead" and filters.keys() <= {"event_id", "source", "tenant"}


def _dead_work(api: Api, filters: dict[str, Any], most: int) -> list[Any]:
    with unless_missing():
        return api.first(most, "/v1/dead-work", **filters)
    return []


def _replay_work(api: Api, filters: dict[str, Any]) -> int:
    with unless_missing():
        return int(api.call("POST", "/v1/dead-work/retry", filters)["retried"])
    return 0


def _work_row(work: dict[str, Any]) -> tuple[str, ...]:
    events = ", ".join(event["id"] for event in work["events"])
    return work["id"], moment(work["died_at"]), work["lane"], work["cause"], events


def _tenant_of(work: dict[str, Any]) -> str | None:
    return next((event.get("tenant") for event in work["events"]), None)


@dead.command("replay")
def replay_dead(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]…", help="From the list.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Replay every one.")] = False,
    rule: Filter = None,
    channel: Filter = None,
    reason: Filter = None,
    recipient: Filter = None,
    event_id: EventId = None,
    source: Source = None,
    tenant: TenantFilter = None,
    since: Time = None,
    until: Time = None,
    status: Trouble = "dead",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
    as_json: Json = False,
) -> None:
    """Try dead deliveries and dead work again: by id, by filters, or all."""
    filters = _filters(rule, channel, reason, recipient, event_id, source, tenant, since, until)
    if bool(ids) == bool(filters or everything):
        raise Invalid.at("", "give either ids, or filters such as --rule, or --all")
    # A server of the previous release knows no such field.
    how = {"dry_run": True} if dry_run else {}
    with Api(timeout=3600) as api:
        if ids:
            answer = _replay_each(api, ids, how)
        else:
            answer = api.call("POST", "/v1/deliveries/retry", filters | how | {"status": status})
            reaches = _reaches_work(status, filters)
            answer["work"] = _replay_work(api, filters | how) if reaches else 0
    if as_json:
        print_json(answer)
    else:
        verbs = ("Would replay", "Would put back", "Would leave")
        replayed, put_back, left = verbs if dry_run else ("Replayed", "Put back", "Left")
        say(f"{replayed} {count(answer['retried'], 'delivery', 'deliveries')}.")
        if answer["work"]:
            say(f"{put_back} {count(answer['work'], 'piece', 'pieces')} of dead work.")
        if answer["skipped"] and not ids:
            why = "expired, erased, suppressed, or covered by another channel of a send_first"
            say(f"{left} {answer['skipped']:,}: {why}.")
    if ids and answer["skipped"]:
        raise typer.Exit(1)


def _replay_each(api: Api, ids: list[str], how: dict[str, bool]) -> dict[str, int]:
    answer = {"retried": 0, "skipped": 0, "work": 0}
    for id in dict.fromkeys(ids):
        try:
            path = f"/v1/deliveries/{segment(id)}"
            obstacle = (
                _obstacle(api, path) if how else api.call("POST", f"{path}/retry").get("obstacle")
            )
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            if (
                error.status == 404
                and _is_uuid(id)
                and _replay_work(api, {"id": id.strip(), **how})
            ):
                answer["work"] += 1
                continue
            obstacle = error
        if obstacle:
            say(f"error: {one_line(id)}: {obstacle}", err=True)
        answer["skipped" if obstacle else "retried"] += 1
    return answer


def _obstacle(api: Api, path: str) -> Any:
    """Why a replay of this delivery would be refused, if it would."""
    delivery = api.call("GET", path)
    if delivery["status"] in TROUBLE:
        return delivery["obstacle"]
    return not_in_trouble(delivery["status"], "replayed")


def _is_uuid(id: str) -> bool:
    try:
        return bool(UUID(id.strip()))
    except ValueError:
        return False


def _filters(*values: str | None) -> dict[str, Any]:
    names = ("rule", "channel", "reason", "recipient", "event_id", "source", "tenant")
    given = dict(zip((*names, "since", "until"), values, strict=True))
    given |= {name: instant(f"--{name}", given[name]) for name in ("since", "until")}
    return {name: value for name, value in given.items() if value is not None}
