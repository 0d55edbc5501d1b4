"""Bounce mail without mail servers: its config, its signed id, and what each kind of mail says."""

import json
import random
from pathlib import Path
from uuid import UUID

import pytest

from tests.support.bounce_mail import DEAD, bounce, complaint, plain
from tests.support.pipeline import running
from tidings.config.errors import ConfigInvalid
from tidings.config.loader import load
from tidings.config.secrets import redact
from tidings.db.gate import UpgradeUnfinished
from tidings.model.bounce_mail import origin_of, sign
from tidings.model.keyring import Keyring
from tidings.providers.email.bounce_spec import Folder
from tidings.providers.email.reports import findings
from tidings.rules.bounce_mail import believed

KEYRING, ID = Keyring(b"root"), UUID(int=7)
TO, ADA, BOB = "bounces+x@example.com", "ada@example.com", "bob@example.com"
HARD, SOFT = [("hard_bounce", ADA)], [("soft_bounce", ADA)]
QUOTED = f"\n--- Below this line is a copy of the message.\n\nSubject: Hi\n\n{DEAD}"
MAILS = {
    "a dead address": (bounce(TO, ADA), HARD),
    "in capitals": (bounce(TO, f"<{ADA.upper()}>"), [("hard_bounce", ADA.upper())]),
    "only a status": (bounce(TO, ADA, said="", status="5.1.1"), HARD),
    "an international report": (bounce(TO, ADA, kind="global-delivery-status"), HARD),
    "a full mailbox": (bounce(TO, ADA, said="552 5.2.2 Mailbox full"), SOFT),
    "a block called 5.1.1": (bounce(TO, ADA, said="550 Go away", status="5.1.1"), SOFT),
    "a reason on a second line": (bounce(TO, ADA, said=f"{DEAD}\n550 or over quota"), SOFT),
    "given up on": (bounce(TO, ADA, status="4.4.7"), SOFT),
    "a filter": (bounce(TO, ADA, notice="(in reply to end\n of DATA command)"), SOFT),
    "a dead forward": (bounce(TO, BOB, original=ADA), [("soft_bounce", None)]),
    "somebody else": (bounce(TO, BOB), [("soft_bounce", None)]),
    "a delay": (bounce(TO, ADA, action="delayed"), []),
    "a success": (bounce(TO, ADA, action="relayed"), []),
    "a complaint": (complaint(TO), [("complaint", None)]),
    "a DMARC report": (complaint(TO, "auth-failure"), []),
    "plain words": (plain(TO, f"<{ADA}>:\n{DEAD}"), HARD),
    "words that only the returned mail has": (plain(TO, f"<{ADA}>: No.{QUOTED}"), SOFT),
    "words about a second address": (plain(TO, f"{ADA}: No.\n{BOB}: {DEAD}"), SOFT),
    "a delay in plain words": (plain(TO, f"{ADA}: not delivered. We will keep trying."), []),
    "an auto-reply": (plain(TO, f"{ADA}: {DEAD}", ADA, "Delivery failed"), []),
    "the postmaster's": (plain(TO, DEAD, "postmaster@example.com", "Out of office"), []),
    "an enclosed bounce": (f"From: {BOB}\nContent-Type: message/rfc822\n\n{bounce(TO, ADA)}", []),
}


def heard(mail, copies=None):
    signed = sign(KEYRING, ID, 1, ADA, own=False, copied=copies is not None)
    origin = origin_of(KEYRING, signed.encode())
    found = findings(mail.encode(), one_recipient=not origin.copied)
    return [(each.kind, each.address) for each in believed(KEYRING, origin, found, copies or ())]


@pytest.mark.parametrize("name", MAILS)
def test_what_a_mail_says(name):
    mail, expected = MAILS[name]
    assert heard(mail) == heard(mail.replace("\n", "\r\n")) == expected


def test_with_copies_a_report_must_name_one_of_those_that_the_mail_went_to_and_suppresses_none():
    copies = [f"Bob <{BOB}>"]
    assert heard(bounce(TO, "eve@example.com", BOB, ADA), copies) == [("soft_bounce", BOB), *SOFT]
    named = complaint(TO).replace("Version:", f"Original-Rcpt-To: {ADA}\nVersion:")
    assert (heard(named), heard(named, copies)) == ([("complaint", ADA)], [])
    assert heard(complaint(TO), copies) == heard(MAILS["plain words"][0], copies) == []


def test_an_id_survives_case_folding_and_no_other_change():
    rng = random.Random(1)
    for _ in range(200):
        id, attempt, own = UUID(int=rng.getrandbits(128)), rng.randrange(999), rng.random() < 0.5
        signed = sign(KEYRING, id, attempt, "Ada@Bücher.example", own=own, copied=not own)
        origin = origin_of(KEYRING, f"To: <bounces+{signed.upper()}@example.com>".encode())
        assert (origin.delivery_id, origin.attempt, origin.own) == (id, attempt, own)
        assert origin.went_to(KEYRING, "ada@xn--bcher-kva.example")
        assert not origin.went_to(KEYRING, BOB)
        at = rng.randrange(len(signed))
        changed = signed[:at] + ("b" if signed[at] == "a" else "a") + signed[at + 1 :]
        assert origin_of(KEYRING, changed.encode()) is None
        assert origin_of(Keyring(b"another"), signed.encode()) is None


def files(**keys):
    bounces = {"mailbox": "${MAILBOX}", "return_path": "bounces+{id}@example.com"} | keys
    mail = {"type": "smtp", "url": "${URL}", "from": ADA, "bounces": bounces}
    config = {"providers": {"mail": mail}, "channels": {"email": {"providers": ["mail"]}}}
    return {"tidings.json": json.dumps(config)}


@pytest.mark.parametrize(
    ("key", "value", "advice"),
    [
        ("return_path", "bounces@example.com", "with {id} after a +"),
        ("return_path", "bounces{id}@example.com", "with {id} after a +"),
        ("return_path", "bounces@{id}.example.com", "with {id} after a +"),
        ("return_path", "returned-letters+{id}@example.com", "only 16 characters"),
        ("mailbox", "pop3://me:hunter2@example.com", "write imaps://"),
        ("mailbox", "imaps://example.com/INBOX", "write imaps://"),
        ("mailbox", "imaps://me:hunter2@example.com?tls=off", "always uses TLS"),
        ("every", "1h", "at most 10m"),
    ],
)
def test_a_wrong_key_is_named_with_its_fix(key, value, advice):
    with pytest.raises(ConfigInvalid) as refusal:
        load(files(**{key: value}))
    said = str(refusal.value)
    assert f"bounces.{key}" in said
    assert advice in said
    assert "hunter2" not in said


@pytest.mark.parametrize("password", ["hunter2", "a@hunter2/b", "a/hunter2@b", "a hunter2?:#"])
def test_a_password_is_read_as_it_is_pasted_and_never_shown(password):
    url = f"imaps://{ADA}:{password}@Mail.example.com/Returned%20mail"
    folder = Folder.parse(url)
    assert (folder.server.user, folder.server.password) == (ADA, password)
    assert (folder.server.host, folder.server.port) == ("mail.example.com", 993)
    assert folder.name == "Returned mail"
    shown = redact(files(mailbox=url))["tidings.json"]
    assert "hunter2" not in shown
    assert "bounces+{id}@example.com" in shown
    assert any("secret would be stored" in str(each) for each in load(files(mailbox=url)).warnings)


@pytest.mark.parametrize("url", ["${MAILBOX}", f"imaps://{ADA}:${{PASSWORD}}@example.com/INBOX"])
def test_a_password_in_a_variable_needs_no_mask(url):
    given = files(mailbox=url, every="1m")
    assert redact(given) == given
    assert not load(given).warnings


def test_the_manuals_example_loads():
    page = (Path(__file__).parents[2] / "docs/bounces.md").read_text()
    config = load({"tidings.yaml": page.split("```")[1].removeprefix("yaml")})
    assert not config.warnings
    spec = config.providers["mail"].bounces("mail", {"BOUNCES_PASSWORD": "a/b"})
    assert Folder.parse(spec.mailbox.get_secret_value()).server.password == "a/b"


async def test_it_waits_for_the_upgrade_to_finish(second_url):
    async with running(second_url, roles=("api",)) as pipeline:
        with pytest.raises(UpgradeUnfinished, match="bounces"):
            await pipeline.runtime.apply(files())
