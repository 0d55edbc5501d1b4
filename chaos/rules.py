"""The config under test. Each kind of event has a rule, and each message names its event."""

import json
from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from tidings.testing.standin import StandIn

# The stand-in behind each channel.
PROVIDERS = {"webhook": "webhook", "sms": "twilio", "email": "postmark"}
TIMEOUT = 1.5
WAIT = 2
CODE_TTL = 4
CAP = 5
# A message shows at most 100 of a digest's events, and the checker needs them all.
_DIGEST_MAX = 20


class Kind(StrEnum):
    """An event's type, and the name of its rule."""

    IMMEDIATE = "immediate"
    DELAYED = "delayed"
    WAITING = "waiting"
    EXPIRING = "expiring"
    DIGESTED = "digested"
    CANCELLED = "cancelled"
    OPTED_OUT = "opted-out"
    ERASED = "erased"
    CAPPED = "capped"
    BUDGETED = "budgeted"
    TEXT = "text"
    CODE = "code"
    RECURRING = "recurring"
    BROADCAST = "broadcast"
    PROBE = "probe"


# The type of the event that cancels by `cancel_on`.
WITHDRAWN = "withdrawn"

_HOOK = {"send": "webhook"}
_RULES: dict[Kind, dict[str, Any]] = {kind: {"steps": [_HOOK]} for kind in Kind} | {
    Kind.WAITING: {"steps": [{"send": "inbox"}, {"wait": f"{WAIT}s"}, _HOOK]},
    Kind.DIGESTED: {"steps": [{"digest": {"window": "2s", "max": _DIGEST_MAX}}, _HOOK]},
    Kind.CANCELLED: {"cancel_on": [WITHDRAWN], "steps": [_HOOK]},
    Kind.OPTED_OUT: {"category": "optional", "steps": [_HOOK]},
    Kind.CAPPED: {"category": "capped", "steps": [_HOOK]},
    Kind.BUDGETED: {"steps": [{"send": "email"}]},
    Kind.TEXT: {"steps": [{"send": "sms"}]},
    Kind.CODE: {"category": "codes", "steps": [{"send": "sms"}]},
    Kind.BROADCAST: {"category": "bulk", "steps": [_HOOK]},
    Kind.PROBE: {"category": "urgent", "steps": [{"send": "webhook"}, {"send": "sms"}]},
}
# Where each kind must end up, for each of its recipients.
CHANNELS = {
    kind: [step["send"] for step in rule["steps"] if "send" in step]
    for kind, rule in _RULES.items()
}


def config(stand_ins: Mapping[str, StandIn], budget: int, edition: int) -> dict[str, str]:
    """`budget` is in emails. Each `edition` changes the templates and rebuilds the providers."""
    providers = {
        channel: stand_in.config() | {"timeout": f"{TIMEOUT * 1000:g}ms"}
        for channel, stand_in in stand_ins.items()
    }
    for provider in providers.values():
        provider["concurrency"] = 200 + edition % 2
    providers["email"]["price"] = {"default": 1}
    # Enough attempts that no fault uses them up: a dead delivery is then a breach.
    retry = {"attempts": 100, "first": "200ms", "max": "1s"}
    channels: dict[str, Any] = {name: {"providers": [name], "retry": retry} for name in providers}
    channels["sms"]["on_unknown"] = "hold"
    channels["email"]["budget"] = {"amount": budget, "per": "1d"}
    body = "{{ event.id }} {{ recipient.id }}{% for each in events %} {{ each.id }}{% endfor %}"
    document = {
        "categories": {
            "optional": {},
            "capped": {"cap": {"max": CAP, "per": "1d", "over": "skip"}},
            "codes": {"priority": "critical", "sensitive": True, "ttl": f"{CODE_TTL}s"},
            "urgent": {"priority": "critical"},
            "bulk": {"priority": "bulk"},
        },
        "providers": providers,
        "channels": channels,
        "rules": {kind: {"event": kind} | rule for kind, rule in _RULES.items()},
        "templates": {kind: {"title": f"Edition {edition}", "body": body} for kind in Kind},
    }
    return {"tidings.json": json.dumps(document)}
