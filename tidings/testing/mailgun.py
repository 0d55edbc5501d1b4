"""A stand-in for Mailgun's messages and logs APIs, and its webhooks."""

import hmac
import secrets
import time
from collections.abc import Sequence
from email.utils import parsedate_to_datetime
from io import BytesIO
from typing import Any
from uuid import uuid4

from python_multipart import parse_form

from tidings.model.outcomes import ReceiptKind as Kind
from tidings.providers.base import WebhookRequest
from tidings.testing import mail
from tidings.testing.mail import ID_KEY, EmailStandIn, require
from tidings.testing.standin import Fault, Received, Reply, Request, posted

_DOMAIN = "mg.example.com"
_SIGNING_KEY = "stand-in-signing-key"
_FAILED = {"event": "failed", "severity": "permanent", "reason": "generic"}
_EVENTS: mail.Events = {
    Kind.SENT: {"event": "accepted"},
    Kind.DELIVERED: {"event": "delivered"},
    Kind.DEFERRED: _FAILED | {"severity": "temporary"},
    Kind.SOFT_BOUNCE: {**_FAILED, "delivery-status": {"code": 550, "message": mail.BLOCKED}},
    Kind.HARD_BOUNCE: {**_FAILED, "delivery-status": {"code": 550, "message": mail.DEAD}},
    Kind.DROPPED: _FAILED | {"reason": "suppress-bounce"},
    Kind.COMPLAINT: {"event": "complained"},
    Kind.OPENED: {"event": "opened"},
    Kind.CLICKED: {"event": "clicked"},
    Kind.UNSUBSCRIBED: {"event": "unsubscribed"},
    Kind.OTHER: {"event": "something_new"},
}


class MailgunStandIn(EmailStandIn):
    """`Received.payload` holds the form's fields, with `attachment` and `inline` by file name."""

    type = "mailgun"
    receipt_kinds = frozenset(_EVENTS)

    def config(self) -> dict[str, Any]:
        return self.entry(api_key=self.api_key, domain=_DOMAIN, webhook_secret=_SIGNING_KEY)

    def aside(self, request: Request) -> Reply | None:
        self.admit(request.has_basic("api", self.api_key))
        if (request.method, request.path) != ("POST", "/v1/analytics/logs"):
            return None
        query = request.json()
        [test] = query["filter"]["AND"]
        require((test["attribute"], test["comparator"]) == ("message_id", "="), "unknown filter")
        message = self.find(test["values"][0]["value"])
        if message is None or message.at < parsedate_to_datetime(query["start"]):
            return Reply.json({"items": []})
        # A log entry is an event whose time is written another way.
        entry = _event(Kind.DELIVERED, message) | {"@timestamp": message.at.isoformat()}
        del entry["timestamp"]
        return Reply.json({"items": [entry]})

    def read(self, request: Request) -> Sequence[Received]:
        require((request.method, request.path) == ("POST", f"/v3/{_DOMAIN}/messages"), "no route")
        form = _form(request)
        plain = {name: value for name, value in form.items() if name[:2] not in ("h:", "v:", "o:")}
        mail.only_keys(plain, "from to cc bcc subject text html attachment inline")
        mail.one_address(form["from"])
        message = Received(
            address=mail.one_address(form["to"]),
            title=form.get("subject", ""),
            text=form.get("text") or form["html"],
            delivery_id=form.get(f"v:{ID_KEY}"),
            provider_id=form.get("h:Message-Id", f"{uuid4()}@{_DOMAIN}").strip("<>"),
            payload=form,
            headers=request.headers,
        )
        return [message]

    def accept(self, messages: Sequence[Received]) -> Reply:
        return Reply.json({"id": f"<{messages[0].provider_id}>", "message": "Queued. Thank you."})

    def refuse(self, fault: Fault, seconds: float) -> Reply:
        match fault:
            case Fault.BAD_CREDENTIAL:
                return Reply(401, b"Forbidden")
            case Fault.BAD_ADDRESS:
                return Reply.json({"message": "to parameter is not a valid address."}, 400)
            case Fault.THROTTLE:
                reset = {"x-ratelimit-reset": str(round((time.time() + seconds) * 1000))}
                return Reply.json({"message": "request limit exceeded"}, 429, reset)
        return Reply.json({"message": "Service Unavailable"}, 503)

    def receipt(
        self, kind: Kind, message: Received, url: str, *, forged: bool = False
    ) -> WebhookRequest:
        timestamp, token = str(int(time.time())), secrets.token_hex(25)
        key = b"forged" if forged else _SIGNING_KEY.encode()
        digest = hmac.new(key, (timestamp + token).encode(), "sha256").hexdigest()
        signature = {"timestamp": timestamp, "token": token, "signature": digest}
        body = {"signature": signature, "event-data": _event(kind, message)}
        return posted(url, mail.encode(body))


def _event(kind: Kind, message: Received) -> dict[str, Any]:
    return _EVENTS[kind] | {
        "id": secrets.token_urlsafe(16),
        "timestamp": time.time(),
        "recipient": message.address,
        "user-variables": {ID_KEY: message.delivery_id},
        "message": {"headers": {"message-id": message.provider_id}},
    }


def _form(request: Request) -> dict[str, Any]:
    media_type = request.headers["content-type"]
    require(media_type.startswith("multipart/form-data"), "the body must be a multipart form")
    form: dict[str, Any] = {}
    fields: list[Any] = []
    files: list[Any] = []
    parse_form(
        {"Content-Type": media_type.encode()}, BytesIO(request.body), fields.append, files.append
    )
    for field in fields:
        form[field.field_name.decode()] = field.value.decode()
    for file in files:
        file.file_object.seek(0)
        named = form.setdefault(file.field_name.decode(), {})
        named[file.file_name.decode()] = file.file_object.read()
        file.close()
    return form


STAND_IN = MailgunStandIn
