import asyncio
import json
import os
import subprocess
import sys
from dataclasses import replace
from urllib.parse import urlsplit

import psycopg
import pytest

from tests.providers.test_http import answer, serving
from tests.support.files import KEYS, LaxBucket
from tests.support.pipeline import SECRET_KEY, running
from tidings.doctor import findings
from tidings.doctor.examination import examine
from tidings.doctor.postgres import Facts, judge
from tidings.testing.wire import serve_http1

CONFIG = {
    "providers": {
        "mail": {"type": "smtp", "url": "${SMTP_URL}", "from": "${FROM}"},
        "own": {"type": "smtp", "from": "${FROM}", "per_tenant": ["url"]},
    },
    "callbacks": {"app": {"url": "https://example.com/in", "secret": "${KEY}"}},
}
SOUND = Facts(
    version="17.2",
    encoding="UTF8",
    read_only=False,
    fsync=True,
    synchronous_commit="on",
    names_standbys=False,
    standbys=0,
    max_connections=100,
    taken_connections=89,
    autovacuum=True,
    unvacuumed=[],
    pooled=False,
    skew=1,
)


async def said(**environ):
    """By check, each verdict as a line."""
    lines = {}
    named = {k if k.isupper() else f"TIDINGS_{k.upper()}": v for k, v in environ.items()}
    for name, verdict in await examine(named):
        assert bool(verdict.fix) == (verdict.status in ("warning", "fault"))
        line = f"{verdict.status}: {verdict.detail} {verdict.fix or ''}\n"
        lines[name] = lines.get(name, "") + line
    assert "hunter2" not in str(lines)
    return lines


async def test_it_checks_a_running_installation_and_each_entrys_variables(migrated_url, amqp_url):
    async with running(migrated_url, roles=["api"]) as pipeline:
        await pipeline.runtime.apply({"tidings.yaml": json.dumps(CONFIG)})
        usual = {"database_url": migrated_url, "public_url": pipeline.url, "amqp_url": amqp_url}
        given = {"SMTP_URL": "smtp://me:hunter2@localhost", "FROM": "a@example.com", "KEY": "a2V5"}
        lines = await said(**usual, **given, secret_key=f"{'hunter2' * 3},{SECRET_KEY}")
        assert lines["postgresql"].startswith("ok: PostgreSQL 1")
        assert lines["rabbitmq"].startswith("ok: RabbitMQ ")
        assert "ok: Tidings answers" in lines["public URL"]
        assert "warning: An old key" in lines["secret key"]
        assert "warning: secret: this secret has 3 bytes" in lines["callback app"]
        # The tests' PostgreSQL is tuned for speed.
        assert not any("fault:" in text for name, text in lines.items() if name != "postgresql")
        assert await pipeline.sql("SELECT count(*) FROM roots") == [(1,)]

        lines = await said(**usual, secret_key=SECRET_KEY, SMTP_URL="hunter2", FROM="a@example.com")
        assert lines["provider mail"].startswith("fault: providers.mail.url: ")
        assert lines["provider own"].startswith("ok")
        assert "the variable KEY is not set" in lines["callback app"]

        lines = await said(**usual, secret_key="hunter2" * 3)
        assert "not the key that the database was set up with" in lines["secret key"]
        assert lines["config"].startswith("skipped")


async def test_it_reads_the_databases_own_settings_and_an_unfinished_upgrade(unfinished_url):
    with psycopg.connect(unfinished_url) as connection:
        name = urlsplit(unfinished_url).path[1:]
        connection.execute(f'ALTER DATABASE "{name}" SET synchronous_commit = off')
        connection.execute(f'ALTER DATABASE "{name}" SET default_transaction_read_only = on')
        connection.execute("ALTER TABLE timers SET (autovacuum_enabled = off)")
    lines = await said(database_url=unfinished_url, secret_key=SECRET_KEY)
    for words in "synchronous_commit is off", "takes no writes", "ALTER TABLE timers RESET":
        assert words in lines["postgresql"]
    assert "tidings migrate --finish" in lines["schema"]
    assert lines["secret key"].startswith("ok: The first start")
    assert "tidings apply" in lines["config"]


async def test_wrong_variables_stop_no_other_check():
    async with serving(answer(b"Welcome")) as (site, _, _):
        lines = await said(
            lease="soon",
            secret_key="hunter2",
            oidc_client_secret="hunter2",
            amqp_url="hunter2",
            proxy_url="socks5://me:hunter2@localhost",
            public_url=site.base_url,
        )
    for name in "DATABASE_URL", "LEASE", "SECRET_KEY", "OIDC_ISSUER":
        assert f"fault: TIDINGS_{name}: " in lines["variables"]
    assert lines["schema"].startswith("skipped")
    assert lines["rabbitmq"].startswith("fault: TIDINGS_AMQP_URL is malformed. Write amqp://")
    assert lines["proxy"].startswith("fault: TIDINGS_PROXY_URL")
    assert "answers 200, and not as Tidings does" in lines["public URL"]


async def test_a_wrong_variable_is_one_fault_and_hides_no_other_check(migrated_url, tmp_path):
    lines = await said(
        database_url=migrated_url,
        amqp_url_file=str(tmp_path / "absent"),
        ingest_exchange="events",
        files_url="s3://mail",
        AWS_REGION="eu west",
    )
    named = [line.split(": ")[1] for line in lines["variables"].splitlines()]
    assert named == ["TIDINGS_AMQP_URL_FILE", "AWS_REGION"]
    assert lines["rabbitmq"] == lines["bucket"] == "skipped: This needs its variable. \n"
    assert lines["schema"].startswith("ok")


async def test_it_reads_the_bucket_and_finds_credentials_for_ses(migrated_url, tmp_path):
    async with running(migrated_url, roles=["api"]) as pipeline:
        ses = {"type": "ses", "region": "eu-west-1", "from": "a@example.com"}
        await pipeline.runtime.apply({"tidings.yaml": json.dumps({"providers": {"ses": ses}})})
    bucket = LaxBucket()
    async with serve_http1(bucket.handle, 0) as port:
        usual = {"database_url": migrated_url, "secret_key": SECRET_KEY, "files_url": "s3://mail"}
        usual |= KEYS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}"}
        lines = await said(**usual)
        assert lines["bucket"].startswith("ok: s3://mail can be read")
        assert "ok: It has this process's AWS" in lines["provider ses"]
        bucket.failing = True
        assert "fault: Cannot read s3://mail: HTTP 503" in (await said(**usual))["bucket"]
        lines = await said(**usual, AWS_SESSION_TOKEN_FILE=str(tmp_path / "absent"))
        assert "fault: AWS_SESSION_TOKEN_FILE: its file" in lines["provider ses"]
    assert (bucket.fetches, bucket.objects) == (1, {})


async def test_servers_that_never_answer_hang_nothing(monkeypatch):
    async def silent(reader, writer):
        await reader.read()
        writer.close()

    monkeypatch.setattr(findings, "PATIENCE", 0.3)
    server = await asyncio.start_server(silent, "127.0.0.1", 0)
    place = f"me:hunter2@127.0.0.1:{server.sockets[0].getsockname()[1]}"
    lines = await said(
        database_url=f"postgres://{place}/x",
        amqp_url=f"amqp://{place}/,amqp://{place}/",
        public_url=f"http://{place}",
    )
    server.close()
    assert all("No answer came" in lines[name] for name in ("postgresql", "public URL"))
    assert lines["rabbitmq"].count("No answer came") == 2
    assert "TIDINGS_QUEUE_TYPE=quorum" in lines["rabbitmq"]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, ""),
        ({"standbys": 1, "names_standbys": True}, ""),
        ({"standbys": 1}, "warning: Set synchronous_standby_names"),
        (
            {"standbys": 1, "names_standbys": True, "synchronous_commit": "local"},
            "warning: Set synchronous_commit = on",
        ),
        ({"names_standbys": True}, "fault: Start the standby"),
        ({"fsync": False}, "fault: Set fsync = on"),
        ({"autovacuum": False}, "fault: Set autovacuum = on"),
        ({"encoding": "LATIN1"}, "fault: Dump it"),
        ({"taken_connections": 90}, "warning: Raise max_connections"),
        ({"taken_connections": 90, "pooled": True}, "warning: That works"),
        ({"skew": 40}, "warning: Run NTP"),
    ],
)
def test_each_of_postgresqls_settings_has_its_fix(change, expected):
    fixes = [f"{each.status}: {each.fix}" for each in judge(replace(SOUND, **change)) if each.fix]
    assert [each[: len(expected)] for each in fixes] == ([expected] if expected else [])


@pytest.mark.slow
def test_the_command_prints_json_and_fails_on_a_fault(database_url):
    environ = {k: v for k, v in os.environ.items() if not k.startswith("TIDINGS_")}
    done = subprocess.run(
        [sys.executable, "-m", "tidings", "doctor", "--json"],
        env=environ | {"TIDINGS_DATABASE_URL": database_url},
        capture_output=True,
        text=True,
    )
    report = json.loads(done.stdout)
    [schema] = [each for each in report["checks"] if each["name"] == "schema"]
    assert (schema["status"], schema["fix"]) == ("fault", "Run `tidings migrate`.")
    assert done.returncode == 1
    assert done.stderr.startswith(f"error: Found {report['faults']} fault")
