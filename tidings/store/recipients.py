"""Recipients' general profiles and preferences. Every change is lock, edit in Python, save."""

from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import text

from tidings.db.arrays import Arrays
from tidings.db.connecting import Contention
from tidings.db.transaction import Transaction
from tidings.model.addresses import canonical
from tidings.model.keys import NO_TENANT, Member
from tidings.model.recipient import Recipient, Stored
from tidings.store.tables import recipients as tables

_IDS = "CAST(:ids AS text[])"
_LOAD = text(f"SELECT id, profile, preferences FROM recipients WHERE id = ANY({_IDS})")
_PREFERENCES = text(f"SELECT id, preferences FROM recipients WHERE id = ANY({_IDS})")
_LOCK = text(f"{_LOAD.text} ORDER BY id FOR UPDATE")
_PIN = text(f"{_LOAD.text} FOR SHARE SKIP LOCKED")
_LOCKED = text(f"""
    SELECT id FROM recipients WHERE id = ANY({_IDS})
    EXCEPT SELECT id FROM (
        SELECT id FROM recipients WHERE id = ANY({_IDS}) FOR UPDATE SKIP LOCKED) AS free""")
_OWNERS = {
    name: text(f"""
        SELECT id FROM recipients WHERE profile ->> '{name}' IS NOT NULL
        AND (lower(profile ->> '{name}') COLLATE "C") = lower(:address) LIMIT :limit""")
    for name in ("email", "phone")
}
_ROWS = Arrays(tables.recipients, "id profile preferences")
_CREATE = text(f"""
    INSERT INTO recipients (created_at, updated_at, id)
    SELECT :now, :now, id FROM unnest({_IDS}) AS given(id) ON CONFLICT DO NOTHING RETURNING id""")
_SAVE = text(f"""
    INSERT INTO recipients (created_at, updated_at, {_ROWS.names}) SELECT :now, :now, * FROM {_ROWS}
    ON CONFLICT (id) DO UPDATE SET updated_at = :now, {_ROWS.assignments("excluded")}""")


async def load(tx: Transaction, ids: Collection[str], *, pin: bool = False) -> dict[str, Recipient]:
    """With `pin` they cannot change, nor can their layers. Those that are locked are left out."""
    rows = await tx.rows(_PIN if pin else _LOAD, ids=list(ids)) if ids else ()
    return {row[0]: Recipient.from_json(*row) for row in rows}


async def stored(
    tx: Transaction, ids: Collection[str]
) -> dict[str, tuple[dict[str, Any], dict[str, Any]]]:
    """Their profiles and preferences."""
    rows = await tx.rows(_LOAD, ids=list(ids)) if ids else ()
    return {id: (profile, wishes) for id, profile, wishes in rows}


async def preferences(tx: Transaction, ids: Collection[str]) -> dict[str, dict[str, Any]]:
    """As they are stored."""
    rows = await tx.rows(_PREFERENCES, ids=list(ids)) if ids else ()
    return {row.id: row.preferences for row in rows}


async def owners(tx: Transaction, address: str, limit: int = 5) -> list[str]:
    """A few of those whose profile has this email address or phone number."""
    statement = _OWNERS["email" if "@" in address else "phone"]
    return [id for (id,) in await tx.rows(statement, address=canonical(address), limit=limit)]


async def lock(tx: Transaction, ids: Collection[str], *, create: bool) -> dict[str, Stored]:
    """With `create`, those that do not exist yet are made, empty."""
    if not ids:
        return {}
    new = {id for (id,) in await tx.rows(_CREATE, ids=sorted(ids), now=tx.now)} if create else ()
    found = {
        id: Stored(Member(NO_TENANT, id), profile, preferences, (profile, preferences), id in new)
        for id, profile, preferences in await tx.rows(_LOCK, ids=list(ids))
    }
    if create and len(found) < len(set(ids)):
        raise Contention("A recipient was erased while it was being locked")
    return found


async def locked(tx: Transaction, ids: Collection[str]) -> set[str]:
    """Those that another transaction holds."""
    return {id for (id,) in await tx.rows(_LOCKED, ids=list(ids))}


async def save(tx: Transaction, edited: Iterable[Stored]) -> None:
    """Writes only those that have changed."""
    if changed := [each for each in edited if each.changed]:
        await tx.execute(_SAVE, now=tx.now, **_ROWS.objects(changed))
