import asyncio
import json
import re
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import quote

import pytest
from typer.testing import CliRunner

from tests.support.wait import eventually
from tests.tracking.shop import hasten
from tidings.cli.main import app
from tidings.engine.budget import Budget
from tidings.model.releases import Release
from tidings.model.times import format_instant
from tidings.runtime import live

PING = {"type": "ping", "to": "ada"}
DAILY = {"cron": "0 9 * * *", "event": PING}


async def put(api, id="s", **fields):
    return await api.call("PUT", f"/v1/schedules/{id}", DAILY | fields)


async def emitted(api):
    return [id for (id,) in await api.sql("SELECT id FROM events ORDER BY seq")]


async def days_pass(stepper, first, *days):
    for day in days:
        stepper.go_to(datetime.fromisoformat(first) + timedelta(days=day, seconds=1))
        await stepper.settle()


async def test_a_slot_emits_its_event_on_time(pipeline):
    await put(pipeline, cron="* * * * * *")
    [message, *_] = await pipeline.hooks.wait_for()
    id = message.payload["event_id"]
    event = await pipeline.finished(id)
    assert datetime.fromisoformat(event["accepted_at"]) >= datetime.fromisoformat(id[2:])
    oldest = (await pipeline.call("GET", "/v1/schedules/s"))["recent"][-1]
    assert (oldest["event_id"], oldest["status"]) == (id, "done")


async def test_a_slot_that_no_rule_matches_shows_as_unmatched(stepper, api):
    id = "x" * 255
    first, *rest = (await put(api, id, event=PING | {"type": "unheard"}))["upcoming"]
    await days_pass(stepper, first, 0)
    [slot] = (await api.call("GET", f"/v1/schedules/{id}"))["recent"]
    assert (slot["at"], slot["status"], len(rest)) == (first, "unmatched", 4)
    assert (await api.event(slot["event_id"]))["id"] == f"{id}@{first}"


async def test_putting_it_again_keeps_a_slot_that_is_due_and_waits_for_one_in_flight(stepper, api):
    first, second, *_ = (await put(api))["upcoming"]
    await api.sql("UPDATE schedules SET next_at = next_at - interval '1 day'")
    await put(api, event=PING | {"data": {"new": True}})
    await stepper.settle()
    before = format_instant(datetime.fromisoformat(first) - timedelta(days=1))
    assert await emitted(api) == [f"s@{before}"]
    stepper.go_to(datetime.fromisoformat(first) + timedelta(seconds=1))
    await stepper.race("schedule.normal", put(api))
    await days_pass(stepper, first, 0, 1)
    assert await emitted(api) == [f"s@{at}" for at in (before, first, second)]


async def test_a_paused_ended_or_deleted_schedule_emits_nothing(stepper, api):
    first, second, *_ = (await put(api, "paused"))["upcoming"]
    assert (await put(api, "once", starts_at=second, ends_at=second))["upcoming"] == [second]
    await put(api, "deleted")
    assert (await api.call("PATCH", "/v1/schedules/paused", {"paused": True}))["upcoming"] == []
    await api.call("DELETE", "/v1/schedules/deleted")
    await days_pass(stepper, first, 0, 1, 2)
    assert await emitted(api) == [f"once@{second}"]
    assert await stepper.count("timers WHERE lane = 'schedule.normal'") == 0
    assert [s["id"] for s in (await api.call("GET", "/v1/schedules"))["items"]] == [
        "once",
        "paused",
    ]
    for method in ("GET", "DELETE"):
        assert (await api.http.request(method, "/v1/schedules/deleted")).status_code == 404


@pytest.mark.parametrize(
    ("overlap", "during", "after"),
    [("allow", [0, 1, 2], []), ("wait", [0], [1]), ("skip", [0], []), ("merge", [0], [2])],
)
async def test_overlap_goes_by_whether_the_last_event_has_work(
    stepper, api, overlap, during, after
):
    slots = (await put(api, overlap=overlap))["upcoming"]
    await days_pass(stepper, slots[0], 0, 1, 2)
    assert await emitted(api) == [f"s@{slots[day]}" for day in during]
    await api.call("POST", "/v1/cancel", {"id": f"s@{slots[0]}"})
    await days_pass(stepper, slots[0], 2.1, 2.2)
    assert await emitted(api) == [f"s@{slots[day]}" for day in during + after]


async def test_schedules_far_behind_catch_up_in_batches_that_keep_to_their_budget(
    stepper, api, monkeypatch
):
    monkeypatch.setattr(live, "Budget", lambda **_: Budget(0))
    for id in "abc":
        await put(api, id, cron="0 * * * *", missed="all")
    stepper.skip(days=100, minutes=30)
    for done in (1, 2, 3):
        await stepper.step("schedule.normal")
        ids = await emitted(api)
        assert (len(ids), len({id[0] for id in ids})) == (5 * done, done)
    owed = await api.sql("SELECT json_array_length(owed) FROM schedules")
    assert owed == [(995,)] * 3


async def test_large_schedules_are_read_a_few_at_a_time(stepper, api):
    for id in "abcdef":
        [first, *_] = (await put(api, id, event=PING | {"data": {"x": "x" * 10**6}}))["upcoming"]
    stepper.go_to(datetime.fromisoformat(first) + timedelta(seconds=1))
    await stepper.step("schedule.normal")
    assert 0 < len(await emitted(api)) <= 4
    await stepper.settle()
    assert len(await emitted(api)) == 6


async def test_a_critical_schedule_fires_while_the_others_are_stuck(stepper, api):
    await api.apply(
        categories={"codes": {"priority": "critical"}},
        rules={"code": {"event": "code", "category": "codes", "steps": [{"send": "webhook"}]}},
    )
    first, second, *_ = (await put(api))["upcoming"]
    await put(api, "urgent", event=PING | {"type": "code"})
    for paused in (True, False):
        await api.call("PATCH", "/v1/schedules/urgent", {"paused": paused})
    await stepper.settle()
    for slot in (first, second):
        stepper.go_to(datetime.fromisoformat(slot) + timedelta(seconds=1))
        await stepper.step("schedule.critical")
    assert await emitted(api) == [f"urgent@{first}", f"urgent@{second}"]

    # The previous release would leave that lane unserved.
    await api.sql("UPDATE tidings_schema SET version_num = '0001'")
    api.runtime.gate.oldest = Release.FIRST
    await put(api, "urgent", event=PING | {"type": "code"})
    assert await stepper.count("timers WHERE lane = 'schedule.critical'") == 0


async def test_a_missed_slot_is_due_at_its_slot_so_it_expires_and_is_retired(pipeline):
    await pipeline.apply(categories={"fresh": {"ttl": "1h"}}, rules={"ping": {"category": "fresh"}})
    # Retention has walked up to the present.
    await eventually(lambda: pipeline.sql("SELECT 1 FROM chores WHERE name = 'events'"))
    await pipeline.sql(
        "UPDATE chores SET cursor = json_build_array(now(), 0) WHERE name = 'events'"
    )
    slot = pipeline.db.clock.now().replace(second=0, microsecond=0) - timedelta(hours=3)
    await put(pipeline, cron=f"{slot.minute} {slot.hour} * * *", timezone="UTC")
    await pipeline.sql("UPDATE schedules SET next_at = :slot", slot=slot)
    await hasten(pipeline, "schedule")
    [expired] = await pipeline.wait_for(status="expired")
    assert datetime.fromisoformat((await pipeline.event(expired["event_id"]))["due_at"]) == slot
    assert pipeline.hooks.attempts == []

    await pipeline.apply(defaults={"retention": "1s"})

    async def retired():
        return not await emitted(pipeline) or await hasten(pipeline, "")

    await eventually(retired)


async def test_sensitive_data_and_secrets_are_neither_stored_in_the_clear_nor_shown(api):
    await api.apply(
        categories={"codes": {"sensitive": True}}, rules={"ping": {"category": "codes"}}
    )
    hook = {"url": "https://example.com/hook", "secrets": [api.hooks.secret]}
    to = [{"id": "ada", "webhook": hook}, {"id": "bob", "address": {"webhook": hook}}]
    shown = await put(api, event=PING | {"to": to, "data": {"code": "x481516"}})
    [(row, sealed)] = await api.sql("SELECT CAST(schedules AS text), sealed FROM schedules")
    for secret in ("x481516", api.hooks.secret):
        assert secret not in json.dumps(shown) + row + sealed.decode("latin-1")


async def test_a_slot_whose_profile_no_longer_fits_is_refused_and_stops_no_other(stepper, api):
    half = "x" * 600_000
    growing = PING | {"to": {"id": "ada", "attributes": {"new": half}}}
    first, second, *_ = (await put(api, event=growing))["upcoming"]
    await put(api, "other")
    await api.call("PUT", "/v1/recipients/ada", {"attributes": {"old": half}})
    await days_pass(stepper, first, 0)
    [slot] = (await api.call("GET", "/v1/schedules/s"))["recent"]
    assert (slot["status"], "1 MiB" in slot["detail"]) == ("refused", True)
    await api.call("PUT", "/v1/recipients/ada", {})
    await days_pass(stepper, first, 1)
    assert set(await emitted(api)) == {f"other@{first}", f"other@{second}", f"s@{second}"}


async def test_a_wrong_schedule_is_refused_by_name(api):
    for fields, field, says in [
        ({"cron": "0 0 30 2 *"}, "cron", "never"),
        ({"cron": "daily"}, "cron", "five fields"),
        ({"timezone": "Berlin"}, "timezone", "Europe/Berlin"),
        ({"missed": "some"}, "missed", "once"),
        ({"starts_at": "2030-01-01T09:00"}, "starts_at", "offset"),
        ({"ends_at": "2020-01-01T09:00Z"}, "ends_at", "never fire"),
        ({"starts_at": "2031-01-01T00:00Z", "ends_at": "2030-01-01T00:00Z"}, "ends_at", "before"),
        ({"event": {"type": "ping"}}, "event.to", "recipient"),
        ({"event": PING | {"id": "one"}}, "event.id", "each slot"),
    ]:
        answer = await api.http.put("/v1/schedules/s", json=DAILY | fields)
        [error] = answer.json()["errors"]
        assert (answer.status_code, error["field"]) == (422, field)
        assert says in error["message"]


async def test_the_command_manages_schedules(api, tmp_path):
    async def run(*words):
        env = {"TIDINGS_URL": api.url, "TIDINGS_API_KEY": api.key}
        result = await asyncio.to_thread(CliRunner().invoke, app, ["schedules", *words], env=env)
        assert result.exit_code == 0, result.exception
        return result.output

    (event := tmp_path / "event.json").write_text(json.dumps(PING), encoding="utf-8-sig")
    created = await run("put", "a/b", "0 9 * * MON", str(event), "--timezone", "Asia/Tokyo")
    assert created.count(" 00:00:00Z") == 5
    await run("pause", "a/b")
    assert re.search(r"a/b +0 9 \* \* MON +Asia/Tokyo +ping +paused", await run())
    await run("resume", "a/b")
    assert len(json.loads(await run("show", "a/b", "--json"))["upcoming"]) == 5
    await run("delete", "a/b")
    assert json.loads(await run("list", "--json")) == []


async def test_the_requests_in_the_manual_succeed(api):
    pages = ("scheduling", "stopping", "broadcasts")
    manual = "".join((Path(__file__).parents[2] / f"docs/{each}.md").read_text() for each in pages)
    # An announcement needs a template of the reader's own.
    manual = manual.partition("## Announcements")[0]
    requests = re.findall(r"^(POST|PUT|PATCH) (/\S+)\n(\{.*?\})\n(?=\n|```)", manual, re.M | re.S)
    assert len(requests) == len(re.findall(r"^(?:POST|PUT|PATCH) /", manual, re.M)) > 0
    for method, path, body in requests:
        await api.call(method, quote(path), json.loads(body))
