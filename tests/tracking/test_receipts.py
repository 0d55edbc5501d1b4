import asyncio
import json
from dataclasses import replace
from datetime import timedelta
from itertools import permutations

import pytest
from prometheus_client import REGISTRY

from tests.support.locks import holding
from tests.support.wait import eventually
from tests.tracking.shop import ADA, Shop, emptied, hasten, sent_earlier, timed
from tidings.model.outcomes import ReceiptKind as Kind
from tidings.model.times import format_instant
from tidings.testing import Received


def counted(name, **labels):
    return REGISTRY.get_sample_value(name, {"provider": "out", **labels}) or 0


async def test_each_providers_receipts_are_proven_by_its_signature(pipeline):
    for channel, types in {
        "email": ["ses", "sendgrid", "mailgun", "postmark", "resend"],
        "sms": ["twilio", "vonage"],
    }.items():
        for type in types:
            shop = await Shop.open(pipeline, type, channel)
            id = (await shop.send())["id"]
            [message] = shop.out.received
            forged = shop.out.post_receipt(Kind.SOFT_BOUNCE, message, shop.receipt_url, forged=True)
            assert await forged == 401, type
            await shop.report(Kind.DELIVERED)
            assert (await shop.get(id))["status"] == "delivered", type


async def test_the_time_to_a_receipt_is_counted_once_for_a_message(pipeline):
    asked = ("count", "delivered"), ("sum", "delivered"), ("count", "soft_bounce")
    before = [timed(*each) for each in asked]
    shop = await Shop.open(pipeline)
    await sent_earlier(pipeline, (await shop.send())["id"], hours=2)
    await shop.report(Kind.SOFT_BOUNCE, replace(shop.out.received[0], address="cc@example.com"))
    for kind in Kind.SENT, Kind.OPENED, Kind.DELIVERED, Kind.DELIVERED, Kind.SOFT_BOUNCE:
        await shop.report(kind)
    await eventually(lambda: timed(*asked[0]) > before[0])
    count, seconds, bounces = (timed(*each) - was for each, was in zip(asked, before, strict=True))
    assert (count, round(seconds / 3600), bounces) == (1, 2, 0)


async def test_receipts_that_share_a_commit_are_answered_only_after_it(pipeline, migrated_url):
    shop = await Shop.open(pipeline, "sendgrid")
    await pipeline.emit("news", to=[{"email": f"{n}@example.com"} for n in range(5)])
    await pipeline.wait_for(5, status="sent")
    async with holding(migrated_url, "LOCK receipts") as waiting:
        posts = [
            asyncio.create_task(
                shop.out.post_receipt(Kind.DELIVERED, message, shop.receipt_url, forged=not n)
            )
            for n, message in enumerate(shop.out.received)
        ]
        assert await posts[0] == 401
        await eventually(waiting)
        assert not any(each.done() for each in posts[1:])
    assert await asyncio.gather(*posts[1:]) == [200] * 4
    await shop.applied()
    await pipeline.wait_for(4, status="delivered")
    await pipeline.wait_for(1, status="sent")


async def test_vonage_may_send_a_receipt_by_get(pipeline):
    shop = await Shop.open(pipeline, "vonage", "sms")
    id = (await shop.send())["id"]
    fields = shop.out.receipt(Kind.DELIVERED, shop.out.received[0], shop.receipt_url).body
    assert (await pipeline.http.get(f"{shop.receipt_url}?{fields.decode()}")).status_code == 200
    await shop.applied()
    assert (await shop.get(id))["status"] == "delivered"


async def test_receipts_twice_and_in_any_order_end_bounced_and_count_once(pipeline):
    shop = await Shop.open(pipeline)
    orders = list(permutations([Kind.DELIVERED, Kind.SENT, Kind.HARD_BOUNCE]))
    await pipeline.emit("news", to=[{"email": f"{n}@example.com"} for n in range(len(orders))])
    await pipeline.wait_for(len(orders), status="sent")

    async def play(order, message):
        for kind in order * 2:
            await shop.report(kind, message)
        return await shop.get(message.delivery_id)

    for delivery in await asyncio.gather(*map(play, orders, shop.out.received)):
        assert (delivery["status"], delivery["reason"]) == ("failed", "bounced")
        receipts = [entry["receipt"] for entry in delivery["history"] if entry["receipt"]]
        assert sorted(receipts) == ["delivered", "hard_bounce", "sent"]
    assert len(await shop.suppressions(reason="bounced")) == len(orders)


@pytest.mark.parametrize("echoed", [True, False], ids=["our id", "the provider's id"])
async def test_a_receipt_that_beats_the_sends_commit_ends_delivered(pipeline, echoed):
    shop = await Shop.open(pipeline)
    answer = await shop.hold_answers()
    await pipeline.emit("news", to=ADA)
    [message] = await shop.out.wait_for()
    said = message if echoed else replace(message, delivery_id=None)
    assert await shop.out.post_receipt(Kind.DELIVERED, said, shop.receipt_url) == 200
    await emptied(pipeline, "timers JOIN receipts USING (id) WHERE due_at < received_at + '0.2s'")
    early = await shop.get(message.delivery_id)
    assert early["status"] == ("delivered" if echoed else "sending")

    answer.set()
    await eventually(lambda: pipeline.sql("SELECT 1 FROM contents"))
    await shop.applied()
    delivery = await shop.get(message.delivery_id)
    assert (delivery["status"], delivery["attempts"]) == ("delivered", 1)


async def test_a_receipt_settles_doubt_and_removes_the_retry(pipeline):
    shop = await Shop.open(pipeline)
    shop.out.fail("drop")
    await pipeline.emit("news", to=ADA)
    [waiting] = await pipeline.wait_for(status="scheduled", reason="retry")
    await shop.report(Kind.DELIVERED)
    assert (await shop.get(waiting["id"]))["status"] == "delivered"
    assert not await pipeline.sql("SELECT 1 FROM timers WHERE id = :id", id=waiting["id"])


async def test_a_block_on_the_sender_fails_the_delivery_and_spares_the_address(pipeline):
    shop = await Shop.open(pipeline)
    id = (await shop.send())["id"]
    await shop.report(Kind.SOFT_BOUNCE)
    delivery = await shop.get(id)
    assert delivery["status"] == "failed"
    assert "5.7.1" in delivery["detail"]
    assert await shop.outcome() == ("sent", None)


async def test_a_bounce_of_a_copy_suppresses_the_copy_and_leaves_the_delivery(pipeline):
    template = {"title": "News", "body": "Hi", "email": {"cc": ["boss@example.com"]}}
    shop = await Shop.open(pipeline, templates={"news": template})
    id = (await shop.send())["id"]
    copy = replace(shop.out.received[0], address="boss@example.com")
    for kind in (Kind.DELIVERED, Kind.HARD_BOUNCE, Kind.HARD_BOUNCE):
        await shop.report(kind, copy)
    delivery = await shop.get(id)
    assert delivery["status"] == "sent"
    assert [entry["copy"] for entry in delivery["history"] if "copy" in entry] == ["hard_bounce"]
    assert await shop.suppressions() == [("boss@example.com", "all", "bounced")]

    # Another spelling of its own address is no copy.
    await shop.report(Kind.DELIVERED, replace(copy, address="Ada <ADA@Example.com>"))
    assert (await shop.get(id))["status"] == "delivered"


async def test_a_provider_speaks_only_for_what_it_was_given(pipeline):
    other = await pipeline.stand_in("mailgun")
    shop = await Shop.open(pipeline, providers={"other": other.config()})
    id = (await shop.send())["id"]
    url = f"{pipeline.url}/v1/webhooks/other"
    assert await other.post_receipt(Kind.HARD_BOUNCE, shop.out.received[0], url) == 200
    await shop.applied()
    assert (await shop.get(id))["status"] == "sent"
    assert await shop.suppressions() == []


async def test_a_one_time_token_is_good_for_one_body(pipeline):
    shop = await Shop.open(pipeline, "mailgun")
    id = (await shop.send())["id"]
    first, second = (
        shop.out.receipt(kind, shop.out.received[0], shop.receipt_url)
        for kind in (Kind.DELIVERED, Kind.HARD_BOUNCE)
    )
    swapped = json.loads(second.body) | {"signature": json.loads(first.body)["signature"]}
    requests = (first, first, replace(first, body=json.dumps(swapped).encode()))
    assert [(await shop.post(each)).status_code for each in requests] == [200, 200, 401]
    await shop.applied()
    assert (await shop.get(id))["status"] == "delivered"


async def test_odd_requests_are_answered_and_stop_nothing(pipeline):
    shop = await Shop.open(pipeline)
    id = (await shop.send())["id"]
    unknown_before = counted("tidings_receipts_total", kind="other")
    await shop.report(Kind.OTHER)
    assert counted("tidings_receipts_total", kind="other") == unknown_before + 1

    for path, body, status in [("nobody", b"", 404), ("hooks", b"{}", 401), ("out", b"\xff", 401)]:
        assert (
            await pipeline.http.post(f"/v1/webhooks/{path}", content=body)
        ).status_code == status
    reader, writer = await asyncio.open_connection("127.0.0.1", pipeline.http.base_url.port)
    writer.write(b"POST /v1/webhooks/out HTTP/1.1\r\nHost: x\r\nContent-Length: 5000000\r\n\r\n")
    assert b" 413 " in await reader.readline()
    writer.close()

    # Bytes that no serializer would write again, and text that PostgreSQL refuses.
    event = json.loads(shop.out.receipt(Kind.SOFT_BOUNCE, shop.out.received[0], "").body)[0]
    odd = event | {"reason": "é\u2028a\x00b", "n": 1.0}
    strange = {"event": "delivered", "email": "a\x00@x", "sg_message_id": "\x00" * 5000}
    body = json.dumps([strange, 7, odd], ensure_ascii=False, indent=3).encode()
    assert (await shop.post(shop.out.signed(shop.receipt_url, body))).status_code == 200
    await pipeline.wait_for(status="failed")
    assert (await shop.get(id))["detail"].startswith("é")


async def test_a_receipt_that_fits_nothing_is_given_up_and_its_bounce_still_counts(pipeline):
    shop = await Shop.open(pipeline)
    before = counted("tidings_receipts_unmatched_total")
    stray = Received(address=ADA["email"], text="")
    assert await shop.out.post_receipt(Kind.HARD_BOUNCE, stray, shop.receipt_url) == 200
    [(row,)] = await pipeline.sql("SELECT CAST(receipts AS text) FROM receipts")
    assert ADA["email"] not in row
    assert ADA["email"].encode().hex() not in row

    await pipeline.sql("UPDATE receipts SET received_at = received_at - interval '1 hour'")
    await shop.applied()
    await eventually(lambda: counted("tidings_receipts_unmatched_total") == before + 1)
    assert await shop.outcome() == ("skipped", "suppressed")


async def test_a_look_up_settles_a_delivery_in_doubt(pipeline):
    shop = await Shop.open(pipeline, "twilio", "sms")
    shop.out.fail("drop")
    assert await shop.outcome() == ("unknown", "no_answer")
    await hasten(pipeline, "look_up")
    await pipeline.wait_for(status="delivered")
    assert len(shop.out.attempts) == 1


async def test_look_ups_that_learn_nothing_come_to_an_end(pipeline):
    shop = await Shop.open(pipeline, "twilio", "sms")
    id = (await shop.send())["id"]
    shop.out.received.clear()
    for hours_ago, next_in in [(1, 3), (4, 12)]:
        await _began(pipeline, hours_ago)
        await hasten(pipeline, "look_up")
        later = "SELECT 1 FROM timers WHERE round(extract(epoch FROM due_at - now()) / 3600) = :h"
        await eventually(lambda: pipeline.sql(f"{later} AND lane ^@ 'look'", h=next_in))  # noqa: B023
    await _began(pipeline, 16)
    await hasten(pipeline, "look_up")
    await emptied(pipeline, "timers WHERE lane ^@ 'look_up'")
    assert (await shop.get(id))["status"] == "sent"


async def _began(pipeline, hours_ago):
    [(history,)] = await pipeline.sql("SELECT history FROM deliveries")
    at = format_instant(pipeline.db.clock.now() - timedelta(hours=hours_ago))
    moved = json.dumps([entry | {"at": at} for entry in history])
    await pipeline.sql("UPDATE deliveries SET history = CAST(:moved AS json)", moved=moved)


async def test_expos_polled_receipts_remove_a_dead_token(pipeline):
    shop = await Shop.open(pipeline, "expo", "push")
    dead, alive = ({"provider": "expo", "token": f"ExponentPushToken[{n}]"} for n in "ab")
    await shop.send(to={"id": "ada", "devices": [dead, alive]})
    shop.out.uninstalled.add(dead["token"])
    await hasten(pipeline, "look_up")
    await pipeline.wait_for(status="failed", address=dead["token"])
    await pipeline.wait_for(status="sent", address=alive["token"])
    await emptied(pipeline, "timers WHERE lane ^@ 'look_up'")
    assert (await pipeline.call("GET", "/v1/recipients/ada"))["devices"] == [alive]
    assert await shop.suppressions() == []
