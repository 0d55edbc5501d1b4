"""Email by SendGrid. Its batch call shares one body and fails as a whole, so it is not used."""

import re
from base64 import b64decode
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import AfterValidator

from tidings.model.outcomes import Accepted, Outcome, Receipt, Refused, Throttled
from tidings.model.outcomes import ReceiptKind as Kind
from tidings.providers.base import BadSignature, WebhookRequest
from tidings.providers.email.api import ID_KEY, EmailApi, EmailApiSpec, present
from tidings.providers.email.base import Email, File, sender_trouble
from tidings.providers.email.bounces import bounce_kind, enhanced_status
from tidings.providers.email.mailboxes import Mailbox, inert
from tidings.providers.transport.body import encoded_file
from tidings.providers.transport.http import Token
from tidings.providers.transport.replies import (
    Reply,
    dig,
    dig_list,
    dig_text,
    read_json,
    wait_until,
)

_KINDS = {
    "processed": Kind.SENT,
    "delivered": Kind.DELIVERED,
    "deferred": Kind.DEFERRED,
    "bounce": Kind.SOFT_BOUNCE,
    "dropped": Kind.DROPPED,
    "spamreport": Kind.COMPLAINT,
    "open": Kind.OPENED,
    "click": Kind.CLICKED,
    "unsubscribe": Kind.UNSUBSCRIBED,
    "group_unsubscribe": Kind.UNSUBSCRIBED,
}


@lru_cache(maxsize=1024)
def _public_key(text: str) -> ec.EllipticCurvePublicKey:
    try:
        key = serialization.load_der_public_key(b64decode(re.sub(r"-----[^-]+-----", "", text)))
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, ec.EllipticCurvePublicKey):
        raise ValueError("paste the verification key of SendGrid's signed event webhook")
    return key


def _checked(text: str) -> str:
    _public_key(text)
    return text


class SendGridSpec(EmailApiSpec):
    api_key: Token
    webhook_key: Annotated[str, AfterValidator(_checked)] | None = None


class SendGrid(EmailApi[SendGridSpec]):
    spec_type = SendGridSpec
    default_base_url = "https://api.sendgrid.com"
    tenant_keys = ("api_key", "from", "webhook_key", "base_url")

    async def submit(self, email: Email, deadline: float) -> Outcome:
        headers = {"authorization": f"Bearer {self.spec.api_key.get_secret_value()}"}
        reply = await self.call(
            "POST", "/v3/mail/send", headers=headers, json=_body(email), deadline=deadline
        )
        if not isinstance(reply, Reply):
            return reply
        if reply.status == 202:
            return Accepted(dig_text(reply.header("x-message-id")))
        error = dig(reply.json(), "errors", 0)
        said, field = dig(error, "message"), dig_text(error, "field") or ""
        if reply.status == 429:
            wait = reply.retry_after or wait_until(reply.header("x-ratelimit-reset"))
            return Throttled(self.describe(reply, said), wait)
        if reply.status == 400 and field.startswith("personalizations.0.to"):
            return Refused(self.describe(reply, said), bad_address=True)
        if reply.status == 403 and field == "from":
            return sender_trouble(email, self.spec.sender, self.describe(reply, said))
        return self.by_status(reply, said)

    async def receive(self, request: WebhookRequest) -> Sequence[Receipt]:
        if self.spec.webhook_key is None:
            raise self.unproven("webhook_key")
        # No age check: SendGrid retries for a day, and a receipt applied twice changes nothing.
        try:
            timestamp = request.headers["x-twilio-email-event-webhook-timestamp"].encode()
            signature = b64decode(request.headers["x-twilio-email-event-webhook-signature"])
            key = _public_key(self.spec.webhook_key)
            key.verify(signature, timestamp + request.body, ec.ECDSA(hashes.SHA256()))
        except (KeyError, ValueError, InvalidSignature):
            raise BadSignature("the SendGrid signature is missing or wrong") from None
        return [self._read(event) for event in dig_list(read_json(request.body)) or [None]]

    def _read(self, event: Any) -> Receipt:
        kind = _KINDS.get(dig_text(event, "event") or "", Kind.OTHER)
        said = dig(event, "reason") or dig(event, "response")
        if kind is Kind.SOFT_BOUNCE:
            # A block on the sender also arrives as a bounce, and is no fault of the address.
            words = f"{said} {dig(event, 'status')}"
            vague = enhanced_status(words) in ("", "5.0.0")
            kind = bounce_kind(words, called_hard=vague and dig(event, "type") in ("bounce", None))
        return self.receipt(
            kind,
            delivery_id=dig(event, ID_KEY),
            provider_id=(dig_text(event, "sg_message_id") or "").partition(".")[0] or None,
            address=dig_text(event, "email"),
            detail=said,
            at=dig(event, "timestamp"),
        )


def _person(mailbox: Mailbox) -> dict[str, str]:
    return present({"email": mailbox.address, "name": inert(mailbox.name)})


def _file(file: File) -> dict[str, Any]:
    inline = {"disposition": "inline", "content_id": file.content_id} if file.content_id else {}
    return {
        "content": encoded_file(file.content),
        "filename": file.filename,
        "type": file.content_type.partition(";")[0],
        **inline,
    }


def _body(email: Email) -> dict[str, Any]:
    groups = {"to": (email.to,), "cc": email.cc, "bcc": email.bcc}
    people = {name: [*map(_person, group)] for name, group in groups.items() if group}
    parts = present({"text/plain": email.text, "text/html": email.html}) or {"text/plain": " "}
    body = {
        "personalizations": [{**people, "custom_args": {ID_KEY: email.id}}],
        "from": _person(email.sender),
        "reply_to": email.reply_to and _person(email.reply_to),
        "subject": inert(email.subject) or " ",
        "content": [{"type": name, "value": value} for name, value in parts.items()],
        "headers": email.headers,
        "attachments": [*map(_file, email.attachments)],
    }
    return present(body)


ADAPTER = SendGrid
