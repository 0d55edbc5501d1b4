import asyncio

import pytest

from tests.support.wait import eventually
from tidings.model.errors import ServiceUnavailable
from tidings.scheduler.loops import Loops, every


@pytest.mark.parametrize("failing", ["wait", "step"])
async def test_a_service_left_with_no_work_after_an_outage_is_no_longer_in_trouble(failing):
    down, loops = True, Loops()

    async def fail():
        raise ServiceUnavailable("The broker is away")

    async def wait():
        if not down:
            await asyncio.Event().wait()
        elif failing == "wait":
            await fail()

    loops.start("idle", fail, wait=wait)
    loops.start("broken", fail, wait=every(0))
    await eventually(lambda: loops.troubles.keys() == {"idle", "broken"})
    down = False
    await eventually(lambda: loops.troubles == {"broken": "The broker is away"})
    await loops.stop()
