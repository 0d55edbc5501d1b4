"""Files in an S3 that checks nothing, fails or hangs. `tests/deploy` has a real one."""

import re
from base64 import b64decode
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.files import PDF, attached, offer, put, refusal, upload, with_bucket
from tests.support.wait import eventually
from tests.tenants.support import own_stand_ins, send
from tests.tracking.shop import ADA, Shop, emptied, hasten
from tidings.db.transaction import Transaction
from tidings.engine import files
from tidings.ingest import uploads
from tidings.runtime import shelf


@pytest.fixture
async def api(migrated_url, broker_url, monkeypatch):
    monkeypatch.setattr(files, "_SOONEST", timedelta(seconds=0.1))
    monkeypatch.setattr(uploads, "_PATIENCE", 30)
    monkeypatch.setattr(shelf, "_STALL", 30)
    async with with_bucket(migrated_url, broker_url) as started:
        yield started


async def shop_of(api, **sections):
    shop = await Shop.open(api, "smtp", **sections)
    await api.worker.runtime.reload()
    return shop


@pytest.mark.parametrize("mode", ["postgres", pytest.param("broker", marks=pytest.mark.slow)])
async def test_a_worker_fetches_a_file_once_for_a_broadcast_and_sends_at_once(api, monkeypatch):
    # Nothing would be sent in time if it were left to its timer.
    monkeypatch.setattr(files, "_PARKED", timedelta(hours=1))
    shop, ids = await shop_of(api), [f"u{n}" for n in range(20)]
    people = [{"id": id, "email": f"{id}@example.com"} for id in ids]
    await api.call("POST", "/v1/recipients/batch", {"recipients": people})
    id = await api.emit("news", topic="all", attachments=[await upload(api)])
    assert (await api.finished(id))["counts"] == {"sent": 20}
    assert list(map(attached, shop.out.received)) == [{"invoice.pdf": PDF}] * 20
    # One is the check at acceptance.
    assert api.bucket.fetches == 2
    assert await api.sql("SELECT sealed FROM files") == [(None,)]


async def test_wrong_bytes_are_never_attached_whenever_they_come(api):
    shop, offered = await shop_of(api), await offer(api)
    file = {"file": offered["id"]}
    assert "have not been uploaded" in await refusal(api, file)
    for wrong in (PDF[:-1], PDF + bytes(2 << 20), PDF.upper()):
        assert (await put(offered, wrong)).is_success
        assert "do not have its size and SHA-256" in await refusal(api, file)
    schedule = {"cron": "@daily", "event": {"type": "news", "to": "ada", "attachments": [file]}}
    assert (await api.http.put("/v1/schedules/s", json=schedule)).status_code == 422

    await put(offered)
    await api.emit("unheard", attachments=[file])
    await put(offered, PDF.upper())
    delivery = await shop.send(attachments=[file])
    assert (delivery["status"], delivery["reason"]) == ("failed", "file_unavailable")
    assert (delivery["attempts"], shop.out.received) == (0, [])

    await put(offered)
    for held in api.worker.runtime.shelf._held.values():
        held.until = 0
    await api.worker.runtime.shelf.tidy()
    await api.call("POST", f"/v1/deliveries/{delivery['id']}/retry")
    assert attached((await shop.out.wait_for())[0]) == {"invoice.pdf": PDF}


@pytest.mark.parametrize(("trouble", "cause"), [("fails", "503 SlowDown"), ("hangs", "slow")])
async def test_with_s3_down_only_mail_that_needs_a_file_waits(api, monkeypatch, trouble, cause):
    monkeypatch.setattr(uploads, "_PATIENCE", 0.1)
    monkeypatch.setattr(shelf, "_STALL", 0.1)
    shop = await shop_of(api, providers={"out": {"concurrency": 1}})
    sent, cancelled, expired = [[await upload(api)] for _ in range(3)]
    if trouble == "fails":
        api.bucket.failing = True
    else:
        api.bucket.answering.clear()
    await offer(api)
    await api.emit("news", id="sent", to=ADA, attachments=sent)
    await api.emit("news", id="cancelled", to=ADA, attachments=cancelled)
    for waiting in await api.wait_for(2, reason="file_unavailable"):
        assert (waiting["attempts"], cause in waiting["detail"]) == (0, True)
    soon = (datetime.now(UTC) + timedelta(seconds=0.5)).isoformat()
    assert (await shop.send(attachments=expired, expires_at=soon))["status"] == "expired"
    assert (await shop.send())["status"] == "sent"
    await api.call("POST", "/v1/cancel", {"id": "cancelled"})

    api.bucket.failing = False
    api.bucket.answering.set()
    [delivery] = (await api.finished("sent"))["deliveries"]
    assert (delivery["status"], delivery["attempts"]) == ("sent", 1)
    assert (await api.finished("cancelled"))["counts"] == {"cancelled": 1}
    assert list(map(attached, shop.out.received)) == [{}, {"invoice.pdf": PDF}]


async def test_a_file_that_has_gone_is_deleted_even_if_it_is_uploaded_again(api):
    offered = await offer(api)
    await put(offered)
    await api.emit("unheard", attachments=[{"file": offered["id"]}])
    await api.call("DELETE", "/v1/recipients/ada")
    await eventually(lambda: not api.bucket.objects)
    await emptied(api, "timers WHERE lane ~ 'discard' AND due_at < now() + interval '15m'")
    await put(offered)
    await api.sql("UPDATE discards SET created_at = now() - interval '2h'")
    await hasten(api, "discard")
    await emptied(api, "discards")
    assert not api.bucket.objects


async def test_a_worker_without_the_bucket_says_so(api):
    await api.worker.__aexit__()
    await api.process(["worker"], bucket=None)
    await Shop.open(api, "smtp")
    await api.emit("news", to=ADA, attachments=[await upload(api)])
    [waiting] = await api.wait_for(reason="file_unavailable")
    assert "TIDINGS_FILES_URL is not set" in waiting["detail"]


async def test_mail_that_waits_for_a_file_follows_erasure_and_a_new_config(api):
    shop = await shop_of(api, categories={"news": {"sensitive": True}})
    kept, erased = await upload(api), await upload(api)
    api.bucket.failing = True
    await api.emit("news", id="kept", to=ADA, attachments=[kept])
    await api.emit("news", to={"id": "bo", "email": "bo@example.com"}, attachments=[erased])
    await api.wait_for(2, reason="file_unavailable")
    await api.call("DELETE", "/v1/recipients/bo")
    moved = await api.stand_in("smtp")
    changes = {"providers": {"new": moved.config()}, "channels": {"email": {"providers": ["new"]}}}
    await api.apply(**shop.config | changes)
    await api.worker.runtime.reload()

    api.bucket.failing = False
    assert (await api.finished("kept"))["counts"] == {"sent": 1}
    assert (list(map(attached, moved.received)), shop.out.received) == ([{"invoice.pdf": PDF}], [])
    await emptied(api, "files")
    await hasten(api, "discard")
    await eventually(lambda: not api.bucket.objects)


async def test_mail_that_gives_up_on_a_file_says_why_and_can_be_replayed(api):
    shop = await shop_of(api, channels={"email": {"retry": {"give_up": "1h"}}})
    file, api.bucket.failing = await upload(api), True
    id = await api.emit("news", to=ADA, attachments=[file])
    await api.wait_for(reason="file_unavailable")
    await api.sql("UPDATE deliveries SET ready_at = now() - interval '2h'")
    [dead] = (await api.finished(id))["deliveries"]
    assert (dead["reason"], "503 SlowDown" in dead["detail"]) == ("gave_up", True)

    api.bucket.failing = False
    await api.call("POST", f"/v1/deliveries/{dead['id']}/retry")
    assert attached((await shop.out.wait_for())[0]) == {"invoice.pdf": PDF}


async def test_a_step_falls_back_from_mail_that_waits_for_a_file(api):
    step = {"send_first": ["email", "inbox"], "fallback_after": "1s"}
    await shop_of(api, rules={"news": {"steps": [step]}})
    file, api.bucket.failing = await upload(api), True
    event = await api.finished(await api.emit("news", to=ADA, attachments=[file]))
    ended = {each["channel"]: each["status"] for each in event["deliveries"]}
    assert ended == {"email": "cancelled", "inbox": "delivered"}


async def test_tenants_send_a_shared_file_on_their_own_credentials(api, monkeypatch):
    monkeypatch.setattr(files, "_PARKED", timedelta(hours=1))
    servers = await own_stand_ins(api, "sendgrid", "email", ["acme", "globex"])
    await api.worker.runtime.reload()
    file = await upload(api)
    for tenant, server in servers.items():
        assert (await send(api, tenant, attachments=[file | {"filename": tenant}]))["attempts"] == 1
        [message] = server.received
        [sent] = message.payload["attachments"]
        assert (sent["filename"], b64decode(sent["content"])) == (tenant, PDF)
    await api.call("DELETE", "/v1/tenants/acme")
    assert await api.sql("SELECT count(*) FROM files") == [(1,)]
    await api.call("DELETE", "/v1/tenants/globex")
    await eventually(lambda: not api.bucket.objects)


async def test_a_schedule_keeps_its_file_until_it_names_another(api):
    shop = await shop_of(api, categories={"news": {"sensitive": True}})
    old, new = await upload(api, b"old"), await upload(api)
    for file in (old, new):
        event = {"type": "news", "to": ADA, "attachments": [file]}
        await api.call("PUT", "/v1/schedules/s", {"cron": "0 0 29 2 *", "event": event})
    await api.sql("UPDATE schedules SET next_at = '2024-02-29T00:00Z'")
    await hasten(api, "schedule")
    assert attached((await shop.out.wait_for())[0]) == {"invoice.pdf": PDF}

    async def released():
        # The slot is long overdue, so its data would be looked at only every 30 s.
        await api.sql("UPDATE timers SET due_at = now() WHERE lane = 'scrub.normal'")
        return not await api.sql("SELECT 1 FROM file_uses WHERE holder ~ '^event'")

    await eventually(released)
    await eventually(lambda: list(api.bucket.objects.values()) == [PDF])
    await api.call("DELETE", "/v1/recipients/ada")
    await eventually(lambda: not api.bucket.objects)


async def test_an_event_without_files_runs_no_statement_about_them(api, monkeypatch):
    shop, seen, bound = await shop_of(api), set(), Transaction._bound

    def noted(tx, statement, params):
        # The chore for unused files runs whatever is emitted.
        if "AND created_at < :before" not in statement.text:
            seen.update(re.findall(r"\b(?:files|file_uses|discards)\b", statement.text))
        return bound(tx, statement, params)

    monkeypatch.setattr(Transaction, "_bound", noted)
    assert (await shop.send())["status"] == "sent"
    await api.call("DELETE", "/v1/recipients/ada")
    assert (seen, api.bucket.fetches) == (set(), 0)
    await shop.send(attachments=[await upload(api)])
    assert seen == {"files", "file_uses"}
