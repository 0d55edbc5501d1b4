"""Reading the consent record."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import text

from tidings.db.transaction import AnyRow, Transaction
from tidings.model.consent_record import Action
from tidings.model.fields import Id
from tidings.model.keys import NO_TENANT, Member
from tidings.model.paging import Page, Paging, View, serial
from tidings.model.recipient import addresses_of
from tidings.model.tenant import TenantFilter
from tidings.recipients import suppression_list
from tidings.recipients.suppression_list import Address
from tidings.runtime.live import Runtime
from tidings.store import consents, members, recipients

# A recipient's own entries, and the suppressions of their addresses.
THEIRS = "(recipient = :id OR (address_hash = ANY(:theirs) AND reason IS NOT NULL))"


class ConsentView(View):
    id: int = Field(description="Rises from each change to the next.")
    at: datetime = Field(description="When Tidings made the change.")
    action: Action
    scope: str
    channel: str | None = Field(description="Null if it holds for every channel.")
    tenant: str | None = Field(description="Set if it holds only within that one.")
    recipient: str | None
    address: str | None = Field(description="A suppression's, unless only a hash of it is kept.")
    reason: str | None = Field(description="A suppression's.")
    provider: str | None
    via: str = Field(description="How it reached Tidings: a route, or a word such as `keyword`.")
    source: str = Field(description="The write's `consent.source`, or else the same as `via`.")
    text: str | None = Field(description="The write's `consent.text`, or the keyword as sent.")
    given_at: datetime | None = Field(description="Its `consent.at`, or an imported `created_at`.")


class ConsentQuery(Paging):
    recipient: Id | None = None
    address: Address | None = None
    tenant: TenantFilter | None = Field(default=None, description="Empty for the general ones.")


async def search(runtime: Runtime, query: ConsentQuery) -> Page[ConsentView]:
    """Latest first."""
    where, keyring = ["true"], runtime.keyring
    given: dict[str, Any] = {}
    if query.tenant is not None:
        where.append("tenant = :tenant")
        given["tenant"] = query.tenant
    if after := query.after(serial):
        where.append("number < :after")
        given["after"] = after[0]
    async with runtime.db.read() as tx:
        if id := query.recipient:
            where.append(f"({THEIRS} OR recipient_hash = :erased)")
            theirs = [keyring.address_hash(each) for each in await _addresses(tx, id)]
            given |= {"id": id, "theirs": theirs, "erased": consents.recipient_hash(keyring, id)}
        if query.address:
            # Somebody may have chosen before their profile had the address.
            where.append("""(address_hash = ANY(:hashes) OR phone_hash = ANY(:hashes)
                OR (recipient = ANY(:owners) AND reason IS NULL))""")
            typed = suppression_list.spellings(query.address, runtime.config.rules.defaults.region)
            given["hashes"] = [keyring.address_hash(each) for each in typed]
            given["owners"] = await recipients.owners(tx, typed[0])
        statement = text(f"""
            SELECT * FROM consents WHERE {" AND ".join(where)} ORDER BY number DESC LIMIT :limit""")
        rows = await tx.rows(statement, limit=query.limit + 1, **given)
    return query.page(rows, shown, lambda row: [row.number])


async def _addresses(tx: Transaction, id: str) -> Collection[str]:
    found = await members.load(tx, [Member(NO_TENANT, id), *await members.of_recipient(tx, id)])
    return {address for each in found.values() for _, address in addresses_of(each.profile)}


def shown(row: AnyRow) -> ConsentView:
    named = {"id": row.number, "tenant": row.tenant or None, "source": row.source or row.via}
    return ConsentView(**row._asdict() | named)
