import aio_pika
import asyncpg
import pytest


@pytest.mark.parametrize("turn", range(2))
async def test_each_test_starts_with_an_empty_database(database_url, turn):
    connection = await asyncpg.connect(database_url)
    assert await connection.fetchval("SELECT to_regclass('litter')") is None
    await connection.execute("CREATE TABLE litter ()")
    await connection.close()


@pytest.mark.parametrize("turn", range(2))
async def test_each_test_starts_with_empty_queues(amqp_url, turn):
    async with await aio_pika.connect(amqp_url) as connection:
        channel = await connection.channel()
        queue = await channel.declare_queue("litter", durable=True)
        assert queue.declaration_result.message_count == 0
        await channel.default_exchange.publish(aio_pika.Message(b"x"), "litter")
