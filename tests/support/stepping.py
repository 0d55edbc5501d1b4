"""Playing the scheduler by hand, one transaction at a time, at any time of the test's choosing."""

import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial
from math import inf

import pytest
from sqlalchemy import text

from tests.support.pipeline import running
from tests.support.wait import eventually
from tidings.engine.budget import Budget
from tidings.planner.duties import duties
from tidings.runtime import live
from tidings.scheduler.agenda import Agenda

_CLAIM = text("""
    DELETE FROM timers WHERE id IN (
        SELECT id FROM timers WHERE lane = :lane AND due_at <= :now ORDER BY due_at LIMIT :limit)
    RETURNING id""")
_BLOCKED = """
    SELECT 1 FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event_type = 'Lock'"""


class Stepper:
    """Only `api` runs by itself. `ahead` is added to the time of each of its transactions."""

    def __init__(self, api):
        self.api, self.ahead = api, timedelta(0)
        self._duties = {duty.lane: duty for duty in duties(api.runtime, Agenda(api.db))}

    def skip(self, **span):
        self.ahead += timedelta(**span)

    def go_to(self, instant):
        self.ahead = instant - self.api.db.clock.now()

    @asynccontextmanager
    async def holding(self, lane):
        """Do one batch of a lane, and commit only when the block ends."""
        duty = self._duties[lane]
        async with self.api.db.transaction() as tx:
            tx.now += self.ahead
            ids = [id for (id,) in await tx.rows(_CLAIM, lane=lane, now=tx.now, limit=duty.batch)]
            if ids:
                await duty.handle(tx, ids)
            yield len(ids)

    async def step(self, lane):
        async with self.holding(lane) as count:
            return count

    async def settle(self):
        """Do every duty until none is due."""
        due = "SELECT DISTINCT lane FROM timers WHERE due_at <= now() + CAST(:ahead AS interval)"
        while lanes := self._duties.keys() & {
            lane for (lane,) in await self.api.sql(due, ahead=self.ahead)
        }:
            for lane in sorted(lanes):
                await self.step(lane)

    async def race(self, lane, rival):
        """Run `rival` until it waits for a batch of the lane, which commits only then."""
        async with self.holding(lane) as count:
            assert count
            task = asyncio.ensure_future(rival)
            await eventually(lambda: self.api.sql(_BLOCKED))
        return await task

    async def count(self, rows):
        [(count,)] = await self.api.sql(f"SELECT count(*) FROM {rows}")
        return count


def give_batches_time(monkeypatch):
    """On a busy machine a batch would run out of time, and do less than a test expects."""
    monkeypatch.setattr(live, "Budget", partial(Budget, inf))


@pytest.fixture
async def stepper(migrated_url, monkeypatch):
    give_batches_time(monkeypatch)
    async with running(migrated_url, roles=["api"], lease=30) as api:
        yield Stepper(api)


@pytest.fixture
def api(stepper):
    return stepper.api


def people(count):
    return [f"u{number:05}" for number in range(count)]


async def join(api, members, topic="news"):
    await api.call("POST", f"/v1/topics/{topic}/members", {"add": members})
