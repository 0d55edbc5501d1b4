"""Tidings as shipped, in real processes on the rig, driven through its HTTP API."""

import asyncio
import json
import subprocess
import sys
import time
from base64 import b64encode
from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager

from pydantic_core import from_json, to_json

from benchmarks.order import BODY, PEOPLE, SIGNING_KEY, TITLE, order, person
from benchmarks.rig import Meter, megabytes, until
from tidings.db.database import Database
from tidings.db.migrate import upgrade
from tidings.dev.server import free_port
from tidings.model import documents
from tidings.store import api_keys

ROLES = ("api", "scheduler", "worker", "worker")


class Deployment:
    def __init__(self, rig, stack, database_url, sql, environ, python):
        self.rig, self._stack, self.sql, self.database_url = rig, stack, sql, database_url
        self.processes = defaultdict(list)
        self.url, self.python = None, python
        self._environ = {
            "TIDINGS_DATABASE_URL": database_url,
            "TIDINGS_AMQP_URL": rig.rabbitmq.url,
            "TIDINGS_SECRET_KEY": "a secret key for the benchmarks",
        } | environ

    async def serve(self, *roles, processes=1):
        """A `tidings serve` for each argument."""
        urls, api = [], self.url
        for role in roles:
            port = free_port()
            command = [
                "-m",
                "tidings",
                "serve",
                "--role",
                role,
                "--host",
                "127.0.0.1",
                "--port",
                port,
                *(["--processes", processes] if processes > 1 else []),
            ]
            spawning = self.rig.spawn(command, self._environ, self.python)
            process = await self._stack.enter_async_context(spawning)
            self.processes[role].append(process.pid)
            urls.append(f"http://127.0.0.1:{port}")
            if "api" in role:
                api = urls[-1]
        for url in urls:
            await until(lambda url=url: self.rig.answers(f"{url}/readyz"), 90, pause=0.2)
        self.url = api

    async def call(self, method, path, body=None):
        data = body if body is None or isinstance(body, bytes) else to_json(body)
        async with self.rig.http.request(
            method, self.url + path, data=data, headers=self.headers
        ) as answer:
            text = await answer.read()
            if not answer.ok or answer.status == 207:
                raise AssertionError(f"{method} {path}: {answer.status} {text[:500]}")
            return from_json(text) if text else None

    async def apply(self, delay_ms=0, concurrency=512, **sections):
        """Orders go to the sink as webhooks. Preferences and quiet hours are checked for each."""
        hooks = {
            "type": "webhook",
            "url": f"{self.rig.sink_url}/{delay_ms}",
            "secret": "whsec_" + b64encode(SIGNING_KEY).decode(),
            "concurrency": concurrency,
        }
        steps = [{"send": "webhook"}]
        config = {
            "defaults": {"quiet_hours": {"start": "22:00", "end": "08:00", "channels": ["sms"]}},
            "categories": {"orders": {}, "security": {"priority": "critical", "mandatory": True}},
            "providers": {"hooks": hooks},
            "channels": {"webhook": {"providers": ["hooks"]}},
            "rules": {
                "shipped": {"event": "order.shipped", "category": "orders", "steps": steps},
                "code": {"event": "login.code", "category": "security", "steps": steps},
            },
            "templates": {"shipped": {"title": TITLE, "body": BODY}, "code": {"body": "123456"}},
        }
        files = {"tidings.json": json.dumps(documents.merge(config, sections))}
        await self.call("PUT", "/v1/config", {"files": files})

    async def emit(self, events, batch=1000, connections=2):
        """Through the batch route, as fast as it answers."""
        starts = iter(range(0, len(events), batch))

        async def send():
            for start in starts:
                await self.call(
                    "POST", "/v1/events/batch", {"events": events[start : start + batch]}
                )

        await asyncio.gather(*(send() for _ in range(connections)))

    async def trickle(self, per_second, seconds, make=order, tick=0.0, **data):
        """Emit at a steady rate, whatever the answers do, and give the count.

        Each carries the time at which it was meant to be emitted. With a `tick`, those of each
        tick go as one batch.
        """
        size = max(1, round(per_second * tick))
        began, rounds = time.time(), int(per_second * seconds / size)
        async with asyncio.TaskGroup() as tasks:
            for n in range(rounds):
                at = began + n * size / per_second
                await asyncio.sleep(at - time.time())
                events = [make(due=min(at, time.time()), **data) for _ in range(size)]
                if tick:
                    tasks.create_task(self.call("POST", "/v1/events/batch", {"events": events}))
                else:
                    tasks.create_task(self.call("POST", "/v1/events", events[0]))
        return rounds * size

    async def settled(self):
        """Wait until every result is recorded: a delivery keeps its timer until then."""

        async def none_left():
            return not await self.sql.fetchval(
                "SELECT 1 FROM timers WHERE lane IN ('webhook.normal', 'email.normal') LIMIT 1"
            )

        await until(none_left, pause=0.01)

    async def deliver(self, count, make=order):
        """The seconds from the first emit to the last recorded result, and CPU for each in µs."""
        events = [make() for _ in range(count)]
        meter, began = self.meter(), time.monotonic()
        await self.emit(events)
        await self.rig.arrived(count)
        await self.settled()
        return time.monotonic() - began, meter.microseconds_each(count)

    def meter(self):
        return Meter(self.processes | self.rig.servers)

    def memory(self):
        return {role: max(map(megabytes, pids)) for role, pids in self.processes.items()}


@asynccontextmanager
async def deployed(
    rig, roles=ROLES, environ=None, release=None, python=(sys.executable,), processes=1, **config
):
    """With `release`, the path of a Python that has another version of Tidings installed."""
    python = (release, "-I") if release else python
    async with AsyncExitStack() as stack:
        url, sql = await stack.enter_async_context(rig.database())
        if release:
            command = [*python, "-m", "tidings", "migrate"]
            given = {"TIDINGS_DATABASE_URL": url}
            await asyncio.to_thread(
                subprocess.run, command, env=given, check=True, capture_output=True
            )
        else:
            await upgrade(url)
        db = Database(url)
        _, key = await db.run(lambda tx: api_keys.create(tx, "bench", [api_keys.Scope.ADMIN]))
        await db.close()
        deployment = Deployment(rig, stack, url, sql, environ or {}, python)
        deployment.headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        await deployment.serve(*roles, processes=processes)
        await deployment.apply(**config)
        preferences = {"preferences": {"channels": {"sms": False}}}
        people = [person(n) | (preferences if n % 10 == 0 else {}) for n in range(PEOPLE)]
        await deployment.call("POST", "/v1/recipients/batch", {"recipients": people})
        await rig.sink("reset")
        yield deployment
