"""Running totals for charts, so that drawing one reads no deliveries."""

from sqlalchemy import BigInteger, Column, Integer, Table, Text

from tidings.db.database import metadata
from tidings.store.tables.columns import Time, required

activity = Table(
    "activity",
    metadata,
    # The period counted: its length in seconds, and its start.
    Column("span", Integer, primary_key=True),
    Column("at", Time, primary_key=True),
    Column("channel", Text, primary_key=True),
    # Empty where none took part, and for lateness.
    Column("provider", Text, primary_key=True),
    # An outcome, or the number of a band of lateness.
    Column("measure", Text, primary_key=True),
    required("count", BigInteger),
    postgresql_with={"fillfactor": 70},
)
