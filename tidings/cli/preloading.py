"""What the roles would each import for themselves, loaded before a fork so that it is shared."""

from collections.abc import Collection
from importlib import import_module

from tidings.model.settings import Settings

_MODULES = {
    "api": ["ingest.intake", "web.api", "web.inbox.front"],
    "scheduler": [
        "maintenance.chores",
        "maintenance.figures",
        "planner.duties",
        "planner.sources",
        "queues.dispatcher",
        "tracking.services",
    ],
    "worker": ["channels.worker"],
}


def preload(settings: Settings, roles: Collection[str]) -> None:
    for name in ["web.app", *(each for role in roles for each in _MODULES[role])]:
        import_module(f"tidings.{name}")
