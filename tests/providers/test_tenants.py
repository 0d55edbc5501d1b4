"""Adapters on a tenant's own credential. Every host here is a stand-in on loopback."""

import asyncio
import json
import ssl
from contextlib import asynccontextmanager

import pytest
import trustme

from tests.providers import cases_chat, cases_email, cases_push, cases_sms, cases_webhook
from tests.providers.conformance import Case, Rig, resolve
from tests.support.wait import eventually
from tidings.config.loader import load
from tidings.model.errors import Invalid
from tidings.providers import Accepted, Unavailable, Unknown
from tidings.providers.email import smtp_pool
from tidings.providers.transport.tls import tls_context
from tidings.testing import Fault, stand_in_for
from tidings.testing.smtp import SmtpStandIn

SMTP, WEBHOOK = cases_email.CASES[0], cases_webhook.CASES[0]
CASES = [
    *(cases_chat.SLACK, cases_chat.TELEGRAM, *cases_chat.FIXED.values()),
    *(*cases_email.CASES, *cases_push.CASES, *cases_sms.CASES, WEBHOOK),
]
WITH_HOSTS = [case for case in CASES if case.type != "webpush"]
LOOPBACK = {"allow_networks": ["127.0.0.1"]}


def entry_of(keys):
    return load({"c.yaml": json.dumps({"providers": {"main": keys}})}).providers["main"]


def split(case: Case, stand_in, shared=(), **more):
    """The stand-in's config as an entry, and a credential with all that a tenant may supply."""
    keys = stand_in.config() | dict(resolve(case.config, stand_in))
    keys = {key: value for key, value in keys.items() if value is not None}
    if "url" in keys:
        keys.pop("base_url", None)
    own = {key: keys.pop(key) for key in case.adapter.tenant_keys if key in keys.keys() - shared}
    return entry_of(keys | {"per_tenant": list(own)} | more), own


@asynccontextmanager
async def sender(case, stand_in, entry, credential):
    provider = entry.build("main", {}, None, credential)
    try:
        yield Rig(case, stand_in, provider)
    finally:
        await provider.close()


@pytest.mark.parametrize("case", CASES, ids=str)
async def test_it_sends_on_a_tenants_credential_until_that_is_revoked(case):
    async with stand_in_for(case.type)() as stand_in:
        entry, credential = split(case, stand_in, **LOOPBACK)
        await entry.check_credential("main", {}, credential)
        async with sender(case, stand_in, entry, credential) as rig:
            assert isinstance(await rig.send(), Accepted)
            stand_in.fail(Fault.BAD_CREDENTIAL)
            revoked = await rig.send()
    assert len(stand_in.received) == 1
    assert isinstance(revoked, Unavailable)
    # A recipient's own push server must not be able to stop a whole tenant.
    assert revoked.account is (case.type != "webpush")


@pytest.mark.parametrize("case", WITH_HOSTS, ids=str)
async def test_a_tenants_private_host_is_neither_stored_nor_dialled(case):
    async with stand_in_for(case.type)() as stand_in:
        entry, credential = split(case, stand_in)
        with pytest.raises(Invalid, match="allow_networks") as refusal:
            await entry.check_credential("main", {}, credential)
        async with sender(case, stand_in, entry, credential) as rig:
            outcome = await rig.send()
    fields = [error.field for error in refusal.value.errors]
    assert fields[0] == ("url" if "url" in credential else "base_url")
    assert outcome == Unavailable(outcome.detail, account=True)
    assert any(f"{field}: 127.0.0.1 is not a public" in outcome.detail for field in fields)
    assert not stand_in.attempts
    assert not getattr(stand_in, "connections", None)


@pytest.mark.parametrize("case", [cases_chat.SLACK, cases_push.APNS, SMTP], ids=str)
async def test_a_name_is_judged_by_its_address_and_the_configs_own_host_is_trusted(case):
    key = "url" if case is SMTP else "base_url"
    async with stand_in_for(case.type)() as stand_in:
        for more, kind in [({}, Unavailable), (LOOPBACK, Accepted)]:
            entry, credential = split(case, stand_in, **more)
            credential[key] = credential[key].replace("127.0.0.1", "localhost")
            async with sender(case, stand_in, entry, credential) as rig:
                assert isinstance(await rig.send(), kind)
        async with sender(case, stand_in, *split(case, stand_in, {key})) as rig:
            assert isinstance(await rig.send(), Accepted)
    assert len(stand_in.attempts) == 2


async def test_the_token_uri_in_a_tenants_key_file_passes_the_guard():
    async with stand_in_for("fcm")() as stand_in:
        entry, credential = split(cases_push.FCM, stand_in, {"base_url"})
        with pytest.raises(Invalid, match=r"^service_account\.token_uri: .*allow_networks"):
            await entry.check_credential("main", {}, credential)
        async with sender(cases_push.FCM, stand_in, entry, credential) as rig:
            outcome = await rig.send()
    assert outcome.account
    assert "service_account.token_uri" in outcome.detail
    assert not stand_in.tokens


def test_the_hosts_of_a_tenants_region_and_topics_count_as_the_tenants():
    credential = {
        "access_key_id": "id",
        "secret_access_key": "key",
        "region": "eu-west-1",
        "topic_arn": "arn:aws:sns:us-east-2:123456789012:mail",
    }
    entry = entry_of({"type": "ses", "from": "a@example.com", "per_tenant": list(credential)})
    provider = entry.build("main", {}, None, credential)
    assert dict(provider.tenant_hosts(provider.spec)) == {
        "region": "email.eu-west-1.amazonaws.com",
        "topic_arn": "sns.us-east-2.amazonaws.com",
    }


async def test_a_tenants_webhook_names_the_tenant_and_gets_no_recipients_signature():
    async with stand_in_for("webhook")() as stand_in:
        entry, credential = split(WEBHOOK, stand_in, **LOOPBACK)
        async with sender(WEBHOOK, stand_in, entry, credential) as rig:
            await rig.send(tenant="acme", secrets=["cmVjaXBpZW50"])
            await rig.send()
    first, second = stand_in.received
    assert first.payload["tenant"] == "acme"
    assert "tenant" not in second.payload
    assert len(first.headers["webhook-signature"].split()) == 1


@pytest.mark.parametrize("implicit", [True, False])
async def test_a_tenants_mail_server_must_prove_its_name(implicit, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    async with SmtpStandIn(**{"implicit_tls" if implicit else "tls_context": context}) as server:
        entry, credential = split(SMTP, server, **LOOPBACK)
        for host, kind in [("localhost", Accepted), ("127.0.0.1", Unavailable)]:
            credential["url"] = f"smtp{'s' * implicit}://{host}:{server.port}?tls=on"
            async with sender(SMTP, server, entry, credential) as rig:
                assert isinstance(outcome := await rig.send(), kind)
    assert "certificate" in outcome.detail


@pytest.mark.slow
@pytest.mark.parametrize("fault", [Fault.HUGE, Fault.DRIP, Fault.HANG])
@pytest.mark.parametrize("case", [SMTP, cases_chat.SLACK, cases_push.APNS], ids=str)
async def test_a_tenants_server_cannot_hold_a_call_or_fill_a_detail(case, fault):
    async with stand_in_for(case.type)() as stand_in:
        stand_in.fail(fault)
        entry, credential = split(case, stand_in, timeout="1s", **LOOPBACK)
        async with sender(case, stand_in, entry, credential) as rig, asyncio.timeout(5):
            outcome = await rig.send()
    assert isinstance(outcome, Unknown)
    assert len(outcome.detail) <= 300


async def test_a_login_challenge_that_makes_no_sense_leaves_no_doubt():
    async def serve(reader, writer):
        writer.write(b"220 hello\r\n")
        for reply in (b"250-hello\r\n250 AUTH CRAM-MD5\r\n", b"334 a\r\n"):
            await reader.readline()
            writer.write(reply)
        writer.close()

    entry = entry_of({"type": "smtp", "from": "a@example.com", "per_tenant": "url"} | LOOPBACK)
    async with await asyncio.start_server(serve, "127.0.0.1") as server:
        url = f"smtp://me:password@127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with sender(SMTP, None, entry, {"url": url}) as rig:
            assert isinstance(await rig.send(), Unavailable)


async def test_an_idle_mail_connection_is_closed(monkeypatch):
    monkeypatch.setattr(smtp_pool, "_IDLE_SECONDS", 0.01)
    async with (
        SmtpStandIn() as server,
        sender(SMTP, server, *split(SMTP, server, **LOOPBACK)) as rig,
    ):
        assert isinstance(await rig.send(), Accepted)
        await eventually(lambda: server.connections[0].transport is None)


async def test_adapters_share_their_tls_contexts(monkeypatch):
    tls_context(), tls_context(http2=True)
    monkeypatch.setattr(ssl, "create_default_context", None)
    for case in (cases_chat.SLACK, cases_push.APNS):
        async with stand_in_for(case.type)() as stand_in:
            entry, credential = split(case, stand_in, **LOOPBACK)
            async with sender(case, stand_in, entry, credential) as rig:
                assert isinstance(await rig.send(), Accepted)
