import asyncio
import gzip
import ssl
from contextlib import asynccontextmanager, suppress

import httpx
import pytest
import trustme

from tests.support.wait import eventually
from tidings.providers import Channel, Refused, Unavailable, Unknown
from tidings.providers.details import clean
from tidings.providers.transport.http import HttpProvider, HttpSpec
from tidings.providers.transport.replies import MAX_REPLY, Reply, dig
from tidings.providers.transport.requests import Request


class Plain(HttpProvider[HttpSpec]):
    spec_type = HttpSpec
    channel = Channel.WEBHOOK

    async def send(self, message):
        raise NotImplementedError


def answer(body=b"", headers=b""):
    return b"HTTP/1.1 200 OK\r\n%scontent-length: %d\r\n\r\n%s" % (headers, len(body), body)


@asynccontextmanager
async def serving(reply, tls=None):
    """A server that answers one request on each connection with raw bytes, then hangs up."""
    requests, closed = [], asyncio.Queue()

    async def serve(reader, writer):
        with suppress(ConnectionError):
            requests.append(await reader.readuntil(b"\r\n\r\n"))
            writer.write(reply)
            if writer.can_write_eof():
                writer.write_eof()
            await reader.read()
        writer.close()
        closed.put_nowait(None)

    async with await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls) as server:
        url = f"{'https' if tls else 'http'}://localhost:{server.sockets[0].getsockname()[1]}/"
        provider = Plain("plain", HttpSpec(type="plain", base_url=url))
        try:
            yield provider, requests, closed
        finally:
            await provider.close()


async def test_a_connection_closed_while_idle_causes_no_doubt_and_keeps_no_cookie():
    async with serving(answer(b"ok", b"set-cookie: a=b\r\n")) as (provider, requests, closed):
        for _ in range(3):
            assert (await provider.call("POST", "/")).body == b"ok"
            await closed.get()
    assert len(requests) == 3
    assert b"cookie" not in b"".join(requests).lower()


async def test_a_proxy_in_the_environment_is_not_used(monkeypatch):
    async with serving(answer()) as (provider, direct, _), serving(answer()) as (proxy, proxied, _):
        monkeypatch.setenv("http_proxy", proxy.base_url)
        monkeypatch.setenv("no_proxy", "")
        await provider.call("POST", "/")
    assert (len(direct), len(proxied)) == (1, 0)


@pytest.mark.parametrize(
    "raw", [b"", b"\xff\x00 not HTTP\r\n\r\n", b"HTTP/1.1 200 OK\r\nx: " + b"y" * 99999], ids=len
)
async def test_an_answer_that_is_not_http_is_doubt(raw):
    async with serving(raw) as (provider, requests, _):
        outcome = await provider.call("POST", "/secret-path")
    assert isinstance(outcome, Unknown)
    assert "secret-path" not in outcome.detail
    assert len(requests) == 1


async def test_a_reason_phrase_in_another_encoding_does_not_hide_the_status():
    async with serving(answer(b"ok").replace(b"OK", b"Re\xe7u")) as (provider, _, _):
        reply = await provider.call("POST", "/")
    assert (reply.status, reply.body) == (200, b"ok")


async def test_a_body_that_breaks_off_keeps_its_status():
    async with serving(answer(b"0123456789")[:-5]) as (provider, _, _):
        reply = await provider.call("POST", "/")
    assert reply.status == 200
    assert "incomplete" in reply.flaw


async def test_a_compressed_reply_is_bounded():
    packed = answer(gzip.compress(b" " * 8 * MAX_REPLY), b"content-encoding: gzip\r\n")
    async with serving(packed) as (provider, _, _):
        assert (await provider.call("POST", "/")).body == b" " * MAX_REPLY


async def test_an_untrusted_certificate_means_not_sent():
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("localhost").configure_cert(tls)
    async with serving(answer(), tls) as (provider, requests, _):
        outcome = await provider.call("POST", "/")
    assert isinstance(outcome, Unavailable)
    assert "certificate" in outcome.detail
    assert not requests


@pytest.mark.parametrize("parts", [{"headers": {"x": "a\r\nb: c"}}, {"json": "\ud83d"}])
async def test_what_cannot_be_encoded_is_refused_before_connecting(parts):
    async with serving(answer()) as (provider, requests, _):
        assert isinstance(await provider.call("POST", "/", **parts), Refused)
    assert not requests


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        *[("7", 7), ("1.5", 1.5), ("-3", 0), ("1e12", 86400), ("nan", None), ("soon", None)],
        ("Tue, 05 Jan 2027 09:01:00 GMT", 60),
        ("Tue, 05 Jan 2027 08:00:00 GMT", 0),
    ],
)
def test_retry_after_is_a_number_or_a_date(value, seconds):
    headers = httpx.Headers({"retry-after": value, "date": "Tue, 05 Jan 2027 09:00:00 GMT"})
    assert Reply(429, headers.raw, b"").retry_after == seconds


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\x00b\ud83d\r\n c", "a b c"),
        ("key s3/cret or s3%2Fcret", "key *** or ***"),
        ("at https://u:p@example.com:8/hook/T0?k=1 failed", "at https://example.com:8 failed"),
        ("x" * 298 + "s3/cret" * 999, "x" * 298 + "*…"),
    ],
    ids=range(4),
)
def test_a_providers_words_are_made_safe(text, shown):
    assert clean(text, ["s3/cret"]) == shown


def test_json_of_the_wrong_shape_reads_as_nothing():
    assert [dig(value, "a", 0) for value in (None, [], {"a": "text"}, {"a": [7]})] == [None] * 3 + [
        7
    ]


async def test_interim_answers_are_skipped():
    early = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nlink: </a>\r\n\r\n"
    async with serving(early + answer(b"done")) as (provider, _, _):
        reply = await provider.call("POST", "/", json={})
    assert (reply.status, reply.body) == (200, b"done")


@pytest.mark.parametrize("first", [b"", answer()], ids=["in place of a reply", "after one"])
async def test_a_server_that_sends_endless_interim_answers_is_hung_up_on(first):
    hung_up = asyncio.Event()

    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(first)
        with suppress(ConnectionError):
            while True:
                await asyncio.sleep(0.01)
                writer.write(b"HTTP/1.1 103 Early Hints\r\n\r\n" * 5)
                await writer.drain()
        writer.close()
        hung_up.set()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        provider = Plain("plain", HttpSpec(type="plain", base_url=url, timeout="1h"))
        # Sooner than an idle connection is let go anyway.
        async with asyncio.timeout(3.5):
            outcome = await provider.call("POST", "/")
            await hung_up.wait()
        await provider.close()
    assert isinstance(outcome, Reply if first else Unknown)


async def test_a_request_has_its_host_length_and_the_urls_credentials():
    async with serving(answer(headers=b"connection: close\r\n")) as (provider, requests, _):
        url = provider.base_url.replace("//", "//ada:p%40ss@")
        await provider.call("POST", f"{url}/a b?c=é#d", content=b"12345")
        await provider.call("POST", "/")
    first, second = (each.decode().split("\r\n") for each in requests)
    assert first[0] == "POST /a%20b?c=%C3%A9 HTTP/1.1"
    host = provider.base_url.removeprefix("http://")
    assert {f"host: {host}", "content-length: 5", "authorization: Basic YWRhOnBAc3M="} < set(first)
    assert {"content-length: 0", "content-type: application/octet-stream"} < set(second)
    assert not any(line.startswith("authorization") for line in second)


@pytest.mark.parametrize("header", [{"x": "a\r\ny: b"}, {"x\ny": "b"}, {"x": "a\x00"}])
async def test_a_header_cannot_add_another(header):
    async with serving(answer()) as (provider, requests, _):
        request = Request("GET", provider.base_url, header)
        outcome = await provider._pool.exchange(request, provider.deadline())
    assert isinstance(outcome, Unavailable)
    assert not requests


@pytest.mark.parametrize(
    ("reply", "size", "connections"),
    [
        (answer(b"whole"), 10, 1),
        (answer(b"whole", b"connection: close\r\n"), 10, 2),
        (answer(b"x" * (3 * MAX_REPLY)), 10, 2),
        # Answered while most of the body is still to be sent.
        (answer(b"early"), 32 << 20, 2),
        # The socket may have taken all of it, though the server has not read it.
        (answer().replace(b"200 OK", b"413 Too Large"), 70_000, 2),
    ],
    ids=["clean", "closing", "too long", "early", "refused early"],
)
async def test_a_connection_is_reused_only_after_a_whole_exchange(reply, size, connections):
    writers = []

    async def serve(reader, writer):
        writers.append(writer)
        with suppress(ConnectionError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            while await reader.readuntil(b"\r\n\r\n"):
                writer.write(reply)

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        provider = Plain("plain", HttpSpec(type="plain", base_url=url))
        replies = [await provider.call("POST", "/", content=b"x" * size) for _ in range(2)]
        await provider.close()
        for writer in writers:
            writer.transport.abort()
    assert [each.status for each in replies] == [int(reply[9:12])] * 2
    assert len(writers) == connections


@asynccontextmanager
async def scripted(*replies):
    """A server that keeps connections open and gives these replies in turn. None hangs up."""
    writers, left = [], list(replies)

    async def serve(reader, writer):
        writers.append(writer)
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            while await reader.readuntil(b"\r\n\r\n") and (reply := left.pop(0)):
                writer.write(reply)
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        provider = Plain("plain", HttpSpec(type="plain", base_url=url))
        try:
            yield provider, writers
        finally:
            await provider.close()


async def test_a_reply_that_came_unasked_is_not_taken_for_the_next():
    failure = answer().replace(b"200 OK", b"500 Oops")
    async with scripted(answer(), failure) as (provider, writers):
        await provider.call("POST", "/")
        writers[0].write(answer(b"stray"))
        [[(idle, _)]] = provider._pool._http1._connector._conns.values()
        await eventually(lambda: len(idle))
        assert (await provider.call("POST", "/")).status == 500


@pytest.mark.parametrize(("method", "expected"), [("GET", Reply), ("POST", Unknown)])
async def test_only_a_get_is_repeated_when_the_server_hangs_up(method, expected):
    async with scripted(None, answer()) as (provider, _):
        assert isinstance(await provider.call(method, "/"), expected)


async def test_an_answer_over_tls_that_is_not_http_is_doubt(monkeypatch):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost").configure_cert(tls)
    with authority.cert_pem.tempfile() as path:
        monkeypatch.setenv("SSL_CERT_FILE", path)
        async with serving(b"SSH-2.0\r\n\r\n", tls) as (provider, _, _):
            outcome = await provider.call("POST", "/")
    assert isinstance(outcome, Unknown)
    assert "not valid HTTP" in outcome.detail
