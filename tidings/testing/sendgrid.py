"""A stand-in for SendGrid's mail API and signed event webhook."""

import time
from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tidings.model.outcomes import ReceiptKind as Kind
from tidings.providers.base import WebhookRequest
from tidings.testing import mail
from tidings.testing.mail import ID_KEY, EmailStandIn, require
from tidings.testing.standin import Fault, Received, Reply, Request, posted

_EVENTS: mail.Events = {
    Kind.SENT: {"event": "processed"},
    Kind.DELIVERED: {"event": "delivered", "response": "250 OK"},
    Kind.DEFERRED: {"event": "deferred", "response": "451 Try later"},
    Kind.SOFT_BOUNCE: {"event": "bounce", "type": "blocked", "reason": mail.BLOCKED},
    Kind.HARD_BOUNCE: {"event": "bounce", "type": "bounce", "reason": mail.DEAD},
    Kind.DROPPED: {"event": "dropped", "reason": "Bounced Address"},
    Kind.COMPLAINT: {"event": "spamreport"},
    Kind.OPENED: {"event": "open"},
    Kind.CLICKED: {"event": "click"},
    Kind.UNSUBSCRIBED: {"event": "unsubscribe"},
    Kind.OTHER: {"event": "something_new"},
}
# Fixed, so that a config outlives the process that wrote it.
_KEY = ec.derive_private_key(int.from_bytes(b"the SendGrid stand-in"), ec.SECP256R1())


class SendGridStandIn(EmailStandIn):
    type = "sendgrid"
    receipt_kinds = frozenset(_EVENTS)

    def config(self) -> dict[str, Any]:
        key = _KEY.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        return self.entry(api_key=self.api_key, webhook_key=b64encode(key).decode())

    def read(self, request: Request) -> Sequence[Received]:
        self.admit(request.has_bearer(self.api_key))
        require((request.method, request.path) == ("POST", "/v3/mail/send"), "no such route")
        body = request.json()
        mail.only_keys(body, "personalizations from reply_to subject content headers attachments")
        [people] = body["personalizations"]
        everyone = [p["email"].lower() for k in ("to", "cc", "bcc") for p in people.get(k, [])]
        require(len(set(everyone)) == len(everyone), "an address appears twice")
        require(body["from"]["email"] and body["subject"], "from and subject are required")
        require(all(part["value"] for part in body["content"]), "content must not be empty")
        require(all(p["type"] != "text/plain" for p in body["content"][1:]), "text comes first")
        for file in body.get("attachments", []):
            require(b64decode(file["content"]) and ";" not in file["type"], "bad attachment")
        message = Received(
            address=people["to"][0]["email"],
            title=body["subject"],
            text=body["content"][0]["value"],
            delivery_id=people.get("custom_args", {}).get(ID_KEY),
            payload=body,
            headers=request.headers,
        )
        return [message]

    def accept(self, messages: Sequence[Received]) -> Reply:
        return Reply(202, headers={"x-message-id": messages[0].provider_id})

    def refuse(self, fault: Fault, seconds: float) -> Reply:
        status, text, field = {
            Fault.BAD_ADDRESS: (400, "Not a valid address.", "personalizations.0.to.0.email"),
            Fault.BAD_CREDENTIAL: (401, "The provided authorization grant is invalid", None),
            Fault.THROTTLE: (429, "too many requests", None),
        }.get(fault, (503, "service unavailable", None))
        reset = {"x-ratelimit-reset": str(round(time.time() + seconds))}
        return Reply.json({"errors": [{"message": text, "field": field}]}, status, reset)

    def receipt(
        self, kind: Kind, message: Received, url: str, *, forged: bool = False
    ) -> WebhookRequest:
        event = _EVENTS[kind] | {
            "email": message.address,
            "timestamp": int(time.time()),
            "sg_event_id": str(uuid4()),
            "sg_message_id": f"{message.provider_id}.filter0001.0",
            ID_KEY: message.delivery_id,
        }
        return self.signed(url, mail.encode([event]) + b"\r\n", forged=forged)

    def signed(self, url: str, body: bytes, *, forged: bool = False) -> WebhookRequest:
        timestamp = str(int(time.time()))
        key = ec.generate_private_key(ec.SECP256R1()) if forged else _KEY
        signature = key.sign(timestamp.encode() + body, ec.ECDSA(hashes.SHA256()))
        headers = {
            "x-twilio-email-event-webhook-timestamp": timestamp,
            "x-twilio-email-event-webhook-signature": b64encode(signature).decode(),
        }
        return posted(url, body, headers)


STAND_IN = SendGridStandIn
