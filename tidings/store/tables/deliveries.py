"""Deliveries, and what hangs on them."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Float,
    Index,
    Integer,
    LargeBinary,
    Numeric,
    Table,
    Text,
    Uuid,
    false,
    text,
)

from tidings.db.database import metadata
from tidings.store.tables.columns import CHURNING, Key, Time, by_tenant, required, tenant

# Nothing that a normal send changes is indexed, so its updates stay within the row's page.
deliveries = Table(
    "deliveries",
    metadata,
    # Starts with the time at which its step was first due, so it orders and filters by that.
    Column("id", Uuid, primary_key=True),
    required("event_seq", BigInteger),
    Column("run_id", Uuid),
    required("step_id", Uuid),
    required("due_at", Time),
    required("ready_at", Time),
    Column("expires_at", Time),
    required("updated_at", Time),
    Column("sent_at", Time),
    Column("delivered_at", Time),
    Column("seen_at", Time),
    Column("read_at", Time),
    Column("opened_at", Time),
    Column("clicked_at", Time),
    required("config_version", Integer),
    required("attempts", Integer),
    required("spent", Integer),
    Column("recipient", Key),
    required("rule", Text),
    required("category", Text),
    required("channel", Text),
    required("priority", Text),
    required("template", Text),
    required("lane", Text),
    Column("address", Key),
    required("status", Text),
    # The status again if it is dead, failed or unknown, for the index.
    Column("trouble", Text),
    Column("reason", Text),
    Column("detail", Text),
    Column("provider", Text),
    Column("provider_id", Text),
    Column("receipt_ref", Key),
    required("extras", JSON),
    required("history", JSON),
    tenant(),
    # The measures that the figures have it under, and its `updated_at` when they were last told.
    required("counted", Integer, server_default="0"),
    Column("counted_at", Time),
    Column("cost", Numeric),
    Column("unsubscribed_at", Time),
    by_tenant("deliveries_tenant", "id"),
    Index("deliveries_event", "event_seq", "id"),
    Index("deliveries_recipient", "recipient", "id"),
    # Search by `lower(left(address, 255))`: a whole token could outgrow an index entry.
    Index("deliveries_address", text("lower(left(address, 255))")),
    Index("deliveries_run", "run_id", postgresql_where=text("run_id IS NOT NULL")),
    Index("deliveries_trouble", "trouble", "id", postgresql_where=text("trouble IS NOT NULL")),
    Index("deliveries_receipt", "receipt_ref", postgresql_where=text("receipt_ref IS NOT NULL")),
    # Room for the take's version of each row and the settle's, which are both longer.
    postgresql_with=CHURNING | {"fillfactor": 33},
)

# What the last attempt sent. Sensitive content is never stored.
contents = Table(
    "contents",
    metadata,
    Column("delivery_id", Uuid, primary_key=True),
    required("content", JSON),
    postgresql_with=CHURNING,
)

short_links = Table(
    "short_links",
    metadata,
    Column("code", Key, primary_key=True),
    required("delivery_id", Uuid),
    required("url", Text),
    Index("short_links_delivery", "delivery_id"),
)

callbacks = Table(
    "callbacks",
    metadata,
    Column("id", Uuid, primary_key=True),
    required("name", Text),
    required("delivery_id", Uuid),
    required("event_seq", BigInteger),
    required("attempts", Integer, server_default="0"),
    # Its `data.event_id` is filled in at sending.
    required("payload", JSON),
    # Only for those of `consent_callbacks.py`, whose `event_seq` is zero.
    Column("recipient", Key),
    Index("callbacks_delivery", "delivery_id"),
    Index("callbacks_recipient", "recipient", postgresql_where=text("recipient IS NOT NULL")),
    postgresql_with=CHURNING,
)

caps = Table(
    "caps",
    metadata,
    Column("key", LargeBinary, primary_key=True),
    required("charges", JSON),
    # After this, none of its charges counts.
    required("until", Time),
    Index("caps_until", "until"),
    postgresql_with=CHURNING,
)

# The deliveries that each cap has deferred, until they are taken. One that has ended meanwhile
# leaves when its turn comes.
cap_lines = Table(
    "cap_lines",
    metadata,
    Column("key", LargeBinary, primary_key=True),
    Column("event_seq", BigInteger, primary_key=True),
    Column("delivery", Uuid, primary_key=True),
    required("expected_at", Time),
)

spend = Table(
    "spend",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("minute", Time, primary_key=True),
    Column("provider", Text, primary_key=True),
    required("amount", Numeric),
)

# What all workers share about a provider. A paused channel is a row named `channel:NAME`.
# Each tenant's own credential has a row of its own, with the tenant folded into the name.
provider_states = Table(
    "provider_states",
    metadata,
    Column("name", Text, primary_key=True),
    required("paused", Boolean, server_default=false()),
    Column("throttled_until", Time),
    # Set while some worker's breaker is open, and why.
    Column("unavailable_until", Time),
    Column("detail", Text),
    # Set while its receipts call implausibly many addresses dead.
    Column("held_until", Time),
    # Set by a worker that can use it, while another says that it cannot.
    Column("served_until", Time),
)

# A token bucket for each limit that holds across processes.
rates = Table(
    "rates",
    metadata,
    Column("name", Text, primary_key=True),
    required("tokens", Float),
    required("drawn", Integer),
    required("refilled_at", Time),
    postgresql_with={"fillfactor": 20},
)
