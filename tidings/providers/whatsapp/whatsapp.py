"""WhatsApp by Meta's Cloud API."""

import hmac
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlsplit

from pydantic import Field, StringConstraints

from tidings.model.content import Content
from tidings.model.delivery import Channel
from tidings.model.fields import matching
from tidings.model.outcomes import (
    Accepted,
    Outcome,
    Reach,
    Receipt,
    ReceiptKind,
    Refused,
    Throttled,
    Unavailable,
    Unknown,
)
from tidings.model.replies import Texting
from tidings.providers.base import BadSignature, Message, WebhookRequest
from tidings.providers.sms.base import SmsProvider, unsendable
from tidings.providers.transport.http import HttpSpec, Token
from tidings.providers.transport.replies import Reply, dig, dig_list, dig_text, read_json
from tidings.providers.whatsapp.senders import number_of

_LONGEST_TEXT = 4096
# A number that is not on WhatsApp may still take texts, so no failure is a hard bounce.
_KINDS = {
    "sent": ReceiptKind.SENT,
    "delivered": ReceiptKind.DELIVERED,
    "read": ReceiptKind.OPENED,
    "failed": ReceiptKind.SOFT_BOUNCE,
}
# Where the words are in a typed message, and in a tap on a button or a list.
_WORDS = (
    ("text", "body"),
    ("button", "text"),
    ("interactive", "button_reply", "title"),
    ("interactive", "list_reply", "title"),
)
# The token, its permissions, the account's standing, its payment and its number's registration.
_ACCOUNT = {0, 3, 10, 33, 190, *range(200, 300), 368, 131005, 131031, 131042, 131045, 133010}
# With the code 100: there is no such phone number id, or the token may not use it.
_NO_SUCH_OBJECT = 33


class WhatsAppSpec(HttpSpec, Texting):
    phone_number_id: Annotated[
        str,
        StringConstraints(strip_whitespace=True),
        matching(r"^\d+$", "write the digits of the number's id, which is not the number"),
    ] = Field(coerce_numbers_to_str=True)
    access_token: Token
    # Signs receipts and replies.
    app_secret: Token | None = None
    # What Meta must show when the webhook is set up.
    verify_token: Token | None = None
    api_version: Annotated[str, matching(r"^v\d+\.\d+$", "write a version, such as v23.0")] = (
        "v23.0"
    )


class WhatsApp(SmsProvider[WhatsAppSpec]):
    spec_type = WhatsAppSpec
    channel = Channel.WHATSAPP
    default_base_url = "https://graph.facebook.com"
    tenant_keys = ("phone_number_id", "access_token", "app_secret", "verify_token", "base_url")
    steering_keys = ("phone_number_id", "base_url")

    async def send(self, message: Message) -> Outcome:
        content, spec = message.content, self.spec
        if content.template:
            what = {"type": "template", "template": _template(content)}
        elif refusal := unsendable(content.body, _LONGEST_TEXT):
            return refusal
        else:
            what = {"type": "text", "text": {"body": content.body, "preview_url": False}}
        request = {
            "messaging_product": "whatsapp",
            "recipient_type": "individual",
            "to": message.address,
            # It comes back in each status, which can then settle a lost answer.
            "biz_opaque_callback_data": message.id,
        }
        reply = await self.call(
            "POST",
            f"/{spec.api_version}/{spec.phone_number_id}/messages",
            headers={"authorization": f"Bearer {spec.access_token.get_secret_value()}"},
            json=request | what,
        )
        if not isinstance(reply, Reply):
            return reply
        if reply.ok and (id := dig_text(reply.json(), "messages", 0, "id")):
            return Accepted(id)
        return self._failure(reply, dig(reply.json(), "error"))

    def _failure(self, reply: Reply, error: object) -> Outcome:
        """Meta answers 400 to nearly everything, so only the code tells."""
        if reply.ok or type(code := dig(error, "code")) is not int:
            return self.by_status(reply)
        detail = self.describe(reply, said := _words_of(error))
        if code in _ACCOUNT or (code, dig(error, "error_subcode")) == (100, _NO_SUCH_OBJECT):
            return Unavailable(detail, account=True)
        match code:
            case 131021 | 131026:
                return Refused(detail, bad_address=True)
            case 130497:
                # The account may not write to this country. Others still pass.
                return Unavailable(detail, reach=Reach.ADDRESS)
            case 131056:
                return Throttled(detail, reply.retry_after, reach=Reach.ADDRESS)
            case 4 | 80007 | 130429 | 131048 | 131064:
                return Throttled(detail, reply.retry_after)
            case 2 | 131016 | 131057 | 133004:
                return Unavailable(detail)
            case 1 | 131000:
                return Unknown(detail)
            case _ if 132000 <= code < 133000:
                # One template's fault. Some come as a 404, which would open the breaker.
                return Refused(detail)
        return self.by_status(reply, said)

    async def receive(self, request: WebhookRequest) -> Sequence[Receipt]:
        self._verify(request)
        if request.method == "GET":
            return ()
        receipts = []
        for entry in dig_list(read_json(request.body), "entry"):
            for value in (dig(change, "value") for change in dig_list(entry, "changes")):
                # An app hears of all its numbers.
                if dig(value, "metadata", "phone_number_id") == self.spec.phone_number_id:
                    receipts += [self._status(each) for each in dig_list(value, "statuses")]
                    receipts += [self._incoming(each) for each in dig_list(value, "messages")]
        return receipts

    def answer_to(self, request: WebhookRequest) -> tuple[str, bytes]:
        if request.method != "GET":
            return self.receipt_answer
        return "text/plain", _query(request).get("hub.challenge", "").encode()

    def _status(self, status: object) -> Receipt:
        word, error, at = dig_text(status, "status") or "", dig(status, "errors", 0), None
        with suppress(TypeError, ValueError, OverflowError, OSError):
            at = datetime.fromtimestamp(int(dig(status, "timestamp")), UTC)
        return Receipt(
            kind=_KINDS.get(word, ReceiptKind.OTHER),
            delivery_id=dig_text(status, "biz_opaque_callback_data"),
            provider_id=dig_text(status, "id"),
            detail=self.clean(f"{word}, WhatsApp error {_words_of(error)}" if error else word),
            at=at,
        )

    def _incoming(self, message: object) -> Receipt:
        sender = dig_text(message, "from")
        text = next((t for path in _WORDS if isinstance(t := dig(message, *path), str)), None)
        return Receipt(
            kind=self.keyword(text or ""),
            provider_id=dig_text(message, "id"),
            address=sender and number_of(sender),
            text=text,
        )

    def _verify(self, request: WebhookRequest) -> None:
        """Meta asks once, by GET, whether the URL is ours. All else is signed."""
        setting_up = request.method == "GET"
        key = "verify_token" if setting_up else "app_secret"
        if (secret := getattr(self.spec, key)) is None:
            raise BadSignature(f"{self.name} has no {key} to check it with")
        expected = secret.get_secret_value().encode()
        if setting_up:
            name, given = "hub.verify_token", _query(request).get("hub.verify_token", "")
        else:
            name, given = "X-Hub-Signature-256", request.headers.get("x-hub-signature-256", "")
            expected = b"sha256=" + hmac.digest(expected, request.body, "sha256").hex().encode()
        if not hmac.compare_digest(given.encode(errors="replace"), expected):
            raise BadSignature(f"{name} does not match")


def _template(content: Content) -> dict[str, Any]:
    parameters = [
        {"type": "text", "text": text} | ({} if name.isdecimal() else {"parameter_name": name})
        for name, text in content.variables.items()
    ]
    components: list[object] = [{"type": "body", "parameters": parameters}] if parameters else []
    if content.button:
        button = {"type": "button", "sub_type": "url", "index": "0"}
        components.append(button | {"parameters": [{"type": "text", "text": content.button}]})
    named = {"name": content.template, "language": {"code": content.language}}
    return named | ({"components": components} if components else {})


def _words_of(error: object) -> str:
    words = dig(error, "error_data", "details") or dig(error, "message") or dig(error, "title")
    return f"{dig(error, 'code')} {words}"


def _query(request: WebhookRequest) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(request.url).query))


ADAPTER = WhatsApp
