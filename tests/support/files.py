"""Uploading as a user does, and a bucket that checks nothing."""

import asyncio
from contextlib import asynccontextmanager
from hashlib import sha256

import httpx

from tests.support.pipeline import running
from tidings.model.settings import Settings
from tidings.testing.wire import Reply, serve_http1

KEYS = {"AWS_ACCESS_KEY_ID": "tidings", "AWS_SECRET_ACCESS_KEY": "a-secret-for-tests"}
PDF = b"%PDF an invoice"


async def offer(api, content=PDF, **said):
    facts = {"size": len(content), "sha256": sha256(content).hexdigest()}
    named = {"filename": "invoice.pdf", "content_type": "application/pdf"}
    return await api.call("POST", "/v1/files", named | facts | said)


async def put(offered, content=PDF):
    to = offered["upload"]
    async with httpx.AsyncClient(verify=False, trust_env=False, timeout=30) as http:
        return await http.request(to["method"], to["url"], headers=to["headers"], content=content)


async def upload(api, content=PDF, **said):
    """The attachment that names it."""
    offered = await offer(api, content, **said)
    (await put(offered, content)).raise_for_status()
    return {"file": offered["id"]}


async def refusal(api, *attachments):
    event = {"type": "news", "to": "ada", "attachments": attachments}
    answer = await api.http.post("/v1/events", json=event)
    assert answer.status_code in (409, 413, 422), answer.text
    return answer.json()["detail"]


def attached(received):
    """From the SMTP stand-in: the contents by name."""
    parts = received.payload.walk()
    return {p.get_filename(): p.get_payload(decode=True) for p in parts if p.get_filename()}


def bucket_settings(endpoint, url="s3://mail/files"):
    environ = KEYS | {"AWS_ENDPOINT_URL": endpoint, "TIDINGS_FILES_URL": url}
    bucket = Settings.from_env(environ | {"TIDINGS_DATABASE_URL": "postgres://unused"}).bucket
    return {"bucket": bucket, "environ": environ}


class LaxBucket:
    """Like the worst of S3's imitations, it ignores checksums and lets objects be replaced."""

    def __init__(self):
        self.objects, self.fetches, self.failing = {}, 0, False
        self.answering = asyncio.Event()
        self.answering.set()

    async def handle(self, request):
        await self.answering.wait()
        if self.failing:
            return Reply(503, b"<Error><Code>SlowDown</Code></Error>")
        if request.method == "PUT":
            self.objects[request.path] = request.body
            return Reply()
        if request.method == "DELETE":
            self.objects.pop(request.path, None)
            return Reply(204)
        self.fetches += 1
        if request.path not in self.objects:
            return Reply(404, b"<Error><Code>NoSuchKey</Code></Error>")
        return Reply(200, self.objects[request.path])


@asynccontextmanager
async def with_bucket(database_url, amqp_url=None):
    """The worker is a process apart, so it has nothing that the API has fetched."""
    bucket = LaxBucket()
    async with serve_http1(bucket.handle, 0) as port:
        settings = bucket_settings(f"http://127.0.0.1:{port}")
        async with running(database_url, amqp_url, ("api", "scheduler"), **settings) as api:
            api.bucket, api.worker = bucket, await api.process(["worker"])
            yield api
