"""A tenant by every way in, before and after the upgrade is finished."""

import json
from contextlib import asynccontextmanager, closing
from functools import partial

import aio_pika
import asyncpg
import httpx
import pytest
import sqlalchemy as sa

from tests.ingest.test_exchange import QUEUE, Shop
from tests.ingest.test_relay import INSERT, empty
from tests.support.pipeline import running
from tests.support.wait import eventually
from tidings import outbox
from tidings.client import AsyncClient, Invalid
from tidings.db.migrate import upgrade
from tidings.ingest import exchange
from tidings.ingest import relay as relaying
from tidings.ingest.exchange import ExchangeConsumer
from tidings.ingest.relay import Relay
from tidings.model.errors import ServiceUnavailable
from tidings.model.event import ADDITIONS
from tidings.model.releases import Addition, Release
from tidings.store.outbox import TABLE

CLOUD = {"specversion": "1.0", "source": "/app", "id": "e", "type": "ping"}


def ping(n, tenant=None, **more):
    named = {} if tenant is None else {"tenant": tenant}
    return {"type": "ping", "to": "ada", "data": {"n": n}} | named | more


async def stored(api, count=0):
    async def enough():
        rows = await api.sql("SELECT (data->>'n')::int, tenant FROM events ORDER BY seq")
        return len(rows) >= count and [[tuple(row) for row in rows]]

    return (await eventually(enough))[0]


@pytest.fixture
async def early(unfinished_url):
    async with running(unfinished_url, roles=["api"]) as api:
        yield api


@pytest.fixture
def shop_of(amqp_url, rabbitmq_server):
    @asynccontextmanager
    async def opened(api):
        async with await aio_pika.connect(amqp_url) as connection:
            channel = await connection.channel()
            declared = await channel.declare_exchange("shop", "topic")
            yield Shop(api, amqp_url, rabbitmq_server[1], connection, channel, declared)
            await api.stack.aclose()

    return opened


@pytest.fixture
async def app(database_url):
    connection = await asyncpg.connect(database_url)
    await connection.execute(TABLE)
    yield connection
    connection.terminate()


@asynccontextmanager
async def relay_to(api, source, kind=AsyncClient):
    async with kind(api.url, api.key) as client:
        with closing(Relay(source, client)) as relay:
            yield relay


async def insert(app, *events):
    await app.executemany(INSERT, [(json.dumps(each),) for each in events])


async def test_an_id_is_unique_within_its_tenant_alone_and_in_a_batch(api):
    await api.call("POST", "/v1/events", ping(1, "acme", id="e"))
    events = [ping(1, "acme"), ping(2, "acme"), ping(3, 7), ping(4, " x"), ping(5)]
    body = {"events": [each | {"id": "e"} for each in events]}
    results = (await api.http.post("/v1/events/batch", json=body)).json()["results"]
    statuses = ["duplicate", "conflict", "accepted", "invalid", "accepted"]
    assert [each["status"] for each in results] == statuses
    assert await stored(api) == [(1, "acme"), (3, "7"), (5, "")]


async def test_a_binary_cloud_event_has_its_tenant_in_a_header(api):
    for n, tenant in enumerate(["acme", "%E6%9D%B1%E4%BA%AC"]):
        attributes = CLOUD | {"to": "ada", "tenant": tenant}
        headers = {f"ce-{name}": value for name, value in attributes.items()}
        assert (await api.http.post("/v1/events", json={"n": n}, headers=headers)).is_success
    assert await stored(api) == [(0, "acme"), (1, "東京")]


async def test_a_schedule_emits_in_its_events_tenant(migrated_url):
    async with running(migrated_url) as api:
        await api.call("PUT", "/v1/schedules/s", {"cron": "* * * * * *", "event": ping(1, 7)})
        assert (await stored(api, 1))[0] == (1, "7")
        assert (await eventually(partial(api.deliveries, tenant="7")))[0]["tenant"] == "7"


async def test_the_outbox_carries_a_tenant(api, app, database_url):
    url = sa.make_url(database_url).set(drivername="postgresql+psycopg")
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        for n, tenant in enumerate(["東京", 7, None]):
            outbox.emit(connection, "ping", id="e", tenant=tenant, to="ada", data={"n": n})
        with pytest.raises(Invalid, match="tenant: give a tenant's id"):
            outbox.emit(connection, "ping", tenant="", to="ada")
    await insert(app, ping(3, "*"))
    async with relay_to(api, database_url) as relay:
        await empty(relay)
    assert await stored(api) == [(0, "東京"), (1, "7"), (2, "")]
    assert "tenant: '*'" in await app.fetchval("SELECT reason FROM tidings_outbox_rejected")


@pytest.mark.slow
async def test_an_exchange_carries_a_tenant(api, shop_of):
    async with shop_of(api) as shop:
        await shop.consume()
        await shop.publish(ping(1, "acme"), message_id="m")
        await shop.publish(ping(2, "東京"), message_id="m")
        await shop.publish(CLOUD | ping(3, 7))
        for count in (4, 5):
            await shop.publish_without_id(ping(4, "acme"))
            found = await stored(api, count)
        assert found == [(1, "acme"), (2, "東京"), (3, "7"), (4, "acme"), (4, "acme")]


async def test_before_the_finish_a_batch_loses_only_its_events_with_a_tenant(early):
    body = {"events": [ping(1, id="a"), ping(2, "acme", id="b"), ping(3, id="c")]}
    answer = await early.http.post("/v1/events/batch", json=body)
    first, refused, last = answer.json()["results"]
    assert (answer.status_code, first["status"], last["status"]) == (207, "accepted", "accepted")
    assert (refused["status"], refused["errors"][0]["field"]) == ("invalid", "tenant")
    assert "`tidings migrate --finish`" in refused["errors"][0]["message"]
    assert await stored(early) == [(1, ""), (3, "")]
    await upgrade(early.settings.database_url, finish=True)
    await early.call("POST", "/v1/events/batch", body)
    assert await stored(early) == [(1, ""), (3, ""), (2, "acme")]


async def test_before_the_finish_a_tenants_rows_wait_in_the_outbox_in_order(
    early, app, database_url, monkeypatch
):
    monkeypatch.setattr(relaying, "_OFFER_EVERY", 0)
    # More than the relay reads at once.
    many = range(1001)
    await insert(app, *(ping(n, "acme") for n in many), ping(-1), ping(-2, ""))
    async with relay_to(early, database_url) as relay, relay_to(early, database_url) as other:
        await empty(relay)
        await empty(other)
        assert await stored(early) == [(-1, "")]
        assert (len(relay.waiting), relay.rejected) == (1001, 1)
        await app.execute("DELETE FROM tidings_outbox WHERE seq = 1")
        await empty(relay)
        assert len(relay.waiting) == 1000

        await upgrade(early.settings.database_url, finish=True)
        await insert(app, ping(1001, "acme"))
        await empty(relay)
        await empty(other)
        assert relay.waiting == other.waiting == []
    assert await stored(early) == [(-1, ""), *((n + 1, "acme") for n in many)]
    assert await app.fetchval("SELECT count(*) FROM tidings_outbox") == 0


async def test_rows_with_any_addition_wait_for_the_finish(early, app, database_url, monkeypatch):
    monkeypatch.setattr(relaying, "_OFFER_EVERY", 0)
    additions = [{"actor": "bob"}, {"tags": ["t"]}, {"topic": "t"}, {"to": None, "key": "k"}]
    await insert(app, *(ping(n) | each for n, each in enumerate(additions)), ping(9))
    async with relay_to(early, database_url) as relay:
        await empty(relay)
        assert (len(relay.waiting), relay.rejected) == (4, 0)
        await upgrade(early.settings.database_url, finish=True)
        await empty(relay)
    assert [n for n, _ in await stored(early)] == [9, 0, 1, 2, 3]


@pytest.fixture
async def from_second(second_url, monkeypatch):
    """An upgrade from the second release, as if `actor` had come after it."""
    monkeypatch.setitem(ADDITIONS, "actor", Addition("An actor", Release.THIRD))
    async with running(second_url, roles=["api"]) as api:
        yield api


async def test_a_row_that_waits_holds_back_none_that_the_old_release_can_read(
    from_second, app, database_url, monkeypatch
):
    monkeypatch.setattr(relaying, "_OFFER_EVERY", 0)
    async with relay_to(from_second, database_url) as relay:
        for event in (ping(1, actor="bob"), ping(2, "acme")):
            await insert(app, event)
            await empty(relay)
        assert await stored(from_second) == [(2, "acme")]
        await upgrade(from_second.settings.database_url, finish=True)
        await empty(relay)
    assert await stored(from_second) == [(2, "acme"), (1, "")]


@pytest.mark.slow
async def test_nor_does_a_message_that_waits(from_second, shop_of):
    async with shop_of(from_second) as shop:
        await shop.consume()
        await shop.publish(ping(1, actor="bob"), message_id="1")
        await shop.publish(ping(2, "acme"), message_id="2")
        assert await stored(from_second, 1) == [(2, "acme")]
        await upgrade(from_second.settings.database_url, finish=True)
        await from_second.runtime.reload()
        assert await stored(from_second, 2) == [(2, "acme"), (1, "")]


async def test_a_row_also_waits_for_a_server_that_knows_no_tenants(api, app, database_url):
    class Previous(AsyncClient):
        async def _send(self, request):
            errors = [{"field": "tenant", "message": "unknown field"}]
            results = [{"id": "e", "status": "invalid", "errors": errors}]
            return httpx.Response(207, json={"results": results}, request=request)

    await insert(app, ping(1, "acme"))
    async with relay_to(api, database_url, Previous) as relay:
        await empty(relay)
    assert (relay.waiting, relay.rejected) == ([1], 0)


async def test_the_relay_says_what_it_left(early, app, database_url, command):
    await insert(app, ping(1, "acme"), ping(2))
    process = await command(early, "relay", "--source", database_url, "--once")
    output = (await process.communicate())[0].decode()
    assert process.returncode == 0
    assert "Relayed 1 event, and set 0 aside.\nLeft 1 row with something new" in output


async def waiting(shop):
    async with shop.connection.channel() as channel:
        return (await channel.get_queue(f"{QUEUE}.waiting")).declaration_result.message_count


@pytest.mark.slow
@pytest.mark.parametrize("queue_type", ["classic", "quorum"])
@pytest.mark.parametrize("then", ["nothing", "more", "restart"])
async def test_before_the_finish_a_tenants_messages_wait_in_order_and_block_nothing(
    early, shop_of, monkeypatch, queue_type, then
):
    monkeypatch.setattr(exchange, "_PREFETCH", 3)
    async with shop_of(early) as shop:
        processes = [await shop.consume(queue_type=queue_type) for _ in range(2)]
        for n in range(8):
            await shop.publish(ping(n, "acme"), message_id=f"m{n}")
        await shop.publish(ping(99, "acme"), "order.odd", message_id="m0")
        for _ in range(2):
            await shop.publish_without_id(ping(8, "acme"))
        await shop.publish(ping(-1))
        assert await stored(early, 1) == [(-1, "")]
        expected = [(-1, ""), *((n, "acme") for n in [*range(9), 8])]

        if then == "restart":
            for process in processes:
                await process.__aexit__()
        await upgrade(early.settings.database_url, finish=True)
        if then == "restart":
            await shop.consume(queue_type=queue_type)
        if then == "more":
            await shop.publish(ping(9, "acme"))
            expected.append((9, "acme"))
        assert await stored(early, len(expected)) == expected
        assert await waiting(shop) == 0
        rejected = await shop.channel.get_queue(f"{QUEUE}.rejected")
        conflict = await rejected.get(no_ack=True)
        assert conflict.headers["tidings-key"] == "order.odd"
        assert await rejected.get(fail=False) is None


@pytest.mark.slow
@pytest.mark.parametrize("named", [True, False])
async def test_a_message_that_was_put_to_wait_twice_is_one_event(
    early, shop_of, monkeypatch, named
):
    acknowledge, losses = ExchangeConsumer._acknowledge, [1]

    async def hang_up(self, held, *, multiple):
        if losses:
            losses.pop()
            await self._consumer.close()
            raise ServiceUnavailable("hung up")
        await acknowledge(self, held, multiple=multiple)

    monkeypatch.setattr(ExchangeConsumer, "_acknowledge", hang_up)
    async with shop_of(early) as shop:
        await shop.consume()
        await (shop.publish if named else shop.publish_without_id)(ping(1, "acme"))
        await shop.publish(ping(2))
        await stored(early, 1)
        assert await waiting(shop) == 2
        await upgrade(early.settings.database_url, finish=True)
        await shop.publish(ping(3, "acme"))
        assert await stored(early, 3) == [(2, ""), (1, "acme"), (3, "acme")]
        if not named:
            assert "may be that event" in (await shop.set_aside()).headers["tidings-reason"]
