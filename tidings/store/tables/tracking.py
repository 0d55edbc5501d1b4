"""Receipts that wait to be applied, and erasures under way."""

from sqlalchemy import ARRAY, BigInteger, Column, Index, Integer, LargeBinary, Table, Text, Uuid

from tidings.db.database import metadata
from tidings.store.tables.columns import CHURNING, Key, Time, required, tenant

# A row goes once it is applied: the delivery's history is the record.
receipts = Table(
    "receipts",
    metadata,
    Column("id", Uuid, primary_key=True),
    required("received_at", Time),
    Column("at", Time),
    Column("delivery_id", Uuid),
    required("provider", Text),
    required("kind", Text),
    Column("provider_id", Text),
    Column("address_hash", LargeBinary),
    # The address and the provider's words, until an erasure takes them.
    Column("sealed", LargeBinary),
    # Set if it came from a tenant's own provider.
    tenant(),
    Index("receipts_address", "address_hash"),
    postgresql_with=CHURNING,
)

# Where a signature covers a one-time token and not the body: the body that each came with.
receipt_nonces = Table(
    "receipt_nonces",
    metadata,
    Column("key", LargeBinary, primary_key=True),
    required("body_hash", LargeBinary),
    required("until", Time),
    Index("receipt_nonces_until", "until"),
    postgresql_with=CHURNING,
)

# How far each provider's bounce mailbox has been read. `model.bounce_mail.Place` says more.
mailboxes = Table(
    "mailboxes",
    metadata,
    Column("provider", Text, primary_key=True),
    required("folder", LargeBinary),
    required("last", BigInteger),
    required("spent", ARRAY(BigInteger)),
    required("failures", Integer),
    Column("read_at", Time),
    Column("trouble", Text),
)

erasures = Table(
    "erasures",
    metadata,
    Column("id", Uuid, primary_key=True),
    # That of its tombstone. Later events are for whoever has the id next.
    required("seq", BigInteger),
    required("at", Time),
    # Empty when a whole tenant is erased.
    required("recipient", Key),
    # Empty when a recipient is erased from all.
    tenant(),
)
