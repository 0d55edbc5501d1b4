"""A stand-in for Firebase Cloud Messaging and Google's token endpoint."""

import json
import re
import time
from collections.abc import Sequence
from functools import cache
from typing import Any
from uuid import uuid4

from cryptography.hazmat.primitives.asymmetric import rsa

from tidings.testing.keys import pem, read_jwt
from tidings.testing.standin import Fault, HttpStandIn, Received, Rejected, Reply, Request

_PROJECT = "stand-in"
_EMAIL = "tidings@stand-in.iam.gserviceaccount.com"
_SCOPE = "https://www.googleapis.com/auth/firebase.messaging"
_RESERVED = re.compile(r"from$|message_type$|google|gcm")


@cache
def _key() -> rsa.RSAPrivateKey:
    # Unlike the other stand-ins' credentials, this one is new in each process.
    return rsa.generate_private_key(65537, 2048)


def _error(status: int, message: str, code: str | None = None, **headers: str) -> Reply:
    kind = "type.googleapis.com/google.firebase.fcm.v1.FcmError"
    details = [{"@type": kind, "errorCode": code}] if code else []
    error = {"code": status, "message": message, "details": details}
    return Reply.json({"error": error}, status, headers)


class FcmStandIn(HttpStandIn):
    type = "fcm"

    def __init__(self, *, port: int = 0, receipt_url: str | None = None) -> None:
        super().__init__(port=port, receipt_url=receipt_url)
        # Each access token that is valid, with the JWT that earned it. Clear it to revoke them.
        self.tokens: dict[str, str] = {}

    def config(self) -> dict[str, Any]:
        account = {
            "type": "service_account",
            "project_id": _PROJECT,
            "client_email": _EMAIL,
            "private_key": pem(_key()),
            "token_uri": f"{self.url}/token",
        }
        return {"type": self.type, "base_url": self.url, "service_account": json.dumps(account)}

    def aside(self, request: Request) -> Reply | None:
        if request.path != "/token":
            return None
        form = request.form()
        claims = read_jwt(form["assertion"], _key())
        if not (
            form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
            and [claims.get(name) for name in ("iss", "scope", "aud")]
            == [_EMAIL, _SCOPE, f"{self.url}/token"]
            and time.time() < claims["exp"] <= claims["iat"] + 3600
        ):
            return Reply.json({"error": "invalid_grant", "error_description": "Invalid JWT"}, 400)
        token = f"ya29.{uuid4().hex}"
        self.tokens[token] = form["assertion"]
        return Reply.json({"access_token": token, "expires_in": 3599, "token_type": "Bearer"})

    def read(self, request: Request) -> Sequence[Received]:
        if not any(map(request.has_bearer, self.tokens)):
            raise Rejected(self.refuse(Fault.BAD_CREDENTIAL, 0))
        if (request.method, request.path) != ("POST", f"/v1/projects/{_PROJECT}/messages:send"):
            raise Rejected(_error(403, "Permission denied"))
        message = request.json()["message"]
        notification, data = message["notification"], message.get("data", {})
        if any(_RESERVED.match(key) or not isinstance(value, str) for key, value in data.items()):
            raise Rejected(_error(400, "Invalid data payload", "INVALID_ARGUMENT"))
        if len("".join([*notification.values(), *data, *data.values()]).encode()) > 4096:
            raise Rejected(_error(400, "Message is too big", "INVALID_ARGUMENT"))
        received = Received(
            address=message["token"],
            title=notification.get("title", ""),
            text=notification.get("body", ""),
            delivery_id=data.get("delivery_id"),
            provider_id=f"projects/{_PROJECT}/messages/{uuid4().hex}",
            payload=message,
            headers=request.headers,
        )
        return [received]

    def accept(self, messages: Sequence[Received]) -> Reply:
        return Reply.json({"name": messages[0].provider_id})

    def refuse(self, fault: Fault, seconds: float) -> Reply:
        match fault:
            case Fault.BAD_ADDRESS:
                return _error(404, "Requested entity was not found.", "UNREGISTERED")
            case Fault.BAD_CREDENTIAL:
                return _error(401, "Request had invalid authentication credentials.")
            case Fault.THROTTLE:
                wait = {"retry-after": f"{seconds:g}"}
                return _error(429, "Quota exceeded.", "QUOTA_EXCEEDED", **wait)
        return _error(503, "The service is currently unavailable.", "UNAVAILABLE")


STAND_IN = FcmStandIn
