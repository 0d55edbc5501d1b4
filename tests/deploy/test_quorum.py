import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.pipeline import running
from tests.support.wait import eventually
from tidings.dev.rabbitmq import Epmd, RabbitMQ

pytestmark = pytest.mark.timeout(400)
NAMES = ("one", "two", "three")
QUEUE = "tidings.webhook.normal"


@pytest.fixture
def nodes(tmp_path):
    peers = {
        f"cluster_formation.classic_config.nodes.{number}": f"{name}@localhost"
        for number, name in enumerate(NAMES, 1)
    }
    with ExitStack() as stack:
        epmd = stack.enter_context(Epmd(tmp_path / "epmd"))
        nodes = [RabbitMQ(tmp_path / name, peers, name=name, epmd=epmd) for name in NAMES]
        for node in nodes:
            stack.callback(node.kill)
        # They wait for each other while they form the cluster.
        with ThreadPoolExecutor(len(nodes)) as pool:
            list(pool.map(RabbitMQ.start, nodes))
        yield nodes


async def queue_on(node):
    columns = ("name", "type", "leader", "members")
    listed = await asyncio.to_thread(node.ctl, "list_queues", "--formatter=json", *columns)
    return next(each for each in json.loads(listed) if each["name"] == QUEUE)


async def test_nothing_is_lost_or_repeated_when_the_leading_node_is_killed(nodes, migrated_url):
    urls = ",".join(node.url for node in nodes)
    async with running(migrated_url, urls, queue_type="quorum", lease=10) as pipeline:
        ids = [await pipeline.emit()]
        await pipeline.hooks.wait_for(1, timeout=60)
        queue = await queue_on(nodes[1])
        # The first node also holds every connection.
        assert (queue["type"], queue["leader"]) == ("quorum", nodes[0].node)
        assert len(queue["members"]) == 3

        async def load():
            for _ in range(50):
                ids.extend(await pipeline.emit_all([{"type": "ping", "to": "ada"}] * 20))
                await asyncio.sleep(0.1)

        loading = asyncio.create_task(load())
        await pipeline.hooks.wait_for(200, timeout=60)
        await asyncio.to_thread(nodes[0].kill)
        assert len(pipeline.hooks.received) < 1001
        await loading

        async def drained():
            return not await pipeline.sql("SELECT 1 FROM timers WHERE lane NOT LIKE 'chore.%'")

        await eventually(drained, timeout=120)
        assert sorted(each.payload["event_id"] for each in pipeline.hooks.received) == sorted(ids)
        assert len(await pipeline.deliveries(status="delivered")) == 1001
