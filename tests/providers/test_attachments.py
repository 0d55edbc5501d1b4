import asyncio
import json
import random
import tracemalloc
from base64 import b64decode, b64encode, encodebytes
from contextlib import suppress
from email import message_from_bytes, policy

import pytest

from tests.providers.cases_email import CASES
from tests.providers.conformance import rig
from tests.support.wait import eventually
from tests.tracking.shop import Shop
from tidings.providers import Accepted, Attachment, Content, Message
from tidings.providers.email.base import compose
from tidings.providers.email.mailboxes import parse_mailbox
from tidings.providers.transport.body import SLICE, Base64, Body, encoded_file, json_body

every = pytest.mark.parametrize("case", CASES, ids=str)


def files_of(name, payload):
    """The HTML, and each file's content with its Content-ID, as the provider will send them."""
    if name == "ses":
        raw = b64decode(payload["Content"]["Raw"]["Data"])
        payload = message_from_bytes(raw, policy=policy.default)
    if name in ("ses", "smtp"):
        related = [*payload.get_body(("related",)).iter_attachments()]
        assert {part.get_content_disposition() for part in related} == {"inline"}
        files = {p.get_content(): p["content-id"].strip("<>") for p in related}
        files |= {p.get_content(): p["content-id"] for p in payload.iter_attachments()}
        return payload.get_body(("html",)).get_content(), files
    if name == "mailgun":
        files = {content: id for id, content in payload["inline"].items()}
        return payload["html"], files | dict.fromkeys(payload["attachment"].values())
    if name == "postmark":
        files = {b64decode(a["Content"]): a.get("ContentID") for a in payload["Attachments"]}
        return payload["HtmlBody"], {k: v and v.split("cid:")[1] for k, v in files.items()}
    files = {b64decode(a["content"]): a.get("content_id") for a in payload["attachments"]}
    if name == "sendgrid":
        assert [a.get("disposition") for a in payload["attachments"]] == ["inline", "inline", None]
    return payload.get("html") or payload["content"][1]["value"], files


@every
async def test_a_file_that_the_html_names_is_inline_and_a_large_one_arrives_whole(case):
    large = random.Random(1).randbytes(3 * SLICE + 1)
    attachments = [
        Attachment("qr.png", "image/png", b"code"),
        Attachment("Tür & Tor.png", "image/png", b"logo"),
        Attachment("invoice.pdf", "application/pdf", large),
    ]
    html = '<img src="cid:qr.png"><img src="cid:T%C3%BCr &amp; Tor.png"><img src="cid:other">'
    html += "(cid:invoice.pdf)"
    async with rig(case) as r:
        content = Content(title="Hi", body=".\nHello", html=html)
        assert isinstance(await r.send(content=content, attachments=attachments), Accepted)
    html, files = files_of(case.type, r.stand_in.received[0].payload)
    logo = files.pop(b"logo")
    assert files == {b"code": "qr.png", large: None}
    assert logo.replace(".", "").isalnum()
    assert html.startswith(f'<img src="cid:qr.png"><img src="cid:{logo}"><img src="cid:other">')


@every
async def test_a_content_id_comes_before_any_file_of_that_name(case):
    attachments = [
        Attachment("a.png", "image/png", b"logo", "logo@shop"),
        Attachment("b.png", "image/png", b"code", "qr"),
        Attachment("qr", "application/pdf", b"invoice"),
    ]
    html = '<img src="cid:logo@shop"><img src="cid:qr"><img src="cid:%s">'
    async with rig(case) as r:
        content = Content(title="Hi", body="Hello", html=html % "b.png")
        assert isinstance(await r.send(content=content, attachments=attachments), Accepted)
    sent, files = files_of(case.type, r.stand_in.received[0].payload)
    assert files == {b"logo": "logo@shop", b"code": "qr", b"invoice": None}
    assert sent.startswith(html % "qr")


def test_without_html_a_file_with_a_content_id_is_plainly_attached():
    attachments = [Attachment("a.png", "image/png", b"logo", "logo")]
    given = {"id": "1", "address": "a@example.com", "now": None, "attachments": attachments}
    email = compose(Message(content=Content(body="Hi"), **given), parse_mailbox("b@example.com"))
    assert [each.content_id for each in email.attachments] == [None]


@pytest.mark.parametrize("size", [0, 1, 56, 57, 58, 47_880, 47_881, 200_000])
def test_slices_add_up_to_what_the_standard_library_encodes(size):
    content = random.Random(size).randbytes(size)
    lines = encodebytes(content).replace(b"\n", b"\r\n")
    for stream, whole in [
        (encoded_file(content), b64encode(content)),
        (encoded_file(content, lines=True), lines),
        (Base64(Body([b"a", encoded_file(content, lines=True)])), b64encode(b"a" + lines)),
    ]:
        assert (len(stream), b"".join(stream), b"".join(stream)) == (len(whole), whole, whole)
    body = json_body({"a": [encoded_file(content), "é"], "b": encoded_file(b"b")})
    assert json.loads(b"".join(body)) == {"a": [b64encode(content).decode(), "é"], "b": "Yg=="}


@every
async def test_calls_in_flight_share_one_encoding_of_a_file(case):
    file, calls, sinks, ended = Attachment("a.bin", "a/b", bytes(4 << 20)), 8, [], []

    async def sink(reader, writer):
        """Reads the whole message, keeps none of it, and never answers it."""
        sinks.append(writer)
        with suppress(ConnectionError):
            if case.type == "smtp":
                writer.write(b"220 ready\r\n")
                while not (await reader.readline()).startswith(b"DATA"):
                    writer.write(b"250 ok\r\n")
                writer.write(b"354 go on\r\n")
            read = 0
            while read < len(file.content) and (chunk := await reader.read(SLICE)):
                read += len(chunk)
            ended.append(writer)

    async with await asyncio.start_server(sink, "127.0.0.1", 0) as server:
        address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        keys = {"url": f"smtp://{address}"} if case.type == "smtp" else {}
        async with rig(case, keys or {"base_url": f"http://{address}"}, timeout="60s") as r:
            tracemalloc.start()
            sending = asyncio.gather(*(r.send(attachments=[file]) for _ in range(calls)))
            try:
                await eventually(lambda: len(ended) == calls)
                _, peak = tracemalloc.get_traced_memory()
            finally:
                tracemalloc.stop()
                for writer in sinks:
                    writer.transport.abort()
                await sending
    # One copy for each call would be over ten times the file. The sinks' buffers count too.
    assert peak < 4 * len(file.content)


async def test_an_image_in_a_markdown_template_finds_the_events_file(pipeline):
    template = {"title": "Ticket", "body": "![Code](cid:qr.png)", "format": "markdown"}
    template["track_links"] = True
    shop = await Shop.open(pipeline, "smtp", templates={"news": template})
    await shop.send(attachments=[{"filename": "qr.png", "content": "AAH/"}])
    html, files = files_of("smtp", shop.out.received[0].payload)
    assert ('src="cid:qr.png"' in html, files) == (True, {b"\x00\x01\xff": "qr.png"})
