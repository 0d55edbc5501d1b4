"""Email by Resend, the one email provider that takes an idempotency key."""

import hmac
import mimetypes
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any
from urllib.parse import quote

from tidings.model.delivery import Priority
from tidings.model.outcomes import (
    Accepted,
    Outcome,
    Receipt,
    Refused,
    Throttled,
    Unavailable,
    Unknown,
)
from tidings.model.outcomes import ReceiptKind as Kind
from tidings.providers.base import BadSignature, Inquiry, Message, WebhookRequest
from tidings.providers.email.api import (
    ID_KEY,
    EmailApi,
    EmailApiSpec,
    is_fresh,
    present,
)
from tidings.providers.email.base import Email, File, sender_trouble
from tidings.providers.email.bounces import bounce_kind
from tidings.providers.email.mailboxes import inert
from tidings.providers.transport.body import encoded_file
from tidings.providers.transport.http import Token
from tidings.providers.transport.replies import (
    Reply,
    dig,
    dig_list,
    dig_text,
    read_json,
    wait_seconds,
)
from tidings.providers.webhook.signing import SigningSecret, sign

_KINDS = {
    "email.sent": Kind.SENT,
    "email.delivered": Kind.DELIVERED,
    "email.delivery_delayed": Kind.DEFERRED,
    "email.bounced": Kind.SOFT_BOUNCE,
    "email.failed": Kind.DROPPED,
    "email.suppressed": Kind.DROPPED,
    "email.complained": Kind.COMPLAINT,
    "email.opened": Kind.OPENED,
    "email.clicked": Kind.CLICKED,
}
_CLOCK_TOLERANCE = 300


class ResendSpec(EmailApiSpec):
    api_key: Token
    webhook_secret: SigningSecret | None = None


class Resend(EmailApi[ResendSpec]):
    spec_type = ResendSpec
    has_idempotency_key = True
    default_base_url = "https://api.resend.com"
    batch_size = 100
    look_up_after = timedelta(hours=1)
    tenant_keys = ("api_key", "from", "webhook_secret", "base_url")

    def joins_batch(self, message: Message) -> bool:
        # A batch has no key for each message. Only bulk mail gives that up for speed.
        return message.priority is Priority.BULK and not message.attachments

    async def submit(self, email: Email, deadline: float) -> Outcome:
        key = {"idempotency-key": email.id}
        reply = await self._call("POST", "/emails", deadline, key, _body(email))
        if not isinstance(reply, Reply):
            return reply
        if reply.ok and (email_id := dig_text(reply.json(), "id")):
            return Accepted(email_id)
        return self._failure(reply, email)

    async def submit_batch(self, emails: Sequence[Email], deadline: float) -> Sequence[Outcome]:
        mode = {"x-batch-validation": "permissive"}
        reply = await self._call("POST", "/emails/batch", deadline, mode, [*map(_body, emails)])
        if not isinstance(reply, Reply):
            return [reply] * len(emails)
        if not reply.ok:
            # A 403 may be for one item's sender.
            outcome = Refused("") if reply.status == 403 else self._failure(reply, emails[0])
            return await self.fail_batch(outcome, emails, deadline)
        # `data` lists only the messages that were taken, in order.
        answer = reply.json()
        errors = {str(dig(e, "index")): dig(e, "message") for e in dig_list(answer, "errors")}
        taken = [index for index in range(len(emails)) if str(index) not in errors]
        ids = [dig_text(each, "id") for each in dig_list(answer, "data")]
        if len(ids) != len(taken) or not all(ids):
            return [self.by_status(reply)] * len(emails)
        accepted = dict(zip(taken, map(Accepted, ids), strict=True))
        return [accepted.get(n) or self._refusal(errors[str(n)]) for n in range(len(emails))]

    async def receive(self, request: WebhookRequest) -> Sequence[Receipt]:
        if self.spec.webhook_secret is None:
            raise self.unproven("webhook_secret")
        id, timestamp, offered = (
            request.headers.get(f"svix-{name}", "") for name in ("id", "timestamp", "signature")
        )
        expected = sign(self.spec.webhook_secret.get_secret_value(), id, timestamp, request.body)
        if not any(s.isascii() and hmac.compare_digest(expected, s) for s in offered.split()):
            raise BadSignature("the Resend signature is missing or wrong")
        if not is_fresh(request, timestamp, _CLOCK_TOLERANCE):
            raise BadSignature("the Resend signature is more than five minutes from our clock")
        event = read_json(request.body)
        data, kind = dig(event, "data"), _KINDS.get(dig_text(event, "type") or "", Kind.OTHER)
        if kind is Kind.SOFT_BOUNCE:
            permanent = dig(data, "bounce", "type") == "Permanent"
            said = dig(data, "bounce", "diagnosticCode")
            words = " ".join(map(str, said)) if isinstance(said, list) else said
            kind = bounce_kind(words, called_hard=permanent)
        receipt = self.receipt(
            kind,
            delivery_id=dig(data, "tags", ID_KEY),
            provider_id=dig_text(data, "email_id"),
            address=dig_text(data, "to", 0),
            detail=dig(data, "bounce", "message") or dig(data, "failed", "reason"),
            at=dig(event, "created_at"),
        )
        return [receipt]

    async def ask(self, inquiry: Inquiry, deadline: float) -> Iterable[Receipt]:
        if inquiry.provider_id is None:
            return ()
        path = f"/emails/{quote(inquiry.provider_id, safe='')}"
        answer = self.found(await self._call("GET", path, deadline, {}))
        if (kind := _KINDS.get(f"email.{dig_text(answer, 'last_event')}")) is None:
            return ()
        return [
            self.receipt(kind, delivery_id=inquiry.delivery_id, provider_id=inquiry.provider_id)
        ]

    def _failure(self, reply: Reply, email: Email) -> Outcome:
        answer = reply.json()
        name, said = str(dig(answer, "name")), dig(answer, "message")
        detail = self.describe(reply, said)
        match reply.status:
            case 409:
                # Resend has an earlier attempt with this key, which may well have gone out.
                return Unknown(detail)
            case 400 | 429 if name.endswith("quota_exceeded") or "API key" in str(said):
                return Unavailable(detail, account=True)
            case 429:
                wait = reply.retry_after or wait_seconds(reply.header("ratelimit-reset"))
                return Throttled(detail, wait)
            case 403 if "not verified" in str(said):
                return sender_trouble(email, self.spec.sender, detail)
            case 400 | 422:
                return self._refusal(detail)
        return self.by_status(reply, said)

    def _refusal(self, said: object) -> Refused:
        return Refused(self.clean(said), bad_address="`to`" in str(said))

    async def _call(
        self, method: str, path: str, deadline: float, headers: dict[str, str], json: object = None
    ) -> Reply | Outcome:
        headers = {"authorization": f"Bearer {self.spec.api_key.get_secret_value()}", **headers}
        return await self.call(method, path, headers=headers, json=json, deadline=deadline)


def _file(file: File) -> dict[str, Any]:
    # Resend loses mail whose type contradicts the extension, so a known extension decides.
    agrees = mimetypes.guess_type(file.filename)[0] in (None, file.content_type.partition(";")[0])
    optional = {"content_type": agrees and file.content_type, "content_id": file.content_id}
    return {"filename": file.filename, "content": encoded_file(file.content), **present(optional)}


def _body(email: Email) -> dict[str, Any]:
    body = {
        "from": str(email.sender),
        "to": [str(email.to)],
        "cc": [*map(str, email.cc)],
        "bcc": [*map(str, email.bcc)],
        "reply_to": str(email.reply_to or ""),
        "subject": inert(email.subject) or " ",
        "text": email.text or (None if email.html else " "),
        "html": email.html,
        "headers": email.headers,
        "tags": [{"name": ID_KEY, "value": email.id}],
        "attachments": [*map(_file, email.attachments)],
    }
    return present(body)


ADAPTER = Resend
