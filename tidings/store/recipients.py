"""Recipients' profiles and preferences. Every change is lock, edit in Python, save."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import text

from tidings.db.arrays import Arrays
from tidings.db.transaction import Transaction
from tidings.model.preferences import NO_PREFERENCES, Preferences
from tidings.model.recipient import Recipient
from tidings.store.tables import recipients as tables

_IDS = "CAST(:ids AS text[])"
_LOAD = text(f"SELECT id, profile, preferences FROM recipients WHERE id = ANY({_IDS})")
_LOCK = text(f"{_LOAD.text} ORDER BY id FOR UPDATE")
_ROWS = Arrays(tables.recipients, "id profile preferences")
_CREATE = text(f"""
    INSERT INTO recipients (created_at, updated_at, id)
    SELECT :now, :now, id FROM unnest({_IDS}) AS given(id) ON CONFLICT DO NOTHING""")
_SAVE = text(f"""
    INSERT INTO recipients (created_at, updated_at, {_ROWS.names}) SELECT :now, :now, * FROM {_ROWS}
    ON CONFLICT (id) DO UPDATE SET updated_at = :now, {_ROWS.assignments("excluded")}""")


@dataclass(slots=True)
class Stored:
    """A locked recipient. Replace `profile` or `preferences`; never change them in place."""

    id: str
    profile: dict[str, Any]
    preferences: dict[str, Any]
    loaded: tuple[dict[str, Any], dict[str, Any]]


async def load(tx: Transaction, ids: Collection[str]) -> dict[str, Recipient]:
    rows = await tx.rows(_LOAD, ids=list(ids)) if ids else ()
    return {
        id: Recipient(id, profile, Preferences.model_validate(wishes) if wishes else NO_PREFERENCES)
        for id, profile, wishes in rows
    }


async def lock(tx: Transaction, ids: Collection[str], *, create: bool) -> dict[str, Stored]:
    """With `create`, those that do not exist yet are made, empty."""
    if not ids:
        return {}
    if create:
        await tx.execute(_CREATE, ids=sorted(ids), now=tx.now)
    return {
        id: Stored(id, profile, preferences, (profile, preferences))
        for id, profile, preferences in await tx.rows(_LOCK, ids=list(ids))
    }


async def save(tx: Transaction, locked: Iterable[Stored]) -> None:
    """Writes only those that have changed."""
    if changed := [each for each in locked if (each.profile, each.preferences) != each.loaded]:
        await tx.execute(_SAVE, now=tx.now, **_ROWS.objects(changed))


async def remove_devices(tx: Transaction, gone: Collection[tuple[str, str]]) -> None:
    """`gone` holds pairs of a recipient's id and a dead push token."""
    locked = await lock(tx, {id for id, _ in gone}, create=False)
    for each in locked.values():
        if devices := each.profile.get("devices"):
            kept = [device for device in devices if (each.id, device["token"]) not in gone]
            each.profile = each.profile | {"devices": kept}
    await save(tx, locked.values())
