"""What every role serves: `/healthz`, `/readyz` and `/metrics`."""

import asyncio
from collections.abc import Awaitable, Callable

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import ASGIApp, Receive, Scope, Send

from tidings.db.pool import begin_request
from tidings.queries.gauges import Gauges
from tidings.runtime.live import Runtime
from tidings.telemetry.merging import Collected
from tidings.telemetry.metrics import Own
from tidings.telemetry.siblings import Siblings
from tidings.web.asgi import Answer
from tidings.web.problems import problem

# Gives the current troubles by name: none when the process is ready.
Ready = Callable[[], Awaitable[dict[str, str]]]


def with_health(
    runtime: Runtime, ready: Ready, siblings: Siblings | None, api: ASGIApp | None
) -> ASGIApp:
    """With `siblings`, each answer is for all of them."""
    own, gauges = Own(lambda: runtime.config.version), Gauges(runtime)

    async def alive() -> Answer:
        hung = await siblings.hung() if siblings else None
        return _verdict(hung) if hung else Answer.json(200, {"status": "ok"})

    async def readiness() -> Answer:
        if not siblings:
            return _verdict(await ready())
        here, elsewhere = await asyncio.gather(ready(), siblings.troubles())
        return _verdict(here | elsewhere)

    async def metrics() -> Answer:
        await gauges.refresh()
        counted = Collected(await siblings.metrics()) if siblings else own
        return Answer(200, generate_latest(counted) + generate_latest(gauges), CONTENT_TYPE_LATEST)

    checks = {"/healthz": alive, "/readyz": readiness, "/metrics": metrics}

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        check = checks.get(scope.get("path", ""))
        if api and not (check and scope["type"] == "http"):
            begin_request()
            await api(scope, receive, send)
        elif scope["type"] != "http":
            return
        elif not check:
            await problem(404, "This process does not run the api role.").send(send)
        elif scope["method"] in ("GET", "HEAD"):
            await (await check()).send(send)
        else:
            await problem(405, "Use GET.", headers={"Allow": "GET, HEAD"}).send(send)

    return app


def _verdict(troubles: dict[str, str]) -> Answer:
    status = "unavailable" if troubles else "ok"
    return Answer.json(503 if troubles else 200, {"status": status, "troubles": troubles})
