"""People, their inboxes, and the addresses that we will not send to."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Identity,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    Uuid,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB

from tidings.db.database import metadata
from tidings.store.tables.columns import Key, Time, by_tenant, devices_index, required, tenant

recipients = Table(
    "recipients",
    metadata,
    Column("id", Key, primary_key=True),
    required("created_at", Time),
    required("updated_at", Time),
    # Webhook secrets are sealed in it.
    required("profile", JSONB, server_default="{}"),
    required("preferences", JSONB, server_default="{}"),
    *(
        Index(
            f"recipients_{name}",
            text(f"(lower(profile ->> '{name}') COLLATE \"C\")"),
            postgresql_where=text(f"profile ->> '{name}' IS NOT NULL"),
        )
        for name in ("name", "email", "phone")
    ),
    devices_index("recipients"),
)

# Raised in the transaction that changes the inbox, so positions commit in order.
inboxes = Table(
    "inboxes",
    metadata,
    Column("recipient", Key, primary_key=True),
    required("position", BigInteger),
)

inbox_items = Table(
    "inbox_items",
    metadata,
    Column("delivery_id", Uuid, primary_key=True),
    required("recipient", Key),
    # The inbox's position when the item came, and when it last changed.
    required("position", BigInteger),
    required("changed", BigInteger),
    required("created_at", Time),
    Column("seen_at", Time),
    Column("read_at", Time),
    Column("archived_at", Time),
    required("category", Text),
    # Sensitive content is sealed instead.
    Column("content", JSON(none_as_null=True)),
    Column("sealed", LargeBinary),
    tenant(),
    # A keyed hash of its recipient, tenant, rule and `replace`.
    Column("replace_key", LargeBinary),
    # The deliveries whose items it stands for, which share its marks.
    Column("replaces", JSON(none_as_null=True)),
    # A removed item is archived too, and stays only so that a stream can tell of it.
    Column("removed_at", Time),
    Column("key", Key),
    Column("tags", JSONB(none_as_null=True)),
    # Null in an item of the first release, which has no `key` either.
    Column("count", Integer),
    # The `id` and `name` of each actor whom its template could see, latest first.
    Column("actors", JSONB(none_as_null=True)),
    Index(
        "inbox_items_actors",
        "actors",
        postgresql_using="gin",
        postgresql_ops={"actors": "jsonb_path_ops"},
        postgresql_where=text("actors IS NOT NULL"),
    ),
    Index(
        "inbox_items_replaceable",
        "replace_key",
        postgresql_where=text(
            "replace_key IS NOT NULL AND read_at IS NULL AND archived_at IS NULL"
        ),
    ),
    Index("inbox_items_position", "recipient", "position", unique=True),
    Index("inbox_items_changed", "recipient", "changed"),
    Index(
        "inbox_items_sealed", "category", "created_at", postgresql_where=text("sealed IS NOT NULL")
    ),
    Index(
        "inbox_items_sealed_read",
        "delivery_id",
        postgresql_where=text(
            "sealed IS NOT NULL AND (read_at IS NOT NULL OR archived_at IS NOT NULL)"
        ),
    ),
    Index(
        "inbox_items_unread",
        "recipient",
        postgresql_where=text("read_at IS NULL AND archived_at IS NULL"),
    ),
)

# Each is a `model.cancels.Retraction`.
retractions = Table(
    "retractions",
    metadata,
    Column("id", Uuid, primary_key=True),
    required("up_to", BigInteger),
    Column("tenant", Key),
    Column("key", Key),
    Column("recipient", Key),
    Column("type", Text),
    Column("until", Time),
    Column("at", Time),
    required("seq", BigInteger),
    required("delivery", Uuid),
)

# When each reader last had a stream open. The tenant is that of their token.
presence = Table(
    "presence",
    metadata,
    Column("recipient", Key, primary_key=True),
    Column("tenant", Key, primary_key=True),
    required("seen_at", Time),
    Index("presence_seen", "seen_at"),
)

suppressions = Table(
    "suppressions",
    metadata,
    Column("address_hash", LargeBinary, primary_key=True),
    # `all`, `optional` (it spares mandatory categories) or `category:NAME`. One that holds within
    # a tenant has that tenant folded in.
    Column("scope", Text, primary_key=True),
    required("created_at", Time),
    required("reason", Text),
    # These three are forgotten on erasure.
    Column("address", Text),
    Column("recipient", Key),
    Column("detail", Text),
    # The provider that reported it, if one did.
    Column("provider", Text),
    # For a STOP, the other providers that were sent one.
    Column("also_stopped", JSON(none_as_null=True)),
    Index("suppressions_created", "created_at", "address_hash", "scope"),
    Index("suppressions_recipient", "recipient", postgresql_where=text("recipient IS NOT NULL")),
)

# Every opt-in, opt-out, suppression and lift. Nothing deletes from it.
consents = Table(
    "consents",
    metadata,
    Column("number", BigInteger, Identity(), primary_key=True),
    required("at", Time),
    Column("given_at", Time),
    required("action", Text),
    required("scope", Text),
    Column("channel", Text),
    required("via", Text),
    # Set for a suppression, and never for a choice.
    Column("reason", Text),
    Column("provider", Text),
    # The suppressed address. For a choice, the recipient's email address and number at the time.
    Column("address_hash", LargeBinary),
    Column("phone_hash", LargeBinary),
    # An erasure sets this, and forgets the next four.
    Column("recipient_hash", LargeBinary),
    Column("recipient", Key),
    Column("address", Text),
    Column("source", Text),
    Column("text", Text),
    tenant(),
    by_tenant("consents_tenant", "number"),
    *(
        Index(f"consents_{name}", name, postgresql_where=text(f"{name} IS NOT NULL"))
        for name in ("recipient", "recipient_hash", "address_hash", "phone_hash")
    ),
)
