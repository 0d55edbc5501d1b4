import hashlib

import pytest

from tests.upgrade.additive import faults
from tidings.db import schema
from tidings.model.releases import Release


@pytest.mark.parametrize("migration", schema.LATER, ids=lambda each: each.name)
def test_a_migration_only_adds_and_takes_no_long_lock(migration):
    assert faults(migration.statements()) == []


def test_migrations_are_numbered_without_gaps_or_repeats():
    numbers = [each.number for each in (schema.FIRST, *schema.LATER)]
    assert numbers == [f"{n:04}" for n in range(1, len(numbers) + 1)]


def test_the_released_migrations_are_unchanged():
    *_, released, coming = Release
    files = [each.path for each in (schema.FIRST, *schema.LATER) if each.number <= released]
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    assert digest.startswith("9ae97e118f554d69")
    assert released < coming <= schema.HEAD


@pytest.mark.parametrize(
    "statement",
    [
        "DROP TABLE events",
        "DROP INDEX CONCURRENTLY attachment_uses_digest",
        "DELETE FROM events",
        "LOCK events",
        "ALTER TABLE events DROP COLUMN type",
        "ALTER TABLE events RENAME COLUMN type TO kind",
        "ALTER TABLE events ALTER COLUMN seq TYPE NUMERIC",
        "ALTER TABLE events ALTER COLUMN key SET NOT NULL",
        "ALTER TABLE events ADD COLUMN a TEXT NOT NULL",
        "ALTER TABLE events ADD COLUMN a TEXT UNIQUE",
        "ALTER TABLE events ADD COLUMN a BIGSERIAL",
        "ALTER TABLE events ADD COLUMN a UUID DEFAULT gen_random_uuid()",
        "ALTER TABLE events ADD COLUMN a INT GENERATED ALWAYS AS (1) STORED",
        "ALTER TABLE events ADD COLUMN a TEXT, DROP COLUMN type",
        "ALTER TABLE events ADD CHECK (seq > 0)",
        "ALTER TABLE events ADD PRIMARY KEY (seq)",
        "CREATE INDEX a ON events (type)",
        "CREATE INDEX CONCURRENTLY ON events (type)",
        "CREATE UNIQUE INDEX CONCURRENTLY a ON events (type)",
        "CREATE TABLE a (seq BIGINT REFERENCES events)",
        "CREATE TABLE a (b TEXT); DROP TABLE events",
        "UPDATE events SET type = ''",
        "INSERT INTO a SELECT seq FROM events",
    ],
)
def test_what_would_break_or_block_the_previous_release_is_refused(statement):
    assert len(faults([statement])) == 1


def test_what_only_adds_is_allowed():
    assert not faults(
        [
            "CREATE TABLE a (\n  b TEXT NOT NULL,\n  PRIMARY KEY (b)\n)",
            "CREATE UNIQUE INDEX a_b ON a (b)",
            "ALTER TABLE events ADD COLUMN a TEXT[], ADD COLUMN b JSONB DEFAULT '{}' NOT NULL",
            "ALTER TABLE events ADD COLUMN c TEXT COLLATE \"C\" NOT NULL DEFAULT ''",
            "CREATE UNIQUE INDEX CONCURRENTLY events_c ON events (c) WHERE c <> ''",
            "UPDATE events SET a = '{}' WHERE seq IN "
            "(SELECT seq FROM events WHERE a IS NULL LIMIT 1000)",
        ]
    )
