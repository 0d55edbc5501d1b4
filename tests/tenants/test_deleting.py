"""Removing a member, erasing a recipient who has layers, and deleting a tenant."""

from functools import partial

import pytest

from tests.support.inbox import Me
from tests.tenants.support import outcome, own_stand_ins, rule, send
from tests.tracking.shop import emptied
from tidings.db.database import metadata
from tidings.privacy import erasure
from tidings.store.erasures import PAGE

TENANTS = ["acme", "globex"]
LATER = {
    "later": {"event": "later", "steps": [{"wait": "1h"}, {"send": "inbox"}]},
    "batch": {"event": "later", "steps": [{"digest": {"window": "1h"}}, {"send": "inbox"}]},
}
OFF = {"categories": {"news": False}}


@pytest.fixture
async def busy(pipeline):
    """Two tenants with the same things: a member, mail, an item, waiting runs and a schedule."""
    rules = rule("note", "inbox") | LATER
    price = {"price": {"default": 1}}
    await own_stand_ins(pipeline, "smtp", "email", TENANTS, rules=rules, own=price)
    for tenant in TENANTS:
        await pipeline.call("PUT", f"/v1/tenants/{tenant}", {"rates": {"email": "50/s"}})
        await pipeline.call("PUT", "/v1/recipients/eve", {"name": "Eve"}, tenant=tenant)
        await send(pipeline, tenant)
        await send(pipeline, tenant, "note")
        await pipeline.emit("later", tenant=tenant, to="eve", id="later")
        event = {"type": "note", "tenant": tenant, "to": "bo"}
        await pipeline.call("PUT", f"/v1/schedules/{tenant}", {"cron": "0 0 1 1 *", "event": event})
    await emptied(pipeline, "runs HAVING count(*) < 4")
    return pipeline


async def tables_naming(pipeline, tenant):
    rows = {
        name: f"SELECT 1 FROM {name} t WHERE t::text LIKE '%{tenant}%'" for name in metadata.tables
    }
    # A chore folds the changes into the figures at any moment, so the two count as one.
    if changes := rows.pop("figure_changes", None):
        rows["figures"] += f" UNION ALL {changes}"
    return {name for name, statement in rows.items() if await pipeline.sql(statement)}


async def items(pipeline):
    page = await (await Me.of(pipeline, "eve", tenant="*")).inbox()
    return [each["tenant"] for each in page["items"]]


async def test_deleting_a_tenant_leaves_only_its_opt_outs_and_touches_no_other(busy):
    await busy.call("PUT", "/v1/recipients/eve/preferences", OFF, tenant="acme")
    before = await tables_naming(busy, "globex")
    assert {"timers", "digests", "tenant_spend", "tenant_rates", "credentials"} <= before

    await busy.call("DELETE", "/v1/tenants/acme")
    kept = {"suppressions", "consents", "audit", "tombstones", "erasures", "timers"}
    assert await tables_naming(busy, "acme") <= kept
    assert await busy.sql("SELECT lane FROM timers WHERE tenant = 'acme'") == [("erase.normal",)]
    assert await tables_naming(busy, "globex") == before
    assert await items(busy) == ["globex"]

    # The id can be used again, and the person who said no is still not sent to.
    await own_stand_ins(busy, "smtp", "email", TENANTS)
    assert [await outcome(busy, each) for each in TENANTS] == ["opted_out", "sent"]


async def test_a_deletion_stops_work_at_once_and_a_scheduler_finishes_it(pipeline):
    await pipeline.call("POST", "/v1/tenants/acme/pause")
    await pipeline.emit(tenant="acme", to=["ann", "bo"])
    await pipeline.wait_for(2, reason="paused")
    # As if the process died here. The pause has gone with the tenant's row.
    await pipeline.db.run(partial(erasure.begin, pipeline.runtime, "acme", ""))
    await emptied(pipeline, "events")
    assert pipeline.hooks.attempts == []


async def test_a_deletion_of_several_pages_leaves_its_name_in_no_figure(pipeline):
    await pipeline.call("POST", "/v1/tenants/acme/pause")
    await pipeline.emit_all([{"type": "ping", "tenant": "acme", "to": "ann"}] * (PAGE + 1))
    await emptied(pipeline, f"deliveries HAVING count(*) <= {PAGE}")
    await pipeline.call("DELETE", "/v1/tenants/acme")
    await emptied(pipeline, "events")
    [total] = (await pipeline.call("GET", "/v1/stats", by="tenant"))["items"]
    assert (total["tenant"], total["cancelled"]) == (None, PAGE + 1)


async def test_removing_a_member_takes_only_that_layer_and_that_tenants_items(busy):
    async with (await Me.of(busy, "eve", tenant="*")).stream() as stream:
        await stream.until_unread(2)
        await busy.call("DELETE", "/v1/recipients/eve", tenant="acme")
        await stream.until_unread(1)
    assert await items(busy) == ["globex"]
    assert await busy.sql("SELECT tenant FROM members") == [("globex",)]
    await emptied(busy, "runs WHERE tenant = 'acme'")
    assert await busy.sql("SELECT count(*) FROM runs") == [(2,)]
    assert [await outcome(busy, each) for each in TENANTS] == ["sent", "sent"]


async def test_erasing_a_recipient_reaches_every_tenant_and_keeps_each_opt_out_in_its_own(busy):
    await busy.call("PUT", "/v1/recipients/eve/preferences", OFF, tenant="acme")
    await busy.call("DELETE", "/v1/recipients/eve")
    for table in ("members", "runs", "inbox_items", "events"):
        assert await busy.sql(f"SELECT 1 FROM {table}") == [], table
    to = {"email": "eve@example.com"}
    assert [await outcome(busy, each, to=to) for each in TENANTS] == ["opted_out", "sent"]


@pytest.mark.parametrize("path", ["/v1/recipients/eve?tenant=acme", "/v1/tenants/acme"])
async def test_an_opt_out_outlives_its_layer_and_holds_at_the_general_address(pipeline, path):
    await own_stand_ins(pipeline, "smtp", "email", ["globex"], await pipeline.stand_in("smtp"))
    await pipeline.call("PUT", "/v1/recipients/eve", {"email": "eve@acme.example"}, tenant="acme")
    await pipeline.call("PUT", "/v1/recipients/eve/preferences", OFF, tenant="acme")
    assert (await pipeline.http.delete(path)).status_code == 204
    assert [await outcome(pipeline, each) for each in TENANTS] == ["opted_out", "sent"]

    on = {"categories": {"news": True}}
    await pipeline.call("PUT", "/v1/recipients/eve/preferences", on, tenant="acme")
    assert await pipeline.sql("SELECT scope FROM suppressions") == []
