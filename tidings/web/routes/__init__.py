"""One module for each subject, each with a `router`."""

from importlib import import_module

from fastapi import APIRouter

_SUBJECTS = (
    "events",
    "steering",
    "topics",
    "schedules",
    "deliveries",
    "recipients",
    "simulation",
    "config",
    "status",
    "privacy",
    "audit",
    "receipts",
    "suppressions",
    "short_links",
    "static",
    "console",
    "inbox",
    "hosted",
)


def routers() -> list[APIRouter]:
    return [import_module(f"{__name__}.{name}").router for name in _SUBJECTS]
