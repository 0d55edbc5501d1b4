import re
from html import unescape
from uuid import UUID

import httpx
import pytest

from tests.support.console import LISTS, at, dead_letter, signed_in
from tests.support.inbox import ADA, open_shop
from tests.support.pipeline import running
from tests.support.wait import eventually
from tidings.dev.server import free_port
from tidings.model.keys import NO_TENANT, Member
from tidings.store import api_keys
from tidings.web import console
from tidings.web.console import charts, formats

HARMLESS = ("/sign-in", "/sign-out", "/template", "/template/html")


def routes(method):
    for name in dir(console):
        for route in getattr(getattr(getattr(console, name), "router", None), "routes", ()):
            if method in route.methods:
                yield route.path.removeprefix("/console")


async def test_only_a_live_read_or_admin_key_signs_in(pipeline):
    async with httpx.AsyncClient(base_url=pipeline.url) as http:
        for path in set(routes("GET")) - {"/sign-in", "/enter/{token}", "/sso", "/sso/callback"}:
            assert (await http.get(at(path))).headers["location"].startswith(at("/sign-in"))
        for key, why in [("", "unknown"), (await pipeline.create_key("emit"), "can only emit")]:
            answer = await http.post(at("/sign-in"), data={"key": key})
            assert (answer.status_code, why in answer.text, dict(http.cookies)) == (403, True, {})
        for pasted in (" {}\n", "Bearer {}", 'export TIDINGS_API_KEY="{}"'):
            form = {"key": pasted.format(pipeline.key), "to": "https://example.com/"}
            answer = await http.post(at("/sign-in"), data=form)
            assert answer.headers["location"] == "/console"
        assert "HttpOnly" in answer.headers["set-cookie"]
        assert (await http.get(at(""))).status_code == 200

        id = pipeline.key.split("_")[1]
        link = pipeline.runtime.links.console(id)
        assert (await http.get(link)).headers["location"] == "/console"
        assert (await http.get(link[:-4])).status_code == 403
        await pipeline.db.run(lambda tx: api_keys.revoke(tx, id))
        assert (await http.get(at(""))).status_code == 303
        assert (await http.get(link)).status_code == 403


async def test_signing_out_ends_that_session_for_every_copy_of_its_cookie(pipeline, admin):
    async with signed_in(pipeline) as leaving:
        copy = dict(leaving.http.cookies)
        await leaving.post("/sign-out")
    async with httpx.AsyncClient(base_url=pipeline.url, cookies=copy) as http:
        assert (await http.get(at(""))).headers["location"] == at("/sign-in")
    assert "Overview" in (await admin.get("")).text


async def test_no_read_key_and_no_other_site_changes_anything(pipeline, admin):
    dead = await dead_letter(pipeline, id="hooks")
    form = {"name": "hooks", "id": "hooks", "paused": "true", "address": "a@example.com"}
    changing = [p.replace("{id}", dead["id"]) for p in routes("POST") if p not in HARMLESS]
    assert len(changing) >= 10
    async with signed_in(pipeline, await pipeline.create_key("read", "emit")) as reader:
        for path in changing:
            answers = [
                await reader.post(path, **form),
                await admin.post(path, token=reader.token, **form),
                await admin.post(path, {"Sec-Fetch-Site": "same-site"}, **form),
                await admin.post(path, {"Origin": "https://example.com"}, **form),
            ]
            assert [each.status_code for each in answers] == [403] * 4, path
    assert (await pipeline.delivery())["status"] == "dead"
    assert not await pipeline.sql("SELECT 1 FROM provider_states WHERE paused")
    assert not await pipeline.sql("SELECT 1 FROM suppressions")


async def test_the_overview_shows_a_providers_spend_even_below_a_cent(pipeline, admin):
    await pipeline.apply(providers={"hooks": {"price": {"default": 0.0012}}})
    await pipeline.finished(await pipeline.emit(to=["ada", "bo"]))
    assert ">0.0024<" in (await admin.get("")).text


async def test_an_events_deliveries_come_a_page_at_a_time(pipeline, admin):
    await pipeline.finished(await pipeline.emit(id="many", to=[f"u{n}" for n in range(60)]))
    await pipeline.finished(await pipeline.emit())
    first = (await admin.get("/deliveries", event_id="many")).text
    second = (await admin.http.get(unescape(re.search(r'"(\S+)">Next page', first)[1]))).text
    shown = re.findall(r'/deliveries/([\w-]{36})"', first + second)
    assert shown == sorted(set(shown), reverse=True)
    assert len(shown) == 60


async def test_a_cause_replays_only_its_own_dead_letters(pipeline, admin):
    await dead_letter(pipeline)
    assert "Replayed 0" in (await admin.post("/dead/replay", reason="template_error")).text
    assert "Replayed 1" in (await admin.post("/dead/replay", reason="attempts_exhausted")).text
    delivered = await pipeline.delivery(status="delivered")
    again = await admin.post(f"/deliveries/{delivered['id']}/replay")
    assert (again.status_code, "This delivery is delivered" in again.text) == (409, True)


async def test_broadcasts_schedules_channels_and_suppressions_are_steered(pipeline, admin):
    await pipeline.call("POST", "/v1/topics/news/members", {"add": ["a", "b", "c"]})
    await pipeline.emit(id="..", topic="news", rate="1/h")
    await pipeline.wait_for(status="delivered")
    assert "1 of 3 reached" in (await admin.get("/broadcasts")).text
    for path, status in [("/events/pause", "paused"), ("/events/cancel", "cancelled")]:
        await admin.post(path, id="..", paused="true")
        assert [e["status"] for e in (await pipeline.call("GET", "/v1/events"))["items"]] == [
            status
        ]

    schedule = {"cron": "0 9 * * *", "event": {"type": "ping", "to": "ada"}}
    await pipeline.call("PUT", "/v1/schedules/daily", schedule)
    await admin.post("/schedules/pause", id="daily", paused="true")
    assert (await pipeline.call("GET", "/v1/schedules/daily"))["paused"]
    await admin.post("/schedules/delete", id="daily")
    assert (await pipeline.call("GET", "/v1/schedules"))["items"] == []

    await admin.post("/channels/pause", name="webhook", paused="true")
    await eventually(lambda: pipeline.sees_paused("webhook"))

    refused = await admin.post("/suppressions", address="bo@", detail="asked by phone")
    assert (refused.status_code, "asked by phone" in refused.text) == (422, True)
    await admin.post("/suppressions", address=" Bo@Example.com", scope="all")
    assert len((await pipeline.call("GET", "/v1/suppressions"))["items"]) == 1
    await admin.post("/suppressions/lift", address="bo@example.com", scope="all")
    assert (await pipeline.call("GET", "/v1/suppressions"))["items"] == []

    audited = await pipeline.sql("SELECT action FROM audit WHERE outcome = 'done'")
    assert {action for (action,) in audited} >= {
        *("change_event", "cancel", "change_schedule", "delete_schedule", "pause_channel"),
        *("add_suppression", "remove_suppression"),
    }


async def test_search_finds_each_kind_by_its_start(pipeline, admin):
    ada = {"id": "u_1", "name": "Ada", "email": "ada+x@example.com", "phone": "+12025550143"}
    await pipeline.emit(to=ada, id="ship-1", key="order-1")
    await pipeline.emit(to="unstored", id="other", key="order-1")
    delivery = await pipeline.delivery(event_id="ship-1", status="delivered")
    for typed, expected in [
        *((each, [("recipient", "u_1")]) for each in ("u_", " aD", "ADA+", "(202) 555-0143")),
        ("+1 202", [("recipient", "u_1")]),
        ("uns", [("recipient", "unstored")]),
        ("ship", [("event", "ship-1")]),
        ("order", [("key", "order-1")]),
        (delivery["address"][:9].upper(), [("address", delivery["address"])]),
        (delivery["id"], [("delivery", delivery["id"])]),
        ("%", []),
        ("", []),
    ]:
        found = (await admin.get("/suggestions", q=typed)).json()
        assert [(each["kind"], each["id"]) for each in found] == expected, typed
        for each in found:
            assert (await admin.http.get(each["url"])).status_code == 200


async def test_secrets_and_sensitive_data_are_on_no_page(pipeline, admin):
    await pipeline.apply(
        categories={"security": {"sensitive": True}},
        rules={"ping": {"category": "security", "steps": [{"send": ["webhook", "inbox"]}]}},
        templates={"ping": {"body": "{{ data.code }}"}},
    )
    await pipeline.finished(await pipeline.emit(id="code", data={"code": "swordfish"}))
    paths = [at("/event", id="code"), at("/recipient", id="ada"), at("/template", name="ping")]
    paths += [at(f"/deliveries/{each['id']}") for each in await pipeline.wait_for(2)]
    for path in (*paths, *map(at, LISTS)):
        answer = await admin.http.get(path)
        assert answer.status_code == 200
        assert "swordfish" not in answer.text
        assert pipeline.hooks.config()["secret"] not in answer.text


async def test_a_bad_link_gets_a_page_that_says_what_is_wrong(admin):
    for path, status, said in [
        ("/nowhere", 404, "no such page"),
        ("/event?id=x", 404, "There is no event"),
        ("/event", 422, "id: this is required"),
        ("/deliveries/x", 404, "There is no delivery"),
        ("/recipient?id=x", 404, "There is no recipient"),
        ("/template?name=pnig", 404, "did you mean"),
        ("/deliveries?status=lost", 422, "status"),
        ("/events?cursor=x", 422, "cursor"),
        ("/config?version=99999999999", 422, "version"),
        ("?range=1y", 422, "range"),
    ]:
        answer = await admin.get(path)
        assert (answer.status_code, said in answer.text) == (status, True), path
        assert "default-src 'none'" in answer.headers["content-security-policy"]
    assert (await admin.get("/events", path="x", self="y")).status_code == 200


async def test_every_link_and_cookie_keeps_a_proxys_prefix(migrated_url):
    async with running(migrated_url, roles=["api"]) as pipeline:
        port = free_port()
        await pipeline.process(["api"], port, public_url="https://example.com/notify")
        async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}") as http:
            answer = await http.post(at("/sign-in"), data={"key": pipeline.key, "to": "/dead"})
            cookie, *attributes = answer.headers["set-cookie"].split("; ")
            assert answer.headers["location"] == "/notify/console/dead"
            assert {"Path=/notify/console", "Secure"} <= set(attributes)
            for path in LISTS:
                html = (await http.get(at(path), headers={"Cookie": cookie})).text
                urls = re.findall(r'(?:href|src|action|data-suggestions)="([^#"]+)"', html)
                assert {url.split("/")[1] for url in urls} == {"notify"}


@pytest.mark.parametrize(
    ("highest", "top"), [(0, "4"), (5, "8"), (41, "60"), (400, "400"), (1_100_000, "1.2M")]
)
def test_a_chart_has_room_for_its_tallest_stack_on_round_numbers(highest, top):
    chart = charts.bars({"email": [highest - highest // 2], "sms": [highest // 2]}, formats.short)
    assert chart.scale[0] == top


def test_a_period_without_attempts_breaks_the_line():
    chart = charts.lines({"email": [0.4, 0.2, None, 0.1]}, formats.seconds)
    assert chart.paths == {"email": "M12.50 0.00L37.50 50.00M87.50 75.00"}
    assert chart.dots == {"email": "M87.50 75.00h0"}
    assert chart.scale == ["400 ms", "300 ms", "200 ms", "100 ms", "0"]


@pytest.mark.parametrize("scope", ["read", "admin"])
async def test_only_an_admin_sees_links_that_act_for_a_recipient(pipeline, scope):
    body = "{{ unsubscribe_url }} https://example.com/?next={{ preferences_url | urlencode }}"
    await open_shop(
        pipeline,
        rules={
            "order": {"event": "o", "category": "orders", "steps": [{"send": ["email", "inbox"]}]}
        },
        templates={"order": {"title": "Hello", "body": body}},
    )
    await pipeline.finished(await pipeline.emit("o", id="e"))
    id = (await pipeline.delivery(channel="email"))["id"]
    links = pipeline.runtime.links
    urls = [
        links.unsubscribe("orders", "ada", ADA["email"], NO_TENANT, delivery=UUID(id)),
        links.preferences(Member(NO_TENANT, "ada")),
    ]
    key = await pipeline.create_key(scope)
    async with signed_in(pipeline, key) as operator:
        for path in (
            *(f"/v1/deliveries/{id}", "/v1/recipients/ada/export", at(f"/deliveries/{id}")),
            *(at(f"/deliveries/{id}/html"), at("/event", id="e"), at("/recipient", id="ada")),
        ):
            answer = await operator.http.get(path, headers={"Authorization": f"Bearer {key}"})
            shown = {url.rpartition("/")[2] in answer.raise_for_status().text for url in urls}
            assert shown == {scope == "admin"}, path


async def test_links_to_an_event_name_its_source(pipeline, admin):
    event = {"specversion": "1.0", "id": "1", "source": "shop", "type": "ping", "to": "bob"}
    await pipeline.finished(await pipeline.emit(id="1"))
    headers = {"Content-Type": "application/cloudevents+json"}
    for each in (event, event | {"id": "2", "type": "other"}):
        assert (await pipeline.http.post("/v1/events", json=each, headers=headers)).is_success

    async def made():
        return (await pipeline.call("GET", "/v1/deliveries", recipient="bob"))["items"]

    [delivery] = await eventually(made)
    assert delivery["event_source"] == "shop"
    [exported] = (await pipeline.call("GET", "/v1/recipients/bob/export"))["deliveries"]
    assert exported["event_source"] == "shop"
    for path, query in [
        (f"/deliveries/{delivery['id']}", {}),
        ("/deliveries", {"recipient": "bob"}),
        ("/recipient", {"id": "bob"}),
        ("/template", {"name": "ping"}),
    ]:
        page = unescape((await admin.get(path, **query)).text)
        assert set(re.findall(r'/event\?id=\d([^"]*)"', page)) == {"&source=shop"}, path
