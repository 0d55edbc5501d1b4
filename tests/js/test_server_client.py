"""Node scripts that use the packed client on a real server."""

import asyncio
import json
import re

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.js.conftest import PACKAGE, manual, run

OTHER_CALLS = """
import assert from "node:assert/strict";
import { Tidings } from "tidings";

const tidings = new Tidings();
const all = async (items) => {
  const found = [];
  for await (const each of items) found.push(each);
  return found;
};
const [id, acme] = ["a/b ?#%é", { tenant: "acme" }];

await tidings.putTenant("acme", { name: "Acme", locale: "de" });
await tidings.updateTenant("acme", { locale: null });
assert.ok((await tidings.pauseTenant("acme")).paused);
assert.ok(!(await tidings.resumeTenant("acme")).paused);
assert.ok(!(await tidings.getTenant("acme")).locale);

await tidings.updateRecipients([{ id, name: "Odd" }, { id: 7 }, { id: "cy" }]);
assert.equal((await all(tidings.listRecipients({ limit: 2 }))).length, 3);
await tidings.updateRecipient(id, { name: "At work" }, acme);
assert.equal((await tidings.getRecipient(id)).name, "Odd");
assert.equal((await tidings.getRecipient(id, acme)).name, "At work");
await tidings.updatePreferences(id, { channels: { sms: false } });
assert.deepEqual((await tidings.getPreferences(id)).channels, { sms: false });
await tidings.addDevice(7, { provider: "apns", token: "t" });
assert.equal((await tidings.getRecipient(7)).devices.length, 1);
await tidings.removeDevice(7, { token: "t" });
assert.ok(!(await tidings.getRecipient(7)).devices?.length);
await tidings.updateMembers("news", { add: [id] });
const members = await tidings.request("get", "/v1/topics/{name}/members", {path: {name: "news"}});
assert.deepEqual(members.items, [id]);

const { token } = await tidings.createToken(id, acme);
const inbox = await new Tidings({ apiKey: token }).request("get", "/v1/me/inbox");
assert.deepEqual([inbox.recipient, inbox.tenant], [id, "acme"]);

const attachments = [
  { file: await tidings.uploadFile("a.pdf", Buffer.from("PDF"), "application/pdf") },
  { file: await tidings.uploadFile("b.png", new Blob(["logo"], { type: "image/png" })) },
];
const filed = await tidings.getEvent((await tidings.emit({ type: "f", to: 7, attachments })).id);
const kinds = filed.attachments.map((each) => `${each.content_type} ${each.size}`);
assert.deepEqual(kinds, ["application/pdf 3", "image/png 4"]);

const event = { type: "ping", id, to: id, delay: "1h", ...acme };
assert.equal((await tidings.emit(event)).status, "accepted");
assert.equal((await tidings.emit(event)).status, "duplicate");
await assert.rejects(tidings.emit({ ...event, to: 7 }), { name: "Conflict" });
await tidings.cancel({ id, ...acme });
assert.equal((await tidings.getEvent(id, acme)).status, "cancelled");
assert.equal((await all(tidings.listEvents({ since: new Date(0) }))).length, 2);
assert.deepEqual(await all(tidings.listDeliveries({ sent: true })), []);

await tidings.deleteRecipient("cy");
await assert.rejects(tidings.getRecipient("cy"), { name: "NotFound" });
assert.equal((await all(tidings.listTenants())).length, 1);
await tidings.deleteTenant("acme");
await assert.rejects(new Tidings({ apiKey: "wrong" }).getTenant("a"), { name: "Unauthorized" });
"""

TYPED = """
import { type Delivery, Tidings } from "tidings";

interface Order { id: number }
declare const order: Order;

const tidings = new Tidings();
const { status }: { status: "accepted" | "duplicate" } = await tidings.emit({
  type: "a", to: [1, { email: "a@example.com" }], data: order, expires_at: new Date(),
});
await tidings.updateRecipient(1, { chat: { slack: "U1", teams: null }, attributes: order });
await tidings.updateTenant("a", { rates: { sms: null } });
for await (const each of tidings.listDeliveries({ since: new Date() })) each satisfies Delivery;
(await tidings.request("get", "/v1/schedules/{id}", { path: { id: 1 } })).cron satisfies string;
// @ts-expect-error
await tidings.emit({ type: "a", sendAt: "soon" });
// @ts-expect-error
await tidings.emit({ type: new Date() });
// @ts-expect-error
await tidings.request("put", "/v1/cancel");
// @ts-expect-error
tidings.listEvents({ rule: "a" });
"""


@pytest.fixture
def node(pipeline, project, monkeypatch):
    monkeypatch.setenv("TIDINGS_URL", pipeline.url)
    monkeypatch.setenv("TIDINGS_API_KEY", pipeline.key)
    monkeypatch.setenv("APP_SECRET", pipeline.hooks.secret)

    async def printed(script):
        command = ("node", "--input-type=module", "--eval", script)
        return (await asyncio.to_thread(run, *command, cwd=project)).splitlines()

    return printed


async def test_the_manuals_script_emits_and_its_handler_verifies_the_callback(pipeline, node):
    called = asyncio.Queue()

    async def take(request):
        called.put_nowait((dict(request.headers), await request.text()))
        return web.Response(status=204)

    app = await pipeline.stack.enter_async_context(RawTestServer(take))
    url = str(app.make_url("/"))
    await pipeline.apply(
        rules={"ping": {"event": "order.shipped"}},
        callbacks={"app": {"url": url, "secret": pipeline.hooks.secret, "statuses": "delivered"}},
    )
    script = manual("js", "emitBatch")
    assert await node(script) == re.findall(r"console\.log.* // (.*)", script)
    await pipeline.wait_for(event_id="ship-1042", status="delivered")
    [cancelled] = (await pipeline.call("GET", "/v1/events", key="order-1043"))["items"]
    assert cancelled["status"] == "cancelled"

    headers, body = await asyncio.wait_for(called.get(), 20)
    sent = json.dumps({"method": "POST", "headers": headers, "body": body})
    posts = f"""
        for (const more of ["", " "]) {{
          const request = new Request("{url}", {{...{sent}, body: {sent}.body + more}});
          console.log((await POST(request)).status);
        }}"""
    handler = manual("js", "verifyCallback")
    assert await node(handler + posts) == ["delivery.delivered ship-1042", "204", "401"]


async def test_the_other_calls(pipeline, node):
    await node(OTHER_CALLS)
    assert not pipeline.hooks.received


def test_the_types_fit_the_manual_and_refuse_mistakes(project):
    (project / "typed.ts").write_text(TYPED)
    (project / "manual.js").write_text(manual("js", "emitBatch"))
    options = ("--noEmit", "--strict", "--allowJs", "--checkJs", "--module", "nodenext")
    run(PACKAGE / "node_modules/.bin/tsc", *options, "typed.ts", "manual.js", cwd=project)
