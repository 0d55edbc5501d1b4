"""A stand-in for Resend's email API, with its idempotency keys, and its webhooks."""

import hmac
import re
import time
from base64 import b64encode
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from tidings.model.outcomes import ReceiptKind as Kind
from tidings.providers.base import WebhookRequest
from tidings.testing import mail
from tidings.testing.mail import ID_KEY, EmailStandIn, require
from tidings.testing.standin import Fault, Received, Reply, Request, posted

_KEY = b"the Resend stand-in's signing key"
_BAD_TO = "Invalid `to` field. The email address needs to follow the `email@example.com` format."
_EVENTS: mail.Events = {
    Kind.SENT: {"type": "email.sent"},
    Kind.DELIVERED: {"type": "email.delivered"},
    Kind.DEFERRED: {"type": "email.delivery_delayed"},
    Kind.SOFT_BOUNCE: {"type": "email.bounced", "bounce": {"type": "Transient"}},
    Kind.HARD_BOUNCE: {"type": "email.bounced", "bounce": {"type": "Permanent"}},
    Kind.DROPPED: {"type": "email.suppressed"},
    Kind.COMPLAINT: {"type": "email.complained"},
    Kind.OPENED: {"type": "email.opened"},
    Kind.CLICKED: {"type": "email.clicked"},
    Kind.OTHER: {"type": "domain.updated"},
}


class ResendStandIn(EmailStandIn):
    type = "resend"
    receipt_kinds = frozenset(_EVENTS)

    def config(self) -> dict[str, Any]:
        return self.entry(api_key=self.api_key, webhook_secret="whsec_" + b64encode(_KEY).decode())

    def aside(self, request: Request) -> Reply | None:
        self.admit(request.has_bearer(self.api_key) and "user-agent" in request.headers)
        if request.method == "GET":
            message = self.find(request.path.removeprefix("/emails/"))
            if message is None:
                return _error(404, "not_found", "Email not found")
            return Reply.json({"id": message.provider_id, "last_event": "delivered"})
        key = request.headers.get("idempotency-key")
        for earlier in self.received if key else ():
            if earlier.headers.get("idempotency-key") == key:
                if earlier.payload != request.json():
                    return _error(409, "invalid_idempotent_request", "The key was used before.")
                return self.accept([earlier])
        return None

    def read(self, request: Request) -> Sequence[Received]:
        require(request.path in ("/emails", "/emails/batch"), "no such route")
        if request.path == "/emails":
            return [_message(request.json(), request)]
        bodies = request.json()
        require(len(bodies) <= 100, "a batch holds at most 100 messages")
        require(not any("attachments" in body for body in bodies), "a batch takes no attachments")
        return [_message(body, request) for body in bodies]

    def accept(self, messages: Sequence[Received]) -> Reply:
        data = [{"id": each.provider_id} for each in messages]
        return Reply.json(data[0] if messages[0].headers[":path"] == "/emails" else {"data": data})

    def accept_some(self, messages: Sequence[Received], bad: Sequence[bool]) -> Reply | None:
        if messages[0].headers.get("x-batch-validation") != "permissive":
            return None
        data = [{"id": each.provider_id} for n, each in enumerate(messages) if not bad[n]]
        errors = [{"index": n, "message": _BAD_TO} for n, refused in enumerate(bad) if refused]
        return Reply.json({"data": data, "errors": errors})

    def refuse(self, fault: Fault, seconds: float) -> Reply:
        match fault:
            case Fault.BAD_CREDENTIAL:
                return _error(400, "validation_error", "API key is invalid")
            case Fault.BAD_ADDRESS:
                return _error(422, "validation_error", _BAD_TO)
            case Fault.THROTTLE:
                wait = {"retry-after": f"{seconds:g}"}
                return _error(429, "rate_limit_exceeded", "Too many requests.", wait)
        return _error(503, "service_unavailable", "Try again later.")

    def receipt(
        self, kind: Kind, message: Received, url: str, *, forged: bool = False
    ) -> WebhookRequest:
        data = _EVENTS[kind] | {
            "email_id": message.provider_id,
            "to": [message.address],
            "tags": {ID_KEY: message.delivery_id},
        }
        event = {"type": data.pop("type"), "created_at": message.at.isoformat(), "data": data}
        id, timestamp, body = f"msg_{uuid4().hex}", str(int(time.time())), mail.encode(event)
        signed = f"{id}.{timestamp}.".encode() + body
        digest = b64encode(hmac.digest(b"forged" if forged else _KEY, signed, "sha256")).decode()
        headers = {"svix-id": id, "svix-timestamp": timestamp, "svix-signature": f"v1,{digest}"}
        return posted(url, body, headers)


def _error(status: int, name: str, text: str, headers: dict[str, str] | None = None) -> Reply:
    return Reply.json({"statusCode": status, "name": name, "message": text}, status, headers)


def _message(body: dict[str, Any], request: Request) -> Received:
    mail.only_keys(body, "from to cc bcc reply_to subject text html headers tags attachments")
    mail.one_address(body["from"])
    tags = {tag["name"]: tag["value"] for tag in body.get("tags", [])}
    require(all(re.fullmatch(r"[\w-]+", k + v, re.A) for k, v in tags.items()), "a tag is invalid")
    return Received(
        address=mail.one_address(body["to"][0]),
        title=body["subject"],
        text=body.get("text") or body["html"],
        delivery_id=tags.get(ID_KEY),
        payload=body,
        headers={**request.headers, ":path": request.path},
    )


STAND_IN = ResendStandIn
