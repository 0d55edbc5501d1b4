import asyncio
import json
import re
import socket
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from jsonschema import Draft202012Validator

from tidings.config import credentials
from tidings.config.additions import additions
from tidings.config.errors import ConfigInvalid
from tidings.config.loader import load
from tidings.config.parsing import parse
from tidings.config.reading import keys_at
from tidings.config.schema import SHIPPED
from tidings.model.errors import Invalid
from tidings.model.releases import Release
from tidings.providers.push.jose import load_pem
from tidings.providers.registry import provider_class, provider_types
from tidings.testing.keys import pem

SLACK = "type: slack, per_tenant: [token]"
SMTP = "type: smtp, per_tenant: [url, from]"
SES = "type: ses, from: a@example.com"
MAIL = {"url": "smtp://127.0.0.1", "from": "a@example.com"}
EDITOR = Draft202012Validator(json.loads(SHIPPED.read_text()))


def files(keys):
    return {"c.yaml": f"providers:\n  own: {{{keys}}}\nchannels: {{}}\n"}


def entry_of(keys):
    return load(files(keys)).providers["own"]


def editor_accepts(keys):
    return EDITOR.is_valid(parse("c.yaml", files(keys)["c.yaml"], [])[0].plain())


@pytest.mark.parametrize(
    "keys",
    [
        SLACK,
        SMTP,
        "type: telegram, per_tenant: token",
        "type: twilio, per_tenant: [account_sid, auth_token, from]",
        "type: twilio, account_sid: AC1, auth_token: '${T}', per_tenant: [from]",
        "type: ses, region: eu-west-1, per_tenant: [from]",
        f"{SES}, per_tenant: [access_key_id, secret_access_key, region]",
    ],
)
def test_keys_that_tenants_supply_may_be_absent_and_wait_for_the_upgrade(keys):
    config = load(files(keys))
    assert config.rules.providers["own"].per_tenant
    assert [each.field for each in config.warnings] == ["providers.own"]  # It is in no channel.
    assert editor_accepts(keys)
    assert list(additions(files(keys), config, Release.FIRST)) == [
        "`providers.own.per_tenant` at c.yaml:2"
    ]


@pytest.mark.parametrize("keys", ["type: smtp, per_tenant: url", "type: slack, per_tenant: [rate]"])
def test_an_editor_still_sees_a_missing_or_forbidden_key(keys):
    assert not editor_accepts(keys)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("type: smtp, per_tenant: [url]", "from: this key is required"),
        ("type: slack, per_tenant: [tokn]", "per_tenant[0]: tenants cannot supply 'tokn'; did you"),
        ("type: slack, per_tenant: [allow_networks]", "per_tenant[0]: tenants cannot supply"),
        ("type: slack, per_tenant: [token, token]", "per_tenant[1]: 'token' is listed twice"),
        ("type: slack, per_tenant: ['${KEY}']", "per_tenant: write this out"),
        ("type: slack, per_tenant: {token: 1}", "per_tenant: write one piece of text"),
        ("type: slack, per_tenant: [token, url]", "per_tenant: a provider takes url or token"),
        ("type: apprise, per_tenant: [url]", "per_tenant: this type of provider takes no keys"),
        (f"{SLACK}, token: '${{T}}'", "token: tenants supply this"),
        ("type: slack, token: '${T}', per_tenant: [base_url]", "token: a tenant's base_url would"),
        ("type: webhook, secret: '${S}', per_tenant: [url]", "secret: a tenant's url would"),
        ("type: fcm, service_account: '${S}', per_tenant: base_url", "service_account: a tenant's"),
        (
            "type: mailgun, api_key: '${K}', per_tenant: [domain, from]",
            "api_key: a tenant's domain would",
        ),
        (
            "type: twilio, auth_token: '${T}', per_tenant: [account_sid, from]",
            "auth_token: a tenant's account_sid would",
        ),
        (f"{SES}, region: eu-west-1, per_tenant: [base_url]", "per_tenant: with base_url, list"),
    ],
)
def test_an_unsafe_or_wrong_list_is_refused_at_its_line(keys, expected):
    with pytest.raises(ConfigInvalid) as refusal:
        load(files(keys))
    [problem] = refusal.value.problems
    assert str(problem).startswith(f"c.yaml:2: providers.own.{expected}")


@pytest.mark.parametrize(
    ("category", "warned"),
    [("{sensitive: true}", True), ("{sensitive: true, via: {email: own}}", False), ("{}", False)],
)
def test_a_sensitive_category_with_only_tenants_providers_is_warned_of(category, warned):
    text = f"""
providers: {{own: {{{SMTP}}}}}
channels: {{email: {{providers: [own]}}}}
categories: {{codes: {category}}}
rules: {{code: {{event: code, category: codes, steps: [{{send: email}}]}}}}
templates: {{code: {{title: Code, body: Here}}}}
"""
    warnings = load({"c.yaml": text}).warnings
    assert ["categories.codes.via.email" in each.message for each in warnings] == [True] * warned


@pytest.mark.parametrize("kind", ["slack", "discord", "teams", "webhook"])
def test_a_tenants_url_is_a_fixed_address(kind):
    facts = load(files(f"type: {kind}, per_tenant: url")).rules.providers["own"]
    assert facts.fixed_address.endswith(" webhook")


def test_a_tenants_values_are_plain_text_and_unlisted_ones_are_ignored():
    entry = entry_of(f"{SLACK}, concurrency: '${{N}}'")
    stored = {"token": "${SECRET}", "base_url": "http://127.0.0.1", "concurrency": 99}
    spec = entry.build("own", {"N": "3", "SECRET": "ours"}, None, stored).spec
    assert spec.token.get_secret_value() == "${SECRET}"
    assert (spec.base_url, spec.concurrency) == (None, 3)


@pytest.mark.parametrize(
    ("keys", "credential", "expected"),
    [
        (SLACK, {}, "token: this key is required"),
        (SLACK, {"token": None}, "token: this key is required"),
        (SLACK, {"token": "hunter2\r\nx"}, "token: this must be one line"),
        (SLACK, {"token": ["hunter2"]}, "token: write one piece of text"),
        (SLACK, {"token": "hunter2" * 2000}, "token: this is longer than"),
        (SLACK, {"token": "hunter2\ud800"}, "token: this holds text that cannot"),
        (SMTP, MAIL | {"url": "http://me:hunter2@127.0.0.1"}, "url: write smtp://"),
        (SMTP, {"url": MAIL["url"]}, "from: this key is required"),
        ("type: webhook, per_tenant: [url, secret]", {"secret": "a2V5"}, "url: this key is req"),
        ("type: fcm, per_tenant: service_account", {"service_account": "/hunter2"}, "service_acc"),
        (
            f"{SES}, region: '${{R}}', per_tenant: [access_key_id, secret_access_key]",
            {"access_key_id": "hunter2"},
            "secret_access_key: this key is required",
        ),
    ],
    ids=lambda value: ascii(value)[:30],
)
async def test_a_wrong_value_is_named_by_its_key_and_never_shown(keys, credential, expected):
    entry = entry_of(keys)
    with pytest.raises(Invalid, match=f"^{expected}") as checked:
        await entry.check_credential("own", {}, credential)
    with pytest.raises(Invalid, match=f"^{expected}") as built:
        entry.build("own", {}, None, credential)
    assert "hunter2" not in f"{checked.value}{built.value}"


async def test_a_key_outside_the_list_is_refused():
    with pytest.raises(Invalid, match=r"^rate: per_tenant does not list this key; give token$"):
        await entry_of(SLACK).check_credential("own", {}, {"token": "t", "rate": "1/s"})


async def test_a_variable_that_only_the_workers_have_does_not_fail_the_check():
    entry = entry_of(f"{SMTP}, helo: '${{HELO}}', allow_networks: '${{NETS}}'")
    await entry.check_credential("own", {}, MAIL)
    await entry.check_credential("own", {"NETS": "127.0.0.0/8"}, MAIL)
    with pytest.raises(Invalid, match=r"^url: this host is not a public address"):
        await entry.check_credential("own", {"NETS": "10.0.0.0/8"}, MAIL)


@pytest.mark.parametrize("answer", ["none", "never"])
async def test_a_name_that_does_not_resolve_is_left_to_the_guard(answer, monkeypatch):
    asked = []

    async def resolve(host, networks):
        asked.append(host)
        if answer == "none":
            raise socket.gaierror
        await asyncio.Event().wait()

    monkeypatch.setattr(credentials, "allowed_addresses", resolve)
    monkeypatch.setattr(credentials, "_RESOLVE_SECONDS", 0.01)
    await entry_of(SMTP).check_credential("own", {}, MAIL | {"url": "smtp://mail.example.com"})
    assert asked == ["mail.example.com"]


def test_an_rsa_key_that_would_take_long_to_check_is_refused():
    p, q, e = 2**4423 - 1, 2**4253 - 1, 65537
    d = pow(e, -1, (p - 1) * (q - 1))
    public = rsa.RSAPublicNumbers(e, p * q)
    numbers = rsa.RSAPrivateNumbers(p, q, d, d % (p - 1), d % (q - 1), pow(q, -1, p), public)
    assert load_pem(pem(numbers.private_key(unsafe_skip_rsa_key_validation=True))) is None


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_manual_lists_what_each_adapter_takes_from_tenants():
    manual = (Path(__file__).parents[2] / "docs/providers.md").read_text()
    table = manual.partition("| Tenants may supply |")[2].partition("\n\n")[0]
    rows = dict(re.findall(r"^\| `(\w+)` \| (.*) \|$", table, re.M))
    for kind in provider_types():
        adapter, row = provider_class(kind), rows.get(kind, "")
        keys = set(adapter.tenant_keys)
        assert set(re.findall(r"`(\w+)`", row)) == keys <= set(keys_at(adapter.spec_type, ()))
        assert set(re.findall(r"\*\*`(\w+)`", row)) == keys & set(adapter.steering_keys)
