import asyncio
import functools
import gc
import itertools
import pkgutil
import sys
import weakref
from functools import partial
from importlib import import_module

import pytest
from sqlalchemy import NullPool, text
from sqlalchemy.ext.asyncio import create_async_engine

from tests.support.servers import fresh_database
from tests.support.wait import eventually
from tidings.db import migrate, schema, signals
from tidings.db.batching import Batcher
from tidings.db.database import Database, metadata
from tidings.db.hosts import Hosts
from tidings.db.urls import dsn_of
from tidings.dev.server import free_port
from tidings.model.errors import ServiceUnavailable, TidingsError
from tidings.store import tables

SCHEMA = text("""
    SELECT concat_ws(' ', table_name, column_name, udt_name, collation_name, is_nullable,
        column_default)
    FROM information_schema.columns WHERE table_schema = 'public'
    UNION SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
    UNION SELECT relname || ' ' || unnest(reloptions) FROM pg_class
    WHERE relnamespace = CAST('public' AS regnamespace)""")
_OWN_LOCKS = text(
    "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
)


@pytest.fixture
async def db(database_url):
    database = Database(database_url, lease=1)
    yield database
    await database.close()


@pytest.mark.slow
async def test_migrations_run_twice_at_once_both_succeed(db, database_url):
    with pytest.raises(TidingsError, match="Run `tidings migrate`"):
        await schema.check(db)
    command = f"import asyncio, tidings.db.migrate as m; asyncio.run(m.upgrade({database_url!r}))"
    runs = [await asyncio.create_subprocess_exec(sys.executable, "-c", command) for _ in range(2)]
    assert [await run.wait() for run in runs] == [0, 0]
    await schema.check(db)


async def test_migrations_produce_the_declared_tables(migrated_url, postgres_server):
    import_module("tidings.scheduler.timers")
    for module in pkgutil.iter_modules(tables.__path__):
        import_module(f"{tables.__name__}.{module.name}")
    with fresh_database(postgres_server) as url:
        declared = Database(url)
        connect = partial(declared.hosts.connect, 10)
        engine = create_async_engine(
            "postgresql+asyncpg://", async_creator=connect, poolclass=NullPool
        )
        async with engine.begin() as connection:
            await connection.run_sync(metadata.create_all)
        expected = {line for (line,) in await declared.ask(SCHEMA)}
        await declared.close()
    own = ("tidings_schema", "tidings_migrations")
    db = Database(migrated_url)
    migrated = {line for (line,) in await db.ask(SCHEMA) if not any(name in line for name in own)}
    await db.close()
    assert migrated == expected


async def test_a_schema_from_a_newer_release_is_refused(migrated_url):
    db = Database(migrated_url)
    await db.ask(text("UPDATE tidings_schema SET version_num = '9999' RETURNING 1"))
    for refused in (schema.check(db), migrate.upgrade(migrated_url)):
        with pytest.raises(TidingsError, match="Run the newer release"):
            await refused
    await db.close()


async def test_an_unreachable_server_is_one_line_without_the_password():
    port = free_port()
    with pytest.raises(ServiceUnavailable, match=f"at 127.0.0.1:{port}: .*$") as seen:
        await Database(f"postgres://u:hunter2@127.0.0.1:{port}/d").ask(text("SELECT 1"))
    assert "hunter2" not in str(seen.value)


async def test_a_lost_connection_is_an_outage_and_the_next_transaction_works(db):
    with pytest.raises(ServiceUnavailable):
        await db.run(lambda tx: tx.value(text("SELECT pg_terminate_backend(pg_backend_pid())")))
    assert await db.run(lambda tx: tx.value(text("SELECT 7"))) == 7


async def test_a_stalled_transaction_loses_its_locks(db):
    async def stall(tx):
        await tx.execute(text("SELECT pg_advisory_xact_lock(1)"))

        async def freed():
            return (await db.ask(text("SELECT pg_try_advisory_xact_lock(1)")))[0][0]

        await eventually(freed)

    with pytest.raises(ServiceUnavailable):
        await db.run(stall)


async def test_signals_reach_another_process_after_the_commit_only(db, database_url):
    other, heard = Database(database_url), []
    other.signals.subscribe("topic", lambda key, _: heard.append(key))
    for each in (db, other):
        each.signals.start()
    await eventually(lambda: db.signals.heard and other.signals.heard)

    async def rolled_back(tx):
        tx.signal("topic", "never")
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        await db.run(rolled_back)
    keys = [f"{n:0200}" for n in range(100)]
    async with db.transaction() as tx:
        for key in keys:
            tx.signal("topic", key)
    await eventually(lambda: len(heard) >= 100)
    await other.close()
    assert heard == keys


async def test_a_repeating_signal_gathers_and_another_does_not_wait_for_it(
    db, database_url, monkeypatch
):
    monkeypatch.setattr(signals, "_REPEAT_GAP", 3600)
    other, heard = Database(database_url), []
    other.signals.subscribe("due", lambda *signal: heard.append(signal))
    for each in (db, other):
        each.signals.start()
    await eventually(lambda: db.signals.heard and other.signals.heard)

    db.signals.urgent = lambda key: key == "critical"
    for value in (2, 1):
        db.signals.publish("due", "bulk", value)
    await eventually(lambda: heard)
    for value in range(3, 30):
        db.signals.publish("due", "bulk", value)
        await db.ask(text("SELECT pg_sleep(0.001)"))
    db.signals.publish("due", "critical", 0)
    await eventually(lambda: ("critical", 0) in heard)
    assert heard == [("bulk", 1), ("bulk", 3), ("critical", 0)]

    for value in (1, 2, 3):
        for key in ("bulk", "bulk", "critical", "critical"):
            db.signals.publish("due", key, value)
        await eventually(lambda value=value: ("critical", value) in heard)
    await other.close()
    # Closing just as the gap ends must not be missed.
    db.signals.publish("due", "novel")
    await db.signals.close()


async def test_a_connection_cut_at_any_moment_is_an_outage(database_url):
    db = Database(database_url)

    def cut(driver, turns):
        if turns:
            asyncio.get_running_loop().call_soon(cut, driver, turns - 1)
        else:
            driver.terminate()

    async def work(tx, turns):
        cut(tx.driver, turns)
        for number in itertools.count():
            await tx.rows(text(f"SELECT {number}, CAST(:a AS int[])"), a=[1])

    for turns in range(1, 60):
        with pytest.raises(ServiceUnavailable):
            await db.run(functools.partial(work, turns=turns))
    await db.close()


@pytest.mark.parametrize("turns", range(4))
async def test_signals_close_just_as_their_connection_is_lost(database_url, turns):
    asked, lost = asyncio.Event(), asyncio.Event()

    async def ask(*_, **__):
        asked.set()
        await lost.wait()
        raise ServiceUnavailable("The connection is lost")

    hints = signals.Signals(Hosts(dsn_of(database_url)), ask)
    hints.start()
    await asked.wait()
    lost.set()
    for _ in range(turns):
        await asyncio.sleep(0)
    async with asyncio.timeout(10):
        await hints.close()
    assert "signals" not in {task.get_name() for task in asyncio.all_tasks()}


async def test_a_batch_is_shared_and_a_poison_item_fails_alone():
    batches = []

    async def invert(items):
        batches.append(list(items))
        return [1 / item for item in items]

    batcher = Batcher(invert, batch=10, backlog=4)
    *results, overrun = await asyncio.gather(
        *(batcher.submit(items) for items in ([1], [2, 0], [4], [5])), return_exceptions=True
    )
    assert batches[0] == [1, 2, 0, 4]
    assert (results[0], results[1][0], results[2]) == ([1], 0.5, [0.25])
    assert isinstance(results[1][1], ZeroDivisionError)
    assert isinstance(overrun, ServiceUnavailable)


async def test_work_cancelled_at_any_moment_leaves_the_pool_whole(database_url):
    db = Database(database_url, pool_size=1)
    lock = text("SELECT pg_advisory_xact_lock(1)")

    async def work(tx):
        await tx.execute(lock)
        raise LookupError

    for turns in range(0, 120, 3):
        # One has the connection, or is opening it, and the other waits for it.
        tasks = [asyncio.create_task(db.run(work)) for _ in range(2)]
        for _ in range(turns):
            await asyncio.sleep(0)
        for task in tasks:
            task.cancel()
        ends = await asyncio.gather(*tasks, return_exceptions=True)
        assert all(isinstance(each, asyncio.CancelledError | LookupError) for each in ends)
        [(held,)] = await db.ask(_OWN_LOCKS)
        assert not held
        await db.run(lambda tx: tx.execute(lock))
    await db.close()


async def test_a_committed_transaction_is_freed_without_the_collector(db):
    async def work(tx):
        tx.signal("topic")
        return weakref.ref(tx)

    gc.disable()
    try:
        left = await db.run(work)
        await eventually(lambda: left() is None)
    finally:
        gc.enable()
