import asyncio

from tests.cli.test_doctor import said
from tests.deploy.test_pgbouncer import pooled_url  # noqa: F401
from tidings.dev.rabbitmq import RabbitMQ


async def test_it_sees_a_pooler_and_an_alarm(pooled_url, tmp_path):  # noqa: F811
    with RabbitMQ(tmp_path / "rabbitmq") as rabbitmq:
        await asyncio.to_thread(rabbitmq.ctl, "set_vm_memory_high_watermark", "0")
        lines = await said(database_url=pooled_url, amqp_url=rabbitmq.url)
        # A graceful stop would wait for the blocked connection.
        rabbitmq.kill()
    assert "polls in place of LISTEN" in lines["postgresql"]
    assert "memory or disk alarm" in lines["rabbitmq"]
