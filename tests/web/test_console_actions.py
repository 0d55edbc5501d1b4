"""An action reports what it did, in the API and in the console."""

import asyncio
import re
from datetime import UTC, datetime

from tests.support.console import dead_letter, notice, words
from tests.support.inbox import open_shop, outcome
from tests.support.wait import eventually
from tests.tracking.shop import ADA, Shop
from tidings.model.keys import NO_TENANT
from tidings.model.outcomes import ReceiptKind


async def test_a_cancel_or_pause_after_the_end_is_too_late_and_says_what_was_sent(pipeline, admin):
    await pipeline.call("POST", "/v1/topics/news/members", {"add": ["a", "b"]})
    await pipeline.finished(await pipeline.emit(id="over", key="over", topic="news"))
    late = "Too late: it had already finished. Deliveries: 2 delivered."
    assert notice(await admin.post("/events/pause", id="over", paused="true")) == ("warn", late)
    for which in ({"key": "over"}, {"id": "over"}):
        answer = await pipeline.call("POST", "/v1/cancel", which)
        assert answer == {"status": "cancelled", "too_late": late}
    assert notice(await admin.post("/events/cancel", id="over")) == ("warn", late)

    for id in ("a", "b"):
        await pipeline.emit(id=id, key=id, delay="1h")
    for which in [{"id": "a"}, {"key": "b"}, {"key": "unknown"}] * 2:
        assert await pipeline.call("POST", "/v1/cancel", which) == {"status": "cancelled"}
    assert notice(await admin.post("/events/cancel", id="a"))[0] == "good"


async def test_the_same_form_twice_acts_once_and_succeeds(pipeline, admin):
    dead = await dead_letter(pipeline)
    schedule = {"cron": "0 9 * * *", "event": {"type": "ping", "to": "ada"}}
    await pipeline.call("PUT", "/v1/schedules/daily", schedule)
    await pipeline.call("POST", "/v1/suppressions", {"address": "bo@example.com"})
    shown_at = re.search(r'"shown_at" value="(.*?)"', (await admin.get("/dead")).text)[1]
    pipeline.hooks.fail("server_error", times=2)
    for path, form in [
        (f"/deliveries/{dead['id']}/replay", {"shown_at": shown_at}),
        ("/schedules/delete", {"id": "daily"}),
        ("/suppressions/lift", {"address": "bo@example.com", "scope": "all"}),
    ]:
        together = await asyncio.gather(admin.post(path, **form), admin.post(path, **form))
        assert [each.status_code for each in together] == [200, 200], path
        await pipeline.wait_for(status="dead")
        assert notice(await admin.post(path, **form))[0] == "good", path
    assert "Replayed 0" in (await admin.post("/dead/replay", shown_at=shown_at)).text
    assert (await pipeline.delivery())["attempts"] == 2


async def test_the_dead_letters_page_counts_what_its_filters_match(pipeline, admin):
    dead = await dead_letter(pipeline)
    for name in ("reason", "event_id"):
        assert "This replays 1 " in (await admin.get(f"/dead?{name}={dead[name]}")).text
    for other in ("reason=template_error", "event_id=other", "type=other"):
        assert "This replays" not in (await admin.get(f"/dead?{other}")).text


async def test_a_hard_bounce_is_replayed_only_once_its_address_is_corrected(pipeline, admin):
    shop = await Shop.open(pipeline, "sendgrid", "email")
    id = (await shop.send())["id"]
    await shop.report(ReceiptKind.HARD_BOUNCE)
    answer = await pipeline.call("POST", f"/v1/deliveries/{id}/retry")
    assert (answer["status"], answer["reason"]) == ("failed", "bounced")
    assert "address is suppressed" in answer["obstacle"]
    assert notice(await admin.post(f"/deliveries/{id}/replay")) == (
        "warn",
        f"Not replayed. {answer['obstacle']}",
    )
    all_failed = ("POST", "/v1/deliveries/retry", {"status": "failed"})
    assert await pipeline.call(*all_failed) == {"retried": 0, "skipped": 1}

    await pipeline.call("PATCH", f"/v1/recipients/{ADA['id']}", {"email": "new@example.com"})
    assert await pipeline.call(*all_failed) == {"retried": 1, "skipped": 0}
    assert (await pipeline.delivery(status="sent"))["address"] == "new@example.com"


async def test_a_dead_letter_that_cannot_go_says_why_and_can_be_dismissed(pipeline, admin):
    id = (await dead_letter(pipeline))["id"]
    await pipeline.sql("UPDATE events SET sensitive = true, data = NULL")
    assert "cannot be replayed. Its event was sensitive" in words(
        await admin.get(f"/deliveries/{id}")
    )
    assert "By cause" in words(await admin.get("/dead"))
    assert "By cause" not in words(await admin.get("/dead?rule=x"))
    tone, said = notice(await admin.post("/dead/replay"))
    assert (tone, "Left 1: Its event was sensitive" in said) == ("warn", True)

    assert await pipeline.call("POST", "/v1/deliveries/dismiss", {"rule": "x"}) == {"dismissed": 0}
    assert notice(await admin.post("/dead/dismiss")) == ("good", "Dismissed 1 delivery.")
    again = await pipeline.call("POST", f"/v1/deliveries/{id}/dismiss")
    assert (again["status"], again["reason"]) == ("dead", "attempts_exhausted")
    assert [line["dismissed"] for line in again["history"]].count(True) == 1
    assert (await pipeline.call("GET", "/v1/status"))["dead"] == []
    assert "alarming" not in (await admin.get("")).text

    await pipeline.sql("UPDATE events SET sensitive = false")
    await pipeline.call("POST", f"/v1/deliveries/{id}/retry")
    await pipeline.wait_for(status="delivered")
    assert (await pipeline.http.post(f"/v1/deliveries/{id}/dismiss")).status_code == 409


async def test_lifting_an_unsubscribe_names_the_preference_that_still_blocks(pipeline, admin):
    await open_shop(pipeline)
    await pipeline.http.post(
        pipeline.runtime.links.unsubscribe("orders", "ada", "ada@example.com", NO_TENANT)
    )
    assert "Look up its address to lift it" in words(await admin.get("/suppressions"))
    assert "/suppressions/lift" in (await admin.get("/suppressions?address=ada@example.com")).text
    lift = {"address": "ada@example.com", "scope": "category:orders"}
    tone, said = notice(await admin.post("/suppressions/lift", **lift))
    assert (tone, "ada has turned off orders in their preferences" in said) == ("warn", True)
    assert await outcome(pipeline, "order") == ("skipped", "opted_out")


async def test_a_suppression_that_would_block_nothing_is_questioned(pipeline, admin):
    await open_shop(pipeline)
    doubtful = [
        ("ada", "all", "ada is a recipient's id, not an address. Suppress ada@example.com or"),
        ("u011", "all", "nothing was sent to it"),
        ("example.com", "all", "never a domain"),
        ("@example.com", "all", "never a domain"),
        ("*@example.com", "all", "never a domain or a pattern"),
        ("bo@example.com", "category:security", "security is mandatory"),
    ]
    for address, scope, said in doubtful:
        refused = await admin.post("/suppressions", address=address, scope=scope)
        assert (refused.status_code, said in words(refused)) == (422, True), address
    assert (await pipeline.call("GET", "/v1/suppressions"))["items"] == []
    assert notice(await admin.post("/suppressions", address="u011", anyway="yes"))[0] == "warn"
    for address, scope, said in doubtful:
        given = {"address": address, "scope": scope}
        assert said in (await pipeline.call("POST", "/v1/suppressions", given))["warning"]

    for typed in ("Ada ada@example.com", "Ada King ada@example.com", "Ada <ada@example.com>"):
        added = await pipeline.call("POST", "/v1/suppressions", {"address": typed})
        assert (added["address"], added["warning"]) == ("ada@example.com", None)
    assert await outcome(pipeline, "order") == ("skipped", "suppressed")

    first = await pipeline.call("GET", "/v1/suppressions", limit=3)
    rest = await pipeline.call("GET", "/v1/suppressions", cursor=first["next"])
    assert [each["address"] for each in first["items"] + rest["items"]] == [
        *("ada@example.com", "bo@example.com", "*@example.com", "@example.com", "example.com"),
        *("ada", "u011"),
    ]


async def test_a_broadcast_that_falls_short_or_waits_for_local_time_says_so(pipeline, admin):
    await pipeline.call("POST", "/v1/topics/news/members", {"add": ["a", "b", "c"]})
    expiry = pipeline.db.clock.now().timestamp() + 1
    cut = {"rate": "1/h", "expires_at": datetime.fromtimestamp(expiry, UTC).isoformat()}
    await pipeline.emit(id="cut", topic="news", **cut)
    await pipeline.emit(id="void", topic="nobody")
    await pipeline.emit(id="local", topic="news", send_at_local="2035-01-05T09:00")
    for id, shortfall, said in [
        ("cut", "expired", "This broadcast expired before its end."),
        ("void", "empty", "the topic nobody had nobody to send to"),
    ]:
        assert (await pipeline.finished(id))["shortfall"] == shortfall
        assert said in (await pipeline.call("GET", f"/v1/explain/{id}"))["summary"]

    async def listed():
        page = await admin.get("/broadcasts")
        return "2035-01-05 09:00, local time at the earliest in " in words(page) and page.text

    page = await eventually(listed)
    assert re.findall(r'"badge (\w+)">([a-z]+)<', page) == [
        *[("info", "scheduled"), ("warn", "empty"), ("warn", "expired")]
    ]
    [local] = (await pipeline.call("GET", "/v1/events", status="scheduled"))["items"]
    assert local["due_at"] == "2035-01-04T19:00:00Z"
