"""Bringing a database's schema up to date, and refusing one that is not."""

from pathlib import Path

from sqlalchemy import Connection, text

from tidings.db.database import Database
from tidings.model.errors import TidingsError

_FOLDER = Path(__file__).parent / "migrations"
VERSION_TABLE = "tidings_schema"
# Revisions are numbered, and each file's name starts with its number.
HEAD = max(path.name[:4] for path in (_FOLDER / "versions").glob("[0-9]*.py"))
_LOCK = text(
    "SELECT set_config('lock_timeout', '0', true), "
    "pg_advisory_xact_lock(hashtext('tidings.migrate'))"
)
_AN_HOUR = 3600.0


async def current(db: Database) -> str | None:
    if not (await db.ask(text(f"SELECT to_regclass('{VERSION_TABLE}') IS NOT NULL")))[0][0]:
        return None
    rows = await db.ask(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    return rows[0][0] if rows else None


async def check(db: Database) -> None:
    revision = await current(db)
    _refuse_newer(revision)
    if revision != HEAD:
        found = (
            "no Tidings schema" if revision is None else f"schema {revision}, and {HEAD} is needed"
        )
        raise TidingsError(f"The database has {found}. Run `tidings migrate`.")


async def upgrade(url: str) -> str:
    """Safe to run twice at once: the second waits, then finds nothing to do."""
    db = Database(url, lease=_AN_HOUR, pool_size=1)
    try:
        revision = await current(db)
        _refuse_newer(revision)
        if revision != HEAD:
            async with db.read(_AN_HOUR) as tx:
                await tx.execute(_LOCK)
                await tx.connection.run_sync(_upgrade)
    finally:
        await db.close()
    return HEAD


def _refuse_newer(revision: str | None) -> None:
    if revision is not None and revision > HEAD:
        raise TidingsError(
            f"The database has schema {revision}, newer than this release's {HEAD}. "
            "Run the newer release of Tidings."
        )


def _upgrade(connection: Connection) -> None:
    # Servers only check the schema, and are spared Alembic's import.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(config, "head")
