"""Real processes, killed and stopped under load."""

import asyncio
from collections import Counter

import httpx

from tests.support.wait import eventually


async def test_killing_each_role_under_load_loses_nothing_and_hides_no_repeat(cluster):
    servers = await cluster.start("api", "scheduler", "worker")
    await cluster.apply(providers={"hooks": {"timeout": "1s"}})
    hooks, accepted, loading = cluster.hooks, [], True
    hooks.fail("slow", seconds=0.05)

    async def load():
        while loading:
            ids = [f"e{len(accepted) + n}" for n in range(10)]
            events = [{"id": id, "type": "ping", "to": "ada"} for id in ids]
            try:
                await cluster.call("POST", "/v1/events/batch", {"events": events})
                accepted.extend(ids)
            except httpx.TransportError:
                pass
            await asyncio.sleep(0.05)

    emitter = asyncio.create_task(load())
    for server in servers:
        await hooks.wait_for(len(hooks.received) + 30, timeout=30)
        server.kill()
        await server.start()
    loading = False
    await emitter

    await eventually(lambda: {r.payload["event_id"] for r in hooks.received} >= set(accepted), 60)
    assert len(await cluster.wait_for(len(accepted), status="delivered")) == len(accepted)
    for id, times in Counter(each.delivery_id for each in hooks.received).items():
        if times > 1:
            history = (await cluster.call("GET", f"/v1/deliveries/{id}"))["history"]
            assert [line["status"] for line in history].count("unknown") >= times - 1


async def test_sigterm_finishes_the_calls_in_flight_and_takes_no_more(cluster):
    _, worker = await cluster.start("api,scheduler", "worker")
    await cluster.apply(providers={"hooks": {"concurrency": 3}})
    cluster.hooks.fail("slow", seconds=1.5)
    await cluster.emit(to=[f"u{n}" for n in range(20)])
    await cluster.hooks.wait_for(3, timeout=30)

    assert await worker.stop() == 0
    sent = len(cluster.hooks.received)
    statuses = Counter(each["status"] for each in await cluster.deliveries())
    assert statuses == {"delivered": sent, "queued": 20 - sent}
    assert sent < 20
