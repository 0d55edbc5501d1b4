"""The ASGI application of one process."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from starlette.types import ASGIApp

from tidings.runtime.live import Runtime
from tidings.scheduler.loops import Loops
from tidings.telemetry.siblings import Siblings
from tidings.web.health import Ready, with_health
from tidings.web.prefix import without_prefix

if TYPE_CHECKING:
    from fastapi import APIRouter

    from tidings.ingest.intake import Intake


def create_app(
    runtime: Runtime,
    intake: "Intake | None",
    ready: Ready,
    loops: Loops,
    extra: "Sequence[APIRouter]" = (),
    siblings: Siblings | None = None,
) -> ASGIApp:
    """Without an `intake`, only health checks and metrics are served.

    Stopping `loops` ends the event streams. `extra` routes are served beside the usual ones.
    """
    if intake is None:
        return with_health(runtime, ready, siblings, None)
    # Schedulers and workers are spared FastAPI's memory and start-up time.
    from tidings.web.api import create_api
    from tidings.web.inbox.front import with_inbox

    api = with_inbox(runtime, loops, create_api(runtime, intake, extra))
    return without_prefix(runtime.settings.public_url, with_health(runtime, ready, siblings, api))
