"""The way in for files: the offer of an upload, the bytes, and the check of those in S3."""

import asyncio
import re
from base64 import b64decode
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Literal
from uuid import UUID, uuid4

from pydantic import Field, PlainValidator, WithJsonSchema

from tidings.model.errors import FieldError, Forbidden, Invalid, NotFound, TooLarge
from tidings.model.event import ANY_TYPE, MAX_ATTACHMENT_BYTES, Filename, MediaType
from tidings.model.fields import Model
from tidings.model.files import UPLOAD_LASTS, File, InBucket, digest_of
from tidings.model.paging import View
from tidings.runtime.live import Runtime
from tidings.store import files

# How long an event waits for S3 to show its files, and how long once S3 is in trouble.
_PATIENCE, _PATIENCE_IN_TROUBLE = 3.0, 0.25


def _sha256(given: object) -> bytes:
    text = given.strip() if isinstance(given, str) else ""
    with suppress(ValueError):
        if re.fullmatch(r"[\w+/-]{43}=?", text):
            return b64decode(text[:43] + "=", altchars="-_", validate=True)
        if len(checksum := bytes.fromhex(text)) == 32:
            return checksum
    raise ValueError("give the SHA-256 of the file's bytes, as 64 hex digits or in base64")


class FileIn(Model):
    filename: Filename
    content_type: MediaType = ANY_TYPE
    size: int = Field(ge=0, strict=True, description="In bytes, up to 10 MiB.")
    sha256: Annotated[
        bytes,
        PlainValidator(_sha256),
        WithJsonSchema({"type": "string", "description": "In hex or base64."}),
    ]


class Upload(View):
    method: Literal["PUT"] = "PUT"
    url: str
    headers: dict[str, str] = Field(description="Send these, and no API key.")
    expires_at: datetime


class NewFile(View):
    id: str
    upload: Upload


async def offer(runtime: Runtime, given: FileIn) -> NewFile:
    """It calls nobody, so it works while S3 is down. Raises `S3Trouble` without credentials."""
    if given.size > MAX_ATTACHMENT_BYTES:
        raise TooLarge([FieldError("size", "a file is at most 10 MiB; link to a larger one")])
    id, ends = uuid4(), runtime.db.clock.now() + UPLOAD_LASTS
    if s3 := runtime.s3:
        location = f"{s3.bucket.url}/{id}"
        url, headers = await s3.upload(location, given.size, given.sha256, UPLOAD_LASTS)
    else:
        token = runtime.keyring.token("upload", [str(id), ends.timestamp()])
        location, url, headers = None, f"{runtime.settings.public_url}/v1/uploads/{token}", {}
    digest = runtime.keyring.hash("file", given.sha256)
    file = File(id, given.filename, given.content_type, given.size, digest, location)
    await runtime.db.run(lambda tx: files.add(tx, file))
    return NewFile(id=str(id), upload=Upload(url=url, headers=headers, expires_at=ends))


async def awaited(runtime: Runtime, token: str) -> File:
    """The file that an upload's URL is for."""
    id, ends = runtime.keyring.claims("upload", token) or ("", 0)
    if ends < runtime.db.clock.now().timestamp():
        raise Forbidden("This upload's URL is wrong, or over 15 minutes old. Ask for a new one.")
    async with runtime.db.read() as tx:
        if file := (await files.find(tx, [UUID(id)])).get(id):
            return file
    raise NotFound("This upload's file has gone with its last event.")


def wrong_size(file: File) -> Invalid:
    return Invalid.at(
        "body", f"send the {file.size} bytes that `size` gave, with nothing round them"
    )


async def take(runtime: Runtime, file: File, content: bytes) -> None:
    if len(content) != file.size:
        raise wrong_size(file)
    if await asyncio.to_thread(digest_of, runtime.keyring, content) != file.digest:
        raise Invalid.at("body", "these bytes do not have the SHA-256 that `sha256` gave")
    if not file.checked:
        sealed = await asyncio.to_thread(runtime.keyring.seal, "attachment", content)
        await runtime.db.run(lambda tx: files.fill(tx, file.id, sealed))


async def faults(runtime: Runtime, ids: Collection[UUID]) -> dict[str, str]:
    """What is wrong with those in S3 that have not been checked yet, as far as S3 says in time."""
    if not (runtime.s3 and ids):
        return {}
    async with runtime.db.read() as tx:
        stored = await files.find(tx, ids)
    unchecked = (InBucket.of(each.as_attachment()) for each in stored.values() if not each.checked)
    patience = _PATIENCE_IN_TROUBLE if runtime.shelf.trouble else _PATIENCE
    found = await runtime.shelf.check(list(filter(None, unchecked)), patience)
    if right := [UUID(id) for id, fault in found.items() if not fault]:
        await runtime.db.run(lambda tx: files.mark_checked(tx, right))
    return {id: fault.detail for id, fault in found.items() if fault}
