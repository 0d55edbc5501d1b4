"""What the roles import as they go, loaded first: no call then waits for it, and forks share it."""

from collections.abc import Collection
from importlib import import_module

from tidings.model.fields import Model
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
        "providers.transport.http_pool",
    ],
    "worker": ["channels.worker", "providers.transport.http_pool"],
}


def preload(settings: Settings, roles: Collection[str]) -> None:
    for name in ["web.app", *(each for role in roles for each in _MODULES[role])]:
        import_module(f"tidings.{name}")
    if "api" in roles and settings.sign_on:
        import_module("authlib.oidc.core")
    _build(Model)
    if "api" in roles:
        import_module("tidings.web.api").prepare_routes()


def _build(model: type[Model]) -> None:
    model.model_rebuild(raise_errors=False)
    for each in model.__subclasses__():
        _build(each)
