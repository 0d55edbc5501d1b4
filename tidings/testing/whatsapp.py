"""A stand-in for Meta's WhatsApp Cloud API and its webhooks."""

import hmac
import json
import re
import time
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from tidings.model.outcomes import ReceiptKind
from tidings.providers.base import WebhookRequest
from tidings.testing.standin import Fault, HttpStandIn, Received, Rejected, Reply, Request, posted

_NUMBER_ID = "100000000000001"
_TOKEN = "stand-in-whatsapp-token"
_SECRET = "stand-in-whatsapp-secret"
_UNDELIVERABLE = {"code": 131026, "title": "Message undeliverable"}
_STATUSES: dict[ReceiptKind, dict[str, object]] = {
    ReceiptKind.SENT: {"status": "sent"},
    ReceiptKind.DELIVERED: {"status": "delivered"},
    ReceiptKind.OPENED: {"status": "read"},
    ReceiptKind.SOFT_BOUNCE: {"status": "failed", "errors": [_UNDELIVERABLE]},
    ReceiptKind.OTHER: {"status": "deleted"},
}


def is_variable(text: str) -> bool:
    """Whether WhatsApp lets it fill a template."""
    return bool(text) and not re.search(r"[\n\t]| {5}", text)


def _error(status: int, code: int, message: str, **more: object) -> Reply:
    error = {"message": f"(#{code}) {message}", "type": "OAuthException", "code": code}
    return Reply.json({"error": error | more}, status)


class WhatsAppStandIn(HttpStandIn):
    """Of a template, `title` is its name and `text` its variables, one to a line."""

    type = "whatsapp"
    receipt_kinds = frozenset({*_STATUSES, ReceiptKind.STOP, ReceiptKind.START})

    def config(self) -> dict[str, Any]:
        return {
            "type": self.type,
            "base_url": self.url,
            "phone_number_id": _NUMBER_ID,
            "access_token": _TOKEN,
            "app_secret": _SECRET,
            "verify_token": "stand-in-verify-token",
        }

    def read(self, request: Request) -> Sequence[Received]:
        if not request.has_bearer(_TOKEN):
            raise Rejected(self.refuse(Fault.BAD_CREDENTIAL, 0))
        if not re.fullmatch(rf"/v\d+\.\d+/{_NUMBER_ID}/messages", request.path):
            raise Rejected(_error(400, 100, "Unsupported post request", error_subcode=33))
        sent = request.json()
        if sent["messaging_product"] != "whatsapp" or not re.fullmatch(r"\+?\d{7,15}", sent["to"]):
            raise Rejected(_error(400, 100, "Invalid parameter"))
        title, text = _template(sent["template"]) if sent["type"] == "template" else ("", "")
        if not title and not 0 < len(text := sent["text"]["body"]) <= 4096:
            raise Rejected(_error(400, 100, "The body must have 1 to 4096 characters"))
        message = Received(
            address=sent["to"],
            title=title,
            text=text,
            delivery_id=sent.get("biz_opaque_callback_data"),
            provider_id=_new_id(),
            payload=sent,
            headers=request.headers,
        )
        return [message]

    def accept(self, messages: Sequence[Received]) -> Reply:
        to, id = messages[0].address, messages[0].provider_id
        contacts = [{"input": to, "wa_id": to.removeprefix("+")}]
        answer = {"messaging_product": "whatsapp", "contacts": contacts, "messages": [{"id": id}]}
        return Reply.json(answer)

    def refuse(self, fault: Fault, seconds: float) -> Reply:
        match fault:
            case Fault.BAD_ADDRESS:
                return _error(400, 131026, "Message undeliverable")
            case Fault.BAD_CREDENTIAL:
                return _error(401, 190, "The access token could not be validated")
            case Fault.THROTTLE:
                return _error(400, 130429, "Rate limit hit")
        return _error(503, 131016, "Service unavailable")

    def receipt(
        self, kind: ReceiptKind, message: Received, url: str, *, forged: bool = False
    ) -> WebhookRequest:
        if kind not in _STATUSES:
            return _signed("messages", _incoming(message.address, kind.upper()), url, forged)
        about = {
            "id": message.provider_id,
            "recipient_id": message.address.removeprefix("+"),
            "biz_opaque_callback_data": message.delivery_id,
        }
        return _signed("statuses", about | _STATUSES[kind], url, forged)

    def reply(self, sender: str, text: str, url: str, *, id: str | None = None) -> WebhookRequest:
        return _signed("messages", _incoming(sender, text, id), url)


def _template(template: Any) -> tuple[str, str]:
    if not (
        re.fullmatch(r"[a-z0-9_]{1,512}", template["name"])
        and re.fullmatch(r"[a-z]{2,3}(_[A-Z]{2,3})?", template["language"]["code"])
    ):
        raise Rejected(_error(404, 132001, "Template name does not exist in the translation"))
    body = [each for each in template.get("components", ()) if each["type"] == "body"]
    texts = [parameter["text"] for each in body for parameter in each["parameters"]]
    if not all(map(is_variable, texts)):
        raise Rejected(_error(400, 100, "A parameter is empty, or has a line break or a tab"))
    return template["name"], "\n".join(texts)


def _new_id() -> str:
    return f"wamid.{uuid4().hex}"


def _incoming(sender: str, text: str, id: str | None = None) -> dict[str, object]:
    who = {"from": sender.removeprefix("+"), "id": id or _new_id()}
    return {**who, "type": "text", "text": {"body": text}}


def _signed(kind: str, item: dict[str, object], url: str, forged: bool = False) -> WebhookRequest:
    value = {
        "messaging_product": "whatsapp",
        "metadata": {"display_phone_number": "15005550006", "phone_number_id": _NUMBER_ID},
        kind: [item | {"timestamp": str(int(time.time()))}],
    }
    entry = {"id": "200000000000002", "changes": [{"field": "messages", "value": value}]}
    body = json.dumps({"object": "whatsapp_business_account", "entry": [entry]}).encode()
    digest = hmac.digest(b"forged" if forged else _SECRET.encode(), body, "sha256")
    return posted(url, body, {"x-hub-signature-256": f"sha256={digest.hex()}"})


STAND_IN = WhatsAppStandIn
