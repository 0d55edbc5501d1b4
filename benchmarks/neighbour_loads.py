"""The loads of `benchmarks.neighbours`. Each yields once it is ready, and again with its end."""

import asyncio
import os
import time
from base64 import b64encode
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import aiohttp
import asyncpg
from pydantic_core import to_json

from benchmarks.order import SIGNING_KEY
from benchmarks.rig import until
from tidings.dev.server import free_port

LOADS = {}
# The loads beside which the critical p99 has a lower limit than usual, in ms.
MOST_P99 = {"bulk_cancel": 250}
SECRET = "whsec_" + b64encode(SIGNING_KEY).decode()
TABLE = """| Item | Price |
|---|--:|
{% for each in data.items %}| {{ each.name }} | {{ each.price | money('EUR') }} |
{% endfor %}"""
_COUNT = "SELECT count(*) FROM deliveries WHERE rule = 'load' AND status = $1"


def load(function):
    LOADS[function.__name__] = function
    return function


def people(count):
    return [f"u{n}" for n in range(count)]


def items(count):
    return [{"name": f"Item {n}", "price": n + 0.5} for n in range(count)]


def batch(events):
    """As bytes, so that building it does not hold up the critical events."""
    return to_json({"events": [{"type": "load"} | each for each in events]})


async def configure(tidings, steps, template=None, rule=None, **sections):
    rules = {"load": {"event": "load", "steps": steps} | (rule or {})}
    templates = {"load": template or {"title": "Load"}}
    await tidings.apply(concurrency=64, rules=rules, templates=templates, **sections)


def by_smtp(tidings, **channel):
    url = f"smtp://127.0.0.1:{tidings.rig.smtp_port}"
    mail = {"type": "smtp", "url": url, "from": "shop@example.com", "price": {"default": 1}}
    return {"providers": {"mail": mail}, "channels": {"email": {"providers": "mail"} | channel}}


async def post(tidings, *bodies):
    for body in bodies:
        await tidings.call("POST", "/v1/events/batch", body)


async def counted(tidings, count, query, *values):
    async def reached():
        return await tidings.sql.fetchval(query, *values) >= count

    await until(reached, pause=0.5)


async def ended(tidings, count, status="delivered"):
    await counted(tidings, count, _COUNT, status)
    return f"{count:,} {status}"


@asynccontextmanager
async def refusing(hosts, answer):
    """A port on these loopback addresses that gives every request one answer, and its calls."""
    calls, port = [], free_port()

    class Refusing(asyncio.Protocol):
        def connection_made(self, transport):
            self.transport = transport

        def data_received(self, data):
            calls.append(None)
            self.transport.write(answer + b"\r\nconnection: close\r\ncontent-length: 0\r\n\r\n")
            self.transport.close()

    async with await asyncio.get_running_loop().create_server(Refusing, hosts, port):
        yield port, calls


@load
async def table(tidings):
    """A Markdown table of 1,500 prices, to 100 inboxes."""
    await configure(tidings, {"send": "inbox"}, {"format": "markdown", "body": TABLE})
    body = batch([{"to": people(100), "data": {"items": items(1500)}}])
    yield
    await post(tidings, body)
    yield await ended(tidings, 100)


@load
async def condition(tidings):
    """A condition over 5,000 items for each of 1,000 people, with a light event behind it."""
    when = "data.items | selectattr('price', 'gt', 0) | list | length > 0"
    await configure(tidings, {"send": "inbox"}, rule={"when": when})
    heavy, light = {"items": items(5000)}, {"items": items(1)}
    body = batch([{"to": people(1000), "data": heavy}, {"to": "u1", "data": light}])
    yield
    await post(tidings, body)
    yield await ended(tidings, 1001)


@load
async def large_events(tidings):
    """250 events of 940 KB fall due together, and go as webhooks."""
    await configure(tidings, {"send": "webhook"})
    event = {"to": "u1", "data": {"items": items(26_000)}, "delay": "1h"}
    body = batch([event] * 2)
    yield
    await post(tidings, *[body] * 125)
    await tidings.sql.execute("""
        UPDATE events SET due_at = now() WHERE type = 'load';
        UPDATE timers SET due_at = now() WHERE lane = 'plan.normal'""")
    yield await ended(tidings, 250)


@load
async def digests(tidings):
    """100 digests of 100 events of 18 KB, whose template prints only the count."""
    steps = [{"digest": {"window": "1h"}}, {"send": "inbox"}]
    await configure(tidings, steps, {"title": "{{ count }}"})
    body = batch([{"to": to, "data": {"items": items(520)}} for to in people(100)])
    await post(tidings, *[body] * 100)
    await counted(tidings, 10_000, "SELECT count(*) FROM runs")
    yield
    await tidings.sql.execute("""
        UPDATE digests SET closes_at = now();
        UPDATE timers SET due_at = now() WHERE lane = 'digest.normal'""")
    yield await ended(tidings, 100)


@load
async def attachment(tidings):
    """An attachment of 10 MiB, to 32 people by SMTP."""
    await configure(tidings, {"send": "email"}, **by_smtp(tidings))
    file = {"filename": "report.pdf", "content": b64encode(os.urandom(10 * 2**20)).decode()}
    body = batch([{"to": people(32), "attachments": [file]}])
    yield
    await post(tidings, body)
    yield await ended(tidings, 32, "sent")


@load
async def budget(tidings):
    """500 emails with a table of 100 prices, on the channel whose budget the codes share."""
    sections = by_smtp(tidings, budget={"amount": 10**6, "per": "1d"})
    sections["providers"]["hooks"] = {"price": {"default": 1}}
    sections["channels"]["webhook"] = {"budget": {"amount": 10**6, "per": "1d"}}
    template = {"title": "Prices", "format": "markdown", "body": TABLE}
    await configure(tidings, {"send": ["email", "webhook"]}, template, **sections)
    body = batch([{"to": people(500), "data": {"items": items(100)}}])
    yield
    await post(tidings, body)
    yield f"{await ended(tidings, 500, 'sent')}, {await ended(tidings, 500)}"


async def put_schedules(tidings, count, **timing):
    numbers = iter(range(count))

    async def put():
        for n in numbers:
            event = {"type": "load", "to": f"u{n % 1000}"}
            await tidings.call("PUT", f"/v1/schedules/s{n}", timing | {"event": event})

    await asyncio.gather(*(put() for _ in range(6)))


async def owe_since(tidings, slot):
    await tidings.sql.execute("UPDATE schedules SET next_at = $1", slot)
    await tidings.sql.execute("UPDATE timers SET due_at = $1 WHERE lane LIKE 'schedule%'", slot)


@load
async def missed_slots(tidings):
    """50 schedules with `missed: all`, each over 1,000 slots behind."""
    await configure(tidings, {"send": "inbox"})
    await put_schedules(tidings, 50, cron="0 0 * * *", missed="all")
    yield
    await owe_since(tidings, datetime.now(UTC) - timedelta(days=1500))
    yield await ended(tidings, 50_000)


@load
async def many_schedules(tidings):
    """10,000 schedules fall due together."""
    await configure(tidings, {"send": "inbox"})
    await put_schedules(tidings, 10_000, cron="0 0 1 1 *")
    yield
    await owe_since(tidings, datetime(datetime.now(UTC).year, 1, 1, tzinfo=UTC))
    yield await ended(tidings, 10_000)


@load
async def locked_recipient(tidings):
    """Another client holds a recipient's row for 5 s, while events change that recipient."""
    await configure(tidings, {"send": "inbox"})
    other = await asyncpg.connect(tidings.database_url)
    yield
    async with other.transaction():
        await other.execute("SELECT FROM recipients WHERE id = 'u1' FOR UPDATE")
        events = ({"to": {"id": "u1", "name": f"Name {n}"}} for n in range(20))
        emits = asyncio.gather(*(post(tidings, batch([each])) for each in events))
        await asyncio.sleep(5)
    await emits
    await other.close()
    yield await ended(tidings, 20)


@load
async def throttling_hosts(tidings):
    """1,000 webhook hosts ask for an hour's rest."""
    theirs = {"type": "webhook", "allow_networks": ["127.0.0.0/8"], "secret": SECRET}
    await configure(
        tidings,
        {"send": "webhook"},
        rule={"category": "theirs"},
        providers={"theirs": theirs},
        categories={"theirs": {"via": {"webhook": "theirs"}}},
    )
    hosts = [f"127.0.{1 + n // 250}.{1 + n % 250}" for n in range(1000)]
    async with refusing(hosts, b"HTTP/1.1 429 No\r\nretry-after: 3600") as (port, calls):
        body = batch([{"to": {"webhook": {"url": f"http://{each}:{port}/"}}} for each in hosts])
        yield
        await post(tidings, body)
        await counted(tidings, 1000, f"{_COUNT} AND reason = 'rate_limited'", "scheduled")
        await post(tidings, body)
        await asyncio.sleep(10)
        yield f"2,000 waiting after {len(calls):,} calls"


@load
async def dead_callback(tidings):
    """A callback's endpoint answers 503 while 20,000 deliveries finish."""
    async with refusing("127.0.0.1", b"HTTP/1.1 503 No") as (port, calls):
        callbacks = {"app": {"url": f"http://127.0.0.1:{port}/", "secret": SECRET}}
        await configure(tidings, {"send": "inbox"}, callbacks=callbacks)
        body = batch([{"to": people(1000)}] * 20)
        yield
        await post(tidings, body)
        yield f"{await ended(tidings, 20_000)} after {len(calls):,} callback calls"


@load
async def capped(tidings):
    """1,000 events to one person, under a cap that lets one through every 20 ms."""
    categories = {"few": {"cap": {"max": 1, "per": "20ms"}}}
    await configure(tidings, {"send": "inbox"}, rule={"category": "few"}, categories=categories)
    body = batch([{"to": "u1"}] * 1000)
    yield
    await post(tidings, body)
    yield await ended(tidings, 1000)


@load
async def fallback_broadcast(tidings):
    """`send_first` to a topic of 60,000, with nothing down. Nobody may fall back."""
    await configure(tidings, {"send_first": ["webhook", "inbox"], "fallback_after": "10s"})
    for start in range(0, 60_000, 10_000):
        members = [f"m{n}" for n in range(start, start + 10_000)]
        await tidings.call("POST", "/v1/topics/wide/members", {"add": members})
    yield
    await post(tidings, batch([{"topic": "wide"}]))
    await until(lambda: _arrived(tidings, 60_000), pause=1)
    end = await ended(tidings, 60_000)
    fell = await tidings.sql.fetchval("SELECT count(*) FROM deliveries WHERE channel = 'inbox'")
    yield None if fell else end


async def _arrived(tidings, count):
    return (await tidings.rig.sink("count"))["count"] >= count


@load
async def bulk_cancel(tidings, count=50_000):
    """50,000 events wait behind a pause and are cancelled. It is lifted while they are swept."""
    await configure(tidings, {"send": "inbox"})
    await tidings.call("POST", "/v1/channels/inbox/pause")
    await post(tidings, *[batch([{"to": to} for to in people(500)])] * (count // 500))
    await ended(tidings, count, "scheduled")
    yield
    began = time.monotonic()
    answer = await tidings.call("POST", "/v1/cancel", {"type": "load"})
    took = time.monotonic() - began
    await tidings.call("POST", "/v1/channels/inbox/resume")

    async def swept():
        return not await tidings.sql.fetchval(_COUNT, "scheduled")

    await until(swept, pause=2)
    cancelled = await tidings.sql.fetchval(_COUNT, "cancelled")
    said = f"answered in {took:.2f} s, {answer['stopped']:,} stopped, {cancelled:,} cancelled"
    if not (passed := took < 1 and answer["stopped"] == cancelled == count):
        print(said)
    yield passed and said


@load
async def wrong_sender(tidings):
    """Five connections each try a heavy, wrong event ten times, again as soon as it is refused."""
    body = to_json({"type": "load", "to": "u1"} | {f"f{n}": 1 for n in range(100_000)})
    url, statuses = f"{tidings.url}/v1/events", set()

    async def insist():
        for _ in range(10):
            async with tidings.rig.http.post(url, data=body, headers=tidings.headers) as answer:
                statuses.add(answer.status)

    yield
    await asyncio.gather(*(insist() for _ in range(5)))
    yield statuses == {422} and "each refused"


@load
async def front_door(tidings):
    """Oversized requests, and 1,100 connections that say nothing."""
    address = urlsplit(tidings.url)
    wrong = [
        to_json({"type": "load", "to": list(range(1_000_000))}),
        to_json({"type": "load", "to": "u1"} | {f"f{n}": 1 for n in range(100_000)}),
        b'{"type": "load", "to": [' + b"{}," * 4_600_000 + b"{}]}",
    ]
    header = b"GET /healthz HTTP/1.1\r\nx: " + b"a" * 100 * 2**20
    yield
    idle = [await asyncio.open_connection(address.hostname, address.port) for _ in range(1100)]
    statuses = []
    for body in wrong:
        with suppress(aiohttp.ClientError):
            url = f"{tidings.url}/v1/events"
            async with tidings.rig.http.post(url, data=body, headers=tidings.headers) as answer:
                statuses.append(answer.status)
    _, writer = idle[-1]
    with suppress(OSError):
        for start in range(0, len(header), 2**16):
            writer.write(header[start : start + 2**16])
            await writer.drain()
    for _, writer in idle:
        writer.close()
    yield all(400 <= each < 500 for each in statuses) and f"refused with {statuses}"
