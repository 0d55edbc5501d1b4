"""Cancels by type and paused rules, where a scenario cannot reach: counts, races and cost."""

import asyncio
import json
from functools import partial

import pytest

from tests.support.pipeline import running
from tests.support.stepping import join, people
from tests.support.wait import eventually
from tidings.engine import bulk_cancels, pauses
from tidings.engine.take import take
from tidings.maintenance import old_tombstones
from tidings.model.lanes import send_lane
from tidings.scheduler import timers
from tidings.store import announcements, pending

INBOX = {"steps": [{"send": "inbox"}]}
WAIT = {"steps": [{"wait": "1h"}, {"send": "inbox"}]}
DIGEST = {"steps": [{"digest": {"window": "1m"}}, {"send": "inbox"}]}
LANE = send_lane("inbox.normal")
DUE = "timers WHERE due_at < now() + interval '1 day' AND lane <> 'resume.normal'"


async def cancel(api, **which):
    answer = await api.call("POST", "/v1/cancel", {"type": "ping"} | which)
    return answer["matched"], answer["stopped"], answer["already_sent"]


async def send(api, tx=None):
    """Take what is due in the inbox's lane."""
    if tx is None:
        return await api.db.run(lambda tx: send(api, tx))
    ids = [id for (id,) in await api.sql("SELECT id FROM timers WHERE lane = 'inbox.normal'")]
    return await take(api.runtime.batch(tx), LANE, None, await timers.consume(tx, ids))


async def statuses(api):
    return {e["id"]: e["status"] for e in (await api.call("GET", "/v1/events"))["items"]}


async def test_a_cancel_counts_what_it_stops_and_what_has_gone(stepper, api):
    await api.apply(rules={"ping": INBOX})
    await api.emit(id="sent", to=["ada", "bob"])
    await stepper.settle()
    await send(api)
    await api.emit(id="queued")
    await api.emit(id="dropped", key="k")
    await stepper.settle()
    await api.call("POST", "/v1/cancel", {"key": "k"})
    await api.emit(id="far", delay="1d")
    await api.emit("other", id="other", delay="1d")

    assert await cancel(api, dry_run=True) == (4, 2, 2)
    assert (await statuses(api))["queued"] == "running"
    assert await cancel(api) == (4, 2, 2)
    assert await cancel(api, dry_run=True) == (4, 0, 2)
    await stepper.settle()
    stopped = dict.fromkeys(("queued", "dropped", "far"), "cancelled")
    assert await statuses(api) == stopped | {"sent": "done", "other": "scheduled"}
    timeline = (await api.call("GET", "/v1/explain/far"))["timeline"]
    assert "An operator cancelled the events of this type." in [e["text"] for e in timeline]
    [entry] = (await api.call("GET", "/v1/audit"))["items"]
    assert (entry["action"], entry["target"], entry["outcome"]) == ("cancel_events", "ping", "done")


async def test_runs_digests_and_large_broadcasts_are_counted(stepper, api):
    await api.apply(rules={"ping": INBOX, "wait": {"event": "wait"} | WAIT})
    await join(api, people(3))
    await api.emit(topic="news", rate="1/h")
    await api.emit("wait")
    await stepper.settle()
    await send(api)
    assert await cancel(api, type="wait", dry_run=True) == (1, 1, 0)
    assert await cancel(api, dry_run=True) == (1, 1, 1)
    await api.sql(f"UPDATE broadcasts SET total = {pending.LARGE + 1}")
    assert await cancel(api, dry_run=True) == (1, 1, 1)

    await api.apply(rules={"fold": {"event": "fold"} | DIGEST})
    await api.emit_all([{"type": "fold", "to": "ada"}] * 3)
    await stepper.settle()
    stepper.skip(minutes=2)
    await stepper.settle()
    assert await cancel(api, type="fold") == (3, 3, 0)


async def test_an_announcement_stops_being_live_before_the_sweep(stepper, api):
    await api.apply(categories={"news": {}}, templates={"news": {"title": "News"}})
    news = {"id": "n", "topic": "all", "category": "news", "template": "news"}
    await api.call("POST", "/v1/announcements", news)
    assert await announcements.live_uses(api.db) == [("news", "news")]
    await cancel(api, type="announcement")
    assert await announcements.live_uses(api.db) == []


@pytest.mark.parametrize("large", [False, True])
async def test_no_data_is_kept_for_a_fallback_before_the_sweep(stepper, api, large, monkeypatch):
    monkeypatch.setattr(pending, "LARGE", 1 if large else 100)
    await api.apply(rules={"ping": INBOX})
    await join(api, people(2))
    await api.emit(topic="news")
    await stepper.settle()
    await send(api)
    kept = json.dumps({"fallback": {"kept": 3600}})
    await api.sql("UPDATE deliveries SET status = 'sent', sent_at = now(), extras = :e", e=kept)
    for table in "tallies", "tally_changes":
        await api.sql(f"UPDATE {table} SET status = 'sent' WHERE status = 'delivered'")
    [(seq,)] = await api.sql("SELECT seq FROM events")
    busy = partial(pending.until, seqs=[seq], for_data=True)
    assert await api.db.run(busy)
    await cancel(api)
    assert not await api.db.run(busy)


async def test_a_cancel_holds_while_its_sweep_is_interrupted(stepper, api, monkeypatch):
    monkeypatch.setattr(bulk_cancels, "EVENTS", 2)
    await api.apply(rules={"ping": INBOX})
    early = await api.emit_all([{"type": "ping", "to": each} for each in people(5)])
    await stepper.settle()
    early += [await api.emit(), await api.emit(delay="1d")]
    await cancel(api)
    later = await api.emit()
    await stepper.step("bulk_cancel.normal")
    assert len(await api.deliveries(status="cancelled")) == 2

    await stepper.step("plan.normal")
    await send(api)
    assert [each["event_id"] for each in await api.deliveries(status="delivered")] == [later]
    await stepper.settle()
    assert await statuses(api) == dict.fromkeys(early, "cancelled") | {later: "done"}


@pytest.mark.parametrize(
    ("path", "body"), [("/v1/cancel", {"type": "ping"}), ("/v1/rules/ping/pause", None)]
)
async def test_the_answer_waits_for_a_take_that_knows_nothing_of_it(stepper, api, path, body):
    await api.apply(rules={"ping": INBOX})
    await api.emit()
    await stepper.settle()
    async with api.db.transaction() as tx:
        await send(api, tx)
        request = asyncio.ensure_future(api.call("POST", path, body))
        await eventually(
            lambda: api.sql("SELECT 1 FROM bulk_cancels UNION SELECT 1 FROM paused_rules")
        )
        await api.call("GET", "/v1/status")
        assert not request.done()
    assert (await request).get("already_sent", 1) == 1


async def test_a_cancel_is_forgotten_only_with_its_last_event(stepper, api):
    async def tidy(tx):
        tx.now += stepper.ahead
        await old_tombstones.page(tx, api.runtime, None)

    await api.emit(delay="3000d")
    await cancel(api)
    await cancel(api, type="other")
    await cancel(api, tenant="acme")
    await api.call("PUT", "/v1/tenants/acme", {})
    await api.call("DELETE", "/v1/tenants/acme")
    assert await stepper.count("bulk_cancels") == 2
    stepper.skip(days=40)
    await api.db.run(tidy)
    assert await api.sql("SELECT type FROM bulk_cancels") == [("ping",)]


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"type": "ping", "key": "k"}, "key"),
        ({"type": ""}, "type"),
        ({"key": "k", "dry_run": True}, "dry_run"),
        ({"since": "2027-01-01T00:00:00Z"}, "since"),
        ({"type": "p", "since": "2027-01-02T00:00:00Z", "until": "2027-01-01T00:00:00Z"}, "until"),
    ],
)
async def test_a_muddled_cancel_is_refused(api, body, field):
    answer = await api.http.post("/v1/cancel", json=body)
    assert (answer.status_code, answer.json()["errors"][0]["field"]) == (422, field)


async def test_only_an_admin_stops_things_in_bulk(stepper, api):
    headers = {"Authorization": f"Bearer {await api.create_key('emit', 'read')}"}
    for path in ("/v1/cancel", "/v1/rules/ping/pause", "/v1/rules/ping/resume"):
        answer = await api.http.post(path, json={"type": "ping"}, headers=headers)
        assert answer.status_code == 403
    assert await stepper.count("bulk_cancels") == 0


async def test_held_work_says_why_and_has_no_timer_due(stepper, api, monkeypatch):
    monkeypatch.setattr(pauses, "_PAGE", 2)
    await api.apply(rules={"ping": INBOX, "wait": {"event": "ping"} | WAIT})
    for rule in ("ping", "wait", "ping"):
        await api.call("POST", f"/v1/rules/{rule}/pause")
    await api.emit(id="e", to=people(3))
    await stepper.settle()
    for _ in ("before the take", "after it"):
        held = await api.deliveries(status="scheduled", reason="paused")
        assert [each["detail"] for each in held] == ["Its rule is paused."] * 3
        await send(api)
    assert await stepper.count(DUE) == 0
    timeline = (await api.call("GET", "/v1/explain/e"))["timeline"]
    assert sum("Its rule is paused, so it goes no further." in e["text"] for e in timeline) == 3
    paused = (await api.call("GET", "/v1/status"))["paused_rules"]
    assert [each["name"] for each in paused] == ["ping", "wait"]
    assert [each["paused"] for each in (await api.call("GET", "/v1/runs"))["items"]] == [True] * 3

    await api.call("DELETE", f"/v1/recipients/{people(3)[0]}")
    await api.call("POST", "/v1/rules/ping/resume")
    await stepper.settle()
    await send(api)
    assert len(await api.deliveries(status="delivered")) == 2
    assert await stepper.count("held WHERE NOT is_run") == 0
    await api.call("POST", "/v1/rules/wait/resume")
    assert {each["paused"] for each in (await api.call("GET", "/v1/runs"))["items"]} == {False}


async def test_a_resume_reaches_what_was_being_held_at_that_moment(stepper, api):
    await api.apply(rules={"ping": INBOX})
    await api.call("POST", "/v1/rules/ping/pause")
    await api.emit()
    await stepper.settle()

    async with api.db.transaction() as tx:
        batch = api.runtime.batch(tx)
        write = batch.storage.write

        async def write_after_the_resume(changes):
            await api.call("POST", "/v1/rules/ping/resume")
            await stepper.settle()
            await write(changes)

        batch.storage.write = write_after_the_resume
        await take(batch, LANE, None, [id for (id,) in await api.sql("SELECT id FROM deliveries")])
    assert await stepper.count("held") == 1
    stepper.skip(seconds=2)
    await stepper.settle()
    assert await stepper.count(DUE) == 1


async def test_a_paused_rule_that_leaves_the_config_can_be_resumed(stepper, api):
    answer = await api.http.post("/v1/rules/pign/pause")
    assert answer.status_code == 404
    assert "did you mean 'ping'?" in answer.text
    await api.call("POST", "/v1/rules/ping/pause")
    await api.apply(rules={"ping": None})
    await api.call("POST", "/v1/rules/ping/resume")
    assert await stepper.count("paused_rules") == 0


async def test_neither_is_stored_until_the_upgrade_is_finished(unfinished_url):
    async with running(unfinished_url, roles=["api"]) as api:
        for path in ("/v1/cancel", "/v1/rules/ping/pause"):
            answer = await api.http.post(path, json={"type": "ping"})
            assert (answer.status_code, "migrate --finish" in answer.text) == (409, True)
