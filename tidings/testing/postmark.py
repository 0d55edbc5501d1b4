"""A stand-in for Postmark's email and message search APIs, and its webhooks."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Any

from tidings.model.outcomes import ReceiptKind as Kind
from tidings.providers.base import WebhookRequest
from tidings.testing import mail
from tidings.testing.mail import ID_KEY, EmailStandIn, require
from tidings.testing.standin import Fault, Received, Reply, Request, posted

_PASSWORD = "stand-in-webhook-password"
_FIELDS = "From To Cc Bcc ReplyTo Subject TextBody HtmlBody Headers Attachments Metadata"
_INACTIVE = {"ErrorCode": 406, "Message": "You tried to send to a recipient marked as inactive."}
_EVENTS: mail.Events = {
    Kind.DELIVERED: {"RecordType": "Delivery"},
    Kind.DEFERRED: {"RecordType": "Bounce", "Type": "Transient"},
    Kind.SOFT_BOUNCE: {"RecordType": "Bounce", "Type": "Blocked", "Details": mail.BLOCKED},
    Kind.HARD_BOUNCE: {"RecordType": "Bounce", "Type": "HardBounce", "Details": mail.DEAD},
    Kind.COMPLAINT: {"RecordType": "SpamComplaint", "Type": "SpamComplaint"},
    Kind.OPENED: {"RecordType": "Open"},
    Kind.CLICKED: {"RecordType": "Click"},
    Kind.UNSUBSCRIBED: {
        "RecordType": "SubscriptionChange",
        "SuppressSending": True,
        "SuppressionReason": "ManualSuppression",
    },
    Kind.OTHER: {"RecordType": "Bounce", "Type": "AutoResponder"},
}


class PostmarkStandIn(EmailStandIn):
    type = "postmark"
    receipt_kinds = frozenset(_EVENTS)

    def config(self) -> dict[str, Any]:
        return self.entry(server_token=self.api_key, webhook_secret=_PASSWORD)

    def aside(self, request: Request) -> Reply | None:
        self.admit(request.headers.get("x-postmark-server-token") == self.api_key)
        require(request.headers["accept"] == "application/json", "accept JSON")
        match request.method, request.path.split("/")[1:]:
            case "GET", ["messages", "outbound"]:
                require({"count", "offset"} <= set(request.query), "count and offset are required")
                wanted = request.query[f"metadata_{ID_KEY}"]
                found = [_summary(each) for each in self.received if each.delivery_id == wanted]
                return Reply.json({"TotalCount": len(found), "Messages": found})
            case "GET", ["messages", "outbound", message_id, "details"]:
                if (message := self.find(message_id)) is None:
                    return Reply.json({"ErrorCode": 701, "Message": "Not found."}, 422)
                event = {"Recipient": message.address, "Type": "Delivered", "Details": {}}
                return Reply.json(_summary(message) | {"MessageEvents": [event]})
        return None

    def read(self, request: Request) -> Sequence[Received]:
        require(request.method == "POST" and request.path in ("/email", "/email/batch"), "no route")
        bodies = request.json() if request.path == "/email/batch" else [request.json()]
        require(len(bodies) <= 500, "a batch holds at most 500 messages")
        return [_message(body, request) for body in bodies]

    def accept(self, messages: Sequence[Received]) -> Reply:
        return self.accept_some(messages, [False] * len(messages))

    def accept_some(self, messages: Sequence[Received], bad: Sequence[bool]) -> Reply:
        results = [
            _INACTIVE if refused else {"ErrorCode": 0, "Message": "OK", "MessageID": m.provider_id}
            for m, refused in zip(messages, bad, strict=True)
        ]
        if messages[0].headers[":path"] == "/email/batch":
            return Reply.json(results)
        return Reply.json(results[0], 422 if bad[0] else 200)

    def refuse(self, fault: Fault, seconds: float) -> Reply:
        if fault is Fault.BAD_CREDENTIAL:
            return Reply.json({"ErrorCode": 10, "Message": "No valid Server token."}, 401)
        return Reply(429 if fault is Fault.THROTTLE else 503)

    def receipt(
        self, kind: Kind, message: Received, url: str, *, forged: bool = False
    ) -> WebhookRequest:
        event = _EVENTS[kind] | _summary(message)
        bounce = "Type" in event
        event["Email" if bounce else "Recipient"] = message.address
        event["BouncedAt" if bounce else "DeliveredAt"] = f"{message.at:%Y-%m-%dT%H:%M:%S.%f}0Z"
        pair = f"postmark:{'forged' if forged else _PASSWORD}".encode()
        return posted(
            url, mail.encode(event), {"authorization": f"Basic {b64encode(pair).decode()}"}
        )


def _summary(message: Received) -> dict[str, Any]:
    return {"MessageID": message.provider_id, "Metadata": {ID_KEY: message.delivery_id}}


def _message(body: dict[str, Any], request: Request) -> Received:
    mail.only_keys(body, _FIELDS + " MessageStream")
    mail.one_address(body["From"])
    metadata = body.get("Metadata", {})
    require(all(len(k) <= 20 and len(v) <= 80 for k, v in metadata.items()), "metadata too long")
    for file in body.get("Attachments", []):
        require(file["Name"] and file["ContentType"] and b64decode(file["Content"]), "bad file")
    return Received(
        address=mail.one_address(body["To"]),
        title=body.get("Subject", ""),
        text=body.get("TextBody") or body["HtmlBody"],
        delivery_id=metadata.get(ID_KEY),
        payload=body,
        headers={**request.headers, ":path": request.path},
    )


STAND_IN = PostmarkStandIn
