"""SMS by Twilio's Messages API."""

import asyncio
import hmac
from abc import abstractmethod
from base64 import b64encode
from collections import deque
from collections.abc import Mapping, Sequence
from datetime import timedelta
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self, TypeVar
from urllib.parse import parse_qsl, quote, urlsplit

from pydantic import Field, StringConstraints, model_validator

from tidings.model.outcomes import (
    Accepted,
    Outcome,
    Reach,
    Receipt,
    ReceiptKind,
    Refused,
    Throttled,
    Unavailable,
)
from tidings.model.replies import Texting, word_of
from tidings.providers.base import BadSignature, Inquiry, Message, WebhookRequest
from tidings.providers.sms.base import (
    Sender,
    SmsProvider,
    form_fields,
    keyword,
    seconds_left,
    unsendable,
)
from tidings.providers.transport.http import HttpSpec, Token, basic_auth
from tidings.providers.transport.replies import Reply, dig, dig_list, dig_text

_Sid = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
# Twilio does not repeat a callback that met a 5xx or a timeout unless the URL asks it to.
_RETRY_CALLBACKS = "#rc=3&rp=ct,rt,5xx"
_CLOCK_SKEW = timedelta(seconds=2)
_OPTED_OUT = "21610"
LONGEST_TEXT = 1600
# Even "unknown handset" can pass, so no status is a hard bounce.
STATUSES = {
    **dict.fromkeys(["accepted", "scheduled", "queued", "sending", "sent"], ReceiptKind.SENT),
    **dict.fromkeys(["delivered", "read"], ReceiptKind.DELIVERED),
    **dict.fromkeys(["failed", "canceled"], ReceiptKind.DROPPED),
    "undelivered": ReceiptKind.SOFT_BOUNCE,
}


class TwilioSpec(HttpSpec, Texting):
    account_sid: _Sid
    auth_token: Token
    sender: Sender | None = Field(default=None, alias="from")
    messaging_service_sid: _Sid | None = None

    @model_validator(mode="after")
    def _has_a_sender(self) -> Self:
        if not (self.sender or self.messaging_service_sid):
            raise ValueError("give from, or messaging_service_sid")
        return self


Form = dict[str, str | int | None]
SpecT = TypeVar("SpecT", bound=TwilioSpec)


class TwilioMessages(SmsProvider[SpecT]):
    """What SMS and WhatsApp share."""

    default_base_url = "https://api.twilio.com"
    receipt_answer = ("text/xml", b"<Response/>")
    look_up_after = timedelta(hours=1)
    tenant_keys = ("account_sid", "auth_token", "from", "messaging_service_sid", "base_url")
    steering_keys = ("account_sid", "messaging_service_sid", "base_url")
    # What stands before a number, to choose the channel.
    prefix: ClassVar[str] = ""
    statuses: ClassVar[Mapping[str, ReceiptKind]] = STATUSES

    @abstractmethod
    def content_of(self, message: Message) -> Form | Refused: ...

    async def send(self, message: Message) -> Outcome:
        if isinstance(content := self.content_of(message), Refused):
            return content
        callback, sender = self.callback_url, self.sender_of(message, self.spec.sender)
        form = content | {
            "To": self.prefix + message.address,
            "From": sender and self.prefix + sender.removeprefix(self.prefix),
            "MessagingServiceSid": self.spec.messaging_service_sid,
            "ValidityPeriod": seconds_left(message, 1, 36_000),
            # The API has no client reference. This lets a callback settle a lost answer.
            "StatusCallback": callback and f"{callback}?delivery={message.id}{_RETRY_CALLBACKS}",
        }
        reply = await self._messages("POST", data={k: v for k, v in form.items() if v})
        if not isinstance(reply, Reply):
            return reply
        answer = reply.json()
        if reply.ok and (sid := dig_text(answer, "sid")):
            self._answered.append(sid)
            return Accepted(sid)
        code = str(dig(answer, "code") or "")
        said = code and f"{code} {dig(answer, 'message')}"
        if code == "21660" and sender != self.spec.sender:
            # One template names a number that is not the account's. Others still pass.
            return Unavailable(self.describe(reply, said), reach=Reach.MESSAGE)
        return self.failure(reply, code, said)

    def failure(self, reply: Reply, code: str, said: str) -> Outcome:
        detail = self.describe(reply, said)
        match code:
            case "21211" | "21614" | "21610":
                return Refused(detail, bad_address=True, gone=code == _OPTED_OUT)
            case "21408" | "21608":
                # The account may not text this country or number. Others still pass.
                return Unavailable(detail, reach=Reach.ADDRESS)
            case "21212" | "21606" | "21659":
                # The sender is no good: for this number's country, or for any.
                return Unavailable(detail, reach=Reach.MESSAGE)
            case "20003" | "21609" | "21660" | "21701" | "30002":
                return Unavailable(detail, account=True)
            case "20429" | "30001":
                return Throttled(detail, reply.retry_after)
        return self.by_status(reply, said)

    async def receive(self, request: WebhookRequest) -> Sequence[Receipt]:
        pairs = form_fields(request.body)
        self._verify(request, pairs)
        query = dict(parse_qsl(urlsplit(request.url).query))
        fields = dict(pairs) or query
        status = fields.get("MessageStatus", "received")
        if status == "received":
            text, id = fields.get("Body", ""), dig_text(fields, "MessageSid")
            kind = self.keyword(fields.get("OptOutType") or text)
            return [Receipt(kind=kind, provider_id=id, address=dig_text(fields, "From"), text=text)]
        sid, to = dig_text(fields, "MessageSid"), dig_text(fields, "To")
        return self._receipts(dig_text(query, "delivery"), sid, to, status, fields.get("ErrorCode"))

    async def look_up(self, inquiries: Sequence[Inquiry]) -> Sequence[Receipt]:
        records = await asyncio.gather(*map(self._find, inquiries))
        return [
            receipt
            for each, record in zip(inquiries, records, strict=True)
            if (status := dig_text(record, "status") or "") in self.statuses
            and (sid := dig_text(record, "sid"))
            for receipt in self._receipts(
                each.delivery_id, sid, each.address, status, dig(record, "error_code")
            )
        ]

    async def _find(self, inquiry: Inquiry) -> Any:
        if inquiry.provider_id:
            reply = await self._messages("GET", f"/{quote(inquiry.provider_id, safe='')}")
            return reply.json() if isinstance(reply, Reply) and reply.ok else None
        to = self.prefix + inquiry.address
        reply = await self._messages("GET", params={"To": to, "PageSize": 100})
        listed = dig_list(reply.json(), "messages") if isinstance(reply, Reply) else []
        # Only the number and the time can tell, so two candidates leave it in doubt.
        candidates = [record for record in listed if self._may_be(inquiry, record)]
        return candidates[0] if len(candidates) == 1 else None

    def _may_be(self, inquiry: Inquiry, record: object) -> bool:
        try:
            delay = parsedate_to_datetime(str(dig(record, "date_created"))) - inquiry.started_at
        except (ValueError, TypeError, OverflowError):
            return False
        in_time = -_CLOCK_SKEW <= delay <= self.spec.timeout + _CLOCK_SKEW
        return in_time and dig(record, "sid") not in self._answered

    def _receipts(
        self, delivery_id: str | None, sid: str | None, to: str | None, status: str, code: object
    ) -> list[Receipt]:
        receipt = Receipt(
            kind=self.statuses.get(status, ReceiptKind.OTHER),
            delivery_id=delivery_id,
            provider_id=sid,
            address=to,
            detail=self.clean(f"{status}, Twilio error {code}" if code else status),
        )
        if str(code) == _OPTED_OUT:
            return [receipt, Receipt(kind=ReceiptKind.STOP, address=to)]
        return [receipt]

    def _verify(self, request: WebhookRequest, pairs: list[tuple[str, str]]) -> None:
        given = request.headers.get("x-twilio-signature", "").encode(errors="replace")
        key = self.spec.auth_token.get_secret_value().encode()
        fields = "".join(name + value for name, value in sorted(set(pairs)))
        for url in _spellings(request.url):
            expected = b64encode(hmac.digest(key, (url + fields).encode(errors="replace"), "sha1"))
            if hmac.compare_digest(given, expected):
                return
        raise BadSignature("X-Twilio-Signature does not match")

    async def _messages(self, method: str, item: str = "", **parts: Any) -> Reply | Outcome:
        sid, token = self.spec.account_sid, self.spec.auth_token.get_secret_value()
        path = f"/2010-04-01/Accounts/{quote(sid, safe='')}/Messages{item}.json"
        headers = {"authorization": basic_auth(sid, token)}
        return await self.call(method, path, headers=headers, **parts)

    @cached_property
    def _answered(self) -> deque[str]:
        """Recent messages that are known to belong to a delivery that is not in doubt."""
        return deque(maxlen=10_000)


class Twilio(TwilioMessages[TwilioSpec]):
    spec_type = TwilioSpec

    @classmethod
    def keyword(cls, text: str) -> ReceiptKind:
        # Twilio lifts its own block on YES, too.
        return ReceiptKind.START if word_of(text) == "YES" else keyword(text)

    def content_of(self, message: Message) -> Form | Refused:
        return unsendable(message.content.body, LONGEST_TEXT) or {"Body": message.content.body}


def _spellings(url: str) -> list[str]:
    """Twilio signs the URL without its credentials, and with or without its port."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].removesuffix(f":{parts.port}")
    port = parts.port or (443 if parts.scheme == "https" else 80)
    rest = url.partition(parts.netloc)[2]
    return [f"{parts.scheme}://{host}{rest}", f"{parts.scheme}://{host}:{port}{rest}"]


ADAPTER = Twilio
