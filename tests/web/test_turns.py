"""After a request that was long to read, small ones go before large ones."""

import asyncio
import time

from tidings.model.errors import Invalid
from tidings.web.turns import Turns

LARGE = bytes(2**20)


async def test_a_small_request_passes_the_large_ones_that_follow_a_heavy_refusal():
    read = []

    async def heavy():
        async with Turns(LARGE):
            until = time.thread_time() + 0.1
            while time.thread_time() < until:
                pass
            raise Invalid.at("to", "name fewer")

    async def light(name, body):
        async with Turns(body):
            read.append(name)

    refusal, *_ = await asyncio.gather(
        heavy(), light("large", LARGE), light("small", b"{}"), return_exceptions=True
    )
    assert isinstance(refusal, Invalid)
    assert read == ["small", "large"]
