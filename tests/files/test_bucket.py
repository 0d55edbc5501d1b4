"""Files in an S3 that checks nothing, fails or hangs. `tests/deploy` has a real one."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.files import PDF, attached, offer, put, refusal, upload, with_bucket
from tests.support.wait import eventually
from tests.tracking.shop import ADA, Shop, emptied, hasten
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
