"""The ASGI application of one process."""

from typing import TYPE_CHECKING

from starlette.types import ASGIApp

from tidings.config.runtime import Runtime
from tidings.web.health import Ready, with_health

if TYPE_CHECKING:
    from tidings.ingest.intake import Intake


def create_app(runtime: Runtime, intake: "Intake | None", ready: Ready) -> ASGIApp:
    """Without an `intake`, only health checks and metrics are served."""
    if intake is None:
        return with_health(ready, None)
    # Schedulers and workers are spared FastAPI's memory and start-up time.
    from tidings.web.api import create_api

    return with_health(ready, create_api(runtime, intake))
