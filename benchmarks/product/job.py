"""An issue tracker's notifications: its config, people and events, and what must come of them.

Each person lives the same day, so ten times the events means ten times the people.
"""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta

from benchmarks.product import stand_ins

TENANTS = [f"team-{n}" for n in range(100)]
EVENTS_EACH = 14
_ZONES = ("Europe/London", "Europe/Berlin", "Europe/Athens")
_TEXT = "I have pushed a fix for the export, but the totals still differ on the last page. " * 2
_TASK_URL = "https://tracker.example.com/{{ tenant.id }}/tasks/{{ data.task }}"

_CATEGORIES = {
    "tasks": {"title": "Tasks"},
    "comments": {"title": "Comments"},
    "tips": {
        "priority": "bulk",
        "cap": {"max": 2, "per": "1d", "over": "skip"},
        "via": {"email": ["relay"]},
    },
    "security": {"priority": "critical", "mandatory": True, "sensitive": True, "ttl": "30m"},
}
_RULES = {
    "assigned": {
        "event": "task.assigned",
        "category": "tasks",
        "dedupe": {"key": "data.task", "window": "1h"},
        "steps": [{"send": ["inbox", "push", "email"]}],
    },
    "comment": {
        "event": "comment.added",
        "category": "comments",
        "steps": [
            {"send": "inbox"},
            {"digest": {"window": "30m", "max": 4}},
            {"send": "email", "template": "comments"},
        ],
    },
    "due": {
        "event": "task.due",
        "category": "tasks",
        "cancel_on": "task.done",
        "steps": [
            {"wait": "1s"},
            {"wait": "1h", "when": "not data.urgent"},
            {"send": "push"},
        ],
    },
    "code": {"event": "login.code", "category": "security", "steps": [{"send": "sms"}]},
    "tip": {"event": "tip.published", "category": "tips", "steps": [{"send": "email"}]},
}
_TEMPLATES = {
    "assigned": {
        "title": "{{ data.by }} gave you {{ data.title }}",
        "body": "Hello {{ recipient.name }},\n\nIt is now yours in {{ tenant.name }}.",
        "url": _TASK_URL,
    },
    "comment": {"title": "{{ data.by }} commented", "body": "{{ data.text }}", "url": _TASK_URL},
    "comments": {
        "title": "{{ count }} new comments in {{ tenant.name }}",
        "format": "markdown",
        "body": "Hello {{ recipient.name }},\n\n"
        "{% for each in events %}- **{{ each.data.by }}**: {{ each.data.text }}\n{% endfor %}",
        "url": _TASK_URL,
    },
    "due": {"title": "{{ data.title }} is due", "url": _TASK_URL},
    "code": {"body": "Your {{ tenant.name }} code is {{ data.code }}."},
    "tip": {
        "title": "Tip: {{ data.title }}",
        "body": "Hello {{ recipient.name }},\n\n{{ data.text }}",
        "url": "https://tracker.example.com/tips",
    },
}


def config(stand_ins_url, smtp_port):
    # Quiet hours are checked for each message, but begin long after the run.
    night = datetime.now(UTC) + timedelta(hours=8)
    quiet = {"start": f"{night:%H}:00", "end": f"{night + timedelta(hours=8):%H}:00"}
    relay = {"type": "smtp", "url": f"smtp://127.0.0.1:{smtp_port}", "from": stand_ins.SENDER}
    providers = stand_ins.providers(stand_ins_url) | {"relay": relay}
    return {
        "defaults": {
            "quiet_hours": quiet | {"channels": ["email", "sms", "push"]},
            "cap": {"max": 20, "per": "1h"},
        },
        "categories": _CATEGORIES,
        "providers": {name: each | {"concurrency": 128} for name, each in providers.items()},
        "channels": {
            "email": {"providers": ["sendgrid"]},
            "sms": {"providers": ["twilio"], "allowed_countries": ["GB", "DE", "GR"]},
            "push": {"providers": ["fcm"]},
        },
        "rules": _RULES,
        "templates": _TEMPLATES,
    }


def tenant(id):
    return {"name": id.title(), "attributes": {"logo": f"https://example.com/{id}.png"}}


def person(n):
    tasks = {"email": n % 5 != 0, "push": n % 7 != 0}
    return {
        "id": f"p{n}",
        "name": f"Person {n}",
        "email": f"p{n}@example.com",
        "phone": f"+447400{n:06}",
        "timezone": _ZONES[n % len(_ZONES)],
        "devices": [{"provider": "fcm", "token": f"device-{n}-".ljust(160, "x")}],
        "preferences": {"categories": {"tasks": tasks}},
    }


def events(people):
    """Everyone's day, shuffled together, with each person's events in their order."""
    days = {n: iter(_day(n)) for n in people}
    turns = [*people] * EVENTS_EACH
    random.Random(0).shuffle(turns)
    return [next(days[n]) for n in turns]


def _day(n):
    def task(number, **more):
        data = {"task": f"{n}-{number}", "title": "Fix the export", "by": "Grace"}
        return {"key": f"task-{n}-{number}", "data": data | more}

    tip = "tip.published", {"data": {"title": "Saved filters", "text": _TEXT}}
    comment = "comment.added", task(1, text=_TEXT)
    day = [
        ("login.code", {"data": {"code": f"{n:06}"}}),
        ("task.assigned", task(1)),
        ("task.assigned", task(1)),
        ("task.due", task(1, urgent=False)),
        *(tip, comment, comment),
        ("task.assigned", task(2)),
        ("task.due", task(2, urgent=True)),
        *(tip, comment, comment, tip),
        ("task.done", task(1)),
    ]
    common = {"to": f"p{n}", "tenant": TENANTS[n % len(TENANTS)]}
    return [
        {"id": f"{n}-{place}", "type": type} | common | rest
        for place, (type, rest) in enumerate(day)
    ]


def expected(people):
    """The figures by tenant, rule, channel and measure, and the stand-ins' calls by address."""
    figures, calls = Counter(), Counter()
    for n in people:
        profile = person(n)
        wants = profile["preferences"]["categories"]["tasks"]
        addresses = {
            "email": profile["email"],
            "sms": profile["phone"],
            "push": profile["devices"][0]["token"],
        }
        # The reminder of the finished task comes to nothing.
        for rule, channel, count, skipped in (
            ("assigned", "inbox", 2, None),
            ("assigned", "push", 2, None if wants["push"] else "opted_out"),
            ("assigned", "email", 2, None if wants["email"] else "opted_out"),
            *(("assigned", channel, 1, "duplicate") for channel in ("inbox", "push", "email")),
            ("comment", "inbox", 4, None),
            ("comment", "email", 1, None),
            ("due", "push", 1, None if wants["push"] else "opted_out"),
            ("code", "sms", 1, None),
            ("tip", "email", 2, None),
            ("tip", "email", 1, "capped"),
        ):
            measures = [skipped or "sent"]
            if not skipped and rule != "tip":
                if channel != "inbox":
                    calls[addresses[channel]] += count
                if channel != "push":
                    measures.append("delivered")
                if channel == "email" and stand_ins.opens(profile["email"]):
                    measures.append("opened")
            for measure in measures:
                figures[TENANTS[n % len(TENANTS)], rule, channel, measure] += count
    return figures, calls
