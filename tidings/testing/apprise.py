"""A stand-in for a service behind Apprise: the receiver of its `json://` scheme."""

from collections.abc import Sequence
from typing import Any

from tidings.testing.standin import Fault, HttpStandIn, Received, Rejected, Reply, Request

_PASSWORD = "stand-in-apprise-password"
_STATUSES = {Fault.BAD_ADDRESS: 404, Fault.BAD_CREDENTIAL: 401, Fault.THROTTLE: 429}


class AppriseStandIn(HttpStandIn):
    type = "apprise"

    def config(self) -> dict[str, Any]:
        return {"type": self.type, "url": f"json://tidings:{_PASSWORD}@127.0.0.1:{self.port}/hook"}

    def read(self, request: Request) -> Sequence[Received]:
        if not request.has_basic("tidings", _PASSWORD):
            raise Rejected(Reply(401))
        payload = request.json()
        message = Received(
            address=self.url + request.target,
            title=payload["title"],
            text=payload["message"],
            payload=payload,
            headers=request.headers,
        )
        return [message]

    def accept(self, messages: Sequence[Received]) -> Reply:
        return Reply()

    def refuse(self, fault: Fault, seconds: float) -> Reply:
        return Reply(_STATUSES.get(fault, 503))


STAND_IN = AppriseStandIn
