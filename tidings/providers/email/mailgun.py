"""Email by Mailgun. Its batch call shares one body and one id, so it is not used."""

import hmac
from collections.abc import Iterable, Sequence
from datetime import timedelta
from email.utils import format_datetime
from typing import Annotated, Any

from tidings.model.fields import matching
from tidings.model.outcomes import Accepted, Outcome, Receipt, Refused, Throttled
from tidings.model.outcomes import ReceiptKind as Kind
from tidings.providers.base import BadSignature, Inquiry, WebhookRequest
from tidings.providers.email.api import ID_KEY, EmailApi, EmailApiSpec, is_fresh, present
from tidings.providers.email.base import Email
from tidings.providers.email.bounces import bounce_kind
from tidings.providers.email.mailboxes import inert
from tidings.providers.transport.http import Token, basic_auth
from tidings.providers.transport.replies import (
    Reply,
    dig,
    dig_list,
    dig_text,
    read_json,
    wait_until,
)

_KINDS = {
    "accepted": Kind.SENT,
    "delivered": Kind.DELIVERED,
    "rejected": Kind.DROPPED,
    "complained": Kind.COMPLAINT,
    "opened": Kind.OPENED,
    "clicked": Kind.CLICKED,
    "unsubscribed": Kind.UNSUBSCRIBED,
}
# Mailgun retries a webhook for eight hours.
_OLDEST_RECEIPT = timedelta(hours=12).total_seconds()
_CLOCK_SKEW = timedelta(minutes=5)


class MailgunSpec(EmailApiSpec):
    api_key: Token
    domain: Annotated[
        str,
        matching(
            r"^[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+$", "write a bare domain, such as mg.example.com"
        ),
    ]
    webhook_secret: Token | None = None


class Mailgun(EmailApi[MailgunSpec]):
    spec_type = MailgunSpec
    default_base_url = "https://api.mailgun.net"
    look_up_after = timedelta(hours=1)
    utf8 = True
    tenant_keys = ("api_key", "domain", "from", "webhook_secret", "base_url")
    steering_keys = ("domain", "base_url")

    async def submit(self, email: Email, deadline: float) -> Outcome:
        # Our own id lets us look up a message whose answer we never got.
        headers = {**email.headers, "Message-Id": f"<{self._message_id(email.id)}>"}
        fields = {
            "from": email.sender,
            "to": email.to,
            "cc": ", ".join(map(str, email.cc)),
            "bcc": ", ".join(map(str, email.bcc)),
            "subject": inert(email.subject),
            "text": email.text or (None if email.html else " "),
            "html": email.html,
            "h:Reply-To": email.reply_to,
            f"v:{ID_KEY}": email.id,
        } | {f"h:{name}": value for name, value in headers.items()}
        parts: list[Any] = [(name, (None, str(value))) for name, value in present(fields).items()]
        for file in email.attachments:
            # Mailgun makes an inline file's name its Content-ID.
            field, name = ("inline", file.content_id) if file.content_id else ("attachment", "")
            parts.append((field, (name or file.filename, file.content, file.content_type)))
        reply = await self._post(f"/v3/{self.spec.domain}/messages", deadline, files=parts)
        if not isinstance(reply, Reply):
            return reply
        answer = reply.json()
        if reply.ok and (message_id := dig_text(answer, "id")):
            return Accepted(message_id.strip("<>"))
        said = dig(answer, "message")
        if reply.status == 429:
            wait = reply.retry_after or wait_until(reply.header("x-ratelimit-reset"), 1000)
            return Throttled(self.describe(reply, said), wait)
        if reply.status == 400 and str(said).replace("'", "").startswith("to parameter is not"):
            return Refused(self.describe(reply, said), bad_address=True)
        return self.by_status(reply, said)

    async def receive(self, request: WebhookRequest) -> Sequence[Receipt]:
        if self.spec.webhook_secret is None:
            raise self.unproven("webhook_secret")
        body = read_json(request.body)
        timestamp, token, *signatures = (
            dig_text(body, "signature", name) or ""
            for name in ("timestamp", "token", "signature", "parent-signature")
        )
        key = self.spec.webhook_secret.get_secret_value().encode()
        expected = hmac.digest(key, (timestamp + token).encode(), "sha256").hex().encode()
        if not any(hmac.compare_digest(expected, each.encode()) for each in signatures):
            raise BadSignature("the Mailgun signature is missing or wrong")
        if not is_fresh(request, timestamp, _OLDEST_RECEIPT):
            raise BadSignature("the Mailgun signature is too old")
        # The event itself is not signed. The nonce is all that is, so that moving a character
        # between the timestamp and the token does not make a new one.
        return [self._read(dig(body, "event-data"), nonce=timestamp + token)]

    async def ask(self, inquiry: Inquiry, deadline: float) -> Iterable[Receipt]:
        id = inquiry.provider_id or self._message_id(inquiry.delivery_id)
        values = [{"label": id, "value": id}]
        query = {
            "start": format_datetime(inquiry.started_at - _CLOCK_SKEW),
            "filter": {"AND": [{"attribute": "message_id", "comparator": "=", "values": values}]},
            "pagination": {"sort": "timestamp:asc", "limit": 100},
        }
        answer = self.found(await self._post("/v1/analytics/logs", deadline, json=query))
        return [self._read(each, inquiry.delivery_id) for each in dig_list(answer, "items")]

    def _read(
        self, event: Any, delivery_id: str | None = None, nonce: str | None = None
    ) -> Receipt:
        name = dig_text(event, "event") or ""
        status = dig(event, "delivery-status")
        words = (dig(status, key) for key in ("enhanced-code", "message", "description"))
        said = " ".join(str(each) for each in words if each)
        return self.receipt(
            _failure(event, said) if name == "failed" else _KINDS.get(name, Kind.OTHER),
            delivery_id=delivery_id or dig(event, "user-variables", ID_KEY),
            provider_id=dig_text(event, "message", "headers", "message-id"),
            address=dig_text(event, "recipient"),
            detail=said or dig(event, "reason"),
            at=dig(event, "timestamp") or dig(event, "@timestamp"),
            nonce=nonce,
        )

    def _message_id(self, delivery_id: str) -> str:
        return f"{delivery_id}@{self.spec.domain}"

    async def _post(self, path: str, deadline: float, **parts: Any) -> Reply | Outcome:
        headers = {"authorization": basic_auth("api", self.spec.api_key.get_secret_value())}
        return await self.call("POST", path, headers=headers, deadline=deadline, **parts)


def _failure(event: Any, said: str) -> Kind:
    reason = dig_text(event, "reason") or ""
    if dig(event, "severity") == "temporary":
        return Kind.DEFERRED
    if reason.startswith("suppress-"):
        return Kind.DROPPED
    return Kind.SOFT_BOUNCE if reason in ("old", "espblock") else bounce_kind(said)


ADAPTER = Mailgun
