"""A stand-in for Discord's webhooks."""

from collections.abc import Sequence
from typing import Any

from tidings.testing.standin import Fault, HttpStandIn, Received, Rejected, Reply, Request


def _error(status: int, code: int, message: str) -> Reply:
    return Reply.json({"code": code, "message": message}, status)


class DiscordStandIn(HttpStandIn):
    type = "discord"

    def config(self) -> dict[str, Any]:
        return {"type": self.type, "url": self.webhook_url()}

    def webhook_url(self, name: str = "general") -> str:
        return f"{self.url}/api/webhooks/1000/{name}"

    def read(self, request: Request) -> Sequence[Received]:
        if request.method != "POST" or not request.path.startswith("/api/webhooks/1000/"):
            raise Rejected(self.refuse(Fault.BAD_ADDRESS, 0))
        payload = request.json()
        if not payload["content"].strip():
            raise Rejected(_error(400, 50006, "Cannot send an empty message"))
        if len(payload["content"]) > 2000:
            raise Rejected(_error(400, 50035, "Invalid Form Body"))
        message = Received(
            address=self.url + request.path,
            text=payload["content"],
            payload=payload | request.query,
            headers=request.headers,
        )
        return [message]

    def accept(self, messages: Sequence[Received]) -> Reply:
        if messages[0].payload.get("wait") != "true":
            return Reply(204)
        return Reply.json({"id": messages[0].provider_id})

    def refuse(self, fault: Fault, seconds: float) -> Reply:
        match fault:
            case Fault.BAD_ADDRESS:
                return _error(404, 10015, "Unknown Webhook")
            case Fault.BAD_CREDENTIAL:
                return _error(401, 50027, "Invalid Webhook Token")
            case Fault.THROTTLE:
                body = {"message": "You are being rate limited.", "retry_after": seconds}
                return Reply.json(body | {"global": False}, 429)
        return _error(503, 0, "Service Unavailable")


STAND_IN = DiscordStandIn
