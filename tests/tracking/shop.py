"""A small config for the tracking tests, and what they do with it."""

import asyncio
from datetime import datetime, timedelta

from tests.support.wait import eventually
from tidings.model import documents
from tidings.model.times import format_instant
from tidings.telemetry import metrics
from tidings.testing.wire import serve_http1

ADA = {"id": "ada", "email": "ada@example.com", "phone": "+12025550143"}


class Shop:
    """Sends the events `news` and `reset` (mandatory) through one stand-in, named `out`."""

    def __init__(self, api, out, config):
        self.api, self.out, self.config = api, out, config
        self.receipt_url = f"{api.url}/v1/webhooks/out"

    @classmethod
    async def open(cls, api, type="sendgrid", channel="email", **sections):
        out = await api.stand_in(type)
        config = {
            "providers": {"out": out.config()},
            "channels": {channel: {"providers": ["out"]}},
            "categories": {"news": {}, "account": {"mandatory": True}},
            "rules": {
                "news": {"event": "news", "category": "news", "steps": [{"send": channel}]},
                "reset": {"event": "reset", "category": "account", "steps": [{"send": channel}]},
            },
        }
        config = documents.merge(config, sections)
        await api.apply(**config)
        return cls(api, out, config)

    async def hold_answers(self):
        """From now on the provider takes messages, and answers once the returned event is set."""
        answer = asyncio.Event()

        async def held(request):
            reply = await self.out.handle(request)
            await answer.wait()
            return reply

        port = await self.api.stack.enter_async_context(serve_http1(held, 0))
        moved = {"providers": {"out": {"base_url": f"http://127.0.0.1:{port}"}}}
        await self.api.apply(**documents.merge(self.config, moved))
        return answer

    async def send(self, type="news", to=ADA, **event):
        """The event's first delivery, once it has ended."""
        return (await self.api.finished(await self.api.emit(type, to=to, **event)))["deliveries"][0]

    async def outcome(self, type="news", to=ADA):
        delivery = await self.send(type, to)
        return delivery["status"], delivery["reason"]

    async def report(self, kind, message=None):
        """Post a receipt, by default about the latest message, and wait until it is applied."""
        message = message or self.out.received[-1]
        assert await self.out.post_receipt(kind, message, self.receipt_url) == 200
        await self.applied()

    async def post(self, request):
        return await self.api.http.request(
            request.method, request.url, headers=request.headers, content=request.body
        )

    async def applied(self):
        await emptied(self.api, "receipts")

    async def get(self, id):
        return await self.api.call("GET", f"/v1/deliveries/{id}")

    async def suppressions(self, **filters):
        items = (await self.api.call("GET", "/v1/suppressions", **filters))["items"]
        return [(each["address"], each["scope"], each["reason"]) for each in items]


async def emptied(pipeline, rows):
    async def empty():
        return not await pipeline.sql(f"SELECT 1 FROM {rows}")

    await eventually(empty)


async def hasten(pipeline, lane):
    """Make the timers whose lanes start so due now, once there are some."""

    async def moved():
        return await pipeline.sql(
            "UPDATE timers SET due_at = now() WHERE lane LIKE :lane RETURNING lane", lane=f"{lane}%"
        )

    for (name,) in set(await eventually(moved)):
        pipeline.db.signals.publish("due", name, 0)


async def sent_earlier(pipeline, id, hours):
    """Moves the start of the delivery's only attempt back."""
    history = (await pipeline.call("GET", f"/v1/deliveries/{id}"))["history"]
    [began] = [line["at"] for line in history if line["status"] == "sending"]
    await pipeline.sql(
        "UPDATE deliveries SET history = CAST(replace(CAST(history AS text), :a, :b) AS json)",
        a=began,
        b=format_instant(datetime.fromisoformat(began) - timedelta(hours=hours)),
    )


def timed(part, kind, provider="out"):
    """The `count` or the `sum` of the times to a receipt, in this process."""
    samples = [each for family in metrics.RECEIPTS.collect() for each in family.samples]
    wanted = f"tidings_receipt_seconds_{part}", {"provider": provider, "kind": kind}
    return sum(each.value for each in samples if (each.name, each.labels) == wanted)
