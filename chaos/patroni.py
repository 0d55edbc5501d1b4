"""Three PostgreSQL servers under Patroni, with etcd. Each commit waits for one replica."""

import asyncio
import json
import os
import pwd
import secrets
import signal
import subprocess
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import aiohttp
import asyncpg
import psutil

from tidings.dev import packages
from tidings.dev.child import Child, Command
from tidings.dev.server import HOST, free_port

T = TypeVar("T")

_LIBRARIES = ("patroni[etcd3]==4.1.6", "psycopg[binary]==3.3.11")
_LONGEST_WAIT = 180
_POLICY = {
    # The least that Patroni allows.
    "ttl": 20,
    "loop_wait": 1,
    "retry_timeout": 5,
    "primary_start_timeout": 0,
    # With one named replica, the other may be ahead of it. No commit ends until that is rewound.
    "synchronous_mode": "quorum",
    "synchronous_mode_strict": True,
    "postgresql": {
        "use_pg_rewind": True,
        "parameters": {
            "max_connections": 300,
            "unix_socket_directories": "",
            "timezone": "UTC",
            "wal_keep_size": "2GB",
            "wal_retrieve_retry_interval": "500ms",
            # Only processes die here, and three servers would queue for the one disk.
            "fsync": "off",
        },
    },
}


def _install() -> Path:
    """Patroni runs as PostgreSQL's user, who may be unable to reach the Python that runs this."""
    home = packages.cache_folder() / "-".join(("patroni", _LIBRARIES[0].partition("==")[2]))
    if not (complete := home / ".complete").exists():
        for step in (
            (packages.install("python") / "python", "-m", "venv", "--clear", home),
            (home / "bin/pip", "install", "--quiet", "--disable-pip-version-check", *_LIBRARIES),
        ):
            subprocess.run(step, check=True, umask=0o022)
        complete.touch()
    return home / "bin/patroni"


class Member:
    """One machine: a Patroni and its PostgreSQL."""

    def __init__(self, name: str, folder: Path, logs: Path, password: str) -> None:
        self.name, self.port, self._api_port = name, free_port(), free_port()
        self.url = f"postgresql://tidings:{password}@{HOST}:{self.port}/postgres"
        self.api = f"http://{HOST}:{self._api_port}"
        self._folder, self._logs, self._password = folder / name, logs, password
        self._child: Child | None = None
        self._starts = 0

    def configure(self, patroni: Path, etcd: str) -> None:
        login = {"username": "tidings", "password": self._password}
        sql, api = f"{HOST}:{self.port}", f"{HOST}:{self._api_port}"
        config = {
            "scope": "tidings",
            "name": self.name,
            "etcd3": {"hosts": [etcd], "use_proxies": True},
            "restapi": {"listen": api, "connect_address": api},
            "bootstrap": {"dcs": _POLICY, "initdb": [{"encoding": "UTF8"}, {"locale": "C.UTF-8"}]},
            "postgresql": {
                "listen": sql,
                "connect_address": sql,
                "bin_dir": str(packages.install("postgresql")),
                "data_dir": str(self._folder / "data"),
                "pgpass": str(self._folder / "pgpass"),
                "pg_hba": [
                    f"host {db} all {HOST}/32 scram-sha-256" for db in ("all", "replication")
                ],
                "authentication": {
                    "superuser": login,
                    "replication": login | {"username": "replica"},
                },
                "basebackup": [{"checkpoint": "fast"}, "no-sync"],
                "remove_data_directory_on_rewind_failure": True,
            },
        }
        self._folder.mkdir(mode=0o700)
        (self._folder / "patroni.yaml").write_text(json.dumps(config))
        # PostgreSQL refuses to run as root.
        if user := pwd.getpwnam("nobody") if os.geteuid() == 0 else None:
            os.chown(self._folder, user.pw_uid, user.pw_gid)
        self._command = Command([patroni, "patroni.yaml"], self._folder, user=user)

    def start(self) -> None:
        self._starts += 1
        log = self._logs / f"{self.name}.{self._starts}.log"
        self._child = Child(self._command, signal.SIGTERM, self._folder / "patroni.pid", log)

    def kill(self) -> None:
        self.signal(signal.SIGSTOP)
        self.crash()
        child, self._child = self._child, None
        if child:
            child.kill()

    def crash(self) -> None:
        """PostgreSQL alone."""
        _send(self._postgres(), signal.SIGKILL)

    def signal(self, number: signal.Signals) -> None:
        if self._child and self._child.running:
            os.killpg(self._child.pid, number)
        # Twice, for those that were forked meanwhile.
        for _ in range(2):
            _send(self._postgres(), number)

    def _postgres(self) -> list[psutil.Process]:
        """Patroni starts it in a session of its own."""
        with suppress(OSError, ValueError, psutil.Error):
            data = self._folder / "data"
            postmaster = psutil.Process(int((data / "postmaster.pid").read_text().split("\n")[0]))
            # The file outlives a crash, and its number may be another's by now.
            if data.samefile(postmaster.cwd()):
                return [postmaster, *postmaster.children()]
        return []


class Patroni:
    def __init__(self, folder: Path, logs: Path) -> None:
        self._folder, self._logs = folder, logs
        password = secrets.token_hex()
        self.members = [Member(f"postgres-{n}", folder, logs, password) for n in (1, 2, 3)]
        hosts = ",".join(f"{HOST}:{each.port}" for each in self.members)
        self.url = f"postgresql://tidings:{password}@{hosts}/postgres"
        self._etcd: Child | None = None

    def start(self) -> None:
        patroni = _install()
        self._folder.mkdir()
        for folder in (self._folder, self._folder.parent):
            folder.chmod(0o711)
        clients, peers = (f"http://{HOST}:{free_port()}" for _ in range(2))
        options = {
            "data-dir": "etcd",
            "listen-client-urls": clients,
            "advertise-client-urls": clients,
            "listen-peer-urls": peers,
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"default={peers}",
        }
        flags = (f"--{name}={value}" for name, value in options.items())
        command = Command([packages.install("etcd") / "etcd", *flags], self._folder)
        pid_file, log = self._folder / "etcd.pid", self._logs / "etcd.log"
        self._etcd = Child(command, signal.SIGTERM, pid_file, log)
        for member in self.members:
            member.configure(patroni, clients.removeprefix("http://"))
            member.start()
        asyncio.run(self.whole())

    def kill(self) -> None:
        for member in self.members:
            member.kill()
        if self._etcd:
            self._etcd.kill()

    async def whole(self) -> tuple[Member, Member]:
        """The primary and a replica, once both replicas are following it and may succeed it."""

        async def look() -> tuple[Member, Member] | None:
            for primary in self.members:
                if (said := await _ask(primary, "primary")) is None:
                    continue
                following = [each["state"] for each in said.get("replication", ())]
                replicas = [each for each in self.members if await _ask(each, "quorum")]
                if following == ["streaming"] * 2 and len(replicas) == 2:
                    return primary, replicas[0]
            return None

        return await _until(look, "Patroni to have a primary and two replicas")

    async def switch(self, primary: Member, replica: Member) -> None:
        async def ask() -> bool:
            wanted = {"leader": primary.name, "candidate": replica.name}
            async with aiohttp.request("POST", f"{primary.api}/switchover", json=wanted) as answer:
                # Until it has heard that the replica is ready.
                return answer.status != 412

        await _until(ask, "Patroni to agree to a switchover")

    async def promotion(self, old: Member) -> float:
        """Waits for it, and gives the last moment at which it was known not to have happened."""
        others, before = [each for each in self.members if each is not old], time.time()
        connections: dict[Member, asyncpg.Connection] = {}

        async def look() -> float | None:
            nonlocal before
            asked_at = time.time()
            for each in others:
                with suppress(OSError, asyncpg.PostgresError, asyncpg.InterfaceError):
                    if each not in connections or connections[each].is_closed():
                        connections[each] = await asyncpg.connect(each.url, timeout=5)
                    if not await connections[each].fetchval("SELECT pg_is_in_recovery()"):
                        return before
            before = asked_at
            return None

        try:
            return await _until(look, "Patroni to promote a replica", every=0.1)
        finally:
            for connection in connections.values():
                connection.terminate()


async def _ask(member: Member, role: str) -> Any:
    """Its status, if it has that role."""
    patience = aiohttp.ClientTimeout(total=3)
    with suppress(aiohttp.ClientError, TimeoutError):
        async with aiohttp.request("GET", f"{member.api}/{role}", timeout=patience) as answer:
            return await answer.json() if answer.ok else None
    return None


async def _until(look: Callable[[], Awaitable[T | None]], what: str, every: float = 0.5) -> T:
    until = time.monotonic() + _LONGEST_WAIT
    while not (found := await look()):
        if time.monotonic() > until:
            raise TimeoutError(f"Waited {_LONGEST_WAIT} s for {what}")
        await asyncio.sleep(every)
    return found


def _send(processes: Iterable[psutil.Process], number: signal.Signals) -> None:
    for each in processes:
        with suppress(psutil.NoSuchProcess):
            each.send_signal(number)
