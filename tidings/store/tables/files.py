"""Files that are uploaded once, and attached by id."""

from sqlalchemy import Boolean, Column, Index, Integer, LargeBinary, Table, Text, Uuid, false, text

from tidings.db.database import metadata
from tidings.store.tables.columns import Key, Time, required

files = Table(
    "files",
    metadata,
    # Random, and never made from the content: knowing a hash gives no one a file.
    Column("id", Uuid, primary_key=True),
    required("created_at", Time),
    required("size", Integer),
    # Whether the right bytes have been seen.
    required("checked", Boolean, server_default=false()),
    required("used", Boolean, server_default=false()),
    required("filename", Text),
    required("content_type", Text),
    # A keyed hash of its SHA-256.
    required("digest", LargeBinary),
    # Its bytes are either at `s3://bucket/key`, or here.
    Column("location", Text),
    Column("sealed", LargeBinary),
    Index("files_unused", "created_at", postgresql_where=text("NOT used")),
)

file_uses = Table(
    "file_uses",
    metadata,
    # `event:SEQ` or `schedule:ID`.
    Column("holder", Key, primary_key=True),
    Column("file_id", Uuid, primary_key=True),
    Index("file_uses_file", "file_id"),
)

# Objects that are still to be deleted from S3. Each has its file's id and time, and a timer.
discards = Table(
    "discards",
    metadata,
    Column("id", Uuid, primary_key=True),
    required("created_at", Time),
    required("location", Text),
)
