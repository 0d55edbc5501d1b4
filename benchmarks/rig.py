"""What the benchmarks share: private servers with fsync on, a sink, and meters on processes."""

import argparse
import asyncio
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
import asyncpg
import psutil
import uvloop

from tidings.dev.postgres import Postgres
from tidings.dev.rabbitmq import RabbitMQ
from tidings.dev.server import free_port

ROOT = Path(__file__).parent.parent
POSTGRES = {
    "shared_buffers": "2GB",
    "min_wal_size": "1GB",
    "max_wal_size": "8GB",
    "max_connections": "500",
    "shared_preload_libraries": "pg_stat_statements",
}


def main(benchmark, **options):
    """Run `benchmark(rig, arguments)`. Each option is a flag and its default."""
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    for name, default in options.items():
        flag = "--" + name.replace("_", "-")
        parser.add_argument(flag, type=type(default), default=default, help=f"default: {default}")
    arguments = parser.parse_args()

    async def run():
        # Its processes have sessions of their own, so only this one is told to stop.
        for number in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, asyncio.current_task().cancel)
        async with AsyncExitStack() as stack:
            await benchmark(await Rig(stack).start(), arguments)

    uvloop.run(run())


async def until(condition, timeout=600, pause=0.05):
    deadline = time.monotonic() + timeout
    while not (value := await condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition.__qualname__} after {timeout} s")
        await asyncio.sleep(pause)
    return value


def family(pid):
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def cpu_seconds(pid):
    """Of a process and all that it started, those that have ended included."""
    total = 0.0
    for process in family(pid):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def megabytes(pid):
    """The most resident memory that the process has had, where the system keeps that."""
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return round(int(line.split()[1]) / 1024)
    return round(psutil.Process(pid).memory_info().rss / 2**20)


def proportional_megabytes(pids):
    """The PSS of those processes and all that they started: a shared page counts once in all."""
    return round(sum(each.memory_full_info().pss for pid in pids for each in family(pid)) / 2**20)


class Meter:
    """CPU used since it was made, by name of process."""

    def __init__(self, pids):
        self._pids = pids
        self._before = self._read()

    def _read(self):
        return {name: sum(map(cpu_seconds, pids)) for name, pids in self._pids.items()}

    def seconds(self):
        return {name: now - self._before[name] for name, now in self._read().items()}

    def microseconds_each(self, count):
        return {name: round(used / count * 1e6) for name, used in self.seconds().items()}


class Rig:
    def __init__(self, stack):
        self._stack, self._databases = stack, 0
        self.folder = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="tidings-bench-"))
        )

    async def start(self):
        self.postgres = Postgres(self.folder / "postgres", POSTGRES)
        self.rabbitmq = RabbitMQ(self.folder / "rabbitmq")
        self._stack.callback(self.postgres.stop)
        self._stack.callback(self.rabbitmq.kill)
        with ThreadPoolExecutor() as threads:
            list(threads.map(lambda server: server.start(), (self.postgres, self.rabbitmq)))
        self.http = await self._stack.enter_async_context(
            aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        )
        port, self.smtp_port = free_port(), free_port()
        self.sink_url = f"http://127.0.0.1:{port}"
        await self._stack.enter_async_context(
            self.spawn(["-m", "benchmarks.sink", port, self.smtp_port])
        )
        await until(lambda: self.answers(f"{self.sink_url}/count"), 60)
        return self

    @property
    def servers(self):
        """For a `Meter`."""
        return {"postgres": [self.postgres.pid], "rabbitmq": [self.rabbitmq.pid]}

    async def reuse_wal(self, files):
        """Leave WAL files to be reused, as a server has that is not new.

        Commits wait while a new file is filled with zeros, which is tens of milliseconds.
        """
        admin = await asyncpg.connect(self.postgres.url)
        for _ in range(files):
            await admin.execute("SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal()")
        await admin.execute("CHECKPOINT")
        await admin.close()

    def vhost(self, name):
        """The URL of a new virtual host."""
        self.rabbitmq.ctl("add_vhost", name)
        self.rabbitmq.ctl("set_permissions", "-p", name, "tidings", ".*", ".*", ".*")
        return self.rabbitmq.url + name

    async def answers(self, url):
        with suppress(aiohttp.ClientError):
            async with self.http.get(url) as answer:
                return answer.ok

    async def sink(self, what):
        """`count` or `reset`."""
        async with self.http.get(f"{self.sink_url}/{what}") as answer:
            return await answer.json(content_type=None)

    async def arrived(self, count, timeout=600):
        """The sink's report, once `count` have arrived. Each must have come once, signed."""

        async def enough():
            return (await self.sink("count"))["distinct"] >= count

        await until(enough, timeout)
        report = await self.sink("reset")
        if (report["count"], report["distinct"], report["unsigned"]) != (count, count, 0):
            raise AssertionError(f"expected {count} signed messages once each: {report}")
        return report

    @asynccontextmanager
    async def spawn(self, arguments, environ=None, python=(sys.executable,)):
        """A Python process, with its output in a log that is shown if it dies."""
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("TIDINGS_")}
        with tempfile.TemporaryFile(dir=self.folder) as log:
            process = subprocess.Popen(
                [*python, *map(str, arguments)],
                env=inherited | (environ or {}),
                cwd=ROOT,
                stdout=log,
                stderr=log,
                # As under a service manager. Linux gives a session one share of the CPU, so they
                # would together weigh as much as one of PostgreSQL's processes.
                start_new_session=True,
            )
            try:
                yield process
            finally:
                died = process.poll() is not None
                for each in [] if died else family(process.pid):
                    with suppress(psutil.Error):
                        each.kill()
                process.wait()
                log.seek(0)
                for line in log.read().decode().splitlines()[-20:]:
                    if (died and process.returncode) or '"warning"' in line or '"error"' in line:
                        print(line, file=sys.stderr)

    @asynccontextmanager
    async def database(self):
        """A new database's URL, and a connection to it."""
        self._databases += 1
        name = f"bench_{self._databases}"
        admin = await asyncpg.connect(self.postgres.url)
        await admin.execute(f"CREATE DATABASE {name}")
        url = urlsplit(self.postgres.url)._replace(path=f"/{name}").geturl()
        connection = await asyncpg.connect(url)
        try:
            yield url, connection
        finally:
            await connection.close()
            await admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
            await admin.close()
