"""What operators have done."""

from sqlalchemy import Column, Table, Text, Uuid

from tidings.db.database import metadata
from tidings.store.tables.columns import Time, required

audit = Table(
    "audit",
    metadata,
    # Sorts by time.
    Column("id", Uuid, primary_key=True),
    required("at", Time),
    # Null for a command that was run against the database.
    Column("key_id", Text),
    required("actor", Text),
    required("action", Text),
    Column("target", Text),
    required("outcome", Text),
)
