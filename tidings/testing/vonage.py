"""A stand-in for Vonage's SMS API, its signed callbacks and its Reports API."""

import hashlib
import re
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any
from urllib.parse import urlencode
from uuid import uuid4

from tidings.model.outcomes import ReceiptKind
from tidings.providers.base import WebhookRequest
from tidings.providers.sms.segments import count_segments, is_gsm7
from tidings.testing.standin import Fault, HttpStandIn, Received, Rejected, Reply, Request, posted

_KEY = "abcd1234"
_SECRET = "stand-in-vonage-secret"
_SIGNATURE_SECRET = "stand-in-vonage-signature"
_SENDER = "15005550006"
_STATUSES = {
    ReceiptKind.SENT: ("accepted", "0"),
    ReceiptKind.DEFERRED: ("buffered", "0"),
    ReceiptKind.DELIVERED: ("delivered", "0"),
    ReceiptKind.SOFT_BOUNCE: ("failed", "2"),
    ReceiptKind.HARD_BOUNCE: ("failed", "3"),
    ReceiptKind.OTHER: ("forwarded", "0"),
}


def _error(status: str, text: str) -> Reply:
    return Reply.json({"message-count": "1", "messages": [{"status": status, "error-text": text}]})


def _incoming(text: str, id: str | None = None) -> dict[str, str]:
    first = text.partition(" ")[0].upper()
    return {"messageId": id or uuid4().hex, "type": "text", "text": text, "keyword": first}


class VonageStandIn(HttpStandIn):
    type = "vonage"
    receipt_kinds = frozenset({*_STATUSES, ReceiptKind.STOP, ReceiptKind.START})

    def config(self) -> dict[str, Any]:
        return {
            "type": self.type,
            "base_url": self.url,
            "api_key": _KEY,
            "api_secret": _SECRET,
            "signature_secret": _SIGNATURE_SECRET,
            "from": _SENDER,
            "look_up": True,
        }

    def read(self, request: Request) -> Sequence[Received]:
        if (request.method, request.path) != ("POST", "/sms/json"):
            raise Rejected(Reply(404))
        if not request.has_basic(_KEY, _SECRET):
            raise Rejected(self.refuse(Fault.BAD_CREDENTIAL, 0))
        form = request.form()
        if not all(form.get(name) for name in ("from", "to", "text")):
            raise Rejected(_error("2", "Missing Required Parameter"))
        if not (
            re.fullmatch(r"\d{7,15}", form["to"])
            and max(len(form.get(name, "")) for name in ("client-ref", "callback")) <= 100
            and 20_000 <= int(form.get("ttl", 20_000)) <= 604_800_000
        ):
            raise Rejected(_error("3", "Invalid Parameter"))
        text = form["text"]
        if form.get("type") != "unicode":
            text = "".join(each if is_gsm7(each) else "?" for each in text)
        message = Received(
            address=f"+{form['to']}",
            text=text,
            delivery_id=form.get("client-ref"),
            payload=form,
            headers=request.headers,
        )
        return [message]

    def accept(self, messages: Sequence[Received]) -> Reply:
        [message] = messages
        later = [f"{message.provider_id}-{n}" for n in range(1, count_segments(message.text))]
        parts = [{"status": "0", "message-id": each} for each in [message.provider_id, *later]]
        return Reply.json({"message-count": str(len(parts)), "messages": parts})

    def refuse(self, fault: Fault, seconds: float) -> Reply:
        match fault:
            case Fault.BAD_ADDRESS:
                return _error("33", "Number De-activated")
            case Fault.BAD_CREDENTIAL:
                return _error("4", "Bad Credentials")
            case Fault.THROTTLE:
                return _error("1", "Throughput Rate Exceeded")
        return Reply(503, b"Service Unavailable")

    def aside(self, request: Request) -> Reply | None:
        """To a look-up, every message that was taken has been delivered."""
        if (request.method, request.path) != ("GET", "/v2/reports/records"):
            return None
        query = request.query
        if not request.has_basic(query["account_id"], _SECRET):
            return Reply.json({"title": "Unauthorized"}, 401)
        if "id" in query:
            found = [each for each in self.received if each.provider_id == query["id"]]
        else:
            start, end = (datetime.fromisoformat(query[n]) for n in ("date_start", "date_end"))
            found = [each for each in self.received if start <= each.at < end]
        records = [
            {"message_id": each.provider_id, "client_ref": each.delivery_id, "status": "delivered"}
            for each in found
        ]
        return Reply.json({"items_count": len(records), "records": records})

    def receipt(
        self, kind: ReceiptKind, message: Received, url: str, *, forged: bool = False
    ) -> WebhookRequest:
        if kind not in _STATUSES:
            return self._signed(message.address, _incoming(kind.upper()), url, forged=forged)
        fields = {"messageId": message.provider_id, "client-ref": message.delivery_id or ""}
        fields["status"], fields["err-code"] = _STATUSES[kind]
        return self._signed(message.address, fields, url, forged=forged)

    def reply(self, sender: str, text: str, url: str, *, id: str | None = None) -> WebhookRequest:
        return self._signed(sender, _incoming(text, id), url)

    def _signed(
        self, number: str, fields: dict[str, str], url: str, *, forged: bool = False
    ) -> WebhookRequest:
        fields |= {"msisdn": number.removeprefix("+"), "to": _SENDER}
        fields["timestamp"] = str(int(time.time()))
        signed = "".join(f"&{name}={re.sub('[&=]', '_', fields[name])}" for name in sorted(fields))
        secret = "forged" if forged else _SIGNATURE_SECRET
        fields["sig"] = hashlib.md5((signed + secret).encode()).hexdigest()
        headers = {"content-type": "application/x-www-form-urlencoded"}
        return posted(url, urlencode(fields).encode(), headers)


STAND_IN = VonageStandIn
