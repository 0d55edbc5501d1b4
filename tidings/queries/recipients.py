"""Finding recipients."""

from dataclasses import dataclass
from typing import Any

from pydantic import Field
from sqlalchemy import text

from tidings.db.database import Database
from tidings.model.errors import NotFound
from tidings.model.keys import Member
from tidings.model.paging import Page, Paging
from tidings.model.tenant import TenantId
from tidings.queries.typed import phone_start, starting
from tidings.recipients.views import RecipientView, masked, missing, shown


class RecipientQuery(Paging):
    q: str = Field(default="", max_length=255, description="The start of an id, name or address.")
    tenant: TenantId | None = Field(default=None, description="Only this tenant's members.")


@dataclass(frozen=True, slots=True)
class Layer:
    tenant: str
    # False if it holds only the person's own choices.
    member: bool
    profile: RecipientView
    preferences: dict[str, Any]


_LAYERS = text("""
    SELECT tenant, joined, profile, preferences FROM members
    WHERE recipient = :id AND tenant > :after ORDER BY tenant LIMIT :n""")
_ONE = text("SELECT profile, preferences FROM recipients WHERE id = :id")
_LAYER = text("SELECT profile, preferences FROM members WHERE tenant = :tenant AND recipient = :id")
_PAGE = "SELECT id, profile FROM recipients WHERE id > :after {} ORDER BY id LIMIT :n"
_MEMBERS = "AND id IN (SELECT recipient FROM members WHERE tenant = :tenant AND joined)"
_BY_FIELD = """profile ->> '{0}' IS NOT NULL
    AND (lower(profile ->> '{0}') COLLATE "C") LIKE lower(:{0})"""
_STARTING = f"""AND (id LIKE :id
    OR {" OR ".join(_BY_FIELD.format(name) for name in ("name", "email", "phone"))})"""


async def get(db: Database, member: Member) -> RecipientView:
    """With a tenant, the layer alone."""
    for profile, _ in await db.ask(_LAYER if member.tenant else _ONE, **member._asdict()):
        return shown(member.id, profile)
    if member.tenant:
        raise NotFound(f"The tenant {member.tenant!r} has no member {member.id!r}.")
    raise missing(member.id)


async def preferences(db: Database, member: Member) -> dict[str, Any]:
    """With a tenant, those of the layer alone, which may be none."""
    for _, stored in await db.ask(_LAYER if member.tenant else _ONE, **member._asdict()):
        return dict(stored)
    if member.tenant and await db.ask(_ONE, id=member.id):
        return {}
    raise missing(member.id)


async def layers(db: Database, id: str, paging: Paging) -> Page[Layer]:
    """In order of tenant, and masked."""
    [after] = paging.after(str) or [""]
    return paging.page(
        await db.ask(_LAYERS, id=id, after=after, n=paging.limit + 1),
        lambda row: Layer(row.tenant, row.joined, masked(shown(id, row.profile)), row.preferences),
        lambda row: [row.tenant],
    )


async def search(db: Database, query: RecipientQuery) -> Page[RecipientView]:
    """In order of id."""
    [after], start = query.after(str) or [""], query.q.strip()
    phone = phone_start(start) or start
    # In a query, an unescaped `+` arrives as a space.
    starts = {"id": start, "name": start, "email": start.replace(" ", "+"), "phone": phone}
    patterns = {name: starting(each) for name, each in starts.items()}
    async with db.read() as tx:
        page = _PAGE.format(f"{_STARTING if start else ''} {_MEMBERS if query.tenant else ''}")
        given = {"after": after, "n": query.limit + 1, "tenant": query.tenant}
        rows = await tx.rows(text(page), **given, **patterns)
    return query.page(rows, lambda row: shown(*row), lambda row: [row.id])
