"""Finding recipients. Their webhook secrets are never shown."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import text

from tidings.db.database import Database
from tidings.model.errors import NotFound
from tidings.tracking.paging import Page, Paging


class WebhookView(BaseModel):
    url: str | None = None


class DeviceView(BaseModel):
    provider: str
    token: str
    keys: dict[str, str] | None = None


class RecipientView(BaseModel):
    """What is not set is left out. This can be sent back to `PUT` as it is."""

    id: str
    name: str | None = None
    email: str | None = None
    phone: str | None = None
    timezone: str | None = None
    locale: str | None = None
    webhook: WebhookView | None = None
    chat: dict[str, str] | None = None
    devices: list[DeviceView] | None = None
    attributes: dict[str, Any] | None = None


class RecipientQuery(Paging):
    q: str = Field(default="", max_length=255, description="The start of an id, name or address.")


_ONE = text("SELECT profile, preferences FROM recipients WHERE id = :id")
_ALL = text("SELECT id, profile FROM recipients WHERE id > :after ORDER BY id LIMIT :n")
_BY_FIELD = """profile ->> '{0}' IS NOT NULL
    AND (lower(profile ->> '{0}') COLLATE "C") LIKE lower(:{0})"""
_SEARCH = text(f"""
    SELECT id, profile FROM recipients WHERE id > :after AND (id LIKE :id
        OR {" OR ".join(_BY_FIELD.format(name) for name in ("name", "email", "phone"))})
    ORDER BY id LIMIT :n""")


def without_secrets(profile: Mapping[str, Any]) -> dict[str, Any]:
    if webhook := profile.get("webhook"):
        return {**profile, "webhook": {k: v for k, v in webhook.items() if k != "secrets"}}
    return dict(profile)


def shown(id: str, profile: Mapping[str, Any]) -> RecipientView:
    return RecipientView(id=id, **without_secrets(profile))


def missing(id: str) -> NotFound:
    return NotFound(f"There is no recipient {id!r}.")


async def get(db: Database, id: str) -> RecipientView:
    for profile, _ in await db.ask(_ONE, id=id):
        return shown(id, profile)
    raise missing(id)


async def preferences(db: Database, id: str) -> dict[str, Any]:
    for _, stored in await db.ask(_ONE, id=id):
        return dict(stored)
    raise missing(id)


async def search(db: Database, query: RecipientQuery) -> Page[RecipientView]:
    """In order of id."""
    [after], start = query.after(str) or [""], query.q.strip()
    phone = "+" + re.sub(r"\D", "", start) if re.fullmatch(r"[+(]*\d[\d\s().-]*", start) else start
    # In a query, an unescaped `+` arrives as a space.
    starts = {"id": start, "name": start, "email": start.replace(" ", "+"), "phone": phone}
    patterns = {name: re.sub(r"([\\%_])", r"\\\1", each) + "%" for name, each in starts.items()}
    async with db.read() as tx:
        rows = await tx.rows(_SEARCH if start else _ALL, after=after, n=query.limit + 1, **patterns)
    return query.page(rows, lambda row: shown(*row), lambda row: [row.id])
