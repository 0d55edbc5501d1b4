"""Bounce mail through a real Postfix and a real Dovecot."""

import asyncio
import os
from dataclasses import replace

import pytest
from structlog.testing import capture_logs

from tests.cli.test_doctor import said
from tests.deploy import dovecot, postfix
from tests.deploy.dovecot import PASSWORD, USER
from tests.support.bounce_mail import bounce, complaint, plain
from tests.support.pipeline import SECRET_KEY
from tests.support.wait import eventually
from tests.tracking.shop import sent_earlier, timed
from tidings.model.bounce_mail import Place
from tidings.model.errors import ServiceUnavailable
from tidings.providers.email import imap
from tidings.providers.email.bounce_spec import Folder
from tidings.store import mailboxes

ADA, BOB, CY = (f"{name}@example.com" for name in ("ada", "bob", "cy"))


@pytest.fixture
def box(program):
    path = program("dovecot", "dovecot-imapd dovecot-lmtpd")
    if os.geteuid():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Dovecot starts only as root")
    with dovecot.serving(path) as server:
        yield server


def bounces(url):
    return {
        "bounces": {"mailbox": url, "return_path": "bounces+{id}@example.com", "every": "100ms"}
    }


async def configure(pipeline, providers, step=None, category=None, **sections):
    await pipeline.apply(
        providers=providers,
        channels={"email": {"providers": list(providers)}},
        rules={"ping": {"steps": [step or {"send": "email"}], "category": category}},
        **sections,
    )


async def send(pipeline, out, address, **event):
    """Gives the delivery's id and its return path."""
    id = await pipeline.emit(to=[{"id": address.partition("@")[0], "email": address}], **event)
    [delivery] = await pipeline.wait_for(event_id=id, status="sent")
    return delivery["id"], out.envelopes[-1].mail_from


async def arrive(pipeline, box, *mails, left=0):
    """Returns once they are read and applied. `left` counts those that are not ours."""
    await asyncio.to_thread(box.put, *mails)

    async def done():
        gone = await asyncio.to_thread(box.count) == left
        return gone and not await pipeline.sql("SELECT FROM receipts")

    await eventually(done)


async def status(pipeline, id):
    return (await pipeline.call("GET", f"/v1/deliveries/{id}"))["status"]


async def suppressed(pipeline):
    items = (await pipeline.call("GET", "/v1/suppressions"))["items"]
    return {(each["address"], each["reason"], each["tenant"]) for each in items}


async def test_of_the_mail_that_postfix_returns_only_a_dead_address_is_suppressed(
    pipeline, box, program, monkeypatch
):
    monkeypatch.setenv("SSL_CERT_FILE", str(box.authority))
    onward = {"default_transport": f"lmtp:inet:127.0.0.1:{box.lmtp}"}
    server = pipeline.stack.enter_context(postfix.serving(program("postfix", "postfix"), **onward))
    url = f"imaps://{USER}:{PASSWORD}@127.0.0.1:{box.imaps}/INBOX"
    await configure(pipeline, {"mail": server.config(**bounces(url))})
    await pipeline.emit(
        to=[{"id": n, "email": f"{n}@example.com"} for n in ("ada", "gone", "full")]
    )

    failed = {each["recipient"]: each for each in await pipeline.wait_for(2, status="failed")}
    assert {each["reason"] for each in failed.values()} == {"bounced"}
    assert "User doesn't exist" in failed["gone"]["detail"]
    assert "Quota exceeded" in failed["full"]["detail"]
    assert (await pipeline.delivery(status="sent"))["recipient"] == "ada"
    assert await suppressed(pipeline) == {("gone@example.com", "bounced", None)}
    await arrive(pipeline, box)


async def test_other_mail_changes_nothing_and_holds_nothing_up(pipeline, box, monkeypatch):
    monkeypatch.setattr(imap, "LARGEST", 2 * imap.START)
    out = await pipeline.stand_in("smtp")
    await configure(pipeline, {"mail": out.config() | bounces(box.url)})
    (ada, path), (bob, bobs), (cy, cys) = [await send(pipeline, out, a) for a in (ADA, BOB, CY)]
    nested = "".join(f"Content-Type: multipart/mixed; boundary={n}\n\n--{n}\n" for n in range(3000))
    await arrive(
        pipeline,
        box,
        plain("bounces@example.com", "Cheap watches", BOB),
        bounce(f"bounces+{'a' * 48}@example.com", ADA),
        bounce(path, ADA, returned="\n" + "A long line.\n" * 50_000),
        plain(path, "I am away.", ADA, "Out of office"),
        bounce(path, ADA, action="delayed"),
        f"To: {path}\n{nested}",
        # Bob knows his own return path, and Ada's address.
        bounce(bobs, ADA, returned="\n" + "A long line.\n" * 25_000),
        complaint(cys.upper()),
        left=3,
    )
    assert [await status(pipeline, id) for id in (ada, bob, cy)] == ["sent", "failed", "delivered"]
    assert await suppressed(pipeline) == {(CY, "complained", None)}


async def test_a_bounce_is_timed_until_it_is_read(pipeline, box):
    """Its receipt is dated at the start of its attempt, which would make every bounce instant."""
    out = await pipeline.stand_in("smtp")
    await configure(pipeline, {"mail": out.config() | bounces(box.url)})
    count, seconds = (timed(part, "hard_bounce", "mail") for part in ("count", "sum"))
    id, path = await send(pipeline, out, ADA)
    await sent_earlier(pipeline, id, hours=2)
    await arrive(pipeline, box, bounce(path, ADA), bounce(path, ADA))
    assert await eventually(lambda: timed("count", "hard_bounce", "mail") - count) == 1
    assert round((timed("sum", "hard_bounce", "mail") - seconds) / 3600) == 2


async def test_a_mailbox_that_is_down_shows_and_no_bounce_is_lost(pipeline, box, monkeypatch):
    out = await pipeline.stand_in("smtp")

    async def shown():
        answer = await pipeline.call("GET", "/v1/status")
        return next(each["bounces"] for each in answer["providers"] if each["type"] == "smtp")

    async def trouble():
        return (await shown())["trouble"]

    async def gauge_is_down():
        metrics = (await pipeline.http.get("/metrics")).text
        return 'tidings_bounce_mailbox_up{provider="mail"} 0' in metrics

    with capture_logs() as logs:
        wrong = box.url.replace(PASSWORD, "hunter2")
        await configure(pipeline, {"mail": out.config() | bounces(wrong)})
        id, path = await send(pipeline, out, ADA)
        await asyncio.to_thread(box.put, bounce(path, ADA))
        assert "refused the login" in await eventually(trouble)
    await eventually(gauge_is_down)
    assert "hunter2" not in f"{logs} {await pipeline.call('GET', '/v1/config')}"

    # No reading that finds it commits, as if its scheduler had died.
    save, lost = mailboxes.save, []

    async def save_unless_found(tx, name, place, trouble):
        if place.spent:
            lost.append(name)
            raise ServiceUnavailable("gone")
        await save(tx, name, place, trouble)

    with monkeypatch.context() as patch:
        patch.setattr(mailboxes, "save", save_unless_found)
        await configure(pipeline, {"mail": out.config() | bounces(box.url)})
        await eventually(lambda: lost)
        assert (await asyncio.to_thread(box.count), await status(pipeline, id)) == (1, "sent")
        await configure(pipeline, {"mail": out.config()})
    await configure(pipeline, {"renamed": out.config() | bounces(box.url)})
    await arrive(pipeline, box)
    assert await status(pipeline, id) == "failed"
    assert await trouble() is None
    assert (await shown())["read_at"]


async def test_a_late_bounce_meets_a_replay_an_erasure_and_a_copy(pipeline, box):
    out = await pipeline.stand_in("smtp")
    templates = {"ping": {"email": {"cc": ["{{ data.cc | default('') }}"]}}}
    await configure(pipeline, {"mail": out.config() | bounces(box.url)}, templates=templates)
    id, first = await send(pipeline, out, ADA)
    full = "552 5.2.2 Mailbox full"
    await arrive(pipeline, box, bounce(first, ADA, said=full))
    await pipeline.call("POST", f"/v1/deliveries/{id}/retry")
    await pipeline.wait_for(status="sent")
    second = out.envelopes[-1].mail_from
    await arrive(pipeline, box, bounce(first, ADA, said=full))
    assert await status(pipeline, id) == "sent"
    await arrive(pipeline, box, bounce(second, ADA, said=full))
    assert await status(pipeline, id) == "failed"

    id, path = await send(pipeline, out, BOB, data={"cc": CY})
    await arrive(pipeline, box, bounce(path, CY, ADA))
    assert await status(pipeline, id) == "sent"
    assert "About a cc or bcc" in str(await pipeline.call("GET", f"/v1/deliveries/{id}"))
    # Cy could have written it.
    await arrive(pipeline, box, bounce(path, BOB))
    assert (await status(pipeline, id), await suppressed(pipeline)) == ("failed", set())

    _, path = await send(pipeline, out, BOB)
    await pipeline.call("DELETE", "/v1/recipients/bob")

    async def erased():
        return not await pipeline.sql("SELECT FROM deliveries WHERE address = :bob", bob=BOB)

    await eventually(erased)
    await arrive(pipeline, box, bounce(path, BOB, said=f"550 5.1.1 {BOB}: No such user"))
    assert await suppressed(pipeline) == {(None, "bounced", None)}
    assert BOB not in str(await pipeline.sql("SELECT CAST(d AS text) FROM deliveries AS d"))


async def test_a_tenants_own_server_speaks_only_for_it_and_sensitive_mail_falls_back(pipeline, box):
    out = await pipeline.stand_in("smtp")
    own = {"per_tenant": ["url"], "allow_networks": ["127.0.0.1"]} | bounces(box.url)
    await configure(
        pipeline,
        {"mail": {"type": "smtp", "from": "shop@example.com"} | own},
        {"send_first": ["email", "inbox"]},
        "codes",
        categories={"codes": {"sensitive": True, "via": {"email": ["mail"]}}},
    )
    await pipeline.call("PUT", "/v1/tenants/acme/providers/mail", {"url": out.url})
    _, path = await send(pipeline, out, ADA, tenant="acme", data={"code": 1})
    await arrive(pipeline, box, bounce(path, ADA))
    assert await suppressed(pipeline) == {(ADA, "bounced", "acme")}
    await pipeline.wait_for(channel="inbox", status="delivered")


async def test_a_reading_goes_on_from_its_place_whatever_is_in_the_way(box, monkeypatch):
    monkeypatch.setattr(imap, "_SEARCHED", 2)
    box.put(*(f"Subject: {n}\n\n" for n in range(3)))
    folder = Folder.parse(box.url)

    async def read(place, folder=folder):
        return await imap.read(folder, place, lambda mail: None, 60)

    first = await read(Place(b"another folder", 99))
    second = await read(replace(first.place, failures=5))
    assert (first.foreign, second.unreadable, second.place.last) == (2, 1, 3)
    assert not (await read(second.place)).more

    encrypted = Folder.parse(f"imap://{ADA}:pässword@127.0.0.1:{box.imap}?tls=on")
    assert "certificate verify failed" in (await read(Place(), encrypted)).trouble
    monkeypatch.setenv("SSL_CERT_FILE", str(box.authority))
    assert (await read(Place(), encrypted)).trouble is None
    assert "doesn't exist" in (await read(Place(), replace(folder, name="Lost"))).trouble


async def test_a_message_that_the_server_cannot_open_is_passed_over(box):
    box.put("Subject: before\n\n")
    await asyncio.to_thread((box.maildir / "new/1.restored").write_text, "Subject: root's\n\n")
    (box.maildir / "new/1.restored").chmod(0o600)
    assert box.count() == 2
    box.put("Subject: after\n\n")
    place, taken, unreadable = Place(), [], 0
    for _ in range(6):
        reading = await imap.read(Folder.parse(box.url), place, bytes.strip, 60)
        place, unreadable = reading.place, unreadable + reading.unreadable
        taken += reading.taken
    assert (taken, unreadable, reading.trouble) == (
        [b"Subject: before", b"Subject: after"],
        1,
        None,
    )


async def test_a_server_that_never_finishes_its_answer_is_given_up():
    hung_up = asyncio.Event()

    async def drip(reader, writer):
        writer.write(b"* OK ready\r\n")
        tag = (await reader.readline()).split()[0]
        writer.write(b"* CAPABILITY IMAP4rev1\r\n" + tag + b" OK done\r\n")
        reading = asyncio.create_task(reader.read())
        while not reading.done():
            writer.write(b"* OK wait\r\n")
            await asyncio.sleep(0.05)
        reading.exception()
        writer.close()
        hung_up.set()

    async with await asyncio.start_server(drip, "127.0.0.1", 0) as server:
        folder = Folder.parse(f"imap://me:secret@127.0.0.1:{server.sockets[0].getsockname()[1]}")
        assert (await imap.read(folder, Place(), bytes, 1.5)).trouble == "127.0.0.1: timed out"
        await eventually(hung_up.is_set)


async def test_the_doctor_opens_the_mailbox_and_leaves_its_mail(pipeline, box, migrated_url):
    mail = {"type": "smtp", "url": "smtp://localhost", "from": ADA} | bounces("${BOX}")
    await configure(pipeline, {"mail": mail})
    await asyncio.to_thread(box.put, "Subject: hello\r\n\r\nHello\r\n")
    login = box.url.partition("://")[2].rpartition("@")[0]
    for url, expected in [
        (box.url, "ok: It opens"),
        (box.url.replace("INBOX", "Other"), "fault: "),
        (box.url.replace(login, f"{login}hunter2"), "refused the login"),
        ("", "skipped"),
    ]:
        lines = await said(database_url=migrated_url, secret_key=SECRET_KEY, BOX=url)
        assert expected in lines["mailbox mail"]
    assert await asyncio.to_thread(box.count) == 1

    (box.maildir / "cur").chmod(0o500)
    trouble = (await imap.read(Folder.parse(box.url), Place(), bytes, 60)).trouble
    assert "read-only" in trouble
    lines = await said(database_url=migrated_url, secret_key=SECRET_KEY, BOX=box.url)
    assert lines["mailbox mail"].startswith(f"fault: {trouble}")
