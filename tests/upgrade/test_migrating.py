import asyncio

import asyncpg
import pytest

from tests.support.wait import eventually
from tidings.db import schema
from tidings.db.database import Database
from tidings.db.migrate import upgrade
from tidings.model.errors import TidingsError

WAITING = """
    SELECT pid FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE $1"""
INDEXES = """
    SELECT CAST(CAST(indexrelid AS regclass) AS text), indisvalid FROM pg_index
    WHERE indrelid = CAST('things' AS regclass)"""


@pytest.fixture
async def sql(migrated_url):
    connection = await asyncpg.connect(migrated_url)
    await connection.execute("CREATE TABLE things AS SELECT generate_series(1, 25) AS id")
    yield connection
    await connection.close()


@pytest.fixture
async def writing(sql, migrated_url):
    """Another's transaction, which has written to `things` and is still open."""
    connection = await asyncpg.connect(migrated_url)
    await connection.execute("BEGIN; INSERT INTO things VALUES (0)")
    yield connection
    await connection.close()


@pytest.fixture
def next_release(migrated_url, tmp_path):
    """Runs `tidings migrate` as a release would that has one more migration."""

    async def migrate(source, **options):
        path = tmp_path / "9000_next.sql"
        path.write_text(source)
        return await upgrade(
            migrated_url, migrations=[*schema.LATER, schema.Migration(path)], **options
        )

    return migrate


async def test_a_new_database_starts_finished(migrated_url):
    assert await upgrade(migrated_url)


async def test_a_process_starts_on_a_newer_schema_until_that_is_finished(
    next_release, migrated_url
):
    db = Database(migrated_url)
    assert not await next_release("-- Nothing changes.")
    await schema.check(db)
    await upgrade(migrated_url, finish=True)
    assert await next_release("-- Nothing changes.", finish=True)
    for refused in (schema.check(db), upgrade(migrated_url, finish=True)):
        with pytest.raises(TidingsError, match=r"schema 9000, newer .* Run the newer release"):
            await refused
    await db.close()


async def test_a_process_refuses_a_migration_that_is_half_done(sql, migrated_url):
    await sql.execute("UPDATE tidings_migrations SET applied_at = NULL")
    db = Database(migrated_url)
    with pytest.raises(TidingsError, match=r"lacks migration 0002.* Run `tidings migrate`"):
        await schema.check(db)
    await db.close()


async def test_a_statement_that_waits_for_a_lock_lets_traffic_through(next_release, sql, writing):
    migrating = asyncio.create_task(next_release("ALTER TABLE things ADD COLUMN a TEXT;"))
    await eventually(lambda: sql.fetch(WAITING, "%ALTER%"))
    assert await sql.fetchval("SELECT count(*) FROM things", timeout=20) == 25
    assert not migrating.done()
    await writing.execute("COMMIT")
    await migrating
    assert await sql.fetchval("SELECT count(a) FROM things") == 0


async def test_a_statement_waits_out_a_vacuum_and_blocks_no_writes_meanwhile(
    next_release, sql, writing
):
    """Autovacuum holds this lock, and gives it up for one who waits a second."""
    await writing.execute("LOCK things IN SHARE UPDATE EXCLUSIVE MODE")
    migrating = asyncio.create_task(next_release("ALTER TABLE things ADD a TEXT;", patience=0))
    await eventually(
        lambda: sql.fetch(f"{WAITING} AND query_start < now() - interval '0.3s'", "%ALTER%")
    )
    await sql.execute("INSERT INTO things VALUES (26)", timeout=20)
    await writing.execute("COMMIT")
    await migrating
    assert await sql.fetchval("SELECT count(a) FROM things") == 0


async def test_a_migration_that_gave_up_goes_on_from_there(next_release, sql, writing):
    source = "CREATE TABLE others (); -- Not twice.\n\nALTER TABLE things\n  ADD COLUMN a TEXT;\n"
    with pytest.raises(TidingsError, match="9000_next stopped at statement 2: a long transaction"):
        await next_release(source, finish=True, patience=0)
    assert await sql.fetchval("SELECT version_num FROM tidings_schema") == schema.HEAD
    await writing.execute("COMMIT")
    await next_release(source)
    assert await sql.fetchval("SELECT count(a) FROM things") == 0


async def test_an_interrupted_index_is_built_again_by_one_of_two_at_once(
    next_release, sql, writing
):
    source = "CREATE INDEX CONCURRENTLY things_id ON things (id);\nCREATE TABLE others ();"
    first = asyncio.create_task(next_release(source))
    [(pid,)] = await eventually(lambda: sql.fetch(WAITING, "CREATE INDEX%"))
    await sql.execute("INSERT INTO things VALUES (26)", timeout=20)
    await sql.execute("SELECT pg_terminate_backend($1)", pid)
    with pytest.raises(TidingsError):
        await first
    assert dict(await sql.fetch(INDEXES)) == {"things_id": False}

    both = asyncio.gather(next_release(source), next_release(source))
    await eventually(lambda: sql.fetch(WAITING, "DROP INDEX%"))
    await writing.execute("COMMIT")
    await both
    assert dict(await sql.fetch(INDEXES)) == {"things_id": True}


async def test_rows_are_filled_a_page_to_a_transaction(next_release, sql):
    await next_release("""
        ALTER TABLE things ADD COLUMN page BIGINT;
        UPDATE things SET page = txid_current()
        WHERE id IN (SELECT id FROM things WHERE page IS NULL LIMIT 10);""")
    pages = await sql.fetch("SELECT count(page) FROM things GROUP BY page ORDER BY page")
    assert [count for (count,) in pages] == [10, 10, 5]
