"""Receipts that wait to be applied, and the one-time tokens that they came with."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy import text

from tidings.db.arrays import Arrays
from tidings.db.commits import CONFIRM
from tidings.db.transaction import AnyRow, Transaction
from tidings.model import documents
from tidings.model.keyring import Keyring
from tidings.model.keys import Tenant, fold
from tidings.model.outcomes import ReceiptKind
from tidings.store.tables import tracking as tables

# Longer than any adapter lets a signature age.
_NONCE_LIFE = timedelta(days=2)
# Far longer than any provider goes on repeating a receipt.
_REMEMBERED = timedelta(days=30)

_ROWS = Arrays(
    tables.receipts,
    "id received_at provider tenant kind at delivery_id provider_id address_hash sealed",
)
_IDS = "id = ANY(CAST(:ids AS uuid[]))"
_ADD = text(f"INSERT INTO receipts ({_ROWS.names}) SELECT * FROM {_ROWS}")
_LOCK = text(f"SELECT {_ROWS.names} FROM receipts WHERE {_IDS} ORDER BY id FOR UPDATE")
_DROP = text(f"DELETE FROM receipts WHERE {_IDS}")
_FORGET = text("UPDATE receipts SET sealed = NULL WHERE address_hash = ANY(:hashes)")
_USE_NONCES = text("""
    INSERT INTO receipt_nonces SELECT key, :body_hash, :until
    FROM unnest(CAST(:keys AS bytea[])) AS given(key)
    ON CONFLICT (key) DO UPDATE SET key = excluded.key RETURNING body_hash""")
_REMEMBER = text("""
    INSERT INTO receipt_nonces SELECT key, '', :until
    FROM unnest(CAST(:keys AS bytea[])) AS given(key) ON CONFLICT DO NOTHING RETURNING key""")
_DROP_OLD_NONCES = text("""
    DELETE FROM receipt_nonces WHERE key = ANY(ARRAY(
        SELECT key FROM receipt_nonces WHERE until < :now
        ORDER BY until LIMIT 100 FOR UPDATE SKIP LOCKED))""")


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredReceipt:
    """A receipt with the provider that gave it, cleaned so that it can be stored."""

    id: UUID
    received_at: datetime
    provider: str
    # Set if the provider is that tenant's own. The receipt then acts within that tenant.
    tenant: Tenant
    kind: ReceiptKind
    at: datetime | None
    delivery_id: UUID | None
    provider_id: str | None
    address_hash: bytes | None
    address: str | None
    detail: str | None

    @property
    def sender(self) -> str:
        return fold(self.provider, self.tenant)

    @property
    def ref(self) -> str:
        return f"{self.sender}:{self.provider_id}"


async def add(tx: Transaction, keyring: Keyring, receipts: Sequence[StoredReceipt]) -> None:
    await tx.execute(_ADD, **_ROWS.rows(_to_row(keyring, each) for each in receipts))


async def lock(tx: Transaction, keyring: Keyring, ids: Collection[UUID]) -> list[StoredReceipt]:
    return [_from_row(keyring, row) for row in await tx.rows(_LOCK, ids=list(ids))]


async def drop(tx: Transaction, ids: Collection[UUID]) -> None:
    await tx.execute(_DROP, ids=list(ids))


async def forget_addresses(tx: Transaction, hashes: Collection[bytes]) -> None:
    await tx.execute(_FORGET, hashes=list(hashes))


async def use_nonces(tx: Transaction, keys: Collection[bytes], body_hash: bytes) -> bool:
    """False if one of them has already come with another body."""
    until = tx.now + _NONCE_LIFE
    rows = await tx.rows(_USE_NONCES, keys=sorted(keys), body_hash=body_hash, until=until)
    await tx.execute(_DROP_OLD_NONCES, now=tx.now)
    return all(first == body_hash for (first,) in rows)


async def remember(tx: Transaction, keys: Collection[bytes]) -> set[bytes]:
    """Gives those of the keys that have not come before."""
    rows = await tx.rows(_REMEMBER, keys=sorted(keys), until=tx.now + _REMEMBERED)
    if len(rows) < len(keys):
        await tx.execute(CONFIRM)
    await tx.execute(_DROP_OLD_NONCES, now=tx.now)
    return {key for (key,) in rows}


def _to_row(keyring: Keyring, receipt: StoredReceipt) -> tuple[object, ...]:
    sealed = keyring.seal("receipt", documents.dump([receipt.address, receipt.detail]).encode())
    return (
        *(receipt.id, receipt.received_at, receipt.provider, receipt.tenant, receipt.kind),
        *(receipt.at, receipt.delivery_id, receipt.provider_id, receipt.address_hash, sealed),
    )


def _from_row(keyring: Keyring, row: AnyRow) -> StoredReceipt:
    fields = row._asdict()
    opened = (sealed := fields.pop("sealed")) and keyring.open("receipt", sealed)
    address, detail = documents.parse(opened) if opened else (None, None)
    fields["kind"] = ReceiptKind(row.kind)
    return StoredReceipt(**fields, address=address, detail=detail)
