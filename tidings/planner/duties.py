"""The planner's duties. Each priority has lanes of its own, so critical work waits for no other."""

from functools import partial

from tidings.config.runtime import Runtime
from tidings.model.delivery import Priority
from tidings.model.lanes import Work
from tidings.planner.digests import close_digests
from tidings.planner.events import plan_events
from tidings.planner.waits import fall_back, wake_runs
from tidings.scheduler.duties import Duty


def duties(runtime: Runtime) -> list[Duty]:
    found = []
    for priority in Priority:
        digests = Work.DIGEST.lane(priority)
        found += [
            Duty(Work.PLAN.lane(priority), partial(plan_events, runtime), batch=500),
            Duty(Work.RUN.lane(priority), partial(wake_runs, runtime)),
            Duty(digests, partial(close_digests, runtime, digests), batch=100),
            Duty(Work.FALLBACK.lane(priority), partial(fall_back, runtime)),
        ]
    return found
