"""The upgrade of docs/upgrading.md, step by step, while events keep arriving."""

import asyncio
import re
from collections import Counter
from itertools import count

import httpx
import pytest

from tests.support.wait import eventually
from tests.upgrade.previous import work
from tests.upgrade.previous.installation import PUBLIC_URL
from tidings.model.outcomes import ReceiptKind

# `+` starts a role of the new release and `-` stops the old one. Between them, the two orders have
# each release's scheduler and worker take what the other's processes left.
SWAPS = {
    "broker": "+worker +api -api +scheduler -scheduler -worker",
    "postgres": "+scheduler -scheduler +worker -worker +api -api",
}
CROWD = [f"c{number:03}" for number in range(100)]
NO_CHAT = {"channels": {"chat": False}}


class Load:
    """Emits events that are sent at once, after a wait and in digests, inside `async with`."""

    def __init__(self, site):
        self._site, self.accepted, self._going = site, [], True

    async def __aenter__(self):
        self._task = asyncio.create_task(self._emit())
        return self

    async def __aexit__(self, *_):
        self._going = False
        await self._task

    def events(self, number):
        return [
            {"id": f"load-{number}-{kind}", "type": kind, "to": f"u{number % 3}"}
            for kind in ("ping", "soon", "gathered")
        ]

    async def _emit(self):
        for number in count():
            events = self.events(number)
            results = await eventually(lambda events=events: self._try(events))
            assert {each["status"] for each in results} <= {"accepted", "duplicate"}
            self.accepted += [event["id"] for event in events]
            if not self._going:
                return
            await asyncio.sleep(0.1)

    async def _try(self, events):
        try:
            return (await self._site.call("POST", "/v1/events/batch", {"events": events}))[
                "results"
            ]
        except httpx.TransportError:
            return None

    def arrived(self):
        texts = " ".join(each.text for each in self._site.hooks.received)
        return Counter(re.findall(r"load-\S+", texts))

    async def flows(self):
        """Wait until events that have yet to be emitted have come out."""
        wanted = len(self.accepted) + 9

        def done():
            if self._task.done():
                self._task.result()
            return len(self.accepted) >= wanted and {*self.accepted[:wanted]} <= {*self.arrived()}

        await eventually(done, timeout=90)


@pytest.mark.parametrize("mode", SWAPS)
async def test_processes_are_swapped_one_by_one_and_nothing_is_lost_or_doubled(
    site, old, new, mode
):
    running = {"api": await site.set_up(old)}
    roles = ("scheduler", "worker")
    running |= zip(roles, await asyncio.gather(*(site.serve(old, r) for r in roles)), strict=True)
    await work.store(site)
    token = (await site.call("POST", "/v1/recipients/ada/token"))["token"]
    cursor = (await site.call("GET", "/v1/deliveries", limit=1))["next"]
    every_second = {"cron": "* * * * * *", "missed": "all", "event": {"type": "ping", "to": "ada"}}
    await site.call("PUT", "/v1/schedules/tick", every_second)
    await site.call("POST", "/v1/topics/crowd/members", {"add": CROWD})
    await site.emit(id="to-all", topic="crowd", rate="4/s")
    assert await emit_extended(site, "extended") == "accepted"

    async with Load(site) as load:
        await load.flows()
        assert "Run `tidings migrate`" in await site.tidings(new, "serve", "--port", "0", code=1)
        assert "--finish" in await site.tidings(new, "migrate")
        await load.flows()
        assert await running["worker"].stop() == 0
        await asyncio.gather(
            running["worker"].start(),
            site.tidings(old, "migrate"),
            site.tidings(old, "keys", "list"),
        )
        for step in SWAPS[mode].split():
            if step.startswith("+"):
                await site.serve(new, step[1:])
            else:
                assert await running[step[1:]].stop() == 0
            await load.flows()
            if step == "+worker" and mode == "broker":
                # Only the old scheduler is there to make the callbacks that the new worker stores.
                made = site.callbacks.received
                await eventually(lambda made=made: any("tenant" in r.payload["data"] for r in made))
        assert await emit_extended(site, "extended") == "duplicate"
        assert "tidings migrate --finish" in await site.tidings(new, "status")
        await site.tidings(new, "migrate", "--finish")
        await load.flows()
        assert "--finish" not in await site.tidings(new, "status")
        assert "Run the newer release" in await site.tidings(old, "serve", "--port", "0", code=1)

    await site.call("PATCH", "/v1/schedules/tick", {"paused": True})
    await eventually(lambda: load.arrived().keys() == set(load.accepted), timeout=60)
    await old_keys_still_match(site)
    await old_work_goes_on(site)
    assert (await site.call("GET", "/v1/deliveries", cursor=cursor))["items"]
    await a_tenant_starts_afresh(site)
    await old_links_still_work(site, token)

    await site.wait_for(len(CROWD), event_id="to-all", status="delivered")
    assert set(load.arrived().values()) == {1}
    assert [len(sent(site, f"to-all for {id}")) for id in CROWD] == [1] * len(CROWD)
    ticks = sorted(each.text for each in site.hooks.received if each.text.startswith("tick@"))
    assert len(ticks) == len(set(ticks)) > 3
    await eventually(lambda: called_back(site) >= {r.delivery_id for r in site.hooks.received})
    await eventually(lambda: figures_are_right(site), timeout=60)
    assert site.errors() == []


async def figures_are_right(site):
    """Whichever release planned, sent or heard of each delivery."""
    stats, listed = await site.call("GET", "/v1/stats"), await site.deliveries()
    [total], measures = stats["items"], ("sent", "delivered", "clicked")
    wanted = [sum(each[f"{name}_at"] is not None for each in listed) for name in measures]
    skipped = Counter(each["reason"] for each in listed if each["status"] == "skipped")
    counted = [total[name] for name in measures], total["skipped"]
    return stats["complete"] and counted == (wanted, skipped)


def called_back(site):
    return {each.payload["data"]["id"] for each in site.callbacks.received}


def sent(site, text):
    return [each for each in site.hooks.received if each.text == text]


async def emit_extended(site, id):
    """A CloudEvent with an extension that the previous release ignored."""
    event = {"specversion": "1.0", "source": "/app", "id": id, "type": "ping", "to": "ada"}
    headers = {"content-type": "application/cloudevents+json"}
    answer = await site.http.post("/v1/events", json=event | {"tenant": "acme"}, headers=headers)
    return answer.raise_for_status().json()["status"]


async def old_keys_still_match(site):
    for id, event in work.EVENTS.items():
        again = {"id": id} | ({} if "topic" in event else {"to": "ada"}) | event
        assert (await site.call("POST", "/v1/events", again))["status"] == "duplicate"
    other = await site.http.post("/v1/events", json={"id": "sent", "type": "ping", "to": "ada"})
    assert other.status_code == 409

    await site.wait_for(event_id=await site.emit("once", data={"order": 1}), reason="duplicate")
    await site.wait_for(event_id=await site.emit("rare"), reason="capped")
    await site.wait_for(event_id=await site.emit("everywhere", to="bob"), reason="suppressed")
    await site.emit("like", id="like-3", data={"post": 7})
    [digest] = await eventually(lambda: sent(site, "like-1 like-2 like-3"))
    assert digest.title == "3"
    await site.emit("paid", key="order-2")
    await site.finished("waiting-paid")
    assert (await site.event("waiting"))["status"] == "running"


async def old_work_goes_on(site):
    for id in ("delayed", "sensitive", "broadcast"):
        await site.call("PATCH", f"/v1/events/{id}", {"delay": None})
    await eventually(lambda: sent(site, "sensitive for ada: 123456"))
    text = await site.delivery(event_id="delayed", channel="sms", status="delivered")
    assert site.texts()[text["id"]].startswith("+12025550143\ndelayed")
    email = await site.delivery(event_id="delayed", channel="email", status="sent")
    [message] = [each for each in site.mail.received if each.delivery_id == email["id"]]
    assert [each["content"] for each in message.payload["attachments"]] == [work.FILE["content"]]

    await site.call("PATCH", "/v1/recipients/away/preferences", {"paused_until": None})
    await site.wait_for(event_id="held", status="delivered")
    await site.wait_for(len(work.MEMBERS), event_id="broadcast", status="delivered")
    await site.call("POST", "/v1/cancel", {"id": "trickling"})
    assert (await site.finished("trickling"))["status"] == "cancelled"
    doubted = await site.delivery(event_id="unknown")
    await site.call("POST", f"/v1/deliveries/{doubted['id']}/retry")
    await site.wait_for(event_id="unknown", status="delivered")
    assert [each.delivery_id for each in site.shaky.received] == [doubted["id"]] * 2


async def a_tenant_starts_afresh(site):
    """Old ids, dedupe keys, caps and runs belong to the work that has no tenant."""
    await site.call("PUT", "/v1/recipients/ada", {"name": "Ada of Acme"}, tenant="acme")
    for id in ("delivered", "first", "capping"):
        await site.emit_all([{"id": id, "tenant": "acme", "to": "ada"} | work.EVENTS[id]])
        await site.wait_for(event_id=id, tenant="acme", status="delivered")
        tenants = [each.payload.get("tenant") for each in sent(site, f"{id} for ada")]
        assert tenants == [None, "acme"]
    assert await emit_extended(site, "read") == "accepted"
    await site.wait_for(event_id="read", tenant="acme", status="delivered")

    await site.call("POST", "/v1/cancel", {"key": "order-1", "tenant": "acme"})
    await site.emit("reminder", id="acmes", tenant="acme")
    await site.wait_for(event_id="acmes", channel="inbox", status="delivered")
    assert (await site.event("waiting"))["status"] == "running"


async def old_links_still_work(site, token):
    message = site.mail.received[0]
    receipts = f"{site.environ['TIDINGS_URL']}/v1/webhooks/mail"
    assert await site.mail.post_receipt(ReceiptKind.DELIVERED, message, receipts) == 200
    await site.wait_for(event_id="sent", channel="email", status="delivered")

    text = await site.delivery(event_id="sent", channel="sms")
    links = re.findall(rf"{PUBLIC_URL}(\S+)", f"{site.texts()[text['id']]} {message.text}")
    short, unsubscribe, preferences = links[:3]
    async with httpx.AsyncClient(base_url=site.http.base_url, timeout=60, verify=False) as ada:
        assert (await ada.get(short)).headers["location"] == "https://example.com/news"
        assert "News" in (await ada.get(preferences)).raise_for_status().text
        (await ada.post(unsubscribe, data={"List-Unsubscribe": "One-Click"})).raise_for_status()
        ada.headers["Authorization"] = f"Bearer {token}"
        inbox = (await ada.get("/v1/me/inbox")).raise_for_status()
        (await ada.patch("/v1/me/preferences", json=NO_CHAT)).raise_for_status()
    bodies = [each["body"] for each in inbox.json()["items"]]
    assert "waiting for ada" in bodies
    assert "acmes for ada" not in bodies
    general = await site.call("GET", "/v1/recipients/ada/preferences")
    assert (general["channels"], general["categories"]) == ({"chat": False}, {"news": False})
    assert not await site.call("GET", "/v1/recipients/ada/preferences", tenant="acme")
    assert (await site.delivery(event_id="sent", channel="sms"))["clicked_at"]
    for tenant in (None, "acme"):
        later = await site.emit("everywhere", tenant=tenant)
        await site.wait_for(event_id=later, channel="email", reason="opted_out")
