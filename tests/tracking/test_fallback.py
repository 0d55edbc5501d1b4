"""`send_first` where it meets real receipts, sensitive data and replays."""

import asyncio
from functools import partial

import pytest

from tests.support.locks import holding
from tests.support.wait import eventually
from tests.tracking.shop import ADA, emptied, hasten
from tidings.model.outcomes import ReceiptKind as Kind
from tidings.store import pending

SEALED = "events WHERE sealed IS NOT NULL"


class Codes:
    """The event `code` goes through the stand-ins `first` and `second` for SMS, and `mail`."""

    def __init__(self, api, out):
        self.api, self.out = api, out

    @classmethod
    async def open(cls, api, channels, body="{{ data.code }}", category=None, **step):
        kinds = {"first": "twilio", "second": "vonage", "mail": "sendgrid"}
        codes = cls(api, {name: await api.stand_in(kind) for name, kind in kinds.items()})
        codes.apply = partial(
            api.apply,
            providers={name: each.config() for name, each in codes.out.items()},
            channels={"sms": {"providers": ["first", "second"]}, "email": {"providers": ["mail"]}},
            categories={"codes": category or {}},
            rules={
                "code": {
                    "event": "code",
                    "category": "codes",
                    "steps": [{"send_first": channels, "fallback_after": "5m"} | step],
                }
            },
        )
        await codes.write(body)
        return codes

    async def write(self, body):
        await self.apply(templates={"code": {"title": "Code", "body": body}})

    async def emit(self):
        return await self.api.emit("code", to=ADA, data={"code": "481516"})

    async def post(self, name, kind):
        out, url = self.out[name], f"{self.api.url}/v1/webhooks/{name}"
        assert await out.post_receipt(kind, out.received[-1], url) == 200

    async def report(self, name, kind):
        await self.post(name, kind)
        await emptied(self.api, "receipts")

    async def sent(self, name):
        """Wait until the step has looked at that provider's message."""
        await self.api.wait_for(status="sent")
        await self.out[name].wait_for()
        await emptied(self.api, "deliveries WHERE status IN ('scheduled', 'sending')")
        await emptied(self.api, "timers WHERE lane LIKE 'fallback%' AND due_at <= now()")

    async def outwait(self):
        await self.api.sql("UPDATE deliveries SET sent_at = sent_at - interval '5 minutes'")
        await hasten(self.api, "fallback")

    async def said(self, id):
        timeline = (await self.api.call("GET", f"/v1/explain/{id}"))["timeline"]
        return "\n".join(each["text"] for each in timeline)

    def counts(self):
        return [len(each.received) for each in self.out.values()]


async def scrubbed_once(api):
    await hasten(api, "scrub")
    await emptied(api, "timers WHERE lane LIKE 'scrub%' AND due_at <= now()")


async def test_a_sensitive_text_that_is_reported_undelivered_falls_back(pipeline):
    codes = await Codes.open(pipeline, ["sms", "email"], category={"sensitive": True})
    id = await codes.emit()
    await pipeline.finished(id)
    await scrubbed_once(pipeline)
    await codes.report("first", Kind.SOFT_BOUNCE)
    [email] = await codes.out["mail"].wait_for()
    assert "481516" in email.text
    await emptied(pipeline, SEALED)


async def test_a_large_sensitive_broadcast_keeps_its_data_for_a_fallback(pipeline, monkeypatch):
    # The sample must hold more than the text that bounces and the email that follows it.
    monkeypatch.setattr(pending, "LARGE", 3)
    codes = await Codes.open(pipeline, ["sms", "email"], category={"sensitive": True})
    for n in range(4):
        profile = {"phone": f"+1202555014{n}", "email": f"u{n}@example.com"}
        await pipeline.call("PUT", f"/v1/recipients/u{n}", profile)
    id = await pipeline.emit("code", to=None, topic="all", data={"code": "481516"})
    await pipeline.finished(id)
    await emptied(pipeline, "timers WHERE lane LIKE 'fallback%'")
    await scrubbed_once(pipeline)
    await codes.report("first", Kind.SOFT_BOUNCE)
    [email] = await codes.out["mail"].wait_for()
    assert "481516" in email.text
    await pipeline.finished(id)
    await scrubbed_once(pipeline)
    assert await pipeline.sql(f"SELECT 1 FROM {SEALED}")
    await pipeline.sql("UPDATE deliveries SET sent_at = sent_at - interval '1 hour'")
    await hasten(pipeline, "scrub")
    await emptied(pipeline, SEALED)


@pytest.mark.parametrize("ending", ["delivered", "cancelled", "erased", "an hour"])
async def test_sensitive_data_goes_once_the_step_cannot_fall_back(pipeline, ending):
    codes = await Codes.open(pipeline, ["sms", "email"], category={"sensitive": True})
    id = await codes.emit()
    await pipeline.finished(id)
    await scrubbed_once(pipeline)
    assert await pipeline.sql(f"SELECT 1 FROM {SEALED}")
    if ending == "delivered":
        await codes.report("first", Kind.DELIVERED)
    elif ending == "cancelled":
        await pipeline.call("POST", "/v1/cancel", {"id": id})
    elif ending == "erased":
        await pipeline.call("DELETE", "/v1/recipients/ada")
    else:
        await pipeline.sql("UPDATE deliveries SET sent_at = sent_at - interval '1 hour'")
        await hasten(pipeline, "scrub")
    await emptied(pipeline, SEALED)
    if ending == "an hour":
        await codes.report("first", Kind.SOFT_BOUNCE)
        await pipeline.finished(id)
        assert "no longer kept, so email is not tried" in await codes.said(id)
    assert codes.counts() == [1, 0, 0]


async def test_no_data_is_kept_for_a_provider_that_reports_nothing(pipeline):
    slack = await pipeline.stand_in("slack")
    await pipeline.apply(
        providers={"slack": slack.config()},
        channels={"chat": {"providers": ["slack"]}},
        categories={"codes": {"sensitive": True}},
        rules={"ping": {"category": "codes", "steps": [{"send_first": ["chat", "webhook"]}]}},
    )
    await pipeline.emit(to={"id": "ada", "chat": {"slack": "U0123456789"}})
    await slack.wait_for()
    await emptied(pipeline, SEALED)


@pytest.mark.parametrize("kind", [Kind.DELIVERED, Kind.SOFT_BOUNCE])
@pytest.mark.parametrize("receipt_first", [True, False], ids=["receipt first", "fallback first"])
async def test_a_receipt_as_the_step_falls_back_causes_no_third_message(
    pipeline, migrated_url, kind, receipt_first
):
    codes = await Codes.open(pipeline, ["sms", "sms", "email"], until="delivered")
    id = await codes.emit()
    await codes.sent("first")
    await pipeline.sql("UPDATE deliveries SET sent_at = sent_at - interval '5 minutes'")
    rivals = [partial(hasten, pipeline, "fallback"), partial(codes.post, "first", kind)]
    async with holding(migrated_url, "SELECT FROM deliveries FOR UPDATE") as waiting:
        for count, rival in enumerate(rivals[::-1] if receipt_first else rivals, start=1):
            await rival()
            await eventually(partial(at_least, waiting, count))
    await emptied(pipeline, "receipts")
    if receipt_first and kind is Kind.DELIVERED:
        await pipeline.finished(id)
        assert codes.counts() == [1, 0, 0]
        return
    await codes.out["second"].wait_for()
    if kind is Kind.DELIVERED:
        await codes.report("second", Kind.SOFT_BOUNCE)
    else:
        await codes.report("second", Kind.DELIVERED)
    event = await pipeline.finished(id)
    assert (codes.counts(), len(event["deliveries"])) == ([1, 1, 0], 2)


async def at_least(waiting, count):
    return await waiting() >= count


async def test_explain_says_that_no_receipt_came(pipeline):
    codes = await Codes.open(pipeline, ["sms", "email"], until="delivered")
    id = await codes.emit()
    await codes.sent("first")
    assert (await pipeline.event(id))["status"] == "running"
    await codes.outwait()
    await pipeline.finished(id)
    assert codes.counts() == [1, 0, 1]
    assert "\nNo receipt said delivered within 5m, so email is next." in await codes.said(id)


async def broken_then_fixed(pipeline):
    codes = await Codes.open(pipeline, ["sms", "email"], body="{{ data.absent }}")
    id = await codes.emit()
    dead = (await pipeline.finished(id))["deliveries"]
    assert [each["reason"] for each in dead] == ["template_error"] * 2
    await codes.write("{{ data.code }}")
    return codes, id, {each["channel"]: each["id"] for each in dead}


async def test_replaying_a_rule_sends_one_message_for_a_step_that_fell_back(pipeline):
    codes, id, dead = await broken_then_fixed(pipeline)
    for expected in ({"retried": 1, "skipped": 1}, {"retried": 0, "skipped": 1}):
        done = await pipeline.call("POST", "/v1/deliveries/retry", {"rule": "code"})
        assert {key: done[key] for key in expected} == expected
        await pipeline.finished(id)
    assert codes.counts() == [1, 0, 0]
    left = await pipeline.call("GET", f"/v1/deliveries/{dead['email']}")
    assert "send_first" in left["obstacle"]


async def test_two_replays_at_once_send_one_message(pipeline, migrated_url):
    codes, id, dead = await broken_then_fixed(pipeline)
    async with holding(migrated_url, "SELECT FROM deliveries FOR UPDATE") as waiting:
        posts = (pipeline.http.post(f"/v1/deliveries/{each}/retry") for each in dead.values())
        answers = asyncio.gather(*posts)
        await eventually(partial(at_least, waiting, 2))
    assert sorted(each.status_code for each in await answers) == [200, 409]
    await pipeline.finished(id)
    assert sum(codes.counts()) == 1
