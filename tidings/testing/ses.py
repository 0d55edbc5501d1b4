"""A stand-in for Amazon SES v2, and for the SNS topic that carries its events."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy
from functools import cache
from hashlib import sha256
from typing import Any
from uuid import uuid4

import httpx
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.serialization import Encoding

from tidings.model.outcomes import ReceiptKind as Kind
from tidings.providers.aws.sigv4 import Credentials, signed_headers
from tidings.providers.base import WebhookRequest
from tidings.testing import mail
from tidings.testing.mail import ID_KEY, EmailStandIn, require
from tidings.testing.standin import Fault, Received, Reply, Request, posted

_REGION = "eu-west-1"
_SNS = f"https://sns.{_REGION}.amazonaws.com"
_TOPIC = f"arn:aws:sns:{_REGION}:123456789012:tidings"
_KEY_ID = "STANDINACCESSKEYID"
# The event's type, the key of its list of recipients, and its further fields.
_EVENTS: dict[Kind, tuple[str, str | None, dict[str, str]]] = {
    Kind.SENT: ("Send", None, {}),
    Kind.DELIVERED: ("Delivery", "recipients", {}),
    Kind.DEFERRED: ("DeliveryDelay", "delayedRecipients", {}),
    Kind.SOFT_BOUNCE: ("Bounce", "bouncedRecipients", {"bounceType": "Transient"}),
    Kind.HARD_BOUNCE: ("Bounce", "bouncedRecipients", {"bounceType": "Permanent"}),
    Kind.DROPPED: ("Reject", None, {"reason": "Bad content"}),
    Kind.COMPLAINT: ("Complaint", "complainedRecipients", {"complaintFeedbackType": "abuse"}),
    Kind.OPENED: ("Open", None, {}),
    Kind.CLICKED: ("Click", None, {}),
    Kind.OTHER: ("SomethingNew", None, {}),
}


@cache
def _signer() -> tuple[rsa.RSAPrivateKey, bytes, str]:
    """A key, its certificate, and the path where that is served."""
    key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=SNS stand-in")
    certificate = x509.CertificateBuilder(
        name, name, key.public_key(), 1, now, now + timedelta(days=365)
    ).sign(key, hashes.SHA256())
    return key, certificate.public_bytes(Encoding.PEM), f"/SimpleNotificationService-{uuid4()}.pem"


class SesStandIn(EmailStandIn):
    """`Received.payload` is the request; its `Content.Raw.Data` holds the whole email."""

    type = "ses"
    receipt_kinds = frozenset(_EVENTS)

    def __init__(self, *, port: int = 0, receipt_url: str | None = None) -> None:
        super().__init__(port=port, receipt_url=receipt_url)
        # The tokens of the subscriptions that were confirmed.
        self.confirmed: list[str] = []

    def config(self) -> dict[str, Any]:
        keys = {"access_key_id": _KEY_ID, "secret_access_key": self.api_key}
        return self.entry(region=_REGION, topic_arn=_TOPIC, **keys)

    def aside(self, request: Request) -> Reply | None:
        if request.path.endswith(".pem"):
            _, certificate, path = _signer()
            return Reply(200, certificate) if request.path == path else Reply(404)
        if request.query.get("Action") == "ConfirmSubscription":
            self.confirmed.append(request.query["Token"])
            return Reply(200, b"<ConfirmSubscriptionResponse/>")
        self.admit(request.headers.get("authorization") == self._authorization(request))
        if request.method != "GET":
            return None
        message = self.find(request.path.removeprefix("/v2/email/insights/").removesuffix("/"))
        if message is None:
            return _error(404, "NotFoundException", "No such message.")
        events = [{"Type": "DELIVERY", "Timestamp": message.at.timestamp()}]
        return Reply.json({"Insights": [{"Destination": message.address, "Events": events}]})

    def read(self, request: Request) -> Sequence[Received]:
        require(request.path == "/v2/email/outbound-emails", "no such route")
        body = request.json()
        raw = b64decode(body["Content"]["Raw"]["Data"], validate=True)
        require(raw.isascii() and max(map(len, raw.splitlines())) <= 998, "the MIME is not 7-bit")
        email = message_from_bytes(raw.replace(b"\r\n", b"\n"), policy=policy.default)
        mail.one_address(email["from"])
        part = email.get_body(("plain", "html"))
        message = Received(
            address=body["Destination"]["ToAddresses"][0],
            title=str(email["subject"] or ""),
            text=part.get_content().removesuffix("\n") if part else "",
            delivery_id={t["Name"]: t["Value"] for t in body.get("EmailTags", [])}.get(ID_KEY),
            payload=body,
            headers=request.headers,
        )
        return [message]

    def accept(self, messages: Sequence[Received]) -> Reply:
        return Reply.json({"MessageId": messages[0].provider_id})

    def refuse(self, fault: Fault, seconds: float) -> Reply:
        answer = {
            Fault.BAD_ADDRESS: (400, "BadRequestException", "Illegal address"),
            Fault.BAD_CREDENTIAL: (403, "InvalidSignatureException", "The signature is wrong."),
            Fault.THROTTLE: (429, "TooManyRequestsException", "Maximum sending rate exceeded."),
        }
        return _error(*answer.get(fault, (503, "ServiceUnavailable", "Try again.")))

    def receipt(
        self, kind: Kind, message: Received, url: str, *, forged: bool = False
    ) -> WebhookRequest:
        name, listed, fields = _EVENTS[kind]
        part: dict[str, Any] = {"timestamp": message.at.isoformat(), **fields}
        if listed:
            bare = listed == "recipients"
            part[listed] = [message.address if bare else {"emailAddress": message.address}]
        about = {"messageId": message.provider_id, "tags": {ID_KEY: [message.delivery_id]}}
        event = {"eventType": name, "mail": about, name[0].lower() + name[1:]: part}
        return self.signed(url, {"Message": mail.encode(event).decode()}, forged=forged)

    def signed(self, url: str, fields: dict[str, str], *, forged: bool = False) -> WebhookRequest:
        """Any SNS message: by default, a notification from the topic in `config`."""
        key, _, path = _signer()
        envelope = {
            "Type": "Notification",
            "MessageId": str(uuid4()),
            "TopicArn": _TOPIC,
            "Timestamp": datetime.now(UTC).isoformat(),
            "SignatureVersion": "2",
            "SigningCertURL": _SNS + path,
        } | fields
        text = "".join(f"{k}\n{v}\n" for k, v in sorted(envelope.items()) if k[:4] != "Sign")
        algorithm = hashes.SHA1() if envelope["SignatureVersion"] == "1" else hashes.SHA256()
        signature = key.sign(b"" if forged else text.encode(), padding.PKCS1v15(), algorithm)
        body = mail.encode(envelope | {"Signature": b64encode(signature).decode()})
        return posted(url, body, {"content-type": "text/plain; charset=UTF-8"})

    def _authorization(self, request: Request) -> str:
        headers = request.headers
        return signed_headers(
            request.method,
            httpx.URL(f"http://{headers['host']}{request.target}"),
            {"content-type": headers["content-type"]},
            sha256(request.body).hexdigest(),
            credentials=Credentials(_KEY_ID, self.api_key, headers.get("x-amz-security-token")),
            region=_REGION,
            service="ses",
            now=datetime.fromisoformat(headers["x-amz-date"]),
        )["authorization"]


def _error(status: int, name: str, text: str) -> Reply:
    return Reply.json({"message": text}, status, {"x-amzn-errortype": f"{name}:"})


STAND_IN = SesStandIn
