"""A stand-in for Slack: incoming webhooks under `/services/`, and `chat.postMessage`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tidings.testing.standin import Fault, HttpStandIn, Received, Rejected, Reply, Request

_TOKEN = "xoxb-stand-in"
_API = "/api/chat.postMessage"
# A webhook's status and word, and the API's word for the same thing.
_ERRORS = {
    Fault.BAD_ADDRESS: (404, "no_service", "channel_not_found"),
    Fault.BAD_CREDENTIAL: (403, "invalid_token", "invalid_auth"),
    Fault.THROTTLE: (429, "rate_limited", "ratelimited"),
    Fault.SERVER_ERROR: (503, "server_error", "service_unavailable"),
}


class SlackStandIn(HttpStandIn):
    type = "slack"

    def config(self) -> dict[str, Any]:
        return {"type": self.type, "base_url": self.url, "token": _TOKEN}

    def webhook_url(self, name: str = "general") -> str:
        return f"{self.url}/services/T000/B000/{name}"

    async def handle(self, request: Request) -> Reply:
        """Replies are worded for a webhook; the API says the same in JSON, and mostly with 200."""
        reply = await super().handle(request)
        if request.path != _API:
            return replace(reply, body=b"ok") if reply.body.startswith(b'{"ok"') else reply
        for status, word, error in _ERRORS.values():
            if reply.body == word.encode():
                body = {"ok": False, "error": error}
                return Reply.json(body, status if status >= 429 else 200, reply.headers)
        return reply

    def read(self, request: Request) -> Sequence[Received]:
        payload = request.json()
        if request.path == _API:
            if not request.has_bearer(_TOKEN):
                raise Rejected(self.refuse(Fault.BAD_CREDENTIAL, 0))
            address = payload["channel"]
        elif request.path.startswith("/services/T000/B000/"):
            address = self.url + request.target
        else:
            raise Rejected(self.refuse(Fault.BAD_ADDRESS, 0))
        if not payload["text"]:
            raise Rejected(Reply(400, b"no_text"))
        text = payload["text"][:40_000]
        return [Received(address=address, text=text, payload=payload, headers=request.headers)]

    def accept(self, messages: Sequence[Received]) -> Reply:
        [message] = messages
        stamp = f"{message.at.timestamp():.6f}"
        return Reply.json({"ok": True, "channel": message.address, "ts": stamp})

    def refuse(self, fault: Fault, seconds: float) -> Reply:
        status, word, _ = _ERRORS[fault]
        wait = {"retry-after": f"{seconds:g}"} if fault is Fault.THROTTLE else {}
        return Reply(status, word.encode(), wait)


STAND_IN = SlackStandIn
