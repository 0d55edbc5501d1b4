"""`tidings dev` from start to end: servers, migration, config, every role, and the way back."""

import asyncio
import signal
import sys
from collections.abc import Callable, Coroutine, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from os import environ as inherited
from pathlib import Path
from typing import Any

import httpx
import uvloop

from tidings.config.errors import Problem
from tidings.config.folder import read_folder
from tidings.config.loader import load
from tidings.dev import demo
from tidings.dev.api import await_health, call, connect
from tidings.dev.database import console_link, prepare
from tidings.dev.environment import choose_port, describe, given, write_env
from tidings.dev.stack import Stack
from tidings.dev.stand_ins import WantedStandIns
from tidings.dev.watch import Watch
from tidings.model.environment import is_set
from tidings.model.settings import Settings

# Runs every role on a loopback port until the event is set.
Serve = Callable[[Settings, int, asyncio.Event], Coroutine[Any, Any, None]]

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    # A user's folder is applied again at each save. An example plays its demo.
    source: Path | demo.Example
    data_dir: Path
    port: int | None
    services_only: bool

    @property
    def folder(self) -> Path:
        return self.source if isinstance(self.source, Path) else self.source.folder


def run(options: Options, serve: Serve) -> None:
    """Returns after a stop signal, once all that it started has ended."""
    # A config error should not wait for the servers.
    files = {} if options.services_only else read_folder(options.folder)
    if files:
        load(files)
    stack = Stack(
        options.data_dir,
        database_url=given("TIDINGS_DATABASE_URL"),
        amqp_url=given("TIDINGS_AMQP_URL"),
    )
    _on_stop_signal(_interrupt)
    try:
        stack.claim()
        port = choose_port(options.port, stack.folder)
        print(f"Starting {', '.join(server.title for server in stack.servers)}", flush=True)
        stack.start()
        uvloop.run(_Run(options, stack, port, files).until_stopped(serve))
    except KeyboardInterrupt:
        pass
    finally:
        _on_stop_signal(lambda *_: None)
        stack.stop()


def _interrupt(*_: object) -> None:
    # Only once: a second Ctrl-C must not cut the clean-up short.
    _on_stop_signal(lambda *_: None)
    raise KeyboardInterrupt


def _on_stop_signal(handler: Callable[..., object]) -> None:
    for each in _STOP_SIGNALS:
        # Under nohup, a closed terminal is no reason to stop.
        if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN:
            signal.signal(each, handler)


class _Run:
    def __init__(self, options: Options, stack: Stack, port: int, files: Mapping[str, str]) -> None:
        self._options = options
        self._stack = stack
        self._port = port
        self._files = files
        self._variables = describe(stack, port)
        mail = {} if is_set("SMTP_URL") else {"SMTP_URL": stack.mailpit.url}
        # Their values have been read, and a variable may not be set in both ways.
        read = {f"{name}_FILE": "" for name in self._variables}
        self._environ = {**inherited, **mail, **read, **self._variables}
        self._stop = asyncio.Event()

    async def until_stopped(self, serve: Serve) -> None:
        loop = asyncio.get_running_loop()
        _on_stop_signal(lambda *_: loop.is_closed() or loop.call_soon_threadsafe(self._stop.set))
        settings = Settings.from_env(self._environ)
        key = await prepare(settings.database_url, self._stack.folder / "api-key")
        self._variables["TIDINGS_API_KEY"] = key
        if self._options.services_only:
            self._announce({})
            await self._first_of(self._mind_servers())
            return
        async with AsyncExitStack() as running:
            stand_ins = WantedStandIns(running, self._environ, self._options.folder)
            await stand_ins.provide(self._files)
            api = connect(self._variables["TIDINGS_URL"], key)
            await running.enter_async_context(api)
            serving = asyncio.create_task(serve(settings, self._port, self._stop))
            try:
                await self._first_of(
                    asyncio.wait([serving]), self._mind_servers(), self._attend(api, stand_ins)
                )
            finally:
                self._stop.set()
                await serving

    async def _first_of(self, *duties: Coroutine[Any, Any, object]) -> None:
        """Run `duties` until one of them ends or a stop is asked for."""
        tasks = [asyncio.create_task(each) for each in (*duties, self._stop.wait())]
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        self._stack.env_file.unlink(missing_ok=True)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        for task in done:
            task.result()

    async def _attend(self, api: httpx.AsyncClient, stand_ins: WantedStandIns) -> None:
        async def apply(files: Mapping[str, str]) -> None:
            await stand_ins.provide(files)
            # Here the folder rules. An edit that it overwrites stays in its version.
            answer = await call(api, "PUT", "/v1/config", {"files": files, "force": True})
            for each in answer["warnings"]:
                if not each["file"]:
                    print(f"warning: {Problem(**each)}", flush=True)
            print(f"Config version {answer['version']} is live", flush=True)

        await await_health(api, "/healthz")
        await apply(self._files)
        await await_health(api, "/readyz")
        url = self._variables["TIDINGS_URL"]
        settings = Settings.from_env(self._environ)
        console = await console_link(settings, self._variables["TIDINGS_API_KEY"])
        source, places = self._options.source, {"API": url, "Console": console}
        if isinstance(source, Path):
            self._invite(places, None)
            await Watch(source, self._files, apply).follow()
        else:
            await demo.populate(api, source, self._environ)
            self._invite({source.name.title(): f"{url}/{source.name}", **places}, source)
            await demo.play(api, source, self._environ)

    def _invite(self, places: Mapping[str, str], example: demo.Example | None) -> None:
        self._announce(places)
        print(f"Send an event:\n\n  {demo.curl_line(self._variables, example)}\n", flush=True)

    async def _mind_servers(self) -> None:
        """Say so when a private server dies. Tidings rides it out, as it would in production."""
        alive = list(self._stack.servers)
        while True:
            await asyncio.sleep(1)
            for server in [each for each in alive if not each.running]:
                alive.remove(server)
                print(f"{server.title} has stopped; see {server.log}", file=sys.stderr)

    def _announce(self, places: Mapping[str, str]) -> None:
        write_env(self._stack.env_file, self._variables)
        rows = {**places, "Mail": self._stack.mailpit.web_url, "Variables": self._stack.env_file}
        table = "".join(f"  {name:<10} {place}\n" for name, place in rows.items())
        print(f"\nTidings is ready. Ctrl-C stops it.\n\n{table}", flush=True)
