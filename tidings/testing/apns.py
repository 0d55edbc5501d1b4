"""A stand-in for the Apple Push Notification service. It speaks only HTTP/2."""

import json
import re
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any
from uuid import UUID, uuid4

from tidings.testing.keys import p256_key, pem, read_jwt
from tidings.testing.standin import Fault, HttpStandIn, Received, Rejected, Reply, Request
from tidings.testing.wire_http2 import serve_http2

_KEY = p256_key("apns")
_IDS = {"key_id": "STANDINKEY", "team_id": "STANDINTEA", "topic": "com.example.shop"}


def _error(status: int, reason: str) -> Reply:
    return Reply.json({"reason": reason}, status)


class ApnsStandIn(HttpStandIn):
    type = "apns"

    def config(self) -> dict[str, Any]:
        return {"type": self.type, "base_url": self.url, "private_key": pem(_KEY)} | _IDS

    async def listen(self, stack: AsyncExitStack) -> int:
        return await stack.enter_async_context(serve_http2(self.handle, self.port))

    def read(self, request: Request) -> Sequence[Received]:
        headers, device = request.headers, request.path.removeprefix("/3/device/")
        token = read_jwt(headers.get("authorization", "").removeprefix("bearer "), _KEY)
        signer = token.get("alg"), token.get("kid"), token.get("iss")
        for broken, status, reason in [
            (request.method != "POST", 405, "MethodNotAllowed"),
            (signer != ("ES256", _IDS["key_id"], _IDS["team_id"]), 403, "InvalidProviderToken"),
            (token.get("iat", 0) < time.time() - 3600, 403, "ExpiredProviderToken"),
            (headers.get("apns-topic") != _IDS["topic"], 400, "TopicDisallowed"),
            (headers.get("apns-push-type") != "alert", 400, "InvalidPushType"),
            (headers.get("apns-priority", "10") not in ("1", "5", "10"), 400, "BadPriority"),
            (not headers.get("apns-expiration", "0").isdecimal(), 400, "BadExpirationDate"),
            (len(headers.get("apns-collapse-id", "")) > 64, 400, "BadCollapseId"),
            (not re.fullmatch("[0-9a-fA-F]+", device), 400, "BadDeviceToken"),
            (len(request.body) > 4096, 413, "PayloadTooLarge"),
        ]:
            if broken:
                raise Rejected(_error(status, reason))
        payload = json.loads(request.body)
        alert = payload["aps"]["alert"]
        message = Received(
            address=device,
            title=alert.get("title", ""),
            text=alert.get("body", ""),
            delivery_id=headers.get("apns-id"),
            provider_id=str(UUID(headers["apns-id"]) if "apns-id" in headers else uuid4()),
            payload=payload,
            headers=headers,
        )
        return [message]

    def accept(self, messages: Sequence[Received]) -> Reply:
        return Reply(headers={"apns-id": messages[0].provider_id})

    def refuse(self, fault: Fault, seconds: float) -> Reply:
        match fault:
            case Fault.BAD_ADDRESS:
                since = int(time.time() * 1000)
                return Reply.json({"reason": "Unregistered", "timestamp": since}, 410)
            case Fault.BAD_CREDENTIAL:
                return _error(403, "InvalidProviderToken")
            case Fault.THROTTLE:
                return _error(429, "TooManyRequests")
        return _error(503, "ServiceUnavailable")


STAND_IN = ApnsStandIn
