"""A stand-in for Expo's push service."""

import json
from collections.abc import Sequence
from typing import Any

from tidings.testing.standin import Fault, HttpStandIn, Received, Rejected, Reply, Request

_TOKEN = "stand-in-expo-token"
_NOT_REGISTERED = {
    "status": "error",
    "message": "The recipient is not a registered push notification recipient",
    "details": {"error": "DeviceNotRegistered"},
}


def _error(status: int, code: str, message: str) -> Reply:
    return Reply.json({"errors": [{"code": code, "message": message}]}, status)


class ExpoStandIn(HttpStandIn):
    type = "expo"

    def __init__(self, *, port: int = 0, receipt_url: str | None = None) -> None:
        super().__init__(port=port, receipt_url=receipt_url)
        # Tokens that get a good ticket, and only in the receipt turn out to be dead.
        self.uninstalled: set[str] = set()

    def config(self) -> dict[str, Any]:
        return {"type": self.type, "base_url": self.url, "access_token": _TOKEN}

    def aside(self, request: Request) -> Reply | None:
        if not request.has_bearer(_TOKEN):
            return self.refuse(Fault.BAD_CREDENTIAL, 0)
        if request.path != "/--/api/v2/push/getReceipts":
            return None
        asked = set(request.json()["ids"])
        if len(asked) > 1000:
            return _error(400, "PUSH_TOO_MANY_RECEIPTS", "At most 1000 receipts")
        receipts = {
            m.provider_id: _NOT_REGISTERED if m.address in self.uninstalled else {"status": "ok"}
            for m in self.received
            if m.provider_id in asked
        }
        return Reply.json({"data": receipts})

    def read(self, request: Request) -> Sequence[Received]:
        if (request.method, request.path) != ("POST", "/--/api/v2/push/send"):
            raise Rejected(Reply(404))
        items = request.json()
        if not 0 < len(items) <= 100:
            raise Rejected(_error(400, "PUSH_TOO_MANY_NOTIFICATIONS", "Send 1 to 100"))
        if any(len(json.dumps(item, ensure_ascii=False).encode()) > 4096 for item in items):
            raise Rejected(_error(400, "VALIDATION_ERROR", "A message is too big"))
        return [
            Received(
                address=item["to"],
                title=item.get("title", ""),
                text=item.get("body", ""),
                delivery_id=item.get("data", {}).get("delivery_id"),
                payload=item,
                headers=request.headers,
            )
            for item in items
        ]

    def accept(self, messages: Sequence[Received]) -> Reply:
        return self.accept_some(messages, [False] * len(messages))

    def accept_some(self, messages: Sequence[Received], bad: Sequence[bool]) -> Reply:
        tickets = [
            _NOT_REGISTERED if refused else {"status": "ok", "id": message.provider_id}
            for message, refused in zip(messages, bad, strict=True)
        ]
        return Reply.json({"data": tickets})

    def refuse(self, fault: Fault, seconds: float) -> Reply:
        match fault:
            case Fault.BAD_CREDENTIAL:
                return _error(401, "UNAUTHORIZED", "The bearer token is invalid")
            case Fault.THROTTLE:
                return _error(429, "TOO_MANY_REQUESTS", "Too many notifications per second")
        return _error(503, "INTERNAL_SERVER_ERROR", "Try again later")


STAND_IN = ExpoStandIn
