"""After a request that was long to parse, small ones go first, and large ones in their order."""

import asyncio
import time
from contextlib import suppress

from tidings.model.errors import Invalid
from tidings.web.turns import Turns

LARGE = bytes(2**20)


async def refused(parsed):
    with suppress(Invalid):
        async with Turns(LARGE):
            parsed.append("wrong")
            until = time.thread_time() + 0.1
            while time.thread_time() < until:
                pass
            raise Invalid.at("to", "name fewer")


async def light(parsed, name, body):
    async with Turns(body):
        parsed.append(name)


async def test_a_small_request_passes_the_large_ones_that_follow_a_heavy_refusal():
    parsed = []
    await asyncio.gather(
        refused(parsed), light(parsed, "large", LARGE), light(parsed, "small", b"{}")
    )
    assert parsed == ["wrong", "small", "large"]


async def test_a_sender_that_insists_does_not_pass_a_large_request_that_waits():
    parsed = []

    async def insist():
        for _ in range(2):
            await refused(parsed)

    await asyncio.gather(insist(), light(parsed, "large", LARGE), insist())
    assert parsed == ["wrong", "wrong", "large", "wrong", "wrong"]
