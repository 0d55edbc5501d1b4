"""Sharing lanes. These compare orders and counts; `benchmarks.tenants` has the times."""

from collections import Counter
from datetime import timedelta
from uuid import uuid4

import pytest

from tests.support.pipeline import running
from tests.support.stepping import give_batches_time
from tests.support.wait import eventually
from tests.tenants.support import both_modes, outcome, rule
from tidings.db.database import Database
from tidings.engine import broadcasts
from tidings.model.lanes import Timer
from tidings.scheduler import timers
from tidings.scheduler.agenda import Agenda

LANE = "test.normal"


def people(count):
    return [f"u{n}" for n in range(count)]


def senders(pipeline):
    return [each.payload.get("tenant") for each in pipeline.hooks.received]


@both_modes
async def test_backlogs_go_out_by_weight_and_a_small_one_is_not_left_behind(
    migrated_url, broker_url, mode
):
    async with running(migrated_url, broker_url, roles=["api", "scheduler"], lease=30) as api:
        await api.apply(providers={"hooks": {"concurrency": 8}})
        await api.call("PUT", "/v1/tenants/heavy", {"weight": 3})
        for tenant, count in ("heavy", 300), (None, 150), ("light", 150), ("small", 2):
            await api.emit(tenant=tenant, to=people(count))
        await eventually(lambda: api.sql("SELECT 1 FROM deliveries HAVING count(*) = 602"))
        await api.process(["worker"])
        await api.hooks.wait_for(400, timeout=60)
    first = Counter(senders(api)[:400])
    assert "small" in senders(api)[:40]
    assert 220 <= first["heavy"] <= 260
    assert abs(first["light"] - first[None]) <= 10


async def test_planning_is_shared_by_recipients_and_not_by_events(migrated_url, monkeypatch):
    give_batches_time(monkeypatch)
    async with running(migrated_url, roles=["api"], lease=30) as api:
        await api.emit_all([{"type": "ping", "tenant": "big", "to": people(500)}] * 6)
        await api.emit_all([{"type": "ping", "tenant": "many", "to": "eve"}] * 600)
        await api.process(["scheduler"])
        await eventually(lambda: api.sql("SELECT 1 FROM deliveries HAVING count(*) = 3600"), 60)
        [(ahead,)] = await api.sql("""
            SELECT count(*) FROM deliveries WHERE tenant = 'big'
            AND updated_at <= (SELECT max(updated_at) FROM deliveries WHERE tenant = 'many')""")
    assert ahead <= 1500


@both_modes
async def test_a_paused_tenants_work_waits_or_expires_and_others_go_on(pipeline, mode):
    await pipeline.apply(rules=rule("note", "inbox"))
    await pipeline.call("POST", "/v1/tenants/acme/pause")
    for type in ("ping", "note"):
        await pipeline.emit(type, tenant="acme")
    soon = pipeline.db.clock.now() + timedelta(seconds=0.5)
    await pipeline.emit(tenant="acme", expires_at=soon.isoformat())
    assert await outcome(pipeline, "globex", "ping") == "delivered"

    [expired] = await pipeline.wait_for(status="expired")
    waiting = await pipeline.wait_for(2, tenant="acme", status="scheduled", reason="paused")
    assert {(each["detail"], each["attempts"]) for each in waiting} == {
        ("Its tenant is paused.", 0)
    }
    assert "paused" in expired["detail"] or expired["due_at"] > expired["expires_at"]
    await pipeline.call("POST", "/v1/tenants/acme/resume")
    await pipeline.wait_for(2, tenant="acme", status="delivered")


@both_modes
async def test_past_its_rate_a_tenant_waits_but_its_code_and_other_tenants_do_not(pipeline, mode):
    await pipeline.apply(
        defaults={"tenant": {"rates": {"webhook": "1/h"}}},
        categories={"codes": {"priority": "critical"}},
        rules=rule("code", "webhook", category="codes"),
    )
    await pipeline.process(["scheduler", "worker"])
    await pipeline.emit(tenant="acme", to=people(5))
    await pipeline.wait_for(status="delivered")
    waiting = await pipeline.wait_for(4, status="scheduled", reason="rate_limited")
    assert waiting[0]["detail"] == "Its tenant is at its webhook rate of 1/h."
    for tenant, type in ("acme", "code"), ("globex", "ping"), (None, "ping"), (None, "ping"):
        assert await outcome(pipeline, tenant, type) == "delivered"
    assert senders(pipeline).count("acme") == 2

    await pipeline.call("PATCH", "/v1/tenants/acme", {"rates": {"webhook": "100/s"}})
    await pipeline.wait_for(6, tenant="acme", status="delivered")


async def test_one_tenants_backlog_stalls_no_others_broadcast(pipeline, monkeypatch):
    monkeypatch.setattr(broadcasts, "BACKLOG", 3)
    await pipeline.call("POST", "/v1/topics/news/members", {"add": people(2)})
    await pipeline.call("POST", "/v1/tenants/acme/pause")
    await pipeline.emit(tenant="acme", to=people(3))
    await pipeline.wait_for(3, reason="paused")
    for tenant in ("acme", "globex", None):
        await pipeline.emit(tenant=tenant, topic="news")
    await pipeline.wait_for(4, status="delivered")
    assert len(await pipeline.deliveries(tenant="acme")) == 3


@pytest.mark.parametrize("due", [timedelta(hours=-1), timedelta(seconds=0.2)])
async def test_a_survey_finds_the_tenants_behind_a_lanes_head(migrated_url, due):
    db = Database(migrated_url)
    try:
        made = [("head", timedelta(hours=-2)), ("a", due), ("", due), ("idle", timedelta(days=1))]
        await db.run(
            lambda tx: timers.put(tx, [Timer(uuid4(), LANE, tx.now + t, who) for who, t in made])
        )
        agenda, found = Agenda(db), set()
        await agenda.survey()
        while len(found) < 3:
            await agenda.due(LANE)
            found |= {each.tenant for each in await db.run(lambda tx: agenda.consume(tx, LANE, 9))}
        assert found == {"head", "a", ""}
    finally:
        await db.close()
