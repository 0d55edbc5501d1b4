"""Applying migrations while Tidings runs: one short statement at a time, each recorded."""

import asyncio
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import asyncpg
from sqlalchemy import Connection, NullPool, text
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_random

from tidings.db import schema
from tidings.db.connecting import outage, pooled
from tidings.db.database import Database
from tidings.db.schema import Migration
from tidings.model.errors import TidingsError

# Everything queues behind a statement that waits for a table's lock, so it soon gives way.
_IMPATIENT = "SET LOCAL lock_timeout = '100ms'"
# Autovacuum yields only to one who has waited for `deadlock_timeout`. This lock blocks no traffic.
_OUST_AUTOVACUUM = "SET LOCAL lock_timeout = '1min'; LOCK {} IN SHARE UPDATE EXCLUSIVE MODE; "
_PATIENCE = 600.0
_CONNECTING = 10.0
_BLOCKED = (asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError)

_INDEX = re.compile(r"CREATE (?:UNIQUE )?INDEX CONCURRENTLY (?:IF NOT EXISTS )?(\w+)", re.I)
_ALTER = re.compile(r"ALTER TABLE (\w+)", re.I)
_PAGED = re.compile(r"(UPDATE|INSERT)\b.*\bLIMIT \d+", re.I | re.S)

_TURN = "SELECT WHERE pg_try_advisory_xact_lock(hashtext('tidings.migrate'))"
_DONE = "SELECT statements_done FROM tidings_migrations WHERE name = $1"
_RECORD = """
    INSERT INTO tidings_migrations VALUES ($name${}$name$, {}, CASE WHEN {} THEN now() END)
    ON CONFLICT (name) DO UPDATE
    SET statements_done = excluded.statements_done, applied_at = excluded.applied_at"""
_VALID = "SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass($1)"
_FINISH = text("UPDATE tidings_schema SET version_num = :head")


async def upgrade(
    url: str,
    *,
    finish: bool = False,
    migrations: Sequence[Migration] = schema.LATER,
    patience: float = _PATIENCE,
) -> bool:
    """Returns whether the upgrade is finished. Safe to interrupt, and to run twice at once."""
    head = migrations[-1].number
    async with AsyncExitStack() as stack:
        db = Database(url, pool_size=1)
        stack.push_async_callback(db.close)
        await _wait_for_turn(await stack.enter_async_context(_connection(db)))
        connection = await stack.enter_async_context(_connection(db))
        oldest = await schema.oldest_served(db) or await _create(db, head)
        schema.refuse_newer(oldest, head)
        for migration in await schema.missing(db, migrations):
            await _apply(connection, migration, patience)
        if finish:
            await db.ask(_FINISH, head=head)
        return finish or oldest == head


@asynccontextmanager
async def _connection(db: Database) -> AsyncIterator[asyncpg.Connection]:
    connection = await db.hosts.connect(_CONNECTING)
    try:
        # An index may take hours. Behind a pooler, a setting would stay on someone else's server.
        if not await pooled(connection, _CONNECTING):
            await connection.execute("SET statement_timeout = 0; SET lock_timeout = 0")
        yield connection
    except Exception as error:
        raise outage(error) or error from None
    finally:
        connection.terminate()


async def _wait_for_turn(connection: asyncpg.Connection) -> None:
    """The lock is a transaction's, so it survives a pooler. It lasts until the connection ends."""
    await connection.execute(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 0"
    )
    # Waiting within a statement would hold a snapshot, for which the other's index would wait.
    while await connection.execute(_TURN) == "SELECT 0":
        await asyncio.sleep(0.2)


async def _create(db: Database, head: str) -> str:
    """No older release has served a new database, so it starts finished."""
    from sqlalchemy.ext.asyncio import create_async_engine

    # Alembic wants SQLAlchemy's own connection.
    connect = partial(db.hosts.connect, _CONNECTING)
    engine = create_async_engine("postgresql+asyncpg://", async_creator=connect, poolclass=NullPool)
    try:
        async with engine.begin() as connection:
            await connection.run_sync(_first_schema)
            await connection.execute(_FINISH, {"head": head})
    except Exception as error:
        raise outage(error) or error from None
    return head


def _first_schema(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": "tidings_schema"})
    config.set_main_option("script_location", str(schema.FOLDER).replace("%", "%%"))
    command.upgrade(config, schema.FIRST.number)


async def _apply(connection: asyncpg.Connection, migration: Migration, patience: float) -> None:
    again = AsyncRetrying(
        retry=retry_if_exception_type(_BLOCKED),
        stop=stop_after_delay(patience),
        wait=wait_random(0.2, 0.8),
        reraise=True,
    )
    # A release that changes no table still needs a number for its gate.
    statements = migration.statements() or ["SELECT"]
    done = 0
    if await connection.fetchval("SELECT to_regclass('tidings_migrations') IS NOT NULL"):
        done = await connection.fetchval(_DONE, migration.name) or 0
    for position, statement in enumerate(statements[done:], done + 1):
        record = _RECORD.format(migration.name, position, position == len(statements))
        try:
            while not await again(_step, connection, statement, record):
                pass
        except asyncpg.PostgresError as error:
            why = str(error).partition("\n")[0]
            if isinstance(error, _BLOCKED):
                why = "a long transaction, such as a backup, holds its table"
            raise TidingsError(
                f"Migration {migration.name} stopped at statement {position}: {why}. "
                "Run `tidings migrate` again to go on from there."
            ) from None


async def _step(connection: asyncpg.Connection, statement: str, record: str) -> bool:
    """Commits the statement with the record of it. False if it has more pages to fill."""
    if index := _INDEX.match(statement):
        await _build_index(connection, index[1], statement)
        await connection.execute(record)
    elif _PAGED.match(statement):
        async with connection.transaction():
            if not (await connection.execute(f"{_IMPATIENT}; {statement}")).endswith(" 0"):
                return False
            await connection.execute(record)
    else:
        first = _OUST_AUTOVACUUM.format(table[1]) if (table := _ALTER.match(statement)) else ""
        # One message is one transaction, so no table stays locked for a client that has stalled.
        await connection.execute(f"{first}{_IMPATIENT}; {statement}\n; {record}")
    return True


async def _build_index(connection: asyncpg.Connection, name: str, statement: str) -> None:
    """This cannot run in a transaction. It blocks no reads or writes, so it may wait long."""
    if not await connection.fetchval(_VALID, name):
        # A build that was interrupted leaves an invalid index under that name.
        await connection.execute(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")
        await connection.execute(statement)
