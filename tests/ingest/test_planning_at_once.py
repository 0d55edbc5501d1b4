"""A process that also plans does so while it accepts, unless that could harm or pass anyone."""

import asyncio

import pytest

from tests.support.locks import holding
from tests.support.pipeline import running
from tests.support.wait import eventually
from tidings.engine import budget
from tidings.ingest import intake

# Rows that one transaction wrote have one `xmin`.
TOGETHER = """
    SELECT d.xmin = e.xmin FROM deliveries d JOIN events e ON seq = event_seq WHERE e.id = :id"""


@pytest.fixture
async def no_worker(migrated_url, monkeypatch):
    # A slow machine must not decide what is heavy.
    monkeypatch.setattr(budget, "_TRIAL", 60)
    monkeypatch.setattr(intake, "_PLANNING", 60)
    async with running(migrated_url, roles=["api", "scheduler"]) as pipeline:
        yield pipeline


async def planned_at_once(pipeline, id):
    return (await eventually(lambda: pipeline.sql(TOGETHER, id=id)))[0][0]


async def test_only_a_light_event_that_is_due_is_planned_as_it_is_accepted(no_worker):
    steps = [{"send": "webhook"}]
    await no_worker.apply(
        rules={"once": {"event": "once", "dedupe": {"window": "1h"}, "steps": steps}}
    )
    assert await planned_at_once(no_worker, await no_worker.emit(tenant="acme"))
    for event in (
        {"type": "once"},
        {"delay": "100ms"},
        {"data": {"text": "x" * 300_000}},
        {"to": [f"u{n}" for n in range(251)]},
    ):
        assert not await planned_at_once(no_worker, await no_worker.emit(**event)), event


async def test_it_does_not_pass_an_event_that_waits_for_the_planner(no_worker, migrated_url):
    steps = [{"send": "webhook"}]
    await no_worker.apply(
        rules={"once": {"event": "once", "dedupe": {"window": "1h"}, "steps": steps}}
    )
    async with holding(migrated_url, "LOCK dedupes IN EXCLUSIVE MODE") as waiting:
        first = await no_worker.emit("once")
        await eventually(waiting)
        second = await no_worker.emit()
        assert not await no_worker.sql("SELECT FROM deliveries")
    assert not await planned_at_once(no_worker, first)
    assert not await planned_at_once(no_worker, second)


async def test_a_heavy_condition_is_left_to_the_planner(no_worker, monkeypatch):
    when = "data['items'] | select('gt', 0) | list | length > 0"
    await no_worker.apply(rules={"ping": {"when": when}})
    monkeypatch.setattr(budget, "_TRIAL", 0)
    id = await no_worker.emit(data={"items": list(range(5000))})
    assert not await planned_at_once(no_worker, id)


async def test_an_event_that_breaks_planning_is_still_accepted(no_worker):
    await no_worker.sql("ALTER TABLE deliveries ADD CONSTRAINT no_bo CHECK (recipient <> 'bo')")
    ada, bo = await no_worker.emit_all([{"type": "ping", "to": to} for to in ("ada", "bo")])
    await no_worker.wait_for(event_id=ada)
    assert (await no_worker.event(bo))["id"] == bo


async def test_a_cancel_in_the_same_request_stops_it(no_worker):
    stop = {"event": "stop", "steps": [{"send": "webhook"}]}
    await no_worker.apply(rules={"ping": {"cancel_on": "stop"}, "stop": stop})
    events = [{"type": each, "to": "ada", "key": "k"} for each in ("ping", "stop")]
    ping, stop = await no_worker.emit_all(events)
    assert await planned_at_once(no_worker, stop)
    assert await no_worker.deliveries(event_id=ping) == []


@pytest.mark.parametrize("to", ["ada", {"id": "ada", "name": "Ada"}])
async def test_a_lock_that_stops_planning_does_not_stop_accepting(no_worker, migrated_url, to):
    async with holding(migrated_url, "LOCK deliveries IN SHARE MODE"):
        id = await no_worker.emit(to=to)
    assert not await planned_at_once(no_worker, id)


async def test_a_cancel_that_comes_while_it_plans_stops_it(no_worker, migrated_url, monkeypatch):
    monkeypatch.setattr(intake, "_FOR_LOCKS", 60)
    async with holding(migrated_url, "LOCK deliveries IN SHARE MODE") as waiting:
        emit = asyncio.create_task(no_worker.emit(key="k"))
        await eventually(waiting)
        await no_worker.call("POST", "/v1/cancel", {"key": "k"})
    await no_worker.process(["worker"])
    assert (await no_worker.finished(await emit))["counts"] in ({}, {"cancelled": 1})
