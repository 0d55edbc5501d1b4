"""A stand-in for a Microsoft Teams workflow. It refuses a card that Teams would drop unseen."""

from collections.abc import Sequence
from typing import Any

from tidings.testing.standin import Fault, HttpStandIn, Received, Rejected, Reply, Request

_QUERY = "api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=stand-in-teams-signature"
_ERRORS = {
    Fault.BAD_ADDRESS: (404, "WorkflowNotFound"),
    Fault.BAD_CREDENTIAL: (401, "AuthorizationFailed"),
    Fault.THROTTLE: (429, "WorkflowRequestsThrottled"),
    Fault.SERVER_ERROR: (503, "ServiceUnavailable"),
}


class TeamsStandIn(HttpStandIn):
    type = "teams"

    def config(self) -> dict[str, Any]:
        return {"type": self.type, "url": self.webhook_url()}

    def webhook_url(self, name: str = "general") -> str:
        return f"{self.url}/workflows/{name}/triggers/manual/paths/invoke?{_QUERY}"

    def read(self, request: Request) -> Sequence[Received]:
        if request.method != "POST" or not request.path.startswith("/workflows/"):
            raise Rejected(self.refuse(Fault.BAD_ADDRESS, 0))
        if request.target.partition("?")[2] != _QUERY or "authorization" in request.headers:
            raise Rejected(self.refuse(Fault.BAD_CREDENTIAL, 0))
        payload = request.json()
        [attachment] = payload["attachments"]
        card = attachment["content"]
        if len(request.body) > 28_000:
            raise Rejected(Reply(413))
        kinds = payload["type"], attachment["contentType"], card["type"]
        if kinds != ("message", "application/vnd.microsoft.card.adaptive", "AdaptiveCard"):
            raise ValueError("this is no Adaptive Card")
        message = Received(
            address=self.url + request.target,
            text="\n".join(block["text"] for block in card["body"]),
            payload=payload,
            headers=request.headers,
        )
        return [message]

    def accept(self, messages: Sequence[Received]) -> Reply:
        return Reply(202)

    def refuse(self, fault: Fault, seconds: float) -> Reply:
        status, code = _ERRORS[fault]
        wait = {"retry-after": f"{seconds:g}"} if fault is Fault.THROTTLE else {}
        return Reply.json({"error": {"code": code, "message": code}}, status, wait)


STAND_IN = TeamsStandIn
