"""A primary and its replica, promoted by hand. `make chaos MODE=failover` has Patroni do it."""

import asyncio
import json
import shutil
import signal
from contextlib import AsyncExitStack, contextmanager

import asyncpg
import psutil
import pytest
from sqlalchemy import text

from tests.support.pipeline import running
from tests.support.wait import eventually
from tidings.client import AsyncClient
from tidings.db.database import Database
from tidings.db.migrate import upgrade
from tidings.dev.postgres import Postgres
from tidings.dev.server import HOST
from tidings.ingest.relay import Relay
from tidings.model.errors import ServiceUnavailable
from tidings.store.outbox import TABLE

pytestmark = pytest.mark.slow

PORT = text("SELECT inet_server_port()")
SETTINGS = {"fsync": "off", "shared_buffers": "16MB"}
# So long that no timeout can be what moves a test on.
LEASE = 600


@pytest.fixture
def first(tmp_path):
    with Postgres(tmp_path / "first", SETTINGS) as server:
        yield server


@pytest.fixture
def second(first, tmp_path):
    first.stop()
    shutil.copytree(first.folder, tmp_path / "second", ignore=shutil.ignore_patterns("sql.port"))
    settings = SETTINGS | {"primary_conninfo": first.start().url}
    with Postgres(tmp_path / "second", settings, files={"standby.signal": ""}) as server:
        yield server


def url_of(*servers):
    login = servers[0].url.rpartition("@")[0]
    return f"{login}@{','.join(f'{HOST}:{each.port}' for each in servers)}/tidings"


async def sql(server, *statements):
    connection = await asyncpg.connect(server.url)
    try:
        return [await connection.fetchval(each) for each in statements][-1]
    finally:
        connection.terminate()


async def replicate_synchronously(server, to="*"):
    change = f"ALTER SYSTEM SET synchronous_standby_names = '{to}'"
    await sql(server, change, "SELECT pg_reload_conf()")
    # Backends learn of it from the checkpointer.
    await sql(server, "CHECKPOINT", "CHECKPOINT")


@contextmanager
def frozen(server):
    postmaster = psutil.Process(server.pid)
    postmaster.suspend()
    processes = [postmaster, *postmaster.children()]
    try:
        yield [each for each in processes if signalled(each, signal.SIGSTOP)]
    finally:
        for each in processes:
            signalled(each, signal.SIGCONT)


def signalled(process, number):
    try:
        process.send_signal(number)
    except psutil.NoSuchProcess:
        return False
    return True


async def port_of(db):
    try:
        return (await db.ask(PORT))[0][0]
    except ServiceUnavailable:
        return None


async def test_everything_leaves_a_frozen_primary_and_does_not_return(first, second):
    url = url_of(first, second)
    await upgrade(url_of(second, first))
    await replicate_synchronously(first)
    await sql(first, TABLE)
    async with running(url, lease=LEASE) as pipeline, AsyncExitStack() as stack:
        client = await stack.enter_async_context(AsyncClient(pipeline.url, pipeline.key))
        stack.callback((relay := Relay(url, client)).close)
        await relay.step()
        await pipeline.emit(id="before", key="a", delay="1h")
        await pipeline.call("POST", "/v1/cancel", {"key": "b"})
        with frozen(first):
            stuck = [asyncio.create_task(each) for each in (pipeline.db.ask(PORT), relay.step())]
            await sql(second, "SELECT pg_promote()")
            for each in stuck:
                with pytest.raises(ServiceUnavailable):
                    await asyncio.wait_for(each, 20)
            await eventually(lambda: port_of(pipeline.db))
            event = json.dumps({"id": "after", "type": "ping", "to": "ada", "key": "b"})
            await sql(second, f"INSERT INTO tidings_outbox (event) VALUES ('{event}')")
            assert await relay.step() == 1
            await pipeline.wait_for(event_id="after", status="delivered")
            await pipeline.call("POST", "/v1/cancel", {"key": "a"})
            assert (await pipeline.event("before"))["status"] == "cancelled"
            await eventually(lambda: pipeline.db.signals.heard)
            assert await upgrade(url)
        # Now both say that they are the primary.
        stack.push_async_callback((newcomer := Database(url)).close)

        async def all_on_the_second():
            return [await port_of(each) for each in (pipeline.db, newcomer)] == [second.port] * 2

        await eventually(all_on_the_second)
        await asyncio.to_thread(second.stop)
        # Each host is asked twice a second, so this gives it time to go wrong.
        await asyncio.sleep(1.5)
        assert await port_of(newcomer) is None


async def test_with_no_primary_the_error_says_what_each_host_is(first, second):
    first.stop()
    db = Database(url_of(first, second))
    with pytest.raises(ServiceUnavailable) as refusal:
        await db.ask(PORT)
    await db.close()
    assert f"Cannot reach PostgreSQL at {HOST}:{first.port}" in str(refusal.value)
    assert f"{HOST}:{second.port} is a replica" in str(refusal.value)
    assert "tidings:" not in str(refusal.value)


async def test_no_emit_is_answered_until_the_replica_has_it(first):
    await upgrade(first.url)
    await sql(first, "ALTER ROLE tidings SET client_min_messages = error")
    waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    async with running(first.url, roles=["api"], lease=LEASE) as api:

        async def emit_until(interruption):
            event = {"id": "once", "type": "ping", "to": "ada"}
            emit = asyncio.create_task(api.http.post("/v1/events", json=event))

            async def answered():
                await sql(first, f"SELECT count({interruption}(pid)) {waiting}")
                return emit.done()

            await eventually(answered)
            return emit.result().status_code

        await replicate_synchronously(first, to="absent")
        assert await emit_until("pg_cancel_backend") == 503
        # It is there to see, so a repeat has nothing to write.
        assert await sql(first, "SELECT count(*) FROM events") == 1
        assert await emit_until("pg_cancel_backend") == 503
        assert await emit_until("pg_terminate_backend") == 503
        await replicate_synchronously(first, to="")
        assert await api.emit(id="once") == "once"
