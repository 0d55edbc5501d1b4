"""The rules: how they compare, each one drawn with its counts, and pausing one."""

from datetime import date, timedelta
from typing import Any, Literal

from fastapi import Response

from tidings.channels import pausing
from tidings.db.transaction import Transaction
from tidings.model.errors import NotFound
from tidings.model.fields import Model
from tidings.model.figures import ENTERED
from tidings.queries import rule_figures, stats
from tidings.store import paused_rules
from tidings.web.console import charts, formats
from tidings.web.console.requests import Admin, Reader, console_router
from tidings.web.console.rule_drawing import Drawing

router = console_router()

_DAYS = {"7d": 7, "30d": 30, "90d": 90}


class _Chosen(Model):
    range: Literal["7d", "30d", "90d"] = "7d"
    sort: Literal[
        "name", "entered", "sent", "opened", "clicked", "unsubscribed", "failed", "cost"
    ] = "name"

    def since(self, tx: Transaction) -> date:
        return tx.now.date() - timedelta(days=_DAYS[self.range] - 1)


@router.get("/rules")
async def list_rules(visit: Reader) -> Response:
    chosen, rules = visit.read(_Chosen), visit.runtime.config.rules.rules
    async with visit.runtime.db.read() as tx:
        counted = await rule_figures.by_rule(tx, chosen.since(tx))
        shared = await _shared(tx, chosen)
    rows: list[dict[str, Any]] = []
    for name in sorted({*rules, *counted, *shared["paused"]}):
        figures = stats.Figures.of(amounts := counted[name])
        more = {"name": name, "rule": rules.get(name), ENTERED: int(amounts.get(ENTERED, 0))}
        rows.append(dict(figures) | more | {"failed": figures.failed + figures.dead})
    if chosen.sort != "name":
        rows.sort(key=lambda row: -row[chosen.sort])
    return visit.show("rules", rows=rows, **shared)


@router.get("/rule")
async def show_rule(visit: Reader) -> Response:
    chosen, name, rules = visit.read(_Chosen), visit.needs("name"), visit.runtime.config.rules
    if not (rule := rules.rules.get(name)):
        raise NotFound(f"The config has no rule {name!r}.")
    async with visit.runtime.db.read() as tx:
        counted = await rule_figures.by_step(tx, name, rule, chosen.since(tx))
        shared = await _shared(tx, chosen, name)
    return visit.show(
        "rule",
        name=name,
        rule=rule,
        boxes=Drawing(name, rule, rules.category(rule.category), counted).boxes,
        sent_otherwise=counted.sent_otherwise,
        more_wait=counted.waiting >= rule_figures.MOST_RUNS,
        **shared,
    )


async def _shared(tx: Transaction, chosen: _Chosen, rule: str = "") -> dict[str, Any]:
    days, since = _DAYS[chosen.range], chosen.since(tx)
    trends = await rule_figures.by_day(tx, since, days, rule)
    return {
        "chosen": chosen,
        "ranges": _DAYS,
        "labels": [f"{since + timedelta(days=each):%b %d}" for each in range(days)],
        "trends": {name: charts.bars(series, formats.short) for name, series in trends.items()},
        "channels": sorted({channel for series in trends.values() for channel in series}),
        "paused": await paused_rules.load(tx),
        "complete": await stats.complete(tx),
    }


@router.post("/rules/pause")
async def pause_rule(visit: Admin) -> Response:
    name, paused = visit.needs("name"), visit.paused
    async with visit.recorded("pause_rule" if paused else "resume_rule", name):
        await pausing.pause_rule(visit.runtime, name, paused=paused)
    return visit.done_pausing(f"the rule {name}")
