"""Push to browsers: RFC 8030, encrypted by RFC 8291 and signed by RFC 8292 (VAPID)."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Annotated

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from pydantic import AfterValidator
from pydantic_core import to_json

from tidings.model.delivery import Channel, Priority
from tidings.model.outcomes import Accepted, Outcome, Refused
from tidings.providers.base import Message
from tidings.providers.push.base import (
    PushSpec,
    app_data,
    digest,
    fit,
    given,
    replaces,
    time_to_live,
)
from tidings.providers.push.jose import P256Key, decode, encode, load_p256, sign_jwt
from tidings.providers.transport.guard import Network, destination_of, parse_url
from tidings.providers.transport.http import HttpProvider
from tidings.providers.transport.replies import Reply

_RECORD_BYTES = 4096
# A record has room for 3,993, but Firefox for Android gets it in base64 inside an FCM message.
_PAYLOAD_BYTES = 2800
# Apple asks that a token be renewed no more often than hourly. It is good for twelve.
_TOKEN_SECONDS = 6 * 3600
_MOST_TOKENS = 1000
_URGENCY = {Priority.CRITICAL: "high", Priority.NORMAL: "normal", Priority.BULK: "low"}


def _subject(text: str) -> str:
    text = text.strip()
    if re.fullmatch(r"(mailto:|https://)\S+", text):
        return text
    if re.fullmatch(r"[^\s@:]+@\S+", text):
        return f"mailto:{text}"
    raise ValueError("give an email address or an https URL where push services can reach you")


class WebPushSpec(PushSpec):
    private_key: P256Key
    subject: Annotated[str, AfterValidator(_subject)]


class WebPush(HttpProvider[WebPushSpec]):
    spec_type = WebPushSpec
    channel = Channel.PUSH
    tenant_keys = ("private_key", "subject")
    steering_keys = ("subject",)

    def guard(self) -> Sequence[Network]:
        return self.spec.allow_networks

    def destination(self, address: str) -> str | None:
        return destination_of(address)

    async def send(self, message: Message) -> Outcome:
        try:
            endpoint = parse_url(message.address)
        except ValueError:
            return Refused("the subscription's endpoint is not a URL", bad_address=True)
        content, tag = message.content, replaces(message)
        data = app_data(message) | given(
            badge=content.badge,
            sound=content.sound,
            image=content.image,
            tag=tag,
            channel=content.channel,
        )
        payload = fit(
            message, _PAYLOAD_BYTES, lambda title, body: {"title": title, "body": body} | data
        )
        if isinstance(payload, Refused):
            return payload
        try:
            body = _encrypt(to_json(payload), message.keys)
        except (KeyError, ValueError):
            return Refused("the subscription needs valid p256dh and auth keys", bad_address=True)
        headers = {
            "authorization": self._vapid(f"{endpoint.scheme}://{endpoint.netloc.decode()}"),
            "content-encoding": "aes128gcm",
            "content-type": "application/octet-stream",
            "ttl": str(time_to_live(message)),
            "urgency": _URGENCY[message.priority],
            # A second copy replaces the first while that is still waiting.
            "topic": digest(tag) if tag else message.id.replace("-", "")[:32],
        }
        # The recipient chose this server, so nothing it says may count against the provider.
        reply = await self.call("POST", str(endpoint), headers=headers, content=body, local=True)
        if not isinstance(reply, Reply):
            return reply
        if reply.ok:
            return Accepted(self.clean(reply.header("location").split("/")[-1]) or None)
        if reply.status in (404, 410):
            return Refused(self.describe(reply), bad_address=True, gone=True)
        return self.by_status(reply, local=True)

    def _vapid(self, origin: str) -> str:
        token, signed_at = self._tokens.get(origin, ("", 0.0))
        if not 0 <= time.time() - signed_at < _TOKEN_SECONDS:
            if len(self._tokens) >= _MOST_TOKENS:
                self._tokens.clear()
            token = self._sign(origin)
            self._tokens[origin] = token, time.time()
        return token

    @cached_property
    def _tokens(self) -> dict[str, tuple[str, float]]:
        """Each push service's token, and when it was signed."""
        return {}

    def _sign(self, origin: str) -> str:
        claims = {"aud": origin, "exp": int(time.time()) + 12 * 3600, "sub": self.spec.subject}
        return f"vapid t={sign_jwt(self._key, claims)},k={encode(_point(self._key.public_key()))}"

    @cached_property
    def _key(self) -> ec.EllipticCurvePrivateKey:
        return load_p256(self.spec.private_key.get_secret_value())


def _point(key: ec.EllipticCurvePublicKey) -> bytes:
    return key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)


def _encrypt(plain: bytes, keys: Mapping[str, str]) -> bytes:
    browser = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), decode(keys["p256dh"]))
    auth = decode(keys["auth"])
    if len(auth) != 16:
        raise ValueError("auth is 16 bytes")
    ours, salt = ec.generate_private_key(ec.SECP256R1()), os.urandom(16)
    our_point = _point(ours.public_key())
    info = b"WebPush: info\0" + _point(browser) + our_point
    secret = HKDF(SHA256(), 32, auth, info).derive(ours.exchange(ec.ECDH(), browser))
    key = HKDF(SHA256(), 16, salt, b"Content-Encoding: aes128gcm\0").derive(secret)
    nonce = HKDF(SHA256(), 12, salt, b"Content-Encoding: nonce\0").derive(secret)
    header = salt + _RECORD_BYTES.to_bytes(4) + bytes([len(our_point)]) + our_point
    return header + AESGCM(key).encrypt(nonce, plain + b"\x02", None)


ADAPTER = WebPush
