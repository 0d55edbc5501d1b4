"""What a user may do to an event after it is accepted: cancel it, move it, pause it."""

from datetime import datetime, timedelta
from functools import partial
from uuid import UUID

from sqlalchemy import text

from tidings.config.runtime import Runtime
from tidings.db.transaction import Transaction
from tidings.model.durations import TEN_YEARS
from tidings.model.errors import Conflict, Invalid, NotFound
from tidings.model.event import Event
from tidings.model.lanes import Work, event_timer
from tidings.planner import broadcasts as fanning
from tidings.planner import stopping
from tidings.planner.sweeping import sweep
from tidings.rules import pacing
from tidings.scheduler import timers
from tidings.scheduler.timers import Timer
from tidings.store import broadcasts, events, pending, sweeps, tombstones
from tidings.store.sweeps import Sweep
from tidings.store.tombstones import Subject

_CANCEL = text("""
    UPDATE events SET cancelled = true, finished_first = :finished
    WHERE seq = :seq AND NOT cancelled""")
_MOVE = text("""
    UPDATE events SET due_at = :due_at,
        fanout = CAST(nullif(CAST(fanout AS jsonb) - 'send_at_local', '{}') AS json)
    WHERE seq = :seq""")
_PAUSE = text("UPDATE events SET paused = :paused WHERE seq = :seq")


async def cancel_event(runtime: Runtime, seq: int) -> None:
    async def cancel(tx: Transaction) -> UUID:
        await sweeps.keep(tx, [whole := Sweep.of_event(seq)])
        await tx.execute(_CANCEL, seq=seq, finished=not await pending.until(tx, [seq]))
        return whole.id

    await _sweep_first_page(runtime, await runtime.db.run(cancel))


async def cancel_key(runtime: Runtime, key: str, recipient: str | None) -> None:
    async def cancel(tx: Transaction) -> UUID:
        tombstone = Subject(key, recipient or "", "", await tombstones.next_seq(tx))
        await tombstones.write(tx, [tombstone])
        return tombstone.timer

    await _sweep_first_page(runtime, await runtime.db.run(cancel))


async def _sweep_first_page(runtime: Runtime, timer: UUID) -> None:
    """After the cancel has committed, so that no planning can start unaware of it meanwhile."""

    async def first_page(tx: Transaction) -> None:
        # If a scheduler has the timer, this waits until it has done the page.
        if due := await timers.consume(tx, [timer]):
            await sweep(runtime, tx, due)

    await runtime.db.run(first_page)


async def change(
    runtime: Runtime, seq: int, *, when: datetime | timedelta | None, paused: bool | None
) -> None:
    """Raises `Conflict` if the event is past being changed in that way."""
    await runtime.db.run(partial(_change, runtime, seq, when, paused))


async def _change(
    runtime: Runtime,
    seq: int,
    when: datetime | timedelta | None,
    paused: bool | None,
    tx: Transaction,
) -> None:
    held = await timers.lock_remaining(tx, [event_timer(seq), broadcasts.timer_of(seq)])
    if not (event := (await events.load(tx, runtime.keyring, [seq], whole=True)).get(seq)):
        raise NotFound("The event has just reached the end of its retention.")
    if paused and "topic" not in (event.fanout or {}):
        raise Conflict("Only a broadcast to a topic can pause; move or cancel this event instead.")
    if event.cancelled:
        raise Conflict("The event is cancelled; emit a new one.")
    if when is not None:
        await _move(tx, event, when, planned=event_timer(seq) not in held)
    if paused is not None and paused != event.paused:
        await _pause(tx, event, paused)
    await stopping.hasten_scrubs(tx, [event])


async def _move(
    tx: Transaction, event: Event, when: datetime | timedelta, *, planned: bool
) -> None:
    due_at = tx.now + when if isinstance(when, timedelta) else max(when, tx.now)
    if due_at > tx.now + TEN_YEARS:
        raise Invalid.at("send_at", "an event can be at most ten years ahead")
    if planned:
        # Holding the timer is what keeps a page from starting while this looks.
        await timers.put(tx, [fanning.timer(event, tx.now)])
        broadcast = (await broadcasts.load(tx, [event.seq])).get(event.seq)
        if not broadcast or broadcast.reached or broadcast.finished_at:
            raise Conflict("The event has started, so it cannot be moved; cancel it instead.")
        await broadcasts.forget(tx, [event.seq])
    await timers.put(tx, [Timer(event_timer(event.seq), Work.PLAN.lane(event.priority), due_at)])
    await tx.execute(_MOVE, seq=event.seq, due_at=due_at)


async def _pause(tx: Transaction, event: Event, paused: bool) -> None:
    if not paused:
        await sweeps.keep(tx, [Sweep.of_event(event.seq)])
    # This waits for a page in flight, so none starts after a pause has been answered.
    await timers.put(tx, [fanning.timer(event, tx.now)])
    await tx.execute(_PAUSE, seq=event.seq, paused=paused)
    broadcast = (await broadcasts.load(tx, [event.seq])).get(event.seq)
    if not broadcast or broadcast.finished_at:
        await timers.delete(tx, [broadcasts.timer_of(event.seq)])
    elif not paused:
        pacing.hold_until(broadcast, tx.now)
        await broadcasts.save(tx, [broadcast])
