"""Files that Tidings takes itself, and how long any file is kept."""

import asyncio
import json
from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from uuid import UUID, uuid4

import pytest

from tests.support.files import PDF, attached, offer, put, refusal, upload
from tests.support.pipeline import running
from tests.support.wait import eventually
from tests.tracking.shop import ADA, Shop, emptied, hasten
from tests.tracking.test_privacy import BO, dump
from tidings.client import AsyncClient, Client
from tidings.model.errors import Invalid
from tidings.model.event import read_event
from tidings.model.files import Bucket
from tidings.model.ids import digest
from tidings.testing import Recorder
from tidings.web.bodies import Room


async def test_an_uploaded_file_is_attached_and_is_stored_sealed(pipeline):
    template = {"title": "Hi", "body": "![Logo](cid:logo@shop)", "format": "markdown"}
    shop = await Shop.open(pipeline, "smtp", templates={"news": template})
    async with AsyncClient(pipeline.url, pipeline.key) as client:
        invoice = await client.upload_file("invoice.pdf", PDF)
    with Client(pipeline.url, pipeline.key) as client:
        logo = await asyncio.to_thread(client.upload_file, "logo.png", b"logo")
    attachments = [
        {"file": invoice, "filename": "March.pdf"},
        {"file": logo, "content_id": "<logo@shop>"},
        {"filename": "a.bin", "content": "AAH/"},
        await upload(pipeline, b"", filename="empty"),
    ]
    delivery = await shop.send(attachments=attachments)
    [mail] = shop.out.received
    assert attached(mail) == {
        "March.pdf": PDF,
        "logo.png": b"logo",
        "a.bin": b"\0\1\xff",
        "empty": b"",
    }
    [inline] = mail.payload.get_body(("related",)).iter_attachments()
    assert (inline["content-id"], inline.get_content_type()) == ("<logo@shop>", "image/png")
    assert 'src="cid:logo@shop"' in mail.payload.get_body(("html",)).get_content()
    shown = (await pipeline.event(delivery["event_id"]))["attachments"][0]
    assert (shown["file"], shown["content_type"], shown["size"]) == (invoice, "application/pdf", 15)
    stored = await dump(pipeline.settings.database_url)
    assert PDF.hex() not in stored
    assert sha256(PDF).hexdigest() not in stored


async def test_the_manuals_example_works(pipeline, monkeypatch, tmp_path):
    shop = await Shop.open(pipeline, "smtp", rules={"news": {"event": "order.shipped"}})
    await pipeline.call("PUT", "/v1/recipients/ada", {"email": ADA["email"]})
    page = (Path(__file__).parents[2] / "docs/files.md").read_text()
    monkeypatch.setenv("TIDINGS_URL", pipeline.url)
    monkeypatch.setenv("TIDINGS_API_KEY", pipeline.key)
    monkeypatch.chdir(tmp_path)
    Path("invoice.pdf").write_bytes(PDF)
    await asyncio.to_thread(exec, page.split("```")[1].removeprefix("python"), {})
    assert attached((await shop.out.wait_for())[0]) == {"invoice.pdf": PDF}


async def test_an_upload_takes_only_its_own_bytes_and_a_hash_gives_no_one_a_file(pipeline):
    shop = await Shop.open(pipeline, "smtp")
    await upload(pipeline)
    offered = await offer(pipeline, sha256=b64encode(sha256(PDF).digest()).decode())
    file = {"file": offered["id"]}
    for wrong, why in [(PDF[:-1], "15 bytes"), (PDF + b"!", "15 bytes"), (PDF.upper(), "SHA-256")]:
        answer = await put(offered, wrong)
        assert (answer.status_code, why in answer.text) == (422, True)
    assert await refusal(pipeline, file) == "attachments[0].file: its bytes have not been uploaded"
    for unknown in (sha256(PDF).hexdigest(), str(uuid4())):
        assert "no such file" in await refusal(pipeline, {"file": unknown})
    events = [{"type": "other", "to": "bo", "attachments": each} for each in ([], [file], [])]
    results = (await pipeline.call("POST", "/v1/events/batch", {"events": events}))["results"]
    assert [each["status"] for each in results] == ["accepted", "invalid", "accepted"]

    statuses = [(await put(offered, each)).status_code for each in (PDF, PDF, PDF.upper())]
    assert statuses == [204, 204, 422]
    await shop.send(attachments=[file])
    assert attached(shop.out.received[0]) == {"invoice.pdf": PDF}

    keyring, (root, _, token) = pipeline.runtime.keyring, offered["upload"]["url"].rpartition("/")
    id, ends = keyring.claims("upload", token)
    for bad in (token[1:], keyring.token("upload", [id, ends - 15 * 60])):
        assert (await pipeline.http.put(f"{root}/{bad}", content=PDF)).status_code == 403


async def test_files_count_towards_an_events_limit(pipeline):
    said = {"filename": "a", "size": 10 * 2**20 + 1, "sha256": "0" * 64}
    assert (await pipeline.http.post("/v1/files", json=said)).status_code == 413
    large = await upload(pipeline, bytes(4 * 2**20))
    assert "at most 10 MiB" in await refusal(pipeline, large, large, large)


async def test_a_file_goes_with_the_last_event_or_schedule_that_uses_it(pipeline):
    async def kept():
        return [name for (name,) in await pipeline.sql("SELECT filename FROM files ORDER BY 1")]

    shop = await Shop.open(pipeline, "smtp")
    names = ["new", "scheduled", "shared", "tenants", "unused"]
    _, scheduled, shared, tenants, _ = [await upload(pipeline, filename=name) for name in names]
    event = {"type": "news", "to": {"email": "cy@example.com"}, "attachments": [scheduled]}
    schedule = {"cron": "0 0 29 2 *", "event": event}
    for _ in range(2):
        shown = await pipeline.call("PUT", "/v1/schedules/s", schedule)
    assert shown["event"]["attachments"] == [scheduled]
    bad = schedule | {"event": event | {"attachments": [{"file": "x"}]}}
    answer = await pipeline.http.put("/v1/schedules/s", json=bad)
    assert answer.json()["errors"][0]["field"] == "event.attachments[0].file"
    await shop.send(to=ADA, attachments=[shared, shared])
    await pipeline.emit("news", to=BO, delay="30d", attachments=[shared])
    await pipeline.call("PUT", "/v1/tenants/acme", {})
    await pipeline.emit("news", to="cy", tenant="acme", delay="30d", attachments=[tenants])

    await pipeline.sql("UPDATE files SET created_at = now() - interval '25h' WHERE filename > 'o'")
    await hasten(pipeline, "chore")
    await emptied(pipeline, "files WHERE filename = 'unused'")
    await pipeline.call("DELETE", "/v1/recipients/ada")
    assert await kept() == names[:4]
    await pipeline.call("DELETE", "/v1/recipients/bo")
    await pipeline.call("DELETE", "/v1/tenants/acme")
    assert await kept() == names[:2]

    await pipeline.sql("UPDATE schedules SET next_at = '2024-02-29T00:00Z'")
    await hasten(pipeline, "schedule")
    assert attached((await shop.out.wait_for(2))[1]) == {"scheduled": PDF}
    await pipeline.call("DELETE", "/v1/schedules/s")
    assert await kept() == names[:2]
    await pipeline.apply(**shop.config, defaults={"retention": "1s"})

    async def retired():
        await pipeline.sql("UPDATE timers SET due_at = now() WHERE lane = 'retire.normal'")
        return await kept() == ["new"]

    await eventually(retired)


async def test_a_sensitive_events_file_goes_once_it_is_sent_and_a_repeat_is_a_duplicate(pipeline):
    shop = await Shop.open(pipeline, "smtp", categories={"news": {"sensitive": True}})
    file = await upload(pipeline)
    await shop.send(id="e", attachments=[file])
    assert attached(shop.out.received[0]) == {"invoice.pdf": PDF}
    await emptied(pipeline, "files")
    again = {"id": "e", "type": "news", "to": ADA, "attachments": [file]}
    assert (await pipeline.call("POST", "/v1/events", again))["status"] == "duplicate"
    assert "no such file" in await refusal(pipeline, file)


async def test_unused_files_go_after_an_older_scheduler_has_dropped_their_chore(pipeline):
    chore = UUID(bytes=digest("chore", "files"))

    async def dropped():
        return await pipeline.sql("DELETE FROM timers WHERE id = :id RETURNING id", id=chore)

    await upload(pipeline)
    await eventually(dropped)
    await pipeline.sql("UPDATE files SET created_at = now() - interval '25h'")

    async def gone():
        await hasten(pipeline, "chore")
        return not await pipeline.sql("SELECT id FROM files")

    await eventually(gone)


async def test_files_wait_for_the_upgrade_to_be_finished(second_url):
    async with running(second_url, roles=["api"]) as api:
        said = {"filename": "a", "size": 1, "sha256": "0" * 64}
        assert (await api.http.post("/v1/files", json=said)).status_code == 409
        plain = {"filename": "a", "content": "AAH/"}
        for new in ({"file": "x"}, plain | {"content_id": "a"}):
            assert "upgrade is finished" in await refusal(api, new)
        await api.emit(attachments=[plain])


@pytest.mark.parametrize(
    ("attachments", "field"),
    [
        ([{"filename": "a"}], "attachments[0].content"),
        ([{"content": "AAH/"}], "attachments[0].filename"),
        ([{"file": "x", "content": "AAH/"}], "attachments[0].content"),
        ([{"file": ""}], "attachments[0].file"),
        ([{"file": "x", "content_id": "a>\r\nBcc: b"}], "attachments[0].content_id"),
        ([{"file": "x", "content_id": "a"}] * 2, "attachments[1].content_id"),
    ],
)
def test_a_bad_attachment_is_named(attachments, field):
    with pytest.raises(Invalid) as caught:
        read_event({"type": "t", "to": "ada", "attachments": attachments}, "US")
    assert [each.field for each in caught.value.errors] == [field]


def test_a_bucket_is_read_as_people_write_it():
    assert Bucket.read("S3://mail/a//b/", {}) == Bucket("s3://mail/a/b", "us-east-1")
    for bad in ("mail/a", "https://mail.example.com", "s3://key:secret@mail", "s3://mail/../a"):
        with pytest.raises(Invalid, match="TIDINGS_FILES_URL: write it as"):
            Bucket.read(bad, {})


async def test_an_upload_waits_unread_until_there_is_room_for_it():
    room, entered = Room(10), []

    async def enter(size):
        async with room.taken(size):
            entered.append(size)

    async with room.taken(8):
        waiting = asyncio.gather(enter(3), enter(2))
        await eventually(lambda: entered)
        assert entered == [2]
    await waiting
    assert entered == [2, 3]


def test_the_recorder_takes_uploads():
    with Recorder() as recorder, Client() as client:
        id = client.upload_file("invoice.pdf", PDF)
        client.emit("news", to="ada", attachments=[{"file": id}])
    assert recorder.files[id]["content"] == PDF
    assert id in json.dumps(recorder.assert_emitted("news"))
