"""Folding the figures, dropping old ones, and counting what the previous release has written.

This is no chore, since the previous release would use up the timer of one that it does not know.
"""

import asyncio
import time
from functools import partial
from uuid import UUID

from tidings.config.spec import Config, prices_of
from tidings.db.transaction import Transaction
from tidings.engine.prices import FREE, cost_of
from tidings.model.content import Content
from tidings.model.delivery import Channel, Delivery, Status
from tidings.model.releases import Release
from tidings.runtime.live import Runtime
from tidings.scheduler.loops import Loops
from tidings.store import chores, figures, uncounted

_EVERY = 3.0
_PAGE = 500
# A walk over all deliveries is followed by a rest this many times as long.
_REST = 4
_START = str(UUID(int=0))


def start(loops: Loops, runtime: Runtime) -> None:
    pause = 0.0

    async def step() -> None:
        nonlocal pause
        began, pause = time.monotonic(), _EVERY
        if await runtime.db.run(partial(page, runtime)):
            pause = time.monotonic() - began

    loops.start("figures", step, wait=lambda: asyncio.sleep(pause))


async def page(runtime: Runtime, tx: Transaction) -> bool:
    """True if there is more to do at once."""
    if not await figures.try_turn(tx):
        return False
    folding = await figures.fold(tx)
    return await _walk(runtime, tx) | await figures.drop_old(tx) | folding


async def _walk(runtime: Runtime, tx: Transaction) -> bool:
    """Walk the deliveries again and again. A walk that began after the upgrade is the last."""
    now, finished = tx.now.timestamp(), runtime.gate.allows(Release.SECOND)
    walk = await chores.cursor(tx, uncounted.WALK) or {"next": now}
    if walk.get("done"):
        return False
    if "next" in walk:
        if now < walk["next"] and not finished:
            return False
        walk = {"after": _START, "began": now, "last": finished}
    locked, after = await uncounted.page(tx, UUID(walk["after"]), _PAGE)
    await _price(tx, runtime.config, [d for d in locked if d.cost is None and d.provider])
    await uncounted.count(tx, locked)
    if after:
        walk["after"] = str(after)
    else:
        walk = {"done": True} if walk["last"] else {"next": now + (now - walk["began"]) * _REST}
    await chores.move(tx, uncounted.WALK, walk)
    return after is not None


async def _price(tx: Transaction, config: Config, unpriced: list[Delivery]) -> None:
    """The previous release kept no cost with a delivery, so today's prices stand in."""
    ended = [d for d in unpriced if d.status not in (Status.SCHEDULED, Status.SENDING)]
    bodies = await uncounted.bodies(tx, [d.id for d in ended if d.channel is Channel.SMS])
    for each in ended:
        cost, entry = FREE, config.providers.get(each.provider or "")
        if entry and (each.sent_at or each.status is Status.UNKNOWN):
            content = Content(body=bodies.get(each.id) or " ")
            cost = cost_of(prices_of(entry), each.channel, each.address or "", content)
        each.charge(each.provider or "", cost)
