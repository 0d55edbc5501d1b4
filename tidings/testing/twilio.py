"""A stand-in for Twilio's Messages API and its callbacks."""

import hmac
import re
from base64 import b64encode
from collections.abc import Sequence
from email.utils import format_datetime
from typing import Any, ClassVar
from urllib.parse import parse_qs, urlencode, urlsplit
from uuid import uuid4

from tidings.model.outcomes import ReceiptKind
from tidings.providers.base import WebhookRequest
from tidings.testing.standin import Fault, HttpStandIn, Received, Rejected, Reply, Request, posted

_ACCOUNT = "AC" + "0" * 32
_TOKEN = "stand-in-twilio-token"
_SENDER = "+15005550006"
_MESSAGES = f"/2010-04-01/Accounts/{_ACCOUNT}/Messages"
_STATUSES = {
    ReceiptKind.SENT: {"MessageStatus": "sent"},
    ReceiptKind.DELIVERED: {"MessageStatus": "delivered"},
    ReceiptKind.SOFT_BOUNCE: {"MessageStatus": "undelivered", "ErrorCode": "30003"},
    ReceiptKind.DROPPED: {"MessageStatus": "failed", "ErrorCode": "30008"},
    ReceiptKind.OTHER: {"MessageStatus": "partially_delivered"},
}


def error(status: int, code: int, message: str) -> Reply:
    return Reply.json({"code": code, "message": message, "status": status}, status)


class TwilioStandIn(HttpStandIn):
    type = "twilio"
    prefix: ClassVar[str] = ""
    statuses: ClassVar[dict[ReceiptKind, dict[str, str]]] = _STATUSES
    receipt_kinds = frozenset({*_STATUSES, ReceiptKind.STOP, ReceiptKind.START})

    def config(self) -> dict[str, Any]:
        credentials = {"account_sid": _ACCOUNT, "auth_token": _TOKEN}
        return {"type": self.type, "base_url": self.url, "from": _SENDER} | credentials

    def read(self, request: Request) -> Sequence[Received]:
        self._authenticate(request)
        if (request.method, request.path) != ("POST", f"{_MESSAGES}.json"):
            raise Rejected(error(404, 20404, "The requested resource was not found"))
        form = request.form()
        if not re.fullmatch(self.prefix + r"\+[1-9]\d{6,14}", form["To"]):
            raise Rejected(self.refuse(Fault.BAD_ADDRESS, 0))
        if not (form.get("From") or form.get("MessagingServiceSid")):
            raise Rejected(error(400, 21603, "A 'From' phone number is required"))
        title, text = self.wording(form)
        if not 1 <= int(form.get("ValidityPeriod", 1)) <= 36_000:
            raise ValueError("ValidityPeriod")
        query = parse_qs(urlsplit(form.get("StatusCallback", "")).query)
        message = Received(
            address=form["To"].removeprefix(self.prefix),
            title=title,
            text=text,
            delivery_id=next(iter(query.get("delivery", ())), None),
            provider_id=f"SM{uuid4().hex}",
            payload=form,
            headers=request.headers,
        )
        return [message]

    def wording(self, form: dict[str, str]) -> tuple[str, str]:
        if not 0 < len(form["Body"]) <= 1600:
            raise Rejected(error(400, 21617, "The body must have 1 to 1600 characters"))
        return "", form["Body"]

    def accept(self, messages: Sequence[Received]) -> Reply:
        return Reply.json(_record(messages[0], "queued"), 201)

    def refuse(self, fault: Fault, seconds: float) -> Reply:
        match fault:
            case Fault.BAD_ADDRESS:
                return error(400, 21211, "The 'To' number is not a valid phone number")
            case Fault.BAD_CREDENTIAL:
                return error(401, 20003, "Authenticate")
            case Fault.THROTTLE:
                body = {"code": 20429, "message": "Too Many Requests", "status": 429}
                return Reply.json(body, 429, {"retry-after": f"{seconds:g}"})
        return error(503, 20503, "Service unavailable")

    def aside(self, request: Request) -> Reply | None:
        """To a look-up, every message that was taken has been delivered."""
        if request.method != "GET":
            return None
        self._authenticate(request)
        if request.path == f"{_MESSAGES}.json":
            found = [each for each in self.received if each.payload["To"] == request.query["To"]]
            return Reply.json({"messages": [_record(each, "delivered") for each in found[::-1]]})
        for each in self.received:
            if request.path == f"{_MESSAGES}/{each.provider_id}.json":
                return Reply.json(_record(each, "delivered"))
        return None

    def receipt(
        self, kind: ReceiptKind, message: Received, url: str, *, forged: bool = False
    ) -> WebhookRequest:
        if kind in self.statuses:
            ends = {"From": self.prefix + _SENDER, "To": self.prefix + message.address}
            fields = {"MessageSid": message.provider_id} | ends | self.statuses[kind]
            if query := urlsplit(message.payload.get("StatusCallback", "")).query:
                url = f"{url}?{query}"
        else:
            fields = _incoming(self.prefix + message.address, kind.upper())
        return self._signed(fields, url, forged=forged)

    def reply(self, sender: str, text: str, url: str, *, id: str | None = None) -> WebhookRequest:
        return self._signed(_incoming(self.prefix + sender, text, id), url)

    def _signed(self, fields: dict[str, str], url: str, *, forged: bool = False) -> WebhookRequest:
        fields["AccountSid"] = _ACCOUNT
        signed = url + "".join(name + fields[name] for name in sorted(fields))
        digest = hmac.digest(b"forged" if forged else _TOKEN.encode(), signed.encode(), "sha1")
        headers = {
            "content-type": "application/x-www-form-urlencoded",
            "x-twilio-signature": b64encode(digest).decode(),
        }
        return posted(url, urlencode(fields).encode(), headers)

    def _authenticate(self, request: Request) -> None:
        if not request.has_basic(_ACCOUNT, _TOKEN):
            raise Rejected(self.refuse(Fault.BAD_CREDENTIAL, 0))


def _incoming(sender: str, text: str, id: str | None = None) -> dict[str, str]:
    fields = {"MessageSid": id or f"SM{uuid4().hex}", "From": sender, "To": _SENDER}
    return fields | {"SmsStatus": "received", "Body": text, "FromCity": ""}


def _record(message: Received, status: str) -> dict[str, Any]:
    return {
        "sid": message.provider_id,
        "to": message.address,
        "status": status,
        "error_code": None,
        "date_created": format_datetime(message.at),
    }


STAND_IN = TwilioStandIn
