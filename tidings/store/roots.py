"""The installation's keyring, unlocked by `TIDINGS_SECRET_KEY`."""

import os
from collections.abc import Sequence

from sqlalchemy import text

from tidings.db.transaction import Transaction
from tidings.model.errors import Invalid
from tidings.model.keyring import Keyring

_LOCK = text("SELECT pg_advisory_xact_lock(hashtext('tidings.roots'))")
_WRAPPED = text("SELECT wrapped FROM roots")
_ADD = text("INSERT INTO roots VALUES (:wrapped) ON CONFLICT DO NOTHING")
_FORGET = text("DELETE FROM roots WHERE wrapped <> :wrapped")


async def unlock(tx: Transaction, secret_keys: Sequence[str]) -> Keyring:
    return Keyring(await _root(tx, secret_keys))


async def forget_old(tx: Transaction, secret_keys: Sequence[str]) -> int:
    """Leave only the first key able to open the root. Gives the number that no longer can."""
    root = await _root(tx, secret_keys)
    return await tx.execute(_FORGET, wrapped=Keyring(secret_keys[0].encode()).seal("root", root))


async def peek(tx: Transaction, secret_keys: Sequence[str]) -> Keyring | None:
    """As `unlock`, but it stores nothing. None if there is no root yet."""
    root = _opened(await _stored(tx), secret_keys)
    return Keyring(root) if root else None


async def _root(tx: Transaction, secret_keys: Sequence[str]) -> bytes:
    """Any one of the keys opens the root, which is then wrapped by the first as well."""
    await tx.execute(_LOCK)
    stored = await _stored(tx)
    root = _opened(stored, secret_keys) or os.urandom(32)
    if (wrapped := Keyring(secret_keys[0].encode()).seal("root", root)) not in stored:
        await tx.execute(_ADD, wrapped=wrapped)
    return root


async def _stored(tx: Transaction) -> list[bytes]:
    return [wrapped for (wrapped,) in await tx.rows(_WRAPPED)]


def _opened(stored: Sequence[bytes], secret_keys: Sequence[str]) -> bytes | None:
    if not secret_keys:
        raise Invalid.at("TIDINGS_SECRET_KEY", "set it; `openssl rand -hex 32` makes a good key")
    wrappers = [Keyring(key.encode()) for key in secret_keys]
    opened = (wrapper.open("root", wrapped) for wrapper in wrappers for wrapped in stored)
    root = next(filter(None, opened), None)
    if stored and root is None:
        raise Invalid.at(
            "TIDINGS_SECRET_KEY",
            "this is not the key that the database was set up with; to change keys, give NEW,OLD",
        )
    return root
