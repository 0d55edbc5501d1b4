"""What an event's attachments become when it is accepted."""

from collections.abc import Mapping, Sequence
from typing import Any

from tidings.model.errors import FieldError, Invalid, TooLarge
from tidings.model.event import MAX_ATTACHMENT_BYTES, AttachmentIn
from tidings.model.files import NOT_UPLOADED, File
from tidings.model.keyring import Keyring

_UNKNOWN = (
    "there is no such file: an unused one goes after a day, and a used one with its last event; "
    "upload it again"
)


def described(
    keyring: Keyring, given: Sequence[AttachmentIn]
) -> tuple[list[dict[str, Any]], dict[bytes, bytes]]:
    """Each as it was said, and the contents that came with them, sealed and by digest."""
    listed, contents = [], {}
    for each in given:
        if each.content is None:
            listed.append(each.model_dump(exclude_unset=True, exclude_none=True))
            continue
        digest = keyring.hash("attachment", each.content)
        contents[digest] = keyring.seal("attachment", each.content)
        listed.append(
            {"filename": each.filename, "content_type": each.content_type}
            | {"size": len(each.content), "digest": digest.hex()}
            | ({"content_id": each.content_id} if each.content_id else {})
        )
    return listed, contents


def with_files(
    attachments: Sequence[dict[str, Any]], files: Mapping[str, File], faults: Mapping[str, str]
) -> list[dict[str, Any]]:
    """With what is stored of each file, or `Invalid`. `faults` are what S3 has shown, by id."""
    whole = []
    for place, each in enumerate(attachments):
        if id := each.get("file"):
            if not (file := files.get(id)):
                raise Invalid.at(f"attachments[{place}].file", _UNKNOWN)
            # One in S3 may be unchecked because S3 is down. Every fetch checks it again.
            if not file.checked and (fault := faults.get(id) if file.location else NOT_UPLOADED):
                raise Invalid.at(f"attachments[{place}].file", fault)
            each = file.as_attachment() | each
        whole.append(each)
    check_size(sum(each["size"] for each in whole))
    return whole


def check_size(attached: int) -> None:
    if attached > MAX_ATTACHMENT_BYTES:
        raise TooLarge([FieldError("attachments", "an event's attachments are at most 10 MiB")])
