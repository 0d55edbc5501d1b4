"""A file that is uploaded once, and then attached by its id."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from hashlib import sha256
from typing import Any, NamedTuple
from uuid import UUID

from tidings.model import addresses
from tidings.model.errors import Invalid
from tidings.model.keyring import Keyring

UPLOAD_LASTS = timedelta(minutes=15)
UNUSED_KEPT = timedelta(days=1)

NOT_UPLOADED = "its bytes have not been uploaded"
WRONG_BYTES = "the bytes that were uploaded do not have its size and SHA-256"

_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_S3_URL = re.compile(r"(?i:s3)://([a-z0-9][a-z0-9._-]{1,61}[a-z0-9])(/[^?#\x00-\x1f]{0,500})?")


@dataclass(frozen=True, slots=True)
class Bucket:
    """Where new files go."""

    # As `s3://bucket/prefix`, with no slash at the end.
    url: str
    region: str
    # Of a store other than Amazon's.
    endpoint: str | None = None

    @classmethod
    def read(cls, url: str, environ: Mapping[str, str]) -> "Bucket":
        def first(*names: str) -> tuple[str, str]:
            given = ((name, environ.get(name, "").strip()) for name in names)
            return next((each for each in given if each[1]), ("", ""))

        found = _S3_URL.fullmatch(url)
        folders = [each for each in (found[2] or "").split("/") if each] if found else []
        if not found or {".", ".."} & set(folders):
            raise Invalid.at(
                "TIDINGS_FILES_URL",
                "write it as s3://bucket/prefix; keys, the region and another store's address "
                "go in AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL",
            )
        name, region = first("AWS_REGION", "AWS_DEFAULT_REGION")
        if not re.fullmatch(r"[\w-]*", region, re.ASCII):
            raise Invalid.at(name, "write a region, such as eu-west-1")
        name, endpoint = first("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
        try:
            root = addresses.parse_url(endpoint).rstrip("/") if endpoint else None
        except ValueError as error:
            raise Invalid.at(name, str(error)) from None
        return cls("/".join([f"s3://{found[1]}", *folders]), region or "us-east-1", root)


class File(NamedTuple):
    id: UUID
    filename: str
    content_type: str
    size: int
    digest: bytes
    # As `s3://bucket/key`. None if its bytes are in the database.
    location: str | None
    # Whether the right bytes have been seen.
    checked: bool = False

    def as_attachment(self) -> dict[str, Any]:
        """As a stored event lists it."""
        named = {"file": str(self.id), "filename": self.filename, "content_type": self.content_type}
        where = {"location": self.location} if self.location else {}
        return named | {"size": self.size, "digest": self.digest.hex()} | where


def digest_of(keyring: Keyring, content: bytes) -> bytes:
    """Keyed, so that what is stored confirms no guess at the content."""
    return keyring.hash("file", sha256(content).digest())


def file_ids(attachments: Iterable[Mapping[str, Any]] | None) -> set[UUID]:
    """Those that they name, leaving out any text that no file could have as its id."""
    named = (str(each.get("file")) for each in attachments or ())
    return {UUID(id) for id in named if _ID.fullmatch(id)}


class InBucket(NamedTuple):
    """A file whose bytes are in S3, with what they must be."""

    id: str
    location: str
    size: int
    # In hex.
    digest: str

    @classmethod
    def of(cls, attachment: Mapping[str, Any]) -> "InBucket | None":
        """For one of a stored event's attachments."""
        if "location" not in attachment:
            return None
        return cls(*(attachment[name] for name in ("file", "location", "size", "digest")))
