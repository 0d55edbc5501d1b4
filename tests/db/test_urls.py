"""Database URLs as people paste them, and the servers that they may lead to."""

import pytest
import trustme
from sqlalchemy import text

from tests.support import oldest
from tidings.db import connecting, migrate
from tidings.db.database import Database
from tidings.db.urls import dsn_of, each_host
from tidings.dev.postgres import Postgres
from tidings.model.errors import Invalid, ServiceUnavailable
from tidings.queues.broker import OLDEST_RABBITMQ


async def ask(url, statement):
    db = Database(url)
    try:
        return (await db.ask(text(statement)))[0][0]
    finally:
        await db.close()


@pytest.mark.parametrize(
    ("pasted", "read"),
    [
        ("postgres://u:p@h/d?sslmode=require", "postgresql://u:p@h/d?sslmode=require"),
        (" 'postgresql+asyncpg://u@h:1/d?ssl=true' ", "postgresql://u@h:1/d?sslmode=require"),
        ("postgres://h/d?pgbouncer=true&channel_binding=require", "postgresql://h/d"),
        ("postgres://h/d?sslmode=no-verify&sslrootcert=ca", "postgresql://h/d?sslmode=require"),
        ("jdbc:postgresql://h/d?user=u&ssl=false", "postgresql://h/d?user=u&sslmode=disable"),
    ],
)
def test_urls_are_read_as_people_paste_them(pasted, read):
    assert dsn_of(pasted) == read


@pytest.mark.parametrize(
    ("pasted", "advice"),
    [
        ("mysql://localhost/shop", "write postgres://"),
        ("postgres://h/d?sslmode=required", "one of disable, allow"),
        ("postgres://h/d?gssencmode=require", "not supported"),
        ("postgres://h/d?sslmode=verify-full&sslrootcert=gone.pem", "no file at sslrootcert=gone"),
    ],
)
def test_a_url_that_cannot_work_names_its_variable_and_the_fix(pasted, advice):
    with pytest.raises(Invalid, match=f"TIDINGS_DATABASE_URL: .*{advice}"):
        dsn_of(pasted)


@pytest.mark.parametrize(
    ("pasted", "hosts"),
    [
        ("u:p,q@a:1,b/d?target_session_attrs=read-write", ["u:p,q@a:1/d", "u:p,q@b/d"]),
        ("u@a, b:2/d?ssl=true", ["u@a/d?sslmode=require", "u@b:2/d?sslmode=require"]),
        ("a:1,[::1]:2,[::2]/d", ["a:1/d", "[::1]:2/d", "[::2]/d"]),
        ("u@/d?host=a,b&port=1,2", ["u@a:1/d", "u@b:2/d"]),
        ("/d?host=a,/run/pg&port=1", ["a:1/d", "%2Frun%2Fpg:1/d"]),
        ("u@/d?host=a:1&host=b:2", ["u@a:1/d", "u@b:2/d"]),
    ],
)
def test_hosts_are_listed_as_any_driver_lists_them(pasted, hosts):
    assert each_host(dsn_of(f"postgres://{pasted}")) == [f"postgresql://{each}" for each in hosts]


@pytest.mark.parametrize(
    "pasted", ["u:1,s3cret/x@a/d", "u:1,s3cret?x@a/d", "u:s3cret@a,,b/d", "u:s3cret@a:x,b/d"]
)
def test_a_malformed_list_of_hosts_is_refused_without_being_quoted(pasted):
    with pytest.raises(Invalid, match="HOST:PORT,HOST:PORT") as refusal:
        dsn_of(f"postgres://{pasted}")
    assert "s3cret" not in str(refusal.value)


async def test_other_drivers_options_are_dropped_and_the_servers_are_kept(database_url):
    foreign = "keepalives=1&keepalives_idle=30&gssencmode=disable&sslsni=1&pool_timeout=9&supa=x"
    url = f"{database_url}?{foreign}&application_name=shop"
    assert await ask(url, "SHOW application_name") == "shop"
    with pytest.raises(ServiceUnavailable, match=r"use PostgreSQL.*keepalife.*remove that option"):
        await ask(f"{database_url}?keepalife=1", "SELECT 1")


@pytest.mark.slow
async def test_the_systems_authorities_verify_the_servers_name(tmp_path, monkeypatch):
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    pems = {"server.crt": issued.cert_chain_pems[0], "server.key": issued.private_key_pem}
    files = {name: pem.bytes().decode() for name, pem in pems.items()}
    encrypted = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
    with Postgres(tmp_path / "postgres", {"ssl": "on"}, files=files) as postgres:
        url = f"{postgres.url}?sslrootcert=system"
        assert await ask(f"{postgres.url}?sslmode=no-verify", encrypted)
        with pytest.raises(ServiceUnavailable, match="certificate verify failed"):
            await ask(url, encrypted)
        authority.cert_pem.write_to_path(tmp_path / "system.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "system.pem"))
        assert await ask(url, encrypted)
        with pytest.raises(ServiceUnavailable, match="mismatch"):
            await ask(url.replace("127.0.0.1", "localhost"), encrypted)


async def test_a_server_that_is_too_old_is_refused_before_it_is_migrated(database_url, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(connecting, "OLDEST_POSTGRESQL", 99)
        with pytest.raises(ServiceUnavailable, match=r"PostgreSQL \d+: Tidings needs 99 or newer"):
            await migrate.upgrade(database_url)
    assert await ask(database_url, "SELECT to_regclass('events')") is None


def test_the_oldest_servers_that_are_allowed_are_the_ones_tested():
    assert oldest.SERVERS["postgresql"].startswith(f"{connecting.OLDEST_POSTGRESQL}.")
    assert oldest.SERVERS["rabbitmq-server"].startswith("{}.{}.".format(*OLDEST_RABBITMQ))
