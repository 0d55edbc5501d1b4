import asyncio

import asyncpg
from sqlalchemy import text

from tests.support.pipeline import SECRET_KEY
from tests.support.wait import eventually
from tidings.db.database import Database
from tidings.model.settings import Settings
from tidings.runtime.live import open_runtime

LOCK, TRY = text("SELECT pg_advisory_xact_lock(1)"), text("SELECT pg_try_advisory_xact_lock(1)")


async def test_a_process_that_falls_silent_within_a_statement_loses_its_locks(migrated_url):
    silent, stalled = Database(migrated_url, lease=600), asyncio.Event()

    async def stall(tx):
        await tx.execute(LOCK)
        await tx.driver.prepare("SELECT 1")
        stalled.set()
        await asyncio.Event().wait()

    # Another application in the same database, just as slow, is none of our business.
    other = await asyncpg.connect(migrated_url)
    await other.execute("BEGIN")
    statement = await other.prepare("SELECT 2")
    stalling = asyncio.create_task(silent.run(stall))
    await stalled.wait()
    settings = Settings(database_url=migrated_url, secret_keys=(SECRET_KEY,), lease=1)
    async with open_runtime(settings) as runtime:
        await eventually(lambda: runtime.db.run(lambda tx: tx.value(TRY)))
    assert await statement.fetchval() == 2

    stalling.cancel()
    await asyncio.wait([stalling])
    await other.close()
    await silent.close()
