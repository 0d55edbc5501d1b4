"""The whole pipeline inside a test's event loop, on real servers."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from urllib.parse import quote, urlsplit

import httpx
import pytest
from sqlalchemy import text

from tests.support.servers import fresh_database
from tests.support.wait import eventually
from tidings.cli.process import Process
from tidings.db.migrate import upgrade
from tidings.dev.server import free_port
from tidings.model import documents
from tidings.model.lanes import send_lane
from tidings.model.settings import Settings
from tidings.store import api_keys
from tidings.testing import stand_in_for

SECRET_KEY = "a secret key for tests only"
LEASE = 3


class Api:
    """What a test does as a user: through `http`, a client that holds an admin key."""

    http: httpx.AsyncClient

    def base_config(self):
        """The event `ping` goes to the stand-in `hooks` as a webhook."""
        return {
            "providers": {"hooks": self.hooks.config()},
            "channels": {"webhook": {"providers": ["hooks"], "retry": {"first": "50ms"}}},
            "rules": {"ping": {"event": "ping", "steps": [{"send": "webhook"}]}},
            "templates": {
                "ping": {"title": "Ping", "body": "Hello {{ recipient.id | default('') }}"}
            },
        }

    def config_files(self, **sections):
        """`sections` merge into `base_config`, where None removes. A rule gets a plain template."""
        config = documents.merge(self.base_config(), sections)
        for name in config.get("rules", {}):
            config.setdefault("templates", {}).setdefault(name, {"title": name, "body": name})
        return {"tidings.json": json.dumps(config)}

    async def call(self, method, path, body=None, **params):
        """The answer's JSON, from a request that must succeed."""
        answer = await self.http.request(method, path, json=body, params=params or None)
        assert answer.is_success, f"{method} {path}: {answer.status_code} {answer.text}"
        return answer.json() if answer.content else None

    async def emit(self, type="ping", **event):
        """The event's id. It goes to `ada` unless it says otherwise."""
        whom = {} if "topic" in event else {"to": "ada"}
        return (await self.call("POST", "/v1/events", {"type": type} | whom | event))["id"]

    async def emit_all(self, events):
        results = (await self.call("POST", "/v1/events/batch", {"events": events}))["results"]
        assert {result["status"] for result in results} == {"accepted"}
        return [result["id"] for result in results]

    async def event(self, id):
        return await self.call("GET", f"/v1/events/{quote(id, safe='')}")

    async def finished(self, id):
        """The event, once it has nothing left to do."""

        async def ended():
            event = await self.event(id)
            return event["status"] in ("done", "cancelled", "unmatched") and event

        return await eventually(ended)

    async def deliveries(self, **filters):
        items, page = [], {"next": None}
        while not items or page["next"]:
            cursor = {"cursor": page["next"]} if page["next"] else {}
            page = await self.call("GET", "/v1/deliveries", limit=500, **filters, **cursor)
            items += page["items"]
            if not page["items"]:
                break
        return items

    async def wait_for(self, count=1, **filters):
        """The deliveries that match, once there are at least `count`."""

        async def enough():
            found = await self.deliveries(**filters)
            return len(found) >= count and found

        return await eventually(enough)

    async def delivery(self, **filters):
        """The first delivery to match, with its history and content."""
        return await self.call("GET", f"/v1/deliveries/{(await self.wait_for(**filters))[0]['id']}")


class Pipeline(Api):
    """`url` and `key` reach its API, `runtime` is its process's, and `hooks` takes its webhooks."""

    def __init__(self, stack, settings, port):
        self.stack, self.settings, self._port = stack, settings, port
        self.url = settings.public_url

    async def start(self, roles):
        self.hooks = await self.stand_in("webhook")
        self._processes = await self.stack.enter_async_context(AsyncExitStack())
        self.main = await self.process(roles, port=self._port)
        self.runtime = self.main.runtime
        self.db = self.runtime.db
        self.key = await self.create_key("admin")
        headers = {"Authorization": f"Bearer {self.key}"}
        self.http = await self.stack.enter_async_context(
            httpx.AsyncClient(base_url=self.url, headers=headers, timeout=30, verify=False)
        )
        await self.apply()

    async def process(self, roles, port=0, **settings):
        """Another process's worth of roles, with its own connections."""
        process = Process(replace(self.settings, **settings), roles, port=port)
        return await self._processes.enter_async_context(process)

    async def stand_in(self, type, **options):
        return await self.stack.enter_async_context(stand_in_for(type)(**options))

    async def create_key(self, *scopes):
        scopes = [api_keys.Scope(scope) for scope in scopes]
        return (await self.db.run(lambda tx: api_keys.create(tx, "test", scopes)))[1]

    async def apply(self, **sections):
        return await self.runtime.apply(self.config_files(**sections))

    def bulkhead(self, provider, *priority):
        return self.main.worker.bulkheads.usable(provider, *priority)

    def sees_paused(self, channel):
        return self.main.worker.bulkheads.paused(send_lane(f"{channel}.normal"))

    async def sql(self, statement, **params):
        async with self.db.read() as tx:
            return [Row(row) for row in await tx.rows(text(statement), **params)]


class Row(tuple):
    """It compares as a tuple, and its columns are also attributes."""

    def __init__(self, record):
        vars(self).update(record)


@asynccontextmanager
async def running(database_url, amqp_url=None, roles=("api", "scheduler", "worker"), **settings):
    port = free_port()
    usual = {"secret_keys": (SECRET_KEY,), "public_url": f"http://127.0.0.1:{port}", "lease": LEASE}
    settings = Settings(database_url=database_url, amqp_url=amqp_url, **usual | settings)
    async with AsyncExitStack() as stack:
        pipeline = Pipeline(stack, settings, port)
        await pipeline.start(roles)
        yield pipeline


@pytest.fixture(scope="session")
def migrated_template(postgres_server):
    with fresh_database(postgres_server) as url:
        asyncio.run(upgrade(url))
        yield urlsplit(url).path[1:]


@pytest.fixture
def migrated_url(postgres_server, migrated_template):
    """A database of this test's own, with the schema and nothing else."""
    with fresh_database(postgres_server, migrated_template) as url:
        yield url


@pytest.fixture
def mode():
    """Where ready work waits. Tests in `tests/pipeline` run in both modes."""
    return "postgres"


@pytest.fixture
def broker_url(mode, request):
    return request.getfixturevalue("amqp_url") if mode == "broker" else None


@pytest.fixture
async def pipeline(migrated_url, broker_url):
    """Every role, under `base_config`. For other roles or settings, use `running`."""
    async with running(migrated_url, broker_url) as started:
        yield started
