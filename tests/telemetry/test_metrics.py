import re
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.pipeline import running
from tests.support.wait import eventually
from tidings.db.database import Database
from tidings.dev.server import free_port
from tidings.queries import gauges
from tidings.runtime.live import Runtime

ROOT = Path(__file__).parents[2]
ALERTS = ROOT / "deploy/alerts.yml"
MANUAL = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("operations", "monitoring"))


@pytest.fixture(autouse=True)
def _fresh_gauges(monkeypatch):
    monkeypatch.setattr(gauges, "_FRESH", 0)


class Scrape:
    def __init__(self, page):
        self.page = page
        self.samples = [s for f in text_string_to_metric_families(page) for s in f.samples]

    def __call__(self, name, **labels):
        return sum(
            each.value
            for each in self.samples
            if each.name == f"tidings_{name}" and labels.items() <= each.labels.items()
        )


async def scrape(pipeline):
    return Scrape((await pipeline.http.get("/metrics")).raise_for_status().text)


async def test_a_send_is_counted_from_acceptance_to_its_outcome(pipeline):
    before = await scrape(pipeline)
    await pipeline.finished(await pipeline.emit(id="one"))
    await pipeline.emit(id="one")
    after = await scrape(pipeline)
    for name, labels in [
        ("events_total", {"status": "accepted"}),
        ("events_total", {"status": "duplicate"}),
        ("deliveries_total", {"channel": "webhook", "status": "delivered"}),
        ("lateness_seconds_count", {"channel": "webhook", "priority": "normal"}),
        ("lateness_seconds_bucket", {"le": "60.0"}),
        ("provider_call_seconds_count", {"provider": "hooks", "outcome": "accepted"}),
    ]:
        assert after(name, **labels) - before(name, **labels) == 1, name
    assert after("provider_call_seconds_sum") > before("provider_call_seconds_sum")


async def test_gauges_show_spend_then_a_breaker_and_the_work_behind_it(pipeline):
    sms = await pipeline.stand_in("twilio")
    await pipeline.apply(
        providers={"sms": sms.config() | {"price": {"default": 0.25}}},
        channels={"sms": {"providers": ["sms"], "budget": {"amount": 10, "per": "1d"}}},
        rules={"text": {"event": "text", "steps": [{"send": "sms"}]}},
    )
    event = {"type": "text", "to": {"id": "ada", "phone": "+12025550143"}}
    await pipeline.finished(await pipeline.emit(**event))
    seen = await scrape(pipeline)
    assert seen("provider_spend", provider="sms") == seen("budget_spent", channel="sms") == 0.25
    assert seen("budget_amount", channel="sms") == 10
    assert seen("provider_breaker_open") == 0

    sms.fail("bad_credential")
    await pipeline.emit(**event)

    async def shows(name, **labels):
        return (await scrape(pipeline))(name, **labels)

    await eventually(lambda: shows("provider_breaker_open", provider="sms"))
    await pipeline.emit_all([event] * 20)
    await eventually(lambda: shows("backlog", lane="sms.normal"))
    seen = await scrape(pipeline)
    assert seen("oldest_due_seconds", lane="sms.normal") > 0
    assert seen("lane_held", lane="sms.normal") == 1


async def test_the_lanes_of_hosts_are_folded_into_one_series(migrated_url):
    async with running(migrated_url, roles=["api"]) as pipeline:
        await pipeline.sql("""
            INSERT INTO timers (id, lane, due_at)
            SELECT gen_random_uuid(), 'webhook.bulk@h' || n || '.example', now() - n * interval '1m'
            FROM generate_series(1, 3) AS n""")
        seen = await scrape(pipeline)
    assert ".example" not in seen.page
    assert seen("backlog", lane="webhook.bulk") == 3
    assert seen("oldest_due_seconds", lane="webhook.bulk") >= 180


async def test_a_held_tenants_work_makes_no_lane_late(migrated_url):
    async with running(migrated_url, roles=["api"]) as pipeline:
        await pipeline.sql("""
            INSERT INTO timers (id, lane, tenant, due_at)
            SELECT gen_random_uuid(), 'webhook.critical', tenant, now() - n * interval '1h'
            FROM unnest(ARRAY['', 'globex', 'acme']) WITH ORDINALITY AS given(tenant, n)""")
        hours = []
        for tenant in "initech", "acme", "globex":
            await pipeline.call("POST", f"/v1/tenants/{tenant}/pause")
            seen = await scrape(pipeline)
            hours.append(seen("oldest_due_seconds", lane="webhook.critical") // 3600)
    assert hours == [3, 2, 1]
    assert seen("backlog", lane="webhook.critical") == seen("tenants_held", reason="paused") == 3


@pytest.mark.parametrize("role", ["scheduler", "worker"])
async def test_every_role_serves_the_gauges(pipeline, role):
    await pipeline.process([role], port=(port := free_port()))
    async with httpx.AsyncClient(verify=False) as http:
        assert Scrape((await http.get(f"http://127.0.0.1:{port}/metrics")).text)("database_up") == 1


async def test_an_outage_shows_as_such_and_leaves_no_stale_gauge(pipeline):
    runtime = Runtime(pipeline.settings, pipeline.db, pipeline.runtime.keyring)
    reader = gauges.Gauges(runtime)
    await reader.refresh()
    assert "tidings_backlog" in {each.name for each in reader.collect()}
    runtime.db = Database(pipeline.settings.database_url + "_missing")
    await reader.refresh()
    await runtime.db.close()
    values = {each.name: each.samples[0].value for each in reader.collect()}
    assert values == {"tidings_database_up": 0}


async def test_alerts_name_only_real_metrics_and_the_manual_names_them_all(pipeline):
    page = (await scrape(pipeline)).page
    served = set(re.findall(r"# TYPE (?!tidings_process_)(\w+)(?<!_created) ", page))
    rules = ALERTS.read_text()
    assert set() < set(re.findall(r"(tidings_\w+?)(?:_bucket|_count)?\b", rules)) <= served
    assert set(re.findall(r"^\| `(tidings_\w+)`", MANUAL, re.M)) == served
    assert re.findall(r"^\| `(Tidings\w+)`", MANUAL, re.M) == re.findall(r"alert: (\w+)", rules)


def test_the_manual_names_every_setting():
    source = (ROOT / "tidings/model/settings.py").read_text()
    names = set(re.findall(r'(?:read|listed)\("([A-Z_]+)"', source))
    assert len(names) > 5
    assert [name for name in names if f"| `TIDINGS_{name}`" not in MANUAL] == []
