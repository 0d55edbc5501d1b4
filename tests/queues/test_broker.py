"""RabbitMQ holds only tickets: losing or repeating them changes nothing."""

from uuid import uuid4

import aio_pika
import pytest

from tests.support.pipeline import running
from tests.support.wait import eventually
from tidings.dev.server import free_port
from tidings.model.errors import Invalid, ServiceUnavailable
from tidings.queues.broker import Broker, unpack
from tidings.scheduler.timers import Ticket

QUEUE = "tidings.webhook.normal"


@pytest.fixture
async def no_worker(migrated_url, amqp_url):
    async with running(migrated_url, amqp_url, roles=["api", "scheduler"]) as pipeline:
        yield pipeline


@pytest.fixture
async def channel(amqp_url):
    async with await aio_pika.connect(amqp_url) as connection:
        yield await connection.channel()


async def declare(channel):
    return await channel.declare_queue(QUEUE, durable=True, arguments={"x-queue-type": "classic"})


async def depth(channel):
    return (await (await declare(channel)).declare()).message_count


async def test_a_redelivered_message_sends_nothing_twice(no_worker, channel):
    queue = await declare(channel)
    await no_worker.emit(to="ada")
    message = await eventually(lambda: queue.get(no_ack=True, fail=False))
    assert message.delivery_mode == aio_pika.DeliveryMode.PERSISTENT
    assert len(unpack(message.body)) == 1
    await no_worker.emit(to="bo")
    for _ in range(2):
        await no_worker.process(["worker"])

    async def repeat():
        for body in (message.body, b"not a ticket", message.body * 2, message.body):
            await channel.default_exchange.publish(aio_pika.Message(body), QUEUE)

    await repeat()
    await no_worker.wait_for(2, status="delivered")
    await repeat()
    await no_worker.finished(await no_worker.emit(to="cy"))
    assert sorted(each.payload["recipient"] for each in no_worker.hooks.received) == [
        "ada",
        "bo",
        "cy",
    ]


async def test_wiping_the_queues_loses_nothing_and_consumers_come_back(no_worker, channel):
    await no_worker.emit(to=[f"u{n}" for n in range(30)])
    await eventually(lambda: depth(channel))
    await channel.queue_delete(QUEUE)
    await no_worker.process(["worker"])
    await no_worker.wait_for(30, status="delivered")

    await channel.queue_delete(QUEUE)
    await no_worker.finished(await no_worker.emit())
    assert len(no_worker.hooks.received) == 31


async def test_the_broker_holds_a_short_queue_however_much_is_due(no_worker, channel):
    for _ in range(2):
        await no_worker.emit(to=[f"u{n}" for n in range(1000)])

    async def full():
        planned = await no_worker.sql("SELECT count(*) FROM deliveries") == [(2000,)]
        return planned and await depth(channel) >= 2

    await eventually(full)
    # Nothing has been taken lately, so it holds only a few messages of one ticket each.
    assert await depth(channel) <= 4
    assert len(unpack((await (await declare(channel)).get(no_ack=True)).body)) == 1


@pytest.mark.parametrize(("lately", "sizes"), [(36, [6, 6]), (400, [12])])
async def test_a_few_tickets_are_shared_among_workers_unless_the_lane_is_busy(
    no_worker, lately, sizes
):
    await no_worker.emit()
    dispatcher = await eventually(lambda: no_worker.runtime.shortcuts.get("webhook.normal"))
    dispatcher._consumers = 2
    dispatcher._recent.add(lately, of_tenants=False)
    bodies = dispatcher._messages([Ticket(uuid4(), 1) for _ in range(12)])
    assert [len(unpack(body)) for body in bodies] == sizes


async def test_an_unreachable_broker_is_one_line_without_the_password():
    port = free_port()
    with pytest.raises(
        ServiceUnavailable, match=f"^Cannot use RabbitMQ at 127.0.0.1:{port}"
    ) as seen:
        await Broker(f"amqp://user:hunter2@127.0.0.1:{port}/").connect()
    assert "hunter2" not in str(seen.value)
    assert "\n" not in str(seen.value)


async def test_a_wrong_virtual_host_is_named(amqp_url):
    with pytest.raises(ServiceUnavailable, match="the virtual host does not exist"):
        await Broker(f"{amqp_url}absent").connect()


@pytest.mark.parametrize("url", ["localhost:5672", "http://localhost", "amqp://u:p/w@localhost"])
def test_a_malformed_url_names_its_variable(url):
    with pytest.raises(Invalid, match="TIDINGS_AMQP_URL"):
        Broker(url)


async def was_claimed(pipeline, channel, **event):
    """Whether its timer was written again after the transaction that made its delivery."""
    queue = await declare(channel)
    await pipeline.emit(**event)
    message = await eventually(lambda: queue.get(no_ack=True, fail=False))
    [ticket] = unpack(message.body)
    [(claimed, fence)] = await pipeline.sql(
        """SELECT NOT t.xmin = d.xmin, fence FROM timers t JOIN deliveries d USING (id)
        WHERE id = :id""",
        id=ticket.id,
    )
    assert fence == ticket.fence
    return claimed


async def test_work_that_nothing_waits_ahead_of_is_stored_already_leased(
    migrated_url, amqp_url, channel
):
    async with running(migrated_url, amqp_url, ["api", "scheduler"], lease=60) as pipeline:
        await pipeline.call("PUT", "/v1/tenants/slow", {"rates": {"webhook": "100/s"}})
        # The first opens the lane.
        assert await was_claimed(pipeline, channel)
        assert not await was_claimed(pipeline, channel, tenant="acme")
        assert await was_claimed(pipeline, channel, tenant="slow")


async def test_a_ticket_lost_between_commit_and_publish_only_delays_its_work(
    no_worker, monkeypatch
):
    await no_worker.process(["worker"])
    await no_worker.finished(await no_worker.emit())
    lost = []
    monkeypatch.setattr(no_worker.runtime.shortcuts["webhook.normal"], "hand", lost.extend)
    id = await no_worker.emit()
    assert (await no_worker.delivery(event_id=id, status="delivered"))["attempts"] == 1
    assert len(lost) == 1
