import copy
from pathlib import Path

import pytest

from tests.support.pipeline import running
from tests.support.stepping import Stepper, people
from tests.support.wait import eventually
from tidings.config import additions
from tidings.config.loader import load
from tidings.db.gate import UpgradeUnfinished
from tidings.db.migrate import upgrade
from tidings.engine.budget import Budget
from tidings.model.releases import LATEST, Release
from tidings.runtime import live

ROOT = Path(__file__).parents[2]
CONFIG = """\
defaults: {quiet_hours: {start: "22:00", end: "08:00", days: [Monday, tue]}}
categories:
  news: {cap: {max: 1, per: 1h, over: skip}, ttl: }
providers:
  hooks: {type: webhook, url: "https://example.com", secret: "${SECRET}", timeout: 5s}
channels:
  webhook: {providers: hooks}
rules:
  ping: {event: ping, when: data.a | abs, steps: [{send: [inbox, webhook], when: not seen}]}
templates:
  ping: {title: "{{ data.upper }} upper", body: "{{ count | money('EUR') }}"}
"""
FILES = {"tidings.yaml": CONFIG, "note.txt": "{{ 'a' | trim }} {% broken"}


@pytest.fixture
def previous(monkeypatch):
    """The previous release's schema, for a test to take something out of."""
    schema = copy.deepcopy(additions._snapshot(Release.FIRST))
    monkeypatch.setattr(additions, "_snapshot", lambda _: schema)
    return schema


def found(files=FILES, oldest=Release.FIRST):
    return list(additions.additions(files, load(files), oldest))


def test_what_the_previous_release_knew_is_no_addition():
    assert found() == []


def test_a_new_section_or_key_is_found_even_if_it_is_left_empty(previous):
    del previous["properties"]["defaults"]
    del previous["$defs"]["Category"]["properties"]["ttl"]
    del previous["$defs"]["WebhookSpec"]["properties"]["timeout"]
    del previous["$defs"]["Step"]["properties"]["when"]
    assert found() == [
        "`defaults` at tidings.yaml:1",
        "`categories.news.ttl` at tidings.yaml:3",
        "`rules.ping.steps[0].when` at tidings.yaml:9",
        "`providers.hooks.timeout` at tidings.yaml:5",
    ]


def test_a_new_choice_channel_or_provider_type_is_found(previous):
    previous["$defs"]["Cap"]["properties"]["over"]["enum"].remove("skip")
    previous["$defs"]["Channel"]["enum"].remove("webhook")
    previous["properties"]["channels"]["propertyNames"]["enum"].remove("webhook")
    cases = previous["properties"]["providers"]["additionalProperties"]["allOf"]
    cases[:] = [case for case in cases if "WebhookSpec" not in case["then"]["$ref"]]
    assert found() == [
        "`skip` for `categories.news.cap.over` at tidings.yaml:3",
        "`channels.webhook` at tidings.yaml:7",
        "`webhook` for `rules.ping.steps[0].send[1]` at tidings.yaml:9",
        "`webhook` for `providers.hooks.type` at tidings.yaml:5",
    ]


def test_an_old_key_with_a_new_shape_is_found(previous):
    previous["$defs"]["Category"]["properties"]["cap"] = {"type": "integer"}
    previous["$defs"]["Step"]["properties"]["send"] = {"$ref": "#/$defs/Channel"}
    assert found() == [
        "A mapping for `categories.news.cap` at tidings.yaml:3",
        "A list for `rules.ping.steps[0].send` at tidings.yaml:9",
    ]


def test_a_new_filter_or_variable_is_found_but_not_as_a_word_or_attribute(previous):
    previous["names"] = {*previous["names"]} - {"upper", "money", "count", "trim", "abs", "seen"}
    assert found() == [
        "`trim` in note.txt",
        "`count` at tidings.yaml:11",
        "`money` at tidings.yaml:11",
        "`abs` in the rule ping",
        "`seen` in the rule ping",
    ]


async def test_an_addition_is_refused_until_the_upgrade_is_finished(unfinished_url, previous):
    del previous["$defs"]["Category"]["properties"]["ttl"]
    async with running(unfinished_url, roles=["api"]) as api:
        worker = await api.process(["worker"])
        files = api.config_files(categories={"codes": {"ttl": "5m"}})
        for dry_run in (True, False):
            answer = await api.http.put("/v1/config", json={"files": files, "dry_run": dry_run})
            assert answer.status_code == 409
            assert "`categories.codes.ttl`" in answer.json()["detail"]
            assert "`tidings migrate --finish`" in answer.json()["detail"]
        answer = await api.http.post("/v1/announcements", json={"topic": "all", "template": "ping"})
        assert (answer.status_code, "migrate --finish" in answer.text) == (409, True)
        answer = await api.http.put("/v1/templates/ping", json={"title": "Pong"})
        assert (answer.status_code, "migrate --finish" in answer.text) == (409, True)
        status = await api.call("GET", "/v1/status")
        assert (status["upgrade_finished"], status["config_version"]) == (False, 1)
        assert not await upgrade(unfinished_url)
        assert worker.runtime.gate.oldest is Release.FIRST

        assert await upgrade(unfinished_url, finish=True)
        assert (await api.call("PUT", "/v1/config", {"files": files}))["applied"]
        assert (await api.call("GET", "/v1/status"))["upgrade_finished"]
        await eventually(lambda: worker.runtime.gate.allows(LATEST))


async def test_no_event_is_left_half_planned_until_the_upgrade_is_finished(
    unfinished_url, monkeypatch
):
    monkeypatch.setattr(live, "Budget", lambda **_: Budget(0))
    async with running(unfinished_url, roles=["api"], lease=30) as api:
        id = await api.emit(to=people(5))
        await Stepper(api).step("plan.normal")
        assert (await api.event(id))["counts"] == {"queued": 5}


@pytest.mark.parametrize(
    ("at", "html", "expected"),
    [
        (" 0  9 * * mon-fri", "@media a{ #b{c:d}}{# e #}", []),
        ("@daily", "Hi", ["`@daily` for `rules.r.steps[0].digest.at` at c.yaml:1"]),
        ("0 9 * * *", "@media a{#b{c:d}}", ["CSS with `{#` in r.html"]),
        ("0 9 * * *", "{{ message.direction }}", ["`message.direction` in r.html"]),
        ("0 9 * * *", "{{ action_url('acked') }}", ["`action_url` in r.html"]),
    ],
)
def test_a_new_spelling_under_an_old_key_is_an_addition(at, html, expected):
    config = (
        f"rules: {{r: {{event: e, steps: [{{digest: {{at: '{at}'}}}}, {{send: email}}]}}}}\n"
        "templates: {r: {email: {html_file: r.html}}}"
    )
    assert found({"c.yaml": config, "r.html": html}) == expected
    assert found({"c.yaml": config, "r.html": html}, Release.SECOND) == []


PING = {"id": "e", "type": "ping", "to": "ada"}
ACMES = PING | {"tenant": "acme"}
BLOCK = {"address": "ada@example.com", "tenant": "acme"}
OWN = {"own": {"type": "slack", "per_tenant": ["token"]}}
ADAS = "/v1/recipients/ada"
# In an order in which each succeeds, once the gate is open.
ENTRANCES = [
    ("POST", "/v1/events", ACMES),
    ("PUT", "/v1/tenants/acme", {"name": "Acme"}),
    ("PATCH", "/v1/tenants/acme", {"weight": 2}),
    ("POST", "/v1/tenants/acme/pause", None),
    ("POST", "/v1/tenants/acme/resume", None),
    ("PUT", "/v1/config", {"defaults": {"tenant": {"weight": 2}}}),
    ("PUT", "/v1/config", {"templates": {"ping": {"body": "{{ tenant.name }}"}}}),
    ("PUT", "/v1/config", {"rules": {"ping": {"when": "tenant.id == 'acme'"}}}),
    ("PUT", "/v1/config", {"providers": OWN, "channels": {"chat": {"providers": ["own"]}}}),
    ("PUT", "/v1/tenants/acme/providers/own", {"token": "xoxb-1"}),
    ("PUT", f"{ADAS}?tenant=acme", {"name": "Ada"}),
    ("PATCH", f"{ADAS}?tenant=acme", {"name": "Ada"}),
    ("POST", f"{ADAS}/devices?tenant=acme", {"provider": "expo", "token": "t"}),
    ("PUT", f"{ADAS}/preferences?tenant=acme", {"channels": {"sms": False}}),
    ("PATCH", f"{ADAS}/preferences?tenant=acme", {"channels": {"sms": False}}),
    ("POST", "/v1/recipients/batch?tenant=acme", {"recipients": [{"id": "ada"}]}),
    ("POST", f"{ADAS}/token", {"tenant": "acme"}),
    ("POST", f"{ADAS}/token", {"tenant": "*"}),
    ("PUT", "/v1/schedules/s", {"cron": "0 9 * * *", "event": ACMES | {"id": None}}),
    ("PATCH", f"{ADAS}/preferences", {"channels": {"sms": True}, "consent": {"source": "form"}}),
    ("POST", "/v1/events", {"type": "ping", "key": "k"}),
    ("POST", "/v1/events", {"type": "ping", "to": "ada", "actor": "bob"}),
    ("POST", "/v1/events", {"type": "ping", "to": "ada", "tags": ["t"]}),
    ("POST", "/v1/events", {"type": "ping", "to": "ada", "topic": "t"}),
    ("POST", "/v1/events", {"type": "ping", "topic": ["t"]}),
    ("PATCH", f"{ADAS}/preferences", {"muted": {"t": True}}),
    ("PUT", "/v1/schedules/s", {"cron": "0 9 * * *", "event": {"type": "ping", "key": "k"}}),
    ("POST", "/v1/suppressions", BLOCK),
    ("POST", "/v1/suppressions/batch", {"suppressions": [BLOCK]}),
    ("POST", "/v1/cancel", {"key": "k", "tenant": "acme"}),
    ("POST", "/v1/cancel", {"key": "k", "retract": True}),
    ("POST", f"{ADAS}/inbox/mark", {"all": True, "as": "read", "tenant": "acme"}),
    ("DELETE", f"{ADAS}?tenant=acme", None),
    ("DELETE", "/v1/tenants/acme", None),
]


async def test_no_tenant_gets_in_until_the_upgrade_is_finished(unfinished_url):
    async with running(unfinished_url, roles=["api"]) as api:

        def ask(method, path, body):
            body = {"files": api.config_files(**body)} if path == "/v1/config" else body
            return api.http.request(method, path, json=body)

        for entrance in ENTRANCES:
            answer = await ask(*entrance)
            assert answer.status_code == 409, entrance
            assert "`tidings migrate --finish`" in answer.json()["detail"], entrance
        for table in ("events", "tenants", "members", "schedules", "suppressions", "timers"):
            assert await api.sql(f"SELECT 1 FROM {table}") == []

        assert await upgrade(unfinished_url, finish=True)
        for entrance in ENTRANCES:
            assert (await ask(*entrance)).is_success, entrance


async def test_all_that_the_second_release_had_goes_on_during_an_upgrade_from_it(second_url):
    async with running(second_url, roles=["api"]) as api:
        for method, path, body in ENTRANCES:
            body = {"files": api.config_files(**body)} if path == "/v1/config" else body
            assert (await api.http.request(method, path, json=body)).is_success, (path, body)
        assert not (await api.call("GET", "/v1/status"))["upgrade_finished"]
        with pytest.raises(UpgradeUnfinished):
            await api.runtime.gate.require("News", Release.THIRD)

        assert await upgrade(second_url, finish=True)
        await api.runtime.gate.require("News", Release.THIRD)
        assert (await api.call("GET", "/v1/status"))["upgrade_finished"]


async def test_a_cloud_event_loses_a_tenant_that_cannot_be_read_and_is_accepted(unfinished_url):
    async with running(unfinished_url, roles=["api"]) as api:

        async def stored_with(*tenants):
            known = len(await api.sql("SELECT 1 FROM events"))
            cloud = PING | {"specversion": "1.0", "source": "/app"}
            events = [cloud | {"id": f"e{n}", "tenant": t} for n, t in enumerate(tenants, known)]
            headers = {"content-type": "application/cloudevents-batch+json"}
            answer = await api.http.post("/v1/events", json=events, headers=headers)
            assert answer.status_code == 202, answer.text
            return [t for (t,) in await api.sql("SELECT tenant FROM events ORDER BY seq")][known:]

        odd = ["", "*", " acme", "a" * 256, True, {"id": "acme"}]
        assert await stored_with("acme", *odd) == [""] * 7
        assert await upgrade(unfinished_url, finish=True)
        await api.runtime.reload()
        assert await stored_with("acme", 7, *odd) == ["acme", "7", *[""] * 6]
