"""Real `tidings serve` processes, to kill, freeze and restart."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import AsyncExitStack

import httpx
import pytest

from tests.support.pipeline import LEASE, SECRET_KEY, Api
from tests.support.wait import eventually
from tidings.db.database import Database
from tidings.dev.server import free_port
from tidings.store import api_keys
from tidings.testing import stand_in_for


class Server:
    """One process. It keeps its port and its log from one start to the next."""

    def __init__(self, roles, environ, log, python=sys.executable):
        self.roles, self.environ, self.log, self.python = roles, environ, log, python
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process, self.options = None, []

    async def start(self):
        command = ["serve", "--role", self.roles, "--host", "127.0.0.1", "--port", str(self.port)]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [self.python, "-m", "tidings", *command, *self.options],
                env=self.environ,
                stdout=log,
                stderr=log,
            )
        async with httpx.AsyncClient(verify=False) as http:

            async def serving():
                assert self.process.poll() is None, self.log.read_text()
                try:
                    return (await http.get(f"{self.url}/healthz")).is_success
                except httpx.TransportError:
                    await asyncio.sleep(0.05)

            await eventually(serving, timeout=90)
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    async def stop(self):
        """Its exit code after a SIGTERM."""
        self.process.terminate()
        await eventually(lambda: self.process.poll() is not None, timeout=60)
        return self.process.returncode


class Cluster(Api):
    """`start` runs processes; the first with the api role is the one that `http` reaches."""

    def __init__(self, stack, folder, database_url, amqp_url):
        self.stack, self._folder, self.database_url = stack, folder, database_url
        self.servers, self.url = [], None
        self.environ = {k: v for k, v in os.environ.items() if not k.startswith("TIDINGS_")} | {
            "TIDINGS_DATABASE_URL": database_url,
            "TIDINGS_AMQP_URL": amqp_url or "",
            "TIDINGS_SECRET_KEY": SECRET_KEY,
            "TIDINGS_LEASE": f"{LEASE}s",
        }

    async def open(self):
        self.hooks = await self.stand_in("webhook")
        db = Database(self.database_url)
        _, self.key = await db.run(lambda tx: api_keys.create(tx, "test", [api_keys.Scope.ADMIN]))
        await db.close()
        headers = {"Authorization": f"Bearer {self.key}"}
        self.http = await self.stack.enter_async_context(
            httpx.AsyncClient(headers=headers, timeout=30, verify=False)
        )
        return self

    async def stand_in(self, type, **options):
        return await self.stack.enter_async_context(stand_in_for(type)(**options))

    async def start(self, *roles, options=(), **environ):
        """A process for each argument, such as "api" or "scheduler,worker"."""
        servers = []
        for each in roles:
            server = Server(each, self.environ | environ, self._folder / f"{len(self.servers)}.log")
            server.options += options
            self.stack.callback(server.kill)
            self.servers.append(server)
            servers.append(server)
            if "api" in each and not self.url:
                self.url = self.http.base_url = server.url
        for server in servers:
            server.environ.setdefault("TIDINGS_PUBLIC_URL", self.url or server.url)
        return await asyncio.gather(*(server.start() for server in servers))

    async def apply(self, **sections):
        return await self.call("PUT", "/v1/config", {"files": self.config_files(**sections)})


@pytest.fixture
async def cluster(migrated_url, broker_url, tmp_path):
    """No process runs until the test starts one."""
    async with AsyncExitStack() as stack:
        yield await Cluster(stack, tmp_path, migrated_url, broker_url).open()
