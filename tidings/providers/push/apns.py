"""Push by the Apple Push Notification service."""

import re
import time
from typing import Annotated

from pydantic import StringConstraints

from tidings.model.delivery import Channel, Priority
from tidings.model.fields import matching
from tidings.model.outcomes import Accepted, Outcome, Reach, Refused, Throttled, Unavailable
from tidings.providers.base import Message
from tidings.providers.push.base import (
    PushSpec,
    app_data,
    aps_options,
    fit,
    given,
    replaces,
    time_to_live,
)
from tidings.providers.push.jose import P256Key, load_p256, sign_jwt
from tidings.providers.transport.http import HttpProvider
from tidings.providers.transport.replies import Reply, dig_text

_Word = Annotated[
    str,
    StringConstraints(strip_whitespace=True),
    matching(r"^[A-Za-z0-9._-]+$", "use only letters, digits, '.', '-' and '_'"),
]
# Apple refuses a token that is an hour old, or renewed within twenty minutes.
_TOKEN_SECONDS = 40 * 60


class ApnsSpec(PushSpec):
    private_key: P256Key
    key_id: _Word
    team_id: _Word
    # The app's bundle id.
    topic: _Word
    sandbox: bool = False


class Apns(HttpProvider[ApnsSpec]):
    spec_type = ApnsSpec
    channel = Channel.PUSH
    http2 = True
    tenant_keys = ("private_key", "key_id", "team_id", "topic", "sandbox", "base_url")
    steering_keys = ("key_id", "team_id", "topic", "base_url")

    _token = ""
    _signed_at = 0

    @property
    def base_url(self) -> str:
        host = "api.sandbox.push.apple.com" if self.spec.sandbox else "api.push.apple.com"
        return self.spec.base_url or f"https://{host}"

    async def send(self, message: Message) -> Outcome:
        # iOS used to print a token as <740f4707 bebcf74f ...>.
        device = re.sub(r"[<> ]", "", message.address)
        if not re.fullmatch(r"[0-9A-Fa-f]{1,400}", device):
            return Refused("an APNs device token is hexadecimal", bad_address=True)
        data, aps = app_data(message) | given(image=message.content.image), aps_options(message)
        payload = fit(
            message,
            4096,
            lambda title, body: {"aps": {"alert": {"title": title, "body": body}} | aps} | data,
        )
        if isinstance(payload, Refused):
            return payload
        headers = {
            "apns-topic": self.spec.topic,
            "apns-push-type": "alert",
            "apns-priority": "5" if message.priority is Priority.BULK else "10",
            "apns-expiration": str(int(message.now.timestamp()) + time_to_live(message)),
            "apns-id": message.id,
            # A second copy replaces the first on the device.
            "apns-collapse-id": replaces(message) or message.id,
        }
        deadline, expired = self.deadline(), None
        while True:
            token = self._provider_token(expired)
            headers["authorization"] = f"bearer {token}"
            reply = await self.call(
                "POST", f"/3/device/{device}", headers=headers, json=payload, deadline=deadline
            )
            if not isinstance(reply, Reply):
                return reply
            if reply.ok and (apns_id := reply.header("apns-id")):
                return Accepted(self.clean(apns_id))
            reason = dig_text(reply.json(), "reason")
            if reason != "ExpiredProviderToken" or expired:
                return self._failure(reply, reason)
            expired = token

    def _failure(self, reply: Reply, reason: str | None) -> Outcome:
        detail = self.describe(reply, reason)
        match reason:
            case "Unregistered" | "ExpiredToken":
                return Refused(detail, bad_address=True, gone=True)
            case "BadDeviceToken" | "DeviceTokenNotForTopic":
                # A wrong setting looks the same, so the device is kept.
                hint = "check the token, and the provider's sandbox and topic"
                return Refused(f"{detail}; {hint}", bad_address=True)
            case "BadTopic" | "TopicDisallowed" | "MissingTopic":
                return Unavailable(detail, account=True)
            case "TooManyRequests":
                return Throttled(detail, reply.retry_after, reach=Reach.ADDRESS)
            case "IdleTimeout":
                return Unavailable(detail)
        return self.by_status(reply, reason)

    def _provider_token(self, expired: str | None) -> str:
        now = int(time.time())
        if self._token == expired or not 0 <= now - self._signed_at < _TOKEN_SECONDS:
            key = load_p256(self.spec.private_key.get_secret_value())
            claims = {"iss": self.spec.team_id, "iat": now}
            self._token, self._signed_at = sign_jwt(key, claims, kid=self.spec.key_id), now
        return self._token


ADAPTER = Apns
