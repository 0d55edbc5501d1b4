"""The overview: charts, lanes and providers, and pausing a provider or a channel."""

import asyncio
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from fastapi import Response

from tidings.channels import pausing
from tidings.model.delivery import Channel
from tidings.model.fields import Model
from tidings.model.lanes import Work
from tidings.queries import status, tenant_list
from tidings.store import activity
from tidings.store.activity import HOUR, MINUTE, Totals
from tidings.web.console import charts, formats
from tidings.web.console.requests import Admin, Reader, console_router

router = console_router()

_LANES_SHOWN = 30


class _Range(NamedTuple):
    title: str
    step: int
    steps: int
    label: str


_RANGES = {
    "15m": _Range("15 minutes", MINUTE, 15, "%H:%M"),
    "1h": _Range("hour", MINUTE, 60, "%H:%M"),
    "24h": _Range("24 hours", HOUR, 24, "%H:%M"),
    "7d": _Range("7 days", 4 * HOUR, 42, "%a %H:%M"),
}


class _Chosen(Model):
    range: Literal["15m", "1h", "24h", "7d"] = "1h"


class _Channel(Model):
    name: Channel


@router.get("")
async def overview(visit: Reader) -> Response:
    runtime, chosen = visit.runtime, visit.read(_Chosen).range
    title, step, steps, label = _RANGES[chosen]
    since = datetime.fromtimestamp((runtime.db.clock.seconds() // step - steps + 1) * step, UTC)

    async def counted() -> tuple[dict[str, list[Totals]], dict[str, Totals]]:
        async with runtime.db.read() as tx:
            by_channel = await activity.by_channel(tx, since, step, steps)
            return by_channel, await activity.by_provider(tx, since, step)

    system, (found, by_provider) = await asyncio.gather(status.overview(runtime), counted())
    periods = {channel.value: found[channel] for channel in Channel if channel in found}
    totals = {channel: sum(found.get(channel, ()), Totals()) for channel in Channel}
    late = {name: [each.lateness(0.95) for each in row] for name, row in periods.items()}
    return visit.show(
        "overview",
        ranges=_RANGES,
        chosen=chosen,
        period=title,
        step={MINUTE: "minute", HOUR: "hour"}.get(step, f"{step // HOUR} hours"),
        labels=[f"{since + timedelta(seconds=step * index):{label}}" for index in range(steps)],
        sent=charts.bars({n: [each.sent for each in r] for n, r in periods.items()}, formats.short),
        failed=charts.bars({n: [e.failed for e in r] for n, r in periods.items()}, formats.short),
        lateness=charts.lines(late, formats.seconds),
        totals=totals,
        total=sum(totals.values(), Totals()),
        system=system,
        troubled=await tenant_list.count_in_trouble(runtime) if visit.tenanted else 0,
        messages=[each for each in system.lanes if not each.lane.startswith(Work.CALLBACK)],
        lanes=sorted(system.lanes, key=lambda each: (-each.due, -each.later))[:_LANES_SHOWN],
        by_provider={name: by_provider.get(name, Totals()) for name in runtime.config.providers},
        minutes=max((system.now - since).total_seconds() / MINUTE, 1),
        limits={name: entry.raw.get("rate") for name, entry in runtime.config.providers.items()},
    )


@router.post("/providers/pause")
async def pause_provider(visit: Admin) -> Response:
    name, paused = visit.needs("name"), visit.paused
    async with visit.recorded("pause_provider" if paused else "resume_provider", name):
        await pausing.pause_provider(visit.runtime, name, paused=paused)
    return visit.done_pausing(f"the provider {name}")


@router.post("/channels/pause")
async def pause_channel(visit: Admin) -> Response:
    name, paused = visit.read(_Channel).name, visit.paused
    async with visit.recorded("pause_channel" if paused else "resume_channel", name):
        await pausing.pause_channel(visit.runtime, name, paused=paused)
    return visit.done_pausing(f"the {name} channel")
