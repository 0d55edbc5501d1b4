"""Who would get what from one event, when and why."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from tidings.config.spec import Config
from tidings.model.delivery import Delivery, Status
from tidings.model.event import EventIn
from tidings.model.links import Links
from tidings.model.recipient import Recipient
from tidings.model.times import format_instant
from tidings.simulation.clock import Clock
from tidings.simulation.pipeline import Pipeline
from tidings.simulation.world import World


def simulate(
    config: Config,
    event: EventIn,
    at: datetime,
    recipients: Mapping[str, Recipient],
    links: Links,
    *,
    suppressions: Mapping[str, Collection[str]] | None = None,
    only_to: Sequence[str] = (),
    show_sensitive: bool = False,
) -> dict[str, Any]:
    """As if it were the only event, every provider accepted, and nobody read anything.

    `recipients` holds the stored ones that it names; for a topic, the members. `suppressions`
    holds scopes by canonical address.
    """
    world = World(
        config=config,
        clock=Clock(at),
        links=links,
        recipients=dict(recipients),
        topics={} if event.topic is None else {event.topic: list(recipients)},
        suppressions=dict(suppressions or {}),
        only_to=only_to,
    )
    pipeline = Pipeline(world)
    pipeline.emit(event)
    pipeline.finish()
    match = config.rules.match(event.type)
    contents = {} if match.sensitive and not show_sensitive else world.contents
    return {
        "rules": list(match.rules),
        "deliveries": [
            _forecast(each)
            | {"content": contents[each.id].to_json() if each.id in contents else None}
            for each in sorted(world.deliveries, key=lambda each: each.due_at)
        ],
        "decisions": [
            {"rule": d.rule, "recipient": d.recipient, "reason": d.reason.value, "detail": d.detail}
            for d in world.decisions
        ],
    }


def _forecast(delivery: Delivery) -> dict[str, Any]:
    """One that would go out is shown as it waits, with the reason if it is held."""
    waits = (each for each in reversed(delivery.history) if each["status"] == Status.SCHEDULED)
    entry = next(waits) if delivery.sent_at else delivery.history[-1]
    return {
        "recipient": delivery.recipient,
        "rule": delivery.rule,
        "category": delivery.category,
        "channel": delivery.channel.value,
        "address": delivery.address,
        "priority": delivery.priority.value,
        "provider": delivery.provider,
        "due_at": format_instant(delivery.due_at),
        "status": str(entry["status"]),
        "reason": str(entry["reason"]) if "reason" in entry else None,
        "detail": entry.get("detail"),
    }
