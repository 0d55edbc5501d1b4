import pytest

from tidings.config.errors import ConfigInvalid
from tidings.config.loader import load
from tidings.config.parsing import parse
from tidings.config.secrets import redact
from tidings.model.errors import TidingsError

CONFIG = load(
    {
        "c.yaml": """
providers:
  mail: {type: smtp, url: "smtp://me:${PASS}@example.com", from: "${FROM}", concurrency: "${N}"}
callbacks:
  app: {url: "https://${HOST}/in", secret: "${KEY}"}
"""
    }
)
ENVIRON = {"PASS": "pw\n", "FROM": "a@example.com", "N": "3", "HOST": "example.com", "KEY": "a2V5"}


def test_variables_are_resolved_at_use_and_never_kept():
    entry = CONFIG.providers["mail"]
    provider = entry.build("mail", ENVIRON, "https://example.com/r")
    assert provider.spec.url.get_secret_value() == "smtp://me:pw@example.com"
    assert (provider.spec.concurrency, provider.receipt_url) == (3, "https://example.com/r")
    assert entry.raw["url"] == "smtp://me:${PASS}@example.com"
    assert CONFIG.callbacks["app"].resolve(ENVIRON) == ("https://example.com/in", "a2V5")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"PASS": ""}, "providers.mail.url: the variable PASS is not set"),
        ({"N": "hunter2"}, "providers.mail.concurrency: write a whole number"),
        ({"FROM": "hunter2"}, "providers.mail.from: "),
        ({"FROM": "a@hunter2!"}, "providers.mail.from: "),
    ],
)
def test_a_wrong_variable_is_named_and_its_value_is_not_shown(change, expected):
    with pytest.raises(TidingsError, match=expected) as refusal:
        CONFIG.providers["mail"].build("mail", ENVIRON | change)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("entry", "masked"),
    [
        ("{type: sendgrid, api_key: hunter2}", "********"),
        ("{type: sendgrid, api_key: 'hunter2${REST}'}", "********"),
        (
            "{type: sendgrid, api_key: &key hunter2}\n  q: {type: sendgrid, api_key: *key}",
            "********",
        ),
        ("\n    type: apns\n    private_key: |\n      hunter2\n      hunter2\n  q:", "********"),
        ("{type: smtp, url: 'smtp://me:hunter2@${HOST}'}", "smtp://me:********@${HOST}"),
        ("{type: smtp, url: 'smtp://me@a.com:x@hunter2@b.com'}", "smtp://me@a.com:********@b.com"),
        ("{type: smtp, url: 'smtp://me:hunter2/x@example.com'}", "********"),
        ("{type: slack, url: 'https://example.com/T/hunter2'}", "https://example.com/********"),
        ("{type: webhook, url: 'https://hunter2@example.com'}", "https://********@example.com"),
        ("{type: expo, base_url: 'https://me:hunter2@a.com'}", "https://me:********@a.com"),
        ("{type: expo, base_url: 'https://a.com/?k=hunter2'}", "https://a.com/?k=********"),
        ("{type: apprise, url: 'tgram://hunter2/chat'}", "********"),
        ("{type: not-installed, password: hunter2}", "********"),
    ],
)
def test_literal_secrets_are_masked_and_the_file_stays_yaml(entry, masked):
    text = f"\ufeff# was smtp://me:hunter2@example.com\r\nproviders:\r\n  p: {entry}\n# the end\n"
    shown = redact({"c.yaml": text})["c.yaml"]
    assert "hunter2" not in shown
    assert shown.endswith("# the end\n")
    assert list(parse("c.yaml", shown, [])[0].plain()["providers"]["p"].values())[1] == masked


def test_a_config_without_literal_secrets_is_shown_as_it_was_written():
    files = {
        "c.yaml": "providers:\r\n  a: {type: smtp, url: 'smtp://localhost:25?tls=off'}\r\n"
        "  b: {type: smtp, url: 'smtps://me:${PASS}@example.com'}\r\n  c: {type: expo, "
        "access_token: '${TOKEN}'}\r\n",
        "t.html": "<p>secret: no</p>",
    }
    assert redact(files) == files


def test_a_masked_config_cannot_be_applied_back():
    files = {"c.yaml": "providers: {p: {type: expo, access_token: hunter2}}"}
    with pytest.raises(ConfigInvalid, match="this is a masked secret"):
        load(redact(files))
