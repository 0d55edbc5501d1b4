"""What is under test: PostgreSQL, RabbitMQ and two processes of each role, all private."""

import asyncio
import os
import secrets
import signal
import sys
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import aiohttp

import tidings
from chaos.patroni import Patroni
from chaos.proxy import Proxy
from tidings.cli.process import Role
from tidings.db.database import Database
from tidings.db.migrate import upgrade
from tidings.dev.child import Child, Command
from tidings.dev.postgres import Postgres
from tidings.dev.rabbitmq import RabbitMQ
from tidings.dev.server import HOST, free_port
from tidings.store import api_keys

LEASE = 5.0
# Only ever written into links and signatures.
PUBLIC_URL = "https://tidings.example.com"
_LONGEST_START = 120
_SOURCE = Path(tidings.__file__).parents[1]


class Node:
    """One `tidings serve`. It reaches each single server through a proxy of its own."""

    def __init__(self, role: Role, number: int, folder: Path, processes: int) -> None:
        self.role, self.name, self._processes = role, f"{role}-{number}", processes
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}"
        self.environ: dict[str, str] = {}
        self.proxies: dict[str, Proxy] = {}
        # What it did that nothing had asked of it.
        self.mishaps: list[str] = []
        self._folder, self._starts = folder, 0
        self._child: Child | None = None

    async def start(self) -> None:
        """A process that starts during an outage exits. Try again, as a supervisor would."""
        async with asyncio.timeout(_LONGEST_START):
            while not await self.answers("/healthz"):
                if not (self._child and self._child.running):
                    self._reap()
                    self._spawn()
                await asyncio.sleep(0.1)

    async def answers(self, path: str) -> bool:
        try:
            patience = aiohttp.ClientTimeout(total=LEASE)
            async with aiohttp.request("GET", self.url + path, timeout=patience) as answer:
                return answer.ok
        except (aiohttp.ClientError, TimeoutError):
            return False

    async def stop(self) -> None:
        if child := self._alive():
            await finish(child.stop)
            self._child = None
        self._reap()

    def kill(self) -> None:
        self._alive()
        self._reap()

    def signal(self, number: signal.Signals) -> None:
        if child := self._alive():
            os.killpg(child.pid, number)

    def _alive(self) -> Child | None:
        if self._child and not self._child.running:
            self.mishaps.append(f"{self.name} exited by itself")
            self._reap()
        return self._child

    def _reap(self) -> None:
        child, self._child = self._child, None
        if child:
            child.kill()

    def _spawn(self) -> None:
        self._starts += 1
        serve = ["serve", "--role", self.role, "--host", HOST, "--port", str(self.port)]
        serve += ["--processes", str(self._processes)]
        self._child = Child(
            Command([sys.executable, "-m", "tidings", *serve], _SOURCE, self.environ),
            signal.SIGTERM,
            self._folder / f"{self.name}.pid",
            self._folder / f"{self.name}.{self._starts}.log",
        )


class Cluster:
    key: str

    def __init__(self, folder: Path, mode: str, processes: int) -> None:
        self.logs = folder / "logs"
        self.logs.mkdir()
        data = folder / "postgres"
        self.postgres = Patroni(data, self.logs) if mode == "failover" else Postgres(data)
        self.rabbitmq = None if mode == "postgres" else RabbitMQ(folder / "rabbitmq")
        self.nodes = [
            Node(role, number, self.logs, processes) for role in Role for number in (1, 2)
        ]

    def of(self, role: Role) -> list[Node]:
        return [node for node in self.nodes if node.role is role]

    async def start(self, stack: AsyncExitStack) -> None:
        """Leaves the clean-up on `stack`."""
        servers: dict[str, Patroni | Postgres | RabbitMQ] = {"TIDINGS_DATABASE_URL": self.postgres}
        if self.rabbitmq:
            servers["TIDINGS_AMQP_URL"] = self.rabbitmq
        for server in servers.values():
            stack.callback(server.kill)
        await asyncio.gather(*(finish(server.start) for server in servers.values()))
        await upgrade(self.postgres.url)
        db = Database(self.postgres.url)
        _, self.key = await db.run(lambda tx: api_keys.create(tx, "chaos", [api_keys.Scope.ADMIN]))
        await db.close()
        shared = {
            "TIDINGS_SECRET_KEY": secrets.token_hex(),
            "TIDINGS_PUBLIC_URL": PUBLIC_URL,
            "TIDINGS_LEASE": f"{LEASE:g}s",
        }
        for node in self.nodes:
            node.environ |= shared
            for variable, server in servers.items():
                if isinstance(server, Patroni):
                    node.environ[variable] = server.url
                    continue
                proxy = await stack.enter_async_context(Proxy(partial(getattr, server, "url")))
                node.proxies[server.title], node.environ[variable] = proxy, proxy.url
            stack.callback(node.kill)
        await start_all(self.nodes)


async def start_all(nodes: Iterable[Node]) -> None:
    async with asyncio.TaskGroup() as tasks:
        for node in nodes:
            tasks.create_task(node.start())


async def finish(action: Callable[[], object]) -> None:
    """Run in a thread, and to its end even on Ctrl-C, so that clean-up never races with it."""
    running = asyncio.ensure_future(asyncio.to_thread(action))
    try:
        await asyncio.shield(running)
    except asyncio.CancelledError:
        await asyncio.wait([running])
        raise
