"""Giving dead, failed and unknown deliveries another try."""

from collections.abc import Collection
from datetime import datetime
from functools import partial
from uuid import UUID

from sqlalchemy import text

from tidings.config.runtime import Runtime
from tidings.db.transaction import Transaction
from tidings.model.delivery import TROUBLE, Delivery, Status
from tidings.model.errors import Conflict, Invalid
from tidings.model.lanes import Work, beside, event_timer
from tidings.rules import settling
from tidings.scheduler import timers
from tidings.store import deliveries
from tidings.tracking.deliveries import TABLES, DeliveryFilter, conditions, missing
from tidings.tracking.paging import View
from tidings.tracking.waiting import Holds

_PAGE = 500
_ERASED = text("""
    SELECT seq FROM events
    WHERE seq = ANY(CAST(:seqs AS bigint[])) AND sensitive AND sealed IS NULL""")


class Replayed(View):
    retried: int
    # Those that matched, but have expired or whose sensitive data is erased.
    skipped: int


async def replay_one(runtime: Runtime, id: UUID) -> None:
    outcomes = await runtime.db.run(partial(_replay, runtime, [id], TROUBLE))
    if id not in outcomes:
        raise missing(id)
    if obstacle := outcomes[id]:
        raise Conflict(obstacle)


async def replay_all(runtime: Runtime, wanted: DeliveryFilter) -> Replayed:
    """Only dead ones unless a status is given. Each page commits by itself."""
    status = wanted.status or Status.DEAD
    if status not in TROUBLE:
        raise Invalid.at("status", "only dead, failed and unknown deliveries can be replayed")
    region = runtime.config.rules.defaults.region
    where, params = conditions(wanted.model_copy(update={"status": status}), region)
    # What comes to grief after the request, such as a replay that dies again, is left alone.
    page = text(f"""
        SELECT d.id FROM {TABLES} WHERE {where} AND d.id > :after AND d.updated_at <= :started
        ORDER BY d.id LIMIT {_PAGE}""")
    params |= Holds({}).params
    done, after = Replayed(retried=0, skipped=0), UUID(int=0)
    while True:
        async with runtime.db.read() as tx:
            params.setdefault("started", tx.now)
            ids = [id for (id,) in await tx.rows(page, after=after, now=tx.now, **params)]
        if not ids:
            return done
        outcomes = await runtime.db.run(partial(_replay, runtime, ids, {status}))
        retried = list(outcomes.values()).count(None)
        done.retried += retried
        done.skipped += len(outcomes) - retried
        after = ids[-1]


async def _replay(
    runtime: Runtime, ids: Collection[UUID], statuses: Collection[Status], tx: Transaction
) -> dict[UUID, str | None]:
    """For each that exists, why it was not replayed."""
    locked = await deliveries.lock(tx, ids)
    seqs = list({each.event_seq for each in locked})
    # Take turns with the scrub, which would erase sensitive data that a replay is about to need.
    await timers.lock(tx, [beside(event_timer(seq), Work.SCRUB) for seq in seqs])
    erased = {seq for (seq,) in await tx.rows(_ERASED, seqs=seqs)}
    outcomes = {each.id: _obstacle(each, statuses, erased, tx.now) for each in locked}
    replayed = [each for each in locked if outcomes[each.id] is None]
    for each in replayed:
        settling.replay(each, tx.now)
    await deliveries.save(tx, replayed, runtime.config.callbacks)
    return outcomes


def _obstacle(
    delivery: Delivery, statuses: Collection[Status], erased: Collection[int], now: datetime
) -> str | None:
    if delivery.status not in statuses:
        return (
            f"This delivery is {delivery.status}; only dead, failed or unknown ones are replayed."
        )
    if delivery.event_seq in erased:
        return "This delivery's event was sensitive, and its data is erased. Emit a new event."
    if delivery.expires_at and delivery.expires_at <= now:
        return "This delivery is past its expiry, so it would not be sent. Emit a new event."
    return None
