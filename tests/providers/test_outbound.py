"""The private authority and the outbound proxy. Every name here leads to loopback."""

import asyncio
import json
import socket
import ssl
from base64 import b64encode
from ipaddress import ip_network

import httpx
import pytest
import trustme

from tests.providers import cases_chat, cases_email
from tests.providers.conformance import Rig
from tests.providers.test_http import answer, serving
from tests.providers.test_tenants import LOOPBACK, sender, split
from tests.support.files import KEYS, PDF
from tests.support.openid import sign_on
from tests.support.proxy import proxying
from tidings.model.errors import Invalid
from tidings.model.files import Bucket
from tidings.providers import Accepted, Refused, Unavailable
from tidings.providers.aws.identity import Identity
from tidings.providers.aws.s3 import S3, S3Trouble
from tidings.providers.chat.apprise import Apprise, AppriseSpec
from tidings.providers.transport.http_pool import HttpPool
from tidings.providers.transport.proxy import Proxy
from tidings.providers.transport.requests import Request
from tidings.providers.transport.tls import new_tls_context, private_authorities
from tidings.testing import stand_in_for
from tidings.testing.smtp import SmtpStandIn
from tidings.web.console import openid

# Nothing listens there, so only the proxy can take a request to its server.
CHECKED = "127.0.0.2"
ALLOWED = [ip_network(CHECKED)]
BOTH_VERSIONS = pytest.mark.parametrize("http2", [False, True])


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A server's context, with a certificate from the private authority."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost", "hook.test").configure_cert(context)
    (tmp_path / "ca.pem").write_bytes("# Büro\r\n".encode() + authority.cert_pem.bytes())
    monkeypatch.setenv("TIDINGS_CA_FILE", str(tmp_path / "ca.pem"))
    return context


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    """The answers that `.test` names get, one for each question. After those, none."""
    answers, resolve = [], socket.getaddrinfo

    def getaddrinfo(host, *rest, **options):
        if not str(host).endswith(".test"):
            return resolve(host, *rest, **options)
        if not answers:
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        return [info for each in answers.pop(0) for info in resolve(each, *rest, **options)]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return answers


async def post(url, **options):
    pool = HttpPool(1, **options)
    try:
        deadline = asyncio.get_running_loop().time() + 20
        return await pool.exchange(Request("POST", url, {}, b"{}"), deadline)
    finally:
        await pool.close()


def port_of(provider):
    return httpx.URL(provider.base_url).port


def test_the_private_authority_is_added_to_the_public_ones(tls, monkeypatch):
    with_private = len(new_tls_context().get_ca_certs())
    monkeypatch.delenv("TIDINGS_CA_FILE")
    assert with_private - 1 == len(new_tls_context().get_ca_certs()) > 0


@pytest.mark.parametrize(
    "text", ["x", "-----BEGIN CERTIFICATE-----\nAA\n-----END CERTIFICATE-----"]
)
def test_a_file_without_certificates_is_refused(text, tmp_path, monkeypatch):
    (tmp_path / "ca.pem").write_text(text)
    monkeypatch.setenv("TIDINGS_CA_FILE", str(tmp_path / "ca.pem"))
    with pytest.raises(Invalid, match=r"TIDINGS_CA_FILE: .*give PEM"):
        private_authorities()


async def test_http_smtp_and_apprise_trust_the_private_authority(tls, monkeypatch):
    monkeypatch.setenv("no_proxy", "localhost")
    case = cases_email.CASES[0]
    async with SmtpStandIn(tls_context=tls) as server, serving(answer(), tls) as (hook, seen, _):
        assert (await hook.call("POST", "/")).ok
        entry, credential = split(case, server, **LOOPBACK)
        credential["url"] = f"smtp://localhost:{server.port}?tls=on"
        async with sender(case, server, entry, credential) as rig:
            assert isinstance(await rig.send(), Accepted)
        chat = Apprise(
            "chat", AppriseSpec(type="apprise", url=f"jsons://localhost:{port_of(hook)}")
        )
        assert isinstance(await Rig(cases_chat.APPRISE, None, chat).send(), Accepted)
        await chat.close()
        monkeypatch.delenv("TIDINGS_CA_FILE")
        assert "certificate is not trusted" in (await post(hook.base_url)).detail
    assert len(seen) == 2


async def test_s3_uses_the_proxy_and_the_private_authority(tls, monkeypatch):
    async with serving(answer(PDF), tls) as (server, seen, _), proxying(monkeypatch) as asked:
        bucket = Bucket("s3://mail", "eu-west-1", f"https://hook.test:{port_of(server)}")
        s3 = S3(bucket, Identity(KEYS, bucket.region))
        assert await s3.get("s3://mail/id", len(PDF)) == PDF
        await s3.close()
        monkeypatch.delenv("TIDINGS_CA_FILE")
        with pytest.raises(S3Trouble, match="certificate is not trusted"):
            await s3.delete("s3://mail/id")
        await s3.close()
    assert [each[0] for each in asked] == [f"CONNECT hook.test:{port_of(server)} HTTP/1.1"] * 2
    assert [each.split()[:2] for each in seen] == [[b"GET", b"/mail/id"]]


async def test_sign_on_uses_the_proxy_and_the_private_authority(tls, monkeypatch):
    about = answer(json.dumps({"issuer": "https://other.test"}).encode())
    async with serving(about, tls) as (server, _, _), proxying(monkeypatch) as asked:
        issuer = f"https://hook.test:{port_of(server)}"
        settings = sign_on(issuer=issuer, client_id="a", client_secret="b", roles="group:a=read")
        with pytest.raises(openid.SignOnFailed, match=r"calls itself https://other\.test"):
            async with openid.provider(settings, "https://example.com"):
                pass
    assert len(asked) == 1


@pytest.mark.parametrize(("guard", "told"), [(None, "hook.test"), (ALLOWED, CHECKED)])
async def test_the_proxy_is_told_a_guarded_hosts_address_and_any_others_name(
    guard, told, tls, dns, monkeypatch
):
    dns += [["127.0.0.3", CHECKED], ["127.0.0.3"]]
    async with (
        serving(answer(b"ok"), tls) as (server, seen, _),
        proxying(monkeypatch, login="me:p%40ss@") as asked,
    ):
        port = port_of(server)
        assert (await post(f"https://hook.test:{port}/", guard=guard)).body == b"ok"
    assert [lines[0] for lines in asked] == [f"CONNECT {told}:{port} HTTP/1.1"]
    assert f"Proxy-Authorization: Basic {b64encode(b'me:p@ss').decode()}" in asked[0]
    assert f"host: hook.test:{port}".encode() in seen[0]
    assert b"proxy" not in seen[0].lower()


async def test_a_host_must_prove_its_name_through_the_proxy(tls, monkeypatch):
    async with serving(answer(), tls) as (server, seen, _), proxying(monkeypatch):
        outcome = await post(f"https://other.test:{port_of(server)}/")
    assert "certificate is not trusted" in outcome.detail
    assert not seen


@pytest.mark.parametrize(("guard", "told"), [(None, "hook.test"), (ALLOWED, CHECKED)])
async def test_http2_goes_through_the_proxy(guard, told, dns, monkeypatch):
    dns.append([CHECKED])
    async with stand_in_for("apns")() as apns, proxying(monkeypatch) as asked:
        reply = await post(f"http://hook.test:{apns.port}/3/device/a", http2=True, guard=guard)
    assert 400 <= reply.status < 500
    assert [lines[0] for lines in asked] == [f"CONNECT {told}:{apns.port} HTTP/1.1"]


@BOTH_VERSIONS
async def test_the_proxy_hears_nothing_of_a_guarded_host_that_is_private_or_unknown(
    http2, dns, monkeypatch
):
    dns.append(["127.0.0.3"])
    async with proxying(monkeypatch, b"") as asked:
        private = await post("http://hook.test:1/", http2=http2, guard=ALLOWED)
        unknown = await post("http://hook.test:1/", http2=http2, guard=ALLOWED)
    assert (type(private), type(unknown), asked) == (Refused, Unavailable, [])
    assert "does not resolve" in unknown.detail


async def test_an_excluded_host_is_reached_directly_and_is_still_guarded(dns, monkeypatch):
    monkeypatch.setenv("TIDINGS_NO_PROXY", "hook.test")
    dns += [["127.0.0.1"]] * 3
    async with serving(answer()) as (server, seen, _), proxying(monkeypatch) as asked:
        url, ours = f"http://hook.test:{port_of(server)}/", [ip_network("127.0.0.1")]
        assert (await post(url)).ok
        assert isinstance(await post(url, guard=ALLOWED), Refused)
        # By its address, which to the proxy would be the proxy itself.
        assert (await post(url.replace("hook", "other"), guard=ours)).ok
    assert (len(seen), asked) == (2, [])


@BOTH_VERSIONS
@pytest.mark.parametrize(
    ("said", "cause"),
    [
        (b"HTTP/1.1 407 hunter2\r\n\r\n", "the proxy answered 407; check the user and password"),
        (b"HTTP/1.0 401 No\r\n\r\n", "the proxy answered 401; check the user and password"),
        (b"HTTP/1.1 403 No\r\n\r\n", "the proxy answered 403"),
        (b"SSH-2.0 hunter2\r\n\r\n", "the proxy's answer is not valid HTTP"),
        (b"", "the proxy closed the connection"),
    ],
)
async def test_a_proxys_failure_leaves_no_doubt_and_shows_no_password(
    said, cause, http2, monkeypatch
):
    async with proxying(monkeypatch, said, "me:hunter2@"):
        refused = await post("https://hook.test/", http2=http2)
    gone = await post("https://hook.test/", http2=http2)
    assert (type(refused), type(gone)) == (Unavailable, Unavailable)
    assert refused.detail.startswith(f"cannot reach hook.test: {cause}")
    assert gone.detail == "cannot reach hook.test: the proxy cannot be reached"
    assert "hunter2" not in refused.detail + repr(Proxy.from_env())


def test_exclusions_are_read_as_people_write_them():
    listed = "Corp.test, *.svc.test .lan.test,10.0.0.0/8,fd00::/8,a.test:8443,[fe80::1]:80,"
    proxy = Proxy.from_env({"TIDINGS_PROXY_URL": "proxy.test:3128", "TIDINGS_NO_PROXY": listed})
    direct = [
        "corp.test",
        "x.CORP.test.",
        "x.svc.test",
        "lan.test",
        "10.1.2.3",
        "fd00::1",
        "localhost",
        "::1",
    ]
    assert not any(proxy.covers(host, 443) for host in direct)
    assert all(proxy.covers(host, 443) for host in ("mycorp.test", "11.0.0.1", "a.test", "fe80::1"))
    assert (proxy.covers("a.test", 8443), proxy.covers("fe80::1", 80)) == (False, False)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TIDINGS_PROXY_URL", "socks5://me:hunter2@proxy.test"),
        ("TIDINGS_PROXY_URL", "https://me:hunter2@proxy.test"),
        ("TIDINGS_PROXY_URL", "http://me:1/hunter2@proxy.test"),
        ("TIDINGS_PROXY_URL", "http://me:hunter2#@proxy.test"),
        ("TIDINGS_NO_PROXY", "https://me:hunter2@corp.test"),
    ],
)
def test_a_wrong_setting_is_named_and_not_shown(name, value):
    with pytest.raises(Invalid, match=f"^{name}: ") as refusal:
        Proxy.from_env({"TIDINGS_PROXY_URL": "proxy.test:3128", name: value})
    assert "hunter2" not in str(refusal.value)
