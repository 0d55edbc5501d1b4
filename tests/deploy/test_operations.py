"""The commands of docs/operations.md and monitoring.md, given to a shell as they are written."""

import asyncio
import os
import re
import shlex
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import httpx
import pytest

from tests.support.pipeline import Api, running
from tests.support.wait import eventually
from tidings.dev.packages import install
from tidings.dev.postgres import Postgres
from tidings.dev.server import free_port
from tidings.model.keys import NO_TENANT, Member
from tidings.testing import stand_in_for

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "operations.md").read_text() + (DOCS / "monitoring.md").read_text()
BLOCKS = re.findall(r"(?ms)^ *```(?:sh|bash|shell|console|)\n(.*?)^ *```$", MANUAL)
IN_SENTENCES = [" ".join(each.split()) for each in re.findall(r"`(tidings\s[^`]+)`", MANUAL)]


def block(start):
    [found] = [each for each in BLOCKS if each.startswith(start)]
    return found


class Operator(Api):
    def __init__(self, folder):
        self.folder = folder
        (program := folder / "tidings").write_text(
            f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m tidings "$@"\n'
        )
        program.chmod(0o755)
        self.environ = {k: v for k, v in os.environ.items() if not k.startswith("TIDINGS_")}
        self.environ["PATH"] = f"{folder}:{install('postgresql')}:{os.environ['PATH']}"

    async def run(self, commands):
        """What they printed. What they export is kept, as in one terminal."""
        done = await asyncio.to_thread(
            subprocess.run,
            ["sh", "-ec", f"{commands}\nenv -0 > exported"],
            cwd=self.folder,
            env=self.environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.returncode == 0, f"{commands}: {done.stdout}{done.stderr}"
        exported = (self.folder / "exported").read_text().split("\0")[:-1]
        self.environ = dict(each.split("=", 1) for each in exported)
        return done.stdout

    @asynccontextmanager
    async def serving(self, command):
        process = subprocess.Popen(["sh", "-c", f"exec {command}"], env=self.environ)

        async def ready():
            assert process.poll() is None
            try:
                return (await self.http.get("/readyz")).is_success
            except httpx.TransportError:
                await asyncio.sleep(0.05)

        try:
            await eventually(ready, timeout=90)
            yield
            process.terminate()
            assert await asyncio.to_thread(process.wait, 60) == 0
        finally:
            process.kill()
            process.wait()

    async def sends(self):
        assert (await self.finished(await self.emit()))["counts"] == {"delivered": 1}


@pytest.fixture
def operator(tmp_path):
    return Operator(tmp_path)


@pytest.fixture
def durable_url(tmp_path):
    """The tests' shared server runs without `fsync`, which `tidings doctor` counts as a fault."""
    with Postgres(tmp_path / "postgres") as server:
        yield server.url


def test_every_block_of_commands_is_run_here():
    assert [block("export"), block("pg_dump")] == BLOCKS


async def test_deploying_each_command_in_a_sentence_and_changing_the_secret_key(
    operator, durable_url, amqp_url
):
    port, deploying = free_port(), block("export")
    url = f"http://127.0.0.1:{port}"
    for example, ours in {
        "postgres://tidings:PASSWORD@db.example.com/tidings": shlex.quote(durable_url),
        "amqps://tidings:PASSWORD@mq.example.com/": shlex.quote(amqp_url),
        "https://notify.example.com": url,
        "0.0.0.0": f"127.0.0.1 --port {port}",
    }.items():
        assert example in deploying
        deploying = deploying.replace(example, ours)
    preparing, serve = deploying.strip().rsplit("\n", 1)
    [key] = re.findall(r"\btdg_\S{20,}", await operator.run(preparing))
    operator.environ |= {"TIDINGS_URL": url, "TIDINGS_API_KEY": key}

    async with AsyncExitStack() as stack:
        operator.hooks = await stack.enter_async_context(stand_in_for("webhook")())
        operator.http = await stack.enter_async_context(
            httpx.AsyncClient(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=60)
        )
        async with operator.serving(serve):
            await operator.call("PUT", "/v1/config", {"files": operator.config_files()})
            await operator.sends()

        await operator.run('export TIDINGS_SECRET_KEY="a new secret key,$TIDINGS_SECRET_KEY"')
        async with operator.serving(serve):
            said = {
                command: await operator.run(command.replace(" ID", f" {key}"))
                for command in dict.fromkeys(IN_SENTENCES)
            }
        assert "Forgot 1 " in said["tidings keys forget-old-secrets"]

        operator.environ["TIDINGS_SECRET_KEY"] = "a new secret key"
        [rotated] = re.findall(r"\btdg_\S{20,}", said["tidings keys rotate ID"])
        async with operator.serving(serve):
            for each in (key, rotated):
                operator.http.headers["Authorization"] = f"Bearer {each}"
                await operator.sends()


async def test_pending_work_and_links_survive_a_backup_and_a_restore(
    operator, migrated_url, database_url
):
    async with running(migrated_url, roles=["api"]) as before:
        id = await before.emit(delay="1h")
        token = before.runtime.links.preferences(Member(NO_TENANT, "ada")).rpartition("/")[2]

    operator.environ |= {"TIDINGS_DATABASE_URL": migrated_url, "EMPTY_DATABASE_URL": database_url}
    await operator.run(block("pg_dump"))

    async with running(database_url) as after:
        assert after.runtime.links.read_preferences(token) == Member(NO_TENANT, "ada")
        await after.call("PATCH", f"/v1/events/{id}", {"delay": "0s"})
        assert (await after.finished(id))["counts"]["delivered"] == 1
