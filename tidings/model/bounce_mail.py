"""Bounce mail: the signed id in a return path, and what a report that comes back to it says."""

import hmac
import re
import struct
from base64 import b32decode, b32encode
from dataclasses import dataclass
from uuid import UUID

from tidings.model import addresses
from tidings.model.keyring import Keyring
from tidings.model.outcomes import ReceiptKind

# Base32, since mail servers fold the case of an address.
ID_LENGTH = 48
_ID = re.compile(rb"(?<![a-z0-9])[a-z2-7]{%d}(?![a-z0-9])" % ID_LENGTH)
# The delivery, the attempt with two flags, and the address's mark. Eight bytes sign them.
_BODY = struct.Struct(">16sH4s")
_OWN, _COPIED = 1 << 15, 1 << 14
_ATTEMPT = _COPIED - 1


@dataclass(frozen=True, slots=True)
class Origin:
    """The attempt that a return path stands for. Its delivery gives the tenant and the provider."""

    delivery_id: UUID
    attempt: int
    # Whether it went on the tenant's own credential, so that its reports act within that tenant.
    own: bool
    # Whether a cc or bcc shares the return path.
    copied: bool
    # Whoever got the mail knows the id, so a report must not be able to name just any address.
    mark: bytes

    def went_to(self, keyring: Keyring, address: str) -> bool:
        return hmac.compare_digest(self.mark, _mark(keyring, self.delivery_id, address))


@dataclass(frozen=True, slots=True)
class Finding:
    """What a report says about one recipient."""

    kind: ReceiptKind
    # None if the report does not say, as many complaints do not.
    address: str | None
    detail: str
    # The address that it was sent to, if the report gives that too. It may forward to `address`.
    original: str | None = None


@dataclass(frozen=True, slots=True)
class Place:
    """How far a mailbox has been read, by the numbers that IMAP gives its messages."""

    # Stands for the folder in which those numbers hold.
    folder: bytes = b""
    last: int = 0
    # Our own mail that has been read and is not deleted yet.
    spent: tuple[int, ...] = ()
    # The readings that have failed at the next message.
    failures: int = 0


def sign(
    keyring: Keyring, delivery_id: UUID, attempt: int, address: str, *, own: bool, copied: bool
) -> str:
    number = min(attempt, _ATTEMPT) | _OWN * own | _COPIED * copied
    body = _BODY.pack(delivery_id.bytes, number, _mark(keyring, delivery_id, address))
    return b32encode(body + _signature(keyring, body)).decode().lower()


def origin_of(keyring: Keyring, mail: bytes) -> Origin | None:
    """By the first id of ours. A bounce is addressed to it, and a complaint quotes it."""
    for found in _ID.finditer(mail.lower()):
        signed = b32decode(found[0], casefold=True)
        body, signature = signed[: _BODY.size], signed[_BODY.size :]
        if hmac.compare_digest(signature, _signature(keyring, body)):
            id, number, mark = _BODY.unpack(body)
            own, copied = bool(number & _OWN), bool(number & _COPIED)
            return Origin(UUID(bytes=id), number & _ATTEMPT, own, copied, mark)
    return None


def _signature(keyring: Keyring, body: bytes) -> bytes:
    return keyring.hash("return path", body)[:8]


def _mark(keyring: Keyring, delivery_id: UUID, address: str) -> bytes:
    named = addresses.canonical(address).encode(errors="replace")
    return keyring.hash("return address", delivery_id.bytes + named)[:4]
