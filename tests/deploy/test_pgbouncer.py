import asyncio
import json
import os
import pwd
import signal
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import asyncpg
import pytest
from sqlalchemy import text

from tests.support.pipeline import running
from tests.support.wait import until
from tidings.db.database import Database
from tidings.db.migrate import upgrade
from tidings.dev.child import Child, Command
from tidings.dev.server import free_port
from tidings.store.outbox import TABLE

PREPARED = text("SELECT count(*) FROM pg_prepared_statements")


@pytest.fixture
def pooled_url(program, database_url, tmp_path):
    """PgBouncer in transaction mode, handing each transaction the next of three connections."""
    pgbouncer = program("pgbouncer", "pgbouncer")
    server, port = urlsplit(database_url), free_port()
    # PgBouncer refuses to run as root, and pytest's folders are closed to other users.
    user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "users").write_text(f'"{server.username}" "{server.password}"\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={server.hostname} port={server.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        if user:
            os.chown(folder, user.pw_uid, user.pw_gid)
        command = Command([pgbouncer, "pgbouncer.ini"], folder, user=user)
        child = Child(command, signal.SIGTERM, tmp_path / "pid", tmp_path / "pgbouncer.log")
        try:
            until(lambda: "listening on" in (tmp_path / "pgbouncer.log").read_text())
            login = server.netloc.rpartition("@")[0]
            yield server._replace(netloc=f"{login}@127.0.0.1:{port}").geturl()
        finally:
            child.kill()


@pytest.mark.parametrize(("mode", "query"), [("postgres", ""), ("broker", "?pgbouncer=true")])
async def test_it_migrates_and_sends_each_event_once(pooled_url, broker_url, query, tmp_path):
    await upgrade(pooled_url + query)
    async with running(pooled_url + query, broker_url, roles=["api"], lease=30) as pipeline:
        for role in ("scheduler", "worker", "worker"):
            await pipeline.process([role])
        ids = await pipeline.emit_all([{"type": "ping", "to": f"u{n}"} for n in range(200)])
        await pipeline.wait_for(200, status="delivered")
        assert sorted(each.payload["event_id"] for each in pipeline.hooks.received) == sorted(ids)
        assert "tidings_database_up 1" in (await pipeline.http.get("/metrics")).text
        assert await pipeline.db.ask(PREPARED) == [(0,)]
    assert "WARNING" not in (tmp_path / "pgbouncer.log").read_text()


@pytest.fixture
async def api(migrated_url):
    async with running(migrated_url, roles=["api"], lease=30) as started:
        yield started


async def test_two_relays_empty_an_outbox_through_it(pooled_url, database_url, api):
    app = await asyncpg.connect(database_url)
    await app.execute(TABLE)
    events = [{"type": "ping", "to": f"u{n}"} for n in range(1200)]
    rows = [(json.dumps(each),) for each in ("not an event", *events)]
    await app.executemany("INSERT INTO tidings_outbox (event) VALUES ($1::text::json)", rows)
    environ = os.environ | {"TIDINGS_URL": api.url, "TIDINGS_API_KEY": api.key}
    command = sys.executable, "-m", "tidings", "relay", "--once", "--source", pooled_url
    relays = [await asyncio.create_subprocess_exec(*command, env=environ) for _ in range(2)]
    assert [await relay.wait() for relay in relays] == [0, 0]
    assert await api.sql("SELECT count(*) FROM events") == [(len(events),)]
    assert await app.fetchval("SELECT count(*) FROM tidings_outbox") == 0
    assert await app.fetchval("SELECT count(*) FROM tidings_outbox_rejected") == 1
    await app.close()


async def test_a_direct_connection_keeps_its_prepared_statements(database_url):
    db = Database(database_url)
    [(prepared,)] = await db.ask(PREPARED)
    await db.close()
    assert prepared > 0
