"""Replacing the primary, again and again, in every way that it happens."""

import asyncio
import signal
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count
from random import Random

from chaos import report
from chaos.cluster import finish
from chaos.continuity import Continuity
from chaos.patroni import Member, Patroni
from chaos.recovery import Recovery, Watch
from chaos.workload import Workload

# From a promotion to work moving.
ALLOWED = 15.0
# No failover and its repair take less.
SHORTEST = 8


@asynccontextmanager
async def _frozen(_: Patroni, primary: Member, __: Member) -> AsyncIterator[None]:
    """It wakes believing that it is still the primary."""
    primary.signal(signal.SIGSTOP)
    yield
    primary.signal(signal.SIGCONT)


@asynccontextmanager
async def _killed(_: Patroni, primary: Member, __: Member) -> AsyncIterator[None]:
    await finish(primary.kill)
    yield
    primary.start()


@asynccontextmanager
async def _crashed(_: Patroni, primary: Member, __: Member) -> AsyncIterator[None]:
    primary.crash()
    yield


@asynccontextmanager
async def _switched(patroni: Patroni, primary: Member, replica: Member) -> AsyncIterator[None]:
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(patroni.switch(primary, replica))
        yield


_SWITCH = "a switchover", _switched
_CRASH = "kill -9 PostgreSQL", _crashed
# The slow ones, which wait for the leader's lock to lapse, come half as often.
_ROUND = (
    *(_SWITCH, _CRASH, ("freeze PostgreSQL and Patroni", _frozen)),
    *(_SWITCH, _CRASH, ("kill -9 PostgreSQL and Patroni", _killed)),
)


async def torment(
    patroni: Patroni,
    workload: Workload,
    continuity: Continuity,
    random: Random,
    failovers: int,
    events: int,
) -> list[Recovery]:
    """Until there have been that many of both."""
    watch, recoveries = Watch(workload), list[Recovery]()
    emitted, began = workload.evidence.emitted.values(), time.monotonic()
    print(report.HEADING, flush=True)
    for number in count():
        # Work that never arrives keeps the emitters resting, so the events might never be reached.
        stuck = any(each.caught_up is None for each in recoveries)
        if number >= failovers and (stuck or sum(each.accepted for each in emitted) >= events):
            break
        name, fault = _ROUND[number % len(_ROUND)]
        primary, replica = await patroni.whole()
        async with continuity.across():
            await asyncio.sleep(random.uniform(0.5, 2))
            async with fault(patroni, primary, replica):
                promoted_at = await patroni.promotion(primary)
                recoveries.append(await watch.recovery((name,), promoted_at, ALLOWED))
        print(report.episode(recoveries[-1]), flush=True)
    # The schedules run for this long.
    await asyncio.sleep(began + failovers * SHORTEST - time.monotonic())
    return recoveries
