"""Giving dead, failed and unknown deliveries another try."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterable, Collection, Sequence
from datetime import datetime
from enum import StrEnum
from functools import partial
from uuid import UUID

from pydantic import Field

from tidings.db.transaction import Transaction
from tidings.model.delivery import TROUBLE, Delivery, Reason, Status, no_delivery, not_in_trouble
from tidings.model.extras import sensitive_results, target_of
from tidings.model.keys import Member
from tidings.model.lanes import Work, beside, event_timer
from tidings.model.paging import View
from tidings.model.recipient import Recipient
from tidings.rules import fallback, sending, settling
from tidings.rules.routing import routes_of
from tidings.runtime.live import Runtime
from tidings.scheduler import timers
from tidings.store import deliveries, members, results, retention, suppressions, tenants


class Obstacle(StrEnum):
    """Why a replay would send nothing."""

    ERASED = "Its event was sensitive, and its data is erased. Emit a new event."
    EXPIRED = "It is past its expiry, so it would not be sent. Emit a new event."
    SUPPRESSED = "Its address is suppressed. Correct the address or lift the suppression first."
    SUPERSEDED = "Another delivery of its send_first step has gone out, or is on its way."


class Replayed(View):
    retried: int = 0
    skipped: int = Field(default=0, description="Those that matched, but could not be sent.")
    obstacles: Counter[Obstacle] = Field(default_factory=Counter, exclude=True)


async def replay_one(runtime: Runtime, id: UUID, since: datetime | None = None) -> Obstacle | None:
    """One that has been replayed `since` is left alone, so that a request can be repeated."""

    async def work(tx: Transaction) -> Obstacle | None:
        locked, siblings = await _lock(tx, [id])
        if not locked:
            raise no_delivery(id)
        replays = (line["at"] for line in locked[0].history if line.get("replayed"))
        if since and any(datetime.fromisoformat(at) >= since for at in replays):
            return None
        if (status := locked[0].status) not in TROUBLE:
            raise not_in_trouble(status, "replayed")
        return (await _replay(runtime, tx, locked, siblings)).get(id)

    return await runtime.db.run(work)


async def replay_all(
    runtime: Runtime,
    statuses: Collection[Status],
    pages: AsyncIterable[Collection[UUID]],
    *,
    dry_run: bool = False,
) -> Replayed:
    """Those of the ids that still have such a status. Each page commits by itself."""

    async def page(ids: Collection[UUID], tx: Transaction) -> tuple[int, Collection[Obstacle]]:
        locked, siblings = await _lock(tx, ids)
        wanted = [each for each in locked if each.status in statuses]
        left = await (obstacles if dry_run else _replay)(runtime, tx, wanted, siblings)
        return len(wanted) - len(left), left.values()

    done = Replayed()
    async for ids in pages:
        retried, left = await runtime.db.run(partial(page, ids))
        done.retried += retried
        done.skipped += len(ids) - retried
        done.obstacles.update(left)
    return done


async def _lock(tx: Transaction, ids: Collection[UUID]) -> tuple[list[Delivery], list[Delivery]]:
    """These, and their whole steps, so that two replays cannot each send one of its channels."""
    wanted = set(ids)
    locked = await deliveries.lock(tx, await deliveries.of_steps(tx, ids))
    return [each for each in locked if each.id in wanted], locked


async def _replay(
    runtime: Runtime, tx: Transaction, locked: Sequence[Delivery], siblings: Sequence[Delivery]
) -> dict[UUID, Obstacle]:
    # Take turns with the scrub, which would erase sensitive data that a replay is about to need.
    await timers.lock(tx, {beside(event_timer(each.event_seq), Work.SCRUB) for each in locked})
    left = await obstacles(runtime, tx, locked, siblings)
    replayed = [each for each in locked if each.id not in left]
    for each in replayed:
        settling.replay(each, tx.now)
    await deliveries.save(tx, replayed, runtime.config.callbacks)
    return left


async def obstacles(
    runtime: Runtime,
    tx: Transaction,
    troubled: Sequence[Delivery],
    siblings: Sequence[Delivery] = (),
) -> dict[UUID, Obstacle]:
    """`siblings` are the deliveries of their steps that have been read already."""
    erased = await retention.scrubbed(tx, {each.event_seq for each in troubled})
    gone = await results.missing(tx, {id for each in troubled for id in sensitive_results(each)})
    found = dict.fromkeys(await _suppressed(runtime, tx, troubled), Obstacle.SUPPRESSED)
    for each in troubled:
        if each.event_seq in erased or gone.intersection(sensitive_results(each)):
            found[each.id] = Obstacle.ERASED
        elif each.expires_at and each.expires_at <= tx.now:
            found[each.id] = Obstacle.EXPIRED
    free = {each.id for each in troubled if each.run_id and each.id not in found}
    superseded = await _superseded(tx, free, siblings or troubled) if free else ()
    return found | dict.fromkeys(superseded, Obstacle.SUPERSEDED)


async def _superseded(
    tx: Transaction, ids: Collection[UUID], read: Sequence[Delivery]
) -> list[UUID]:
    # A step may have fallen back, and so gained a delivery, while its lock was waited for.
    unread = await deliveries.of_steps(tx, ids) - {each.id for each in read}
    steps = defaultdict(list)
    for each in (*read, *await deliveries.load(tx, unread)):
        steps[each.step_id].append(each)
    return [id for step in steps.values() for id in fallback.superseded(step, ids)]


async def _suppressed(
    runtime: Runtime, tx: Transaction, troubled: Sequence[Delivery]
) -> list[UUID]:
    """By the addresses that they would go to now, which may have been corrected."""
    rules = runtime.config.rules
    stored = await members.load(
        tx, {Member(d.tenant, d.recipient) for d in troubled if d.recipient}
    )
    accounts = await tenants.accounts(tx, {each.tenant for each in troubled})
    routes = {
        each.id: routes_of(
            rules, each, Recipient.of(target_of(each), stored, accounts[each.tenant])
        )
        for each in troubled
    }
    addresses = {address for each in routes.values() for address in each.values()}
    scopes = await suppressions.scopes(tx, runtime.keyring, addresses)

    def blocked(delivery: Delivery, address: str) -> bool:
        bar = sending.barred(rules, delivery, address, scopes[address], only_to=())
        return bar is not None and bar[0] is not Reason.NOT_ALLOWED

    return [
        each.id
        for each in troubled
        if routes[each.id] and all(blocked(each, address) for address in routes[each.id].values())
    ]
