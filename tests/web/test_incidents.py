"""Finding who got a message, and rules in shadow as their config changes."""

import pytest

from tests.support.console import dead_letter, words
from tests.support.wait import eventually
from tidings.queries import audiences


async def ids(pipeline, **filters):
    return {each["event_id"] for each in await pipeline.deliveries(**filters)}


async def test_deliveries_are_found_by_type_provider_and_what_became_of_them(pipeline):
    await dead_letter(pipeline, id="dead")
    await pipeline.apply(rules={"note": {"event": "note", "steps": [{"send": "inbox"}]}})
    for type in ("ping", "note"):
        await pipeline.finished(await pipeline.emit(type, id=type))
    await pipeline.call("POST", "/v1/rules/ping/pause")
    await pipeline.wait_for(event_id=await pipeline.emit(id="held"))

    assert await ids(pipeline, type="note") == {"note"}
    assert await ids(pipeline, type="note", event_id="ping") == set()
    assert await ids(pipeline, provider="hooks") == {"dead", "ping"}
    assert await ids(pipeline, sent=True) == {"ping", "note"}
    assert await ids(pipeline, sent=False) == {"dead", "held"}
    assert await ids(pipeline, status="dead, scheduled") == {"dead", "held"}
    assert await ids(pipeline, status="delivered,dead", type="ping") == {"dead", "ping"}
    refusal = await pipeline.http.get("/v1/deliveries?status=sent,deliverd")
    assert "did you mean 'delivered'?" in refusal.json()["detail"]

    for status, code in [(["dead", "failed"], 200), ("dead,sent", 422), ([], 422)]:
        body = {"status": status, "dry_run": True}
        assert (await pipeline.http.post("/v1/deliveries/retry", json=body)).status_code == code
    assert await ids(pipeline, status="dead") == {"dead"}


async def test_a_topic_takes_each_recipient_of_the_matching_deliveries_once(pipeline, monkeypatch):
    monkeypatch.setattr(audiences, "_PAGE", 2)
    bare = {"email": "eve@example.com"}
    await pipeline.finished(await pipeline.emit(to=["ada", "bob", "cy", bare]))
    await pipeline.finished(await pipeline.emit(to=["ada", "dee"], tenant="acme"))
    path, wanted = "/v1/topics/told/members", {"type": "ping", "sent": True}

    answer = await pipeline.call("POST", path, {"from_deliveries": wanted | {"tenant": "acme"}})
    assert answer == {"added": 2, "removed": 0, "left_out": 0}
    answer = await pipeline.call("POST", path, {"from_deliveries": wanted, "remove": "cy"})
    assert answer == {"added": 2, "removed": 1, "left_out": 1}
    assert (await pipeline.call("GET", path))["items"] == ["ada", "bob", "dee"]

    assert (await pipeline.http.post(path, json={"from_deliveries": {}})).status_code == 422
    blind = {"Authorization": f"Bearer {await pipeline.create_key('emit')}"}
    answer = await pipeline.http.post(path, json={"from_deliveries": wanted}, headers=blind)
    assert answer.status_code == 403


@pytest.mark.parametrize("began_in_shadow", [True, False])
async def test_work_that_meets_a_change_of_shadow_is_not_sent(pipeline, began_in_shadow):
    step = {"send_first": ["webhook", "inbox"], "fallback_after": "1h"}
    await pipeline.apply(rules={"ping": {"shadow": began_in_shadow, "steps": [step]}})
    await pipeline.call("POST", "/v1/rules/ping/pause")
    await pipeline.wait_for(event_id=(id := await pipeline.emit()))
    await pipeline.apply(rules={"ping": {"shadow": not began_in_shadow, "steps": [step]}})
    await pipeline.call("POST", "/v1/rules/ping/resume")

    assert (await pipeline.finished(id))["counts"] == {"skipped": 1}
    delivery = await pipeline.delivery(reason="shadow")
    assert (delivery["content"]["body"], delivery["attempts"]) == ("Hello ada", 0)


async def test_a_digest_holds_no_event_from_the_shadow(pipeline):
    steps = [{"digest": {"window": "1h", "max": 2}}, {"send": "inbox"}]
    await pipeline.apply(rules={"ping": {"shadow": True, "steps": steps}})
    await pipeline.emit()
    await eventually(lambda: pipeline.sql("SELECT 1 FROM runs"))
    await pipeline.apply(rules={"ping": {"steps": steps}})
    await pipeline.emit()
    last = await pipeline.emit()
    assert (await pipeline.delivery(status="delivered"))["event_id"] == last


async def test_sensitive_content_is_not_kept_in_shadow(pipeline):
    rule = {"shadow": True, "category": "secret"}
    await pipeline.apply(rules={"ping": rule}, categories={"secret": {"sensitive": True}})
    await pipeline.wait_for(event_id=await pipeline.emit(), reason="shadow")
    assert await pipeline.sql("SELECT 1 FROM contents") == []


async def test_the_console_names_a_time_that_it_cannot_read(admin):
    answer = await admin.get("/events/cancel-by-type", type="ping", since="last night")
    assert answer.status_code == 422
    assert "since: write an RFC 3339 time" in words(answer)
