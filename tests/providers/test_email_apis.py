import json
import time
from base64 import b64decode
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import botocore.auth
import botocore.awsrequest
import botocore.credentials
import botocore.session
import botocore.validate
import pytest
import standardwebhooks
from sendgrid import EventWebhook
from sendgrid.helpers import mail as sg

from tests.providers.cases_email import ADDRESS, CASES
from tests.providers.conformance import RECEIPT_URL, rig
from tests.providers.scripted import shape
from tidings.model.errors import ServiceUnavailable
from tidings.providers import (
    Accepted,
    Attachment,
    BadSignature,
    Content,
    Inquiry,
    Priority,
    Refused,
    Throttled,
    Unavailable,
    Unknown,
)
from tidings.providers import ReceiptKind as Kind
from tidings.testing.wire import Reply

APIS = {case.type: case for case in CASES if case.type != "smtp"}
LINK = "https://example.com/u/" + "a" * 150
FULL = {
    "content": Content(
        title="Hi\n",
        body="Hello",
        html="<p>Hello</p>",
        reply_to="help@example.com",
        cc=("Doe, Zoë <zoe@straße.example.com>",),
        bcc=("hidden@example.com", ADDRESS),
    ),
    "attachments": [Attachment("é.pdf", "application/pdf", b"\x00\xff\r\n")],
    "unsubscribe_url": LINK,
}


def spy(stand_in, reply=None):
    """Record the stand-in's requests, and replace its answers with `reply` if given."""
    requests, aside = [], stand_in.aside
    stand_in.aside = lambda request: requests.append(request) or reply or aside(request)
    return requests


@pytest.mark.parametrize("name", APIS)
async def test_copies_attachments_and_the_unsubscribe_link_reach_the_provider(name):
    async with rig(APIS[name]) as r:
        assert isinstance(await r.send(**FULL), Accepted)
    [received] = r.stand_in.received
    sent = repr(received.payload)
    if name == "ses":
        sent += b64decode(received.payload["Content"]["Raw"]["Data"]).decode()
    assert received.title == "Hi"
    assert ("\\x00\\xff\\r\\n" if name == "mailgun" else "AP8NCg==") in sent
    expected = [
        "zoe@xn--strae-oqa.example.com",
        "hidden@",
        "help@",
        f"<{LINK}>",
        "=One-Click",
        "<p>",
    ]
    assert [each for each in expected if each not in sent] == []


@pytest.mark.parametrize("name", ["sendgrid", "mailgun", "postmark", "resend"])
async def test_a_provider_cannot_decode_an_encoded_word_in_a_subject(name):
    async with rig(APIS[name]) as r:
        await r.send(title="=?utf-8?q?a=0AX-Test:_1?=")
    assert r.stand_in.received[0].title == "=\u2060?utf-8?q?a=0AX-Test:_1?="


@pytest.mark.parametrize("name", ["ses", "mailgun", "postmark", "resend"])
async def test_a_look_up_reports_only_what_the_provider_knows(name, monkeypatch):
    monkeypatch.setattr("tidings.providers.email.ses._INSIGHT_SECONDS", 0)
    async with rig(APIS[name]) as r:
        message, other = r.message(), r.message()
        accepted = await r.provider.send(message)
        silent = Inquiry(
            delivery_id=message.id,
            provider_id=accepted.provider_id,
            address=ADDRESS,
            started_at=message.now,
        )
        never_sent = [replace(silent, delivery_id=other.id, provider_id=p) for p in ("x", None)]
        receipts = await r.provider.look_up([*never_sent, silent])
        assert [(x.kind, x.delivery_id) for x in receipts] == [(Kind.DELIVERED, message.id)]

        in_doubt = await r.provider.look_up([replace(silent, provider_id=None)])
        found = {each.provider_id for each in in_doubt}
        assert found == ({accepted.provider_id} if name in ("mailgun", "postmark") else set())

        requests = spy(r.stand_in, Reply(429))
        assert not await r.provider.look_up([silent] * 3)
        assert len(requests) == 1


@pytest.mark.parametrize("name", ["postmark", "resend"])
async def test_bulk_mail_goes_in_one_call_and_is_settled_item_by_item(name):
    async with rig(APIS[name]) as r:
        requests = spy(r.stand_in)
        r.stand_in.fail("bad_address", to="1@example.com")
        addresses = ["0@example.com", "1@example.com", "nonsense", "3@example.com"]
        messages = [r.message(address=each, priority=Priority.BULK) for each in addresses]
        outcomes = await r.provider.send_batch([r.message(**FULL), *messages])
    ids = {each.address: each.provider_id for each in r.stand_in.received}
    assert [getattr(each, "provider_id", None) for each in outcomes] == [
        ids.get(each) for each in [ADDRESS, *addresses]
    ]
    assert outcomes[2].bad_address
    assert (len(ids), len(requests)) == (3, 2)


@pytest.mark.parametrize("name", ["postmark", "resend"])
@pytest.mark.parametrize(
    ("reply", "kind"), [(Reply(413), Accepted), (Reply.json([]), Unknown), (Reply(429), Throttled)]
)
async def test_only_a_refused_batch_is_sent_again_one_by_one(name, reply, kind):
    async with rig(APIS[name]) as r:
        r.stand_in.aside = lambda request: reply if request.path.endswith("batch") else None
        outcomes = await r.provider.send_batch([r.message(priority=Priority.BULK) for _ in "ab"])
    assert list(map(type, outcomes)) == [kind, kind]
    assert len(r.stand_in.received) == (2 if kind is Accepted else 0)


async def test_resend_takes_a_retry_after_doubt_only_once():
    async with rig(APIS["resend"]) as r:
        r.stand_in.fail("drop", times=1)
        message = r.message()
        changed = replace(message, content=Content(title="New", body="text"))
        outcomes = [await r.provider.send(each) for each in (message, message, changed)]
    assert list(map(type, outcomes)) == [Unknown, Accepted, Unknown]
    assert len(r.stand_in.received) == 1


def ses_error(name, text=""):
    return Reply.json({"message": text}, 400, {"x-amzn-errortype": f"{name}:more"})


@pytest.mark.parametrize(
    ("name", "reply", "kind"),
    [
        ("ses", ses_error("SendingPausedException"), Unavailable),
        ("ses", ses_error("MessageRejected", "Email address is not verified."), Unavailable),
        ("ses", ses_error("MessageRejected", "Virus found"), Refused),
        ("ses", ses_error("ThrottlingException"), Throttled),
        ("sendgrid", Reply.json({"errors": [{"field": "from"}]}, 403), Unavailable),
        ("sendgrid", Reply.json({"errors": [{"field": "subject"}]}, 400), Refused),
        ("mailgun", Reply(200, b"Mailgun Magnificent API"), Unknown),
        ("mailgun", Reply.json({"message": "Domain not found"}, 404), Unavailable),
        ("postmark", Reply.json({"ErrorCode": 405}, 422), Unavailable),
        ("postmark", Reply.json({"ErrorCode": 300, "Message": "Invalid 'Cc'"}, 422), Refused),
        ("postmark", Reply.json({"MessageID": "late"}), Accepted),
        ("resend", Reply.json({"name": "daily_quota_exceeded"}, 429), Unavailable),
    ],
)
async def test_an_error_is_laid_to_the_account_or_the_message_never_the_address(name, reply, kind):
    async with rig(APIS[name]) as r:
        spy(r.stand_in, reply)
        outcome = await r.send()
    assert type(outcome) is kind
    assert getattr(outcome, "account", True)
    assert not getattr(outcome, "bad_address", False)


@pytest.mark.parametrize(
    ("reply", "account"),
    [
        (ses_error("AccountSuspendedException"), True),
        (ses_error("SendingPausedException"), True),
        (ses_error("LimitExceededException"), True),
        (ses_error("MailFromDomainNotVerifiedException"), False),
        (ses_error("MessageRejected", "Email address is not verified."), False),
    ],
)
async def test_a_templates_own_sender_excuses_only_errors_about_the_sender(reply, account):
    async with rig(APIS["ses"]) as r:
        spy(r.stand_in, reply)
        outcome = await r.send(content=Content(title="Hi", body="Hi", sender="own@example.org"))
    assert (outcome.account, outcome.local) == (account, not account)


@pytest.mark.parametrize("name", APIS)
async def test_receipts_are_refused_until_their_secret_is_set(name):
    key = {"ses": "topic_arn", "sendgrid": "webhook_key"}.get(name, "webhook_secret")
    async with rig(APIS[name], {key: None}) as r:
        await r.send()
        with pytest.raises(BadSignature, match=key):
            await r.provider.receive(r.stand_in.receipt(Kind.DELIVERED, r.stand_in.received[0], ""))


@pytest.mark.parametrize(("name", "hours"), [("resend", 0.1), ("mailgun", 13)])
async def test_an_old_signature_is_refused(name, hours):
    async with rig(APIS[name]) as r:
        await r.send()
        request = r.stand_in.receipt(Kind.DELIVERED, r.stand_in.received[0], RECEIPT_URL)
        [receipt] = await r.provider.receive(request)
        assert bool(receipt.nonce) == (name == "mailgun")
        with pytest.raises(BadSignature):
            await r.provider.receive(replace(request, now=request.now + timedelta(hours=hours)))


async def test_resend_receipts_agree_with_the_standard_webhooks_library():
    async with rig(APIS["resend"]) as r:
        await r.send()
        request = r.stand_in.receipt(Kind.OPENED, r.stand_in.received[0], RECEIPT_URL)
        body, now = '{"type": "email.delivered", "x": ["é\u2028", 1.0]}', datetime.now(UTC)
        signer = standardwebhooks.Webhook(r.stand_in.config()["webhook_secret"])
        headers = {
            "svix-id": "m1",
            "svix-timestamp": str(int(now.timestamp())),
            "svix-signature": "v1,b2xk " + signer.sign("m1", now, body),
        }
        [receipt] = await r.provider.receive(replace(request, headers=headers, body=body.encode()))
    assert receipt.kind is Kind.DELIVERED


async def test_sendgrids_library_builds_the_same_request():
    async with rig(APIS["sendgrid"]) as r:
        message = r.message(content=Content(title="Hi", body="Hello", html="<p>", cc=("b@c.de",)))
        await r.provider.send(message)
    theirs = sg.Mail(("shop@example.com", "Shop"), ADDRESS, "Hi", "Hello", "<p>")
    theirs.cc = "b@c.de"
    theirs.custom_arg = sg.CustomArg("tidings_id", message.id, p=0)
    assert r.stand_in.received[0].payload == theirs.get()


async def test_sendgrid_events_that_its_library_verifies_are_read_one_by_one():
    events = [
        {"event": "bounce", "type": "blocked", "reason": "550 5.7.1 é\u2028", "x": 1.0},
        {"event": "bounce", "type": "bounce", "status": "5.7.1"},
        {"event": "bounce", "type": "bounce", "status": "5.1.1", "reason": "a\x00b\ud83d"},
        {"event": ["?"], "email": "\x00", "timestamp": 1e99, "tidings_id": "not ours"},
        None,
    ]
    async with rig(APIS["sendgrid"]) as r:
        request = r.stand_in.signed(RECEIPT_URL, json.dumps(events).encode() + b"\r\n")
        receipts = await r.provider.receive(request)
    assert EventWebhook(r.stand_in.config()["webhook_key"]).verify_signature(
        request.body.decode(),
        request.headers["x-twilio-email-event-webhook-signature"],
        request.headers["x-twilio-email-event-webhook-timestamp"],
    )
    kinds = [Kind.SOFT_BOUNCE, Kind.SOFT_BOUNCE, Kind.HARD_BOUNCE, Kind.OTHER, Kind.OTHER]
    assert [each.kind for each in receipts] == kinds
    assert receipts[2].detail == "a b"
    assert (receipts[3].address, receipts[3].at, receipts[3].delivery_id) == (None, None, None)


@pytest.mark.parametrize("token", [None, "a-session-token"])
async def test_botocore_agrees_with_our_signatures_and_request(token):
    async with rig(APIS["ses"], session_token=token, configuration_set="events") as r:
        requests = spy(r.stand_in)
        await r.send(**FULL)
        inquiry = Inquiry(delivery_id="", provider_id="a b@é", address="", started_at=None)
        await r.provider.look_up([inquiry])
    config = r.stand_in.config()
    keys = botocore.credentials.Credentials(
        config["access_key_id"], config["secret_access_key"], token
    )
    signer = botocore.auth.SigV4Auth(keys, "ses", "eu-west-1")
    assert len(requests) == 2
    for ours in requests:
        headers = {k: v for k, v in ours.headers.items() if k == "content-type" or "amz" in k}
        theirs = botocore.awsrequest.AWSRequest(
            ours.method, r.stand_in.url + ours.target, headers, ours.body
        )
        theirs.context["timestamp"] = ours.headers["x-amz-date"]
        text = signer.string_to_sign(theirs, signer.canonical_request(theirs))
        signer._inject_signature_to_request(theirs, signer.signature(text, theirs))
        assert ours.headers["authorization"] == theirs.headers["Authorization"]
        assert ours.headers.get("x-amz-security-token") == token
    operation = (
        botocore.session.get_session().get_service_model("sesv2").operation_model("SendEmail")
    )
    assert requests[0].path == operation.http["requestUri"]
    botocore.validate.validate_parameters(requests[0].json(), operation.input_shape)


async def test_ses_falls_back_on_the_aws_environment_variables(monkeypatch):
    # Whatever profile or role this machine has stays out of it.
    monkeypatch.setattr("tidings.providers.aws.identity.find_spec", lambda name: None)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    async with rig(APIS["ses"], access_key_id=None, secret_access_key=None) as r:
        missing = await r.send()
        for key in ("access_key_id", "secret_access_key"):
            monkeypatch.setenv(f"AWS_{key.upper()}", r.stand_in.config()[key])
        assert isinstance(await r.send(), Accepted)
    assert missing.account
    assert "AWS_ACCESS_KEY_ID" in missing.detail


@pytest.mark.parametrize("version", ["1", "2"])
async def test_an_sns_subscription_is_confirmed_without_following_its_link(version):
    async with rig(APIS["ses"]) as r:
        requests = spy(r.stand_in)
        fields = {"Type": "SubscriptionConfirmation", "Message": "Hi", "Token": "t&1"}
        fields |= {"SubscribeURL": f"{r.stand_in.url}/elsewhere", "SignatureVersion": version}
        with pytest.raises(BadSignature):
            await r.provider.receive(r.stand_in.signed(RECEIPT_URL, fields, forged=True))
        [receipt] = await r.provider.receive(r.stand_in.signed(RECEIPT_URL, fields))
    assert (receipt.kind, r.stand_in.confirmed) == (Kind.OTHER, ["t&1"])
    assert [each.path[-4:] for each in requests] == [".pem", "/"]


@pytest.mark.parametrize(
    "fields",
    [
        {"TopicArn": "arn:aws:sns:eu-west-1:999999999999:tidings"},
        {"SigningCertURL": "/a.pem"},
        {"SigningCertURL": "http://sns.eu-west-1.amazonaws.com/a.pem"},
        {"SigningCertURL": "https://sns.eu-west-1.amazonaws.com.invalid/a.pem"},
        {"SigningCertURL": "https://sns.eu-west-1.amazonaws.com@localhost/a.pem"},
        {"SigningCertURL": "https://sns.eu-west-1.amazonaws.com/?Action=a.pem"},
        {"SigningCertURL": "https://sns.s3-us-west-2.amazonaws.com/a.pem"},
    ],
)
async def test_another_topic_or_certificate_host_is_refused_before_any_call(fields):
    async with rig(APIS["ses"]) as r:
        requests = spy(r.stand_in)
        with pytest.raises(BadSignature):
            await r.provider.receive(r.stand_in.signed(RECEIPT_URL, {"Message": "{}", **fields}))
    assert not requests


async def test_sns_is_asked_to_retry_when_its_certificate_cannot_be_fetched():
    async with rig(APIS["ses"]) as r:
        spy(r.stand_in, Reply(503))
        with pytest.raises(ServiceUnavailable):
            await r.provider.receive(r.stand_in.signed(RECEIPT_URL, {"Message": "{}"}))


@pytest.mark.parametrize(
    ("name", "part", "kind"),
    [
        ("Bounce", {"bounceType": "Permanent"}, Kind.HARD_BOUNCE),
        (
            "Bounce",
            {"bounceType": "Permanent", "bounceSubType": "OnAccountSuppressionList"},
            Kind.DROPPED,
        ),
        ("Complaint", {"complaintFeedbackType": "not-spam"}, Kind.OTHER),
    ],
)
async def test_an_identity_notification_names_the_address_it_concerns(name, part, kind):
    part = part | {"bouncedRecipients": [{"emailAddress": "cc@example.com"}]}
    event = {"notificationType": name, "mail": {"messageId": "m1"}, name.lower(): part}
    async with rig(APIS["ses"]) as r:
        request = r.stand_in.signed(RECEIPT_URL, {"Message": json.dumps(event), "Subject": "SES"})
        [receipt] = await r.provider.receive(request)
    assert (receipt.kind, receipt.provider_id, receipt.address) == (kind, "m1", "cc@example.com")


async def test_ses_is_asked_for_insights_once_a_second_and_not_past_the_timeout():
    inquiry = Inquiry(delivery_id="", provider_id="m1", address="", started_at=None)
    async with rig(APIS["ses"], timeout="1900ms") as r:
        requests, started = spy(r.stand_in), time.monotonic()
        await r.provider.look_up([inquiry] * 5)
    assert len(requests) == 2
    assert time.monotonic() - started > 0.99


def unverified(*identities):
    failed = "The following identities failed the check in region EU-WEST-1: "
    text = f"Email address is not verified. {failed}{', '.join(identities)}"
    return ses_error("MessageRejected", text)


def inactive(*addresses):
    said = f"Message OK, but will not deliver to these inactive addresses: {', '.join(addresses)}."
    return Reply.json({"ErrorCode": 0, "MessageID": "m1", "Message": f"{said} Inactive ones are…"})


@pytest.mark.parametrize(
    ("name", "reply", "expected"),
    [
        ("ses", unverified(ADDRESS), "Unavailable message"),
        ("ses", unverified(ADDRESS, "Shop <shop@example.com>"), "Unavailable account"),
        ("postmark", inactive("copy@example.com", ADDRESS), "Refused bad_address"),
        ("postmark", inactive(f"n{ADDRESS}"), "Accepted"),
    ],
)
async def test_an_answer_that_names_addresses_is_about_those_alone(name, reply, expected):
    async with rig(APIS[name]) as r:
        spy(r.stand_in, reply)
        assert shape(await r.send()) == expected
