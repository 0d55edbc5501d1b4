"""The `emit` and `explain` commands."""

import time
from collections.abc import Iterator
from os.path import isfile
from typing import Annotated, Any

import typer

from tidings.cli.api import Api, ApiError, encoded, segment
from tidings.cli.arguments import instant, parse_json, read_json, tenant_option
from tidings.cli.output import Json, moment, one_line, print_json, progress_bar, say
from tidings.model.errors import FieldError, Invalid

_ENDED = ("done", "cancelled", "unmatched")
_UNSENT = ("scheduled", "queued", "sending")
_TROUBLE = ("failed", "dead", "unknown", "expired")


def _text(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def emit(
    what: Annotated[
        str, typer.Argument(metavar="TYPE|FILE", help="An event type, a JSON file, or - for stdin.")
    ] = "-",
    to: Annotated[list[str] | None, _text("ID", "A recipient's id or JSON. Repeatable.")] = None,
    topic: Annotated[list[str] | None, _text("NAME", "Send to its members. Repeatable.")] = None,
    exclude: Annotated[list[str] | None, _text("ID", "Whom topics leave out. Repeatable.")] = None,
    actor: Annotated[str | None, _text("ID", "Who did it: a recipient's id or JSON.")] = None,
    tag: Annotated[list[str] | None, _text("TEXT", "What it can be muted by. Repeatable.")] = None,
    data: Annotated[str | None, _text("JSON", "The event's data, or @FILE.")] = None,
    id: Annotated[str | None, _text("TEXT", "The event's id: a repeat is not sent again.")] = None,
    key: Annotated[str | None, _text("TEXT", "What it is about, for cancelling.")] = None,
    tenant: Annotated[str | None, tenant_option("The tenant whose event it is.")] = None,
    send_at: Annotated[str | None, _text("TIME", 'When it is due: RFC 3339, or "in 1h".')] = None,
    delay: Annotated[str | None, _text("15m", "How long until it is due.")] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Follow it to its end. Exits 1 if a delivery fails.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Send an event. Options replace the fields of a file, which may hold a list of events."""
    options: dict[str, Any] = {"id": id, "key": key, "tenant": tenant}
    options |= {"exclude": exclude or None, "tags": tag or None}
    options |= {"send_at": instant("--send-at", send_at, ahead=True), "delay": delay}
    if to:
        options["to"] = [_person(each, "--to") for each in to]
    if topic:
        options["topic"] = topic if len(topic) > 1 else topic[0]
    if actor is not None:
        options["actor"] = _person(actor, "--actor")
    if data is not None:
        options["data"] = (
            read_json(data[1:]) if data.startswith("@") else parse_json(data, "--data")
        )
    given = {name: value for name, value in options.items() if value is not None}
    document = read_json(what) if _is_file(what, addressed=bool(to or topic)) else {"type": what}
    if isinstance(document, dict) and document.keys() == {"events"}:
        document = document["events"]
    with Api() as api:
        if isinstance(document, list):
            events = [e | given if isinstance(e, dict) else e for e in document]
            results = [each for batch in _batches(events) for each in _emit_batch(api, batch)]
        elif isinstance(document, dict):
            events = [document | given]
            results = [api.call("POST", "/v1/events", events[0])]
        else:
            raise Invalid.at(what, "write an event as a JSON object, or a list of them")
        for number, result in enumerate([] if as_json else results, start=1):
            errors = "; ".join(str(FieldError(**each)) for each in result.get("errors", ()))
            name = one_line(result["id"] or f"number {number}")
            say(f"{result['status']} {name}" + (f": {errors}" if errors else ""))
        if wait:
            results = [
                r if r.get("errors") else _follow(api, r["id"], event.get("tenant"), as_json)
                for event, r in zip(events, results, strict=True)
            ]
    if as_json:
        print_json({"results": results} if isinstance(document, list) else results[0])
    if any(r.get("errors") or r.get("counts", {}).keys() & _TROUBLE for r in results):
        raise typer.Exit(1)


def explain(
    id: Annotated[str, typer.Argument(help="An event's id, or a delivery's.")],
    source: Annotated[str | None, _text("URI", "For a CloudEvent whose id is not unique.")] = None,
    tenant: Annotated[
        str | None, tenant_option("For an id that several tenants have used.", or_none=True)
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what happened to an event or a delivery, and why."""
    with Api() as api:
        answer = api.call("GET", f"/v1/explain/{segment(id)}", source=source, tenant=tenant)
    if as_json:
        print_json(answer)
        return
    say(one_line(answer["summary"]))
    stories: dict[tuple[str | None, str | None], list[str]] = {}
    for each in answer["timeline"]:
        line = f"{moment(each['at'])}  {one_line(each['text'])}"
        stories.setdefault((each["subject"], each["delivery_id"]), []).append(line)
    for (subject, delivery_id), lines in stories.items():
        say()
        say(one_line(subject or "event") + (f"  ({delivery_id})" if delivery_id else ""))
        for line in lines:
            say(f"  {line}")


def _person(typed: str, option: str) -> object:
    return parse_json(typed, option) if typed.lstrip().startswith("{") else typed


def _is_file(what: str, *, addressed: bool) -> bool:
    # With --to, a stray file that is named like the event's type must not be read instead.
    return what == "-" or what.lower().endswith(".json") or (not addressed and isfile(what))


def _batches(events: list[Any]) -> Iterator[list[Any]]:
    from tidings.model.event import MAX_BATCH_BYTES, MAX_BATCH_ITEMS

    room = MAX_BATCH_BYTES - len(encoded({"events": []}))
    start = used = 0
    for index, event in enumerate(events):
        size = len(encoded(event)) + len(",")
        if index > start and (index - start == MAX_BATCH_ITEMS or used + size > room):
            yield events[start:index]
            start, used = index, 0
        used += size
    if events:
        yield events[start:]


def _emit_batch(api: Api, events: list[Any]) -> list[Any]:
    try:
        return list(api.call("POST", "/v1/events/batch", {"events": events})["results"])
    except ApiError as error:
        if error.status != 413:
            raise
        # A proxy's limit may be lower than the API's.
        if half := len(events) // 2:
            return _emit_batch(api, events[:half]) + _emit_batch(api, events[half:])
        id = events[0].get("id") if isinstance(events[0], dict) else None
        errors = error.errors or [{"field": "body", "message": "this is too large to send"}]
        return [{"id": None if id is None else str(id), "status": "invalid", "errors": errors}]


def _follow(api: Api, id: str, tenant: str | int | None, quiet: bool) -> Any:
    """The event, once it has ended."""
    from rich.progress import BarColumn, TextColumn, TimeElapsedColumn

    columns = (BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with progress_bar(*columns) as bar:
        task, pause, path = bar.add_task("", total=None), 0.05, f"/v1/events/{segment(id)}"
        while (event := api.call("GET", path, tenant=tenant))["status"] not in _ENDED:
            counts = event["counts"]
            made = sum(counts.values())
            # A broadcast makes its deliveries as it goes, so go by the share that it has reached.
            expected = made * event["total"] / event["reached"] if event["reached"] else made
            ended = made - sum(counts.get(status, 0) for status in _UNSENT)
            bar.update(task, completed=ended, total=expected or None, description=_state(event))
            time.sleep(pause := min(pause * 1.5, 1))
    if not quiet:
        say(_state(event))
    return event


def _state(event: dict[str, Any]) -> str:
    counts = ", ".join(f"{number:,} {status}" for status, number in event["counts"].items())
    return f"{event['status']}: {counts or 'no deliveries'}"
