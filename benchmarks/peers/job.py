"""The job as a team would write it on a task queue: render, sign, POST, record."""

import asyncio
import os
import time
from base64 import b64encode

import asyncpg
import httpx
from jinja2.sandbox import SandboxedEnvironment
from pydantic_core import to_json

from benchmarks.order import BODY, SIGNING_KEY, TITLE
from tidings.cli.collector import tune_collector
from tidings.db.batching import Batcher
from tidings.providers.transport.http_pool import HttpPool
from tidings.providers.transport.requests import Request
from tidings.providers.webhook.signing import sign

RESULTS = "CREATE TABLE results (id text PRIMARY KEY, status int, at timestamptz DEFAULT now())"
_RECORD = "INSERT INTO results SELECT * FROM unnest($1::text[], $2::int[])"

_sandbox = SandboxedEnvironment()
_TITLE, _BODY = _sandbox.from_string(TITLE), _sandbox.from_string(BODY)
_SECRET = b64encode(SIGNING_KEY).decode()
_SINK_URL = os.environ.get("SINK_URL", "")
_URL = httpx.URL(_SINK_URL)


def _signed(event):
    # The name comes with the event, which spares the peers a look-up that Tidings makes.
    variables = {"data": event["data"], "recipient": {"name": event["to"]}}
    body = to_json(event | {"title": _TITLE.render(variables), "body": _BODY.render(variables)})
    timestamp = str(int(time.time()))
    headers = {
        "content-type": "application/json",
        "webhook-id": event["id"],
        "webhook-timestamp": timestamp,
        "webhook-signature": sign(_SECRET, event["id"], timestamp, body),
    }
    return headers, body


def request_for(event):
    headers, body = _signed(event)
    return httpx.Request("POST", _URL, headers=headers, content=body)


async def async_job(concurrency):
    """The job as a coroutine function, on the very HTTP pool that Tidings uses."""
    http = HttpPool(concurrency)
    connection = await asyncpg.connect(os.environ["DATABASE_URL"])

    async def record(rows):
        await connection.execute(_RECORD, *zip(*rows, strict=True))
        return rows

    # Results share commits as Tidings' do, and a job still ends only once its own has committed.
    results = Batcher(record, batch=concurrency, backlog=2 * concurrency)

    async def job(event):
        headers, body = _signed(event)
        request = Request("POST", _SINK_URL, headers, body)
        reply = await http.exchange(request, asyncio.get_running_loop().time() + 15)
        [recorded] = await results.submit([(event["id"], reply.status)])
        if isinstance(recorded, Exception):
            raise recorded

    tune_collector()
    return job
