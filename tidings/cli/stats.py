"""`tidings stats`: the figures as a table."""

import re
from typing import Annotated, Any

import typer

from tidings.cli.api import Api
from tidings.cli.arguments import TenantFilter, instant
from tidings.cli.output import Json, print_json, print_table, say

_ALWAYS = ("sent", "delivered", "failed")
_KEYS = ("day", "tenant", "rule", "template", "category", "channel", "provider")

Only = Annotated[str | None, typer.Option(metavar="NAME", help="Only this one's.")]
Time = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="A day in UTC, a time, or 7d for a week ago."),
]


def stats(
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="KEYS", help=f"Any of {', '.join(_KEYS)}. [default: rule]"),
    ] = None,
    since: Time = None,
    until: Time = None,
    rule: Only = None,
    template: Only = None,
    category: Only = None,
    channel: Only = None,
    provider: Only = None,
    tenant: TenantFilter = None,
    as_json: Json = False,
) -> None:
    """Count what became of deliveries, in whole days, over the last 13 months."""
    query = {"by": ",".join(by or ["rule"]), "rule": rule, "template": template}
    query |= {"category": category, "channel": channel, "provider": provider, "tenant": tenant}
    query |= {"since": _day("--since", since), "until": _day("--until", until)}
    with Api() as api:
        pages = list(api.pages("/v1/stats", **query))
    answer = pages[0] | {"items": [each for page in pages for each in page["items"]], "next": None}
    if as_json:
        print_json(answer)
        return
    if not (items := answer["items"]):
        say("Nothing has been counted.")
    else:
        keys = [name for name in _KEYS if name in items[0]]
        measures = [name for name in items[0] if name not in keys]
        shown = [m for m in measures if m in _ALWAYS or any(each[m] for each in items)]
        rows = ([*(e[k] for k in keys), *(_cell(e[m]) for m in shown)] for e in items)
        print_table([*keys, *shown], rows)
    if not answer["complete"]:
        say("What the previous release stored may not all be counted yet.", err=True)


def _day(option: str, given: str | None) -> str | None:
    return given if re.fullmatch(r"\d{4}-\d\d-\d\d", given or "") else instant(option, given)


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{count:,} {reason}" for reason, count in value.items()) or "0"
    return f"{value:,}"
