"""Reading the contents of events' attachments."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from sqlalchemy import text

from tidings.db.transaction import Transaction
from tidings.model.content import Attachment
from tidings.model.event import Event
from tidings.model.keyring import Keyring
from tidings.store import files

_SEALED = text("SELECT digest, sealed FROM attachments WHERE digest = ANY(:digests)")


class _Key(NamedTuple):
    file: str | None
    digest: str
    filename: str
    content_type: str
    content_id: str | None

    @classmethod
    def of(cls, listed: Mapping[str, Any]) -> "_Key":
        return cls._make(map(listed.get, cls._fields))


# Calls in flight share one copy, however many takes they come from.
_IN_USE: WeakValueDictionary[_Key, Attachment] = WeakValueDictionary()


async def load(
    tx: Transaction, keyring: Keyring, events: Collection[Event], fetched: Mapping[str, bytes]
) -> dict[int, list[Attachment]]:
    wanted = {each.seq: list(map(_Key.of, each.attachments)) for each in events if each.attachments}
    found = {key: _IN_USE.get(key) for keys in wanted.values() for key in keys}
    missing = [key for key, attachment in found.items() if attachment is None]
    sealed = await files.sealed(tx, {key.file for key in missing if key.file} - fetched.keys())
    if digests := {bytes.fromhex(key.digest) for key in missing if not key.file}:
        sealed |= {row[0].hex(): row[1] for row in await tx.rows(_SEALED, digests=list(digests))}
    contents = {name: keyring.open("attachment", each) or b"" for name, each in sealed.items()}
    contents |= fetched
    for key in missing:
        content = contents[key.file or key.digest]
        attachment = Attachment(key.filename, key.content_type, content, key.content_id)
        found[key] = _IN_USE[key] = attachment
    return {seq: [each for key in keys if (each := found[key])] for seq, keys in wanted.items()}
