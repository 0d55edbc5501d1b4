"""Work that calls outside. Its timers are leased, so no transaction is open during a call."""

import asyncio
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Generic, Protocol, TypeVar
from uuid import UUID

from tidings.db.batching import Batcher, is_outage, isolating
from tidings.db.database import Database
from tidings.db.transaction import Transaction
from tidings.model.errors import ServiceUnavailable
from tidings.model.lanes import Timer, is_critical
from tidings.runtime.breaker import Breaker
from tidings.scheduler import failures, timers
from tidings.scheduler.agenda import Agenda
from tidings.scheduler.loops import Loops, wait_at_most
from tidings.scheduler.timers import Ticket

Request = TypeVar("Request")
Result = TypeVar("Result")

# How long a stopping process waits for answers. The rest go again when their lease lapses.
_GRACE = 2
_RECHECK = 0.25


@dataclass(frozen=True, slots=True)
class Answer(Generic[Result]):
    result: Result
    # When each of the call's timers is due again. The others end.
    again: Mapping[UUID, datetime] = field(default_factory=dict)
    # What is wrong with the other end, as opposed to this one request.
    trouble: str | None = None
    # The seconds for which it asked to be left alone.
    rest: float = 0


class Calls(Protocol[Request, Result]):
    """One kind of outside work."""

    # The calls that may be in flight, and the timers to lease for each free slot.
    slots: int
    batch: int
    # The seconds for which a timer is leased: longer than a call and the recording of its result.
    lease: float

    async def load(self, tx: Transaction, ids: list[UUID]) -> Sequence[tuple[list[UUID], Request]]:
        """The calls to make, each with the timers that it serves. Timers that none serves end."""

    async def call(self, request: Request) -> Answer[Result]: ...

    async def record(self, tx: Transaction, results: Sequence[Result]) -> None:
        """Gets a result only if a timer of its call had not been moved or removed meanwhile."""

    async def close(self) -> None: ...


class Runner(Generic[Request, Result]):
    """One lane's calls. While the other end is in trouble its timers stay due, but for a probe."""

    def __init__(
        self, db: Database, agenda: Agenda, lane: str, calls: Calls[Request, Result]
    ) -> None:
        self._db, self._agenda, self._lane, self._calls = db, agenda, lane, calls
        self._breaker = Breaker()
        self._in_flight: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        self._answers = Batcher(self._commit, batch=calls.slots, backlog=2**31)

    def start(self, loops: Loops) -> None:
        urgent = is_critical(self._lane) or None
        loops.start(self._lane, self._step, wait=self._wait, last=self._close, urgent=urgent)

    def forget_trouble(self) -> None:
        """For when the other end has been replaced."""
        self._breaker = Breaker()
        self._changed.set()

    def _free(self) -> int:
        return self._breaker.allowance(self._calls.slots, time.monotonic()) - len(self._in_flight)

    async def _wait(self) -> None:
        await self._agenda.due(self._lane)
        while self._free() <= 0:
            self._changed.clear()
            await wait_at_most(_RECHECK, self._changed)

    async def _step(self) -> None:
        try:
            loaded = await self._db.run(self._lease_and_load)
        except Exception as error:
            if is_outage(error):
                raise
            loaded = await self._load_apart(await self._db.run(self._lease))
        for tickets, request in loaded:
            task = asyncio.create_task(self._make(tickets, request))
            self._in_flight.add(task)
            task.add_done_callback(self._landed)

    def _landed(self, task: asyncio.Task[None]) -> None:
        self._in_flight.discard(task)
        self._changed.set()

    async def _lease(self, tx: Transaction) -> list[Ticket]:
        if (limit := self._free() * self._calls.batch) <= 0:
            return []
        return await self._agenda.lease(tx, self._lane, limit, self._calls.lease)

    async def _lease_and_load(self, tx: Transaction) -> list[tuple[list[Ticket], Request]]:
        return await self._load(await self._lease(tx), tx)

    async def _load(
        self, tickets: Sequence[Ticket], tx: Transaction
    ) -> list[tuple[list[Ticket], Request]]:
        left = {ticket.id: ticket for ticket in tickets}
        found = await self._calls.load(tx, list(left)) if left else []
        loaded = [([left.pop(id) for id in ids], request) for ids, request in found]
        if left:
            await timers.delete(tx, await timers.redeem(tx, left.values()))
        return loaded

    async def _load_apart(self, tickets: list[Ticket]) -> list[tuple[list[Ticket], Request]]:
        """After a load has failed: so that the timer at fault stops no other."""
        loaded = []

        async def load(some: Sequence[Ticket]) -> Sequence[Ticket]:
            loaded.extend(await self._db.run(partial(self._load, some)))
            return some

        for ticket, result in zip(tickets, await isolating(load, tickets), strict=True):
            if isinstance(result, Exception):
                await self._blame([ticket], result)
        return loaded

    async def _make(self, tickets: list[Ticket], request: Request) -> None:
        breaker, began = self._breaker, time.monotonic()
        try:
            answer = await self._calls.call(request)
        except Exception as error:
            return await self._blame(tickets, error)
        now = time.monotonic()
        if answer.trouble:
            breaker.failed(began, now, answer.trouble)
        else:
            breaker.succeeded(began, now)
        if answer.rest:
            breaker.rest(now + answer.rest)
        [failure] = await self._answers.submit([(tickets, answer)])
        if failure:
            await self._blame(tickets, failure)
        return None

    async def _blame(self, tickets: Collection[Ticket], error: Exception) -> None:
        """In an outage nothing is counted: the lease lapses, and the call goes again."""
        with suppress(ServiceUnavailable):
            for id, fence, _ in () if is_outage(error) else tickets:
                await failures.set_aside(self._db, self._lane, id, error, fence)

    async def _commit(self, answers: Sequence[tuple[list[Ticket], Answer[Result]]]) -> list[None]:
        await self._db.run(partial(self._record, answers))
        return [None] * len(answers)

    async def _record(
        self, answers: Sequence[tuple[list[Ticket], Answer[Result]]], tx: Transaction
    ) -> None:
        held = set(await timers.redeem(tx, [each for tickets, _ in answers for each in tickets]))
        again: list[Timer] = []
        ended: list[UUID] = []
        results = []
        for tickets, answer in answers:
            if ids := held.intersection(ticket.id for ticket in tickets):
                # A call that outlasted its lease may have been made twice.
                held -= ids
                again += [
                    Timer(id, self._lane, answer.again[id], tenant)
                    for id, _, tenant in tickets
                    if id in ids and id in answer.again
                ]
                ended += ids.difference(answer.again)
                results.append(answer.result)
        await timers.put(tx, again)
        await timers.delete(tx, ended)
        await self._calls.record(tx, results)

    async def _close(self) -> None:
        if self._in_flight:
            await asyncio.wait(self._in_flight, timeout=_GRACE)
        for task in self._in_flight:
            task.cancel()
        await asyncio.gather(*self._in_flight, return_exceptions=True)
        await self._answers.close()
        await self._calls.close()
