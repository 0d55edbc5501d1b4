"""Fair shares, what idle tenants cost, and throughput with and without tenants, in both modes."""

import asyncio
import sys
import time
from base64 import b64encode
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from functools import partial
from itertools import cycle
from statistics import median

from benchmarks.deployment import deployed
from benchmarks.order import PEOPLE, SIGNING_KEY, order
from benchmarks.rig import main, until
from tests.upgrade.previous import release

EVERYBODY = [f"u{n}" for n in range(PEOPLE)]
SLOW = {"providers": {"hooks": {"rate": "20/s"}}}
# A lane and then an adapter are each dropped after being idle for a while.
_DROPPED = 35


def order_of(tenant, **data):
    return order(**data) | {"tenant": tenant}


async def fill(tidings, tenant, size, **data):
    """Leave that many deliveries due, behind the tenant's pause."""
    await tidings.call("POST", f"/v1/tenants/{tenant}/pause")
    events = [order_of(tenant, **data) | {"to": EVERYBODY} for _ in range(size // PEOPLE)]
    await tidings.emit(events, batch=20)

    async def planned():
        made = "SELECT count(*) FROM deliveries WHERE tenant = $1 AND tenant <> ''"
        return await tidings.sql.fetchval(made, tenant) == size

    await until(planned, pause=1)


async def due_deliveries(tidings, size):
    await fill(tidings, "big", size)
    await tidings.call("POST", "/v1/tenants/big/resume")


async def unplanned_events(tidings, size):
    due = time.time() + 3 + size / 5000
    at = {"send_at": datetime.fromtimestamp(due, UTC)}
    await tidings.emit([order_of("big") | at for _ in range(size)])
    assert time.time() < due, "emitting took too long"
    await asyncio.sleep(due - time.time())


async def behind(deploy, rig, options):
    for backlog in due_deliveries, unplanned_events:
        for config, per_second, most in ({}, 20, 1000), (SLOW, 5, 3000):
            async with deploy(**config) as tidings:
                await backlog(tidings, options.size)
                count = await tidings.trickle(per_second, 10, partial(order_of, "small"))
                left = options.size + count - (await rig.sink("count"))["count"]
                assert left > count, "the backlog had gone; raise --size"

                async def timed(count=count):
                    timings = (await rig.sink("timings"))["lateness"].get("all", {})
                    return timings.get("count") == count and timings

                late = await until(timed, pause=0.5)
            what = backlog.__name__.replace("_", " ") + (", at 20/s" if config else "")
            said = f"p50 {late['p50']:.0f} ms, p99 {late['p99']:.0f} ms"
            yield late["p99"] < most, f"behind {options.size:,} {what}: {said}"


async def weights(deploy, rig, options):
    given = {"one": 1, "three": 3}
    async with deploy(delay_ms=50, concurrency=32) as tidings:
        for name, weight in given.items():
            await tidings.call("PUT", f"/v1/tenants/{name}", {"weight": weight})
            await fill(tidings, name, 20_000, due=0, group=name)
        for name in given:
            await tidings.call("POST", f"/v1/tenants/{name}/resume")
        counts = []
        for seconds in (2, 10):
            await asyncio.sleep(seconds)
            counts.append((await rig.sink("timings"))["lateness"])
    one, three = (counts[1][name]["count"] - counts[0][name]["count"] for name in given)
    yield (
        abs(three / one / 3 - 1) < 0.1,
        f"weights 1 and 3: {one:,} and {three:,}, {three / one:.2f}",
    )


async def idle(deploy, rig, options):
    tenants = [f"t{n}" for n in range(options.tenants)]
    owners = tenants[: len(tenants) // 10]
    own = {"type": "webhook", "per_tenant": ["url", "secret"], "allow_networks": ["127.0.0.1"]}
    credential = {"url": f"{rig.sink_url}/0", "secret": "whsec_" + b64encode(SIGNING_KEY).decode()}
    channels = {"webhook": {"providers": ["own", "hooks"]}}
    async with deploy(providers={"own": own}, channels=channels) as tidings:
        for name in tenants:
            await tidings.call("PUT", f"/v1/tenants/{name}", {"name": name, "weight": 2})
        for name in owners:
            await tidings.call("PUT", f"/v1/tenants/{name}/providers/own", credential)
        # Each sends one message now, and leaves an event and a delivery waiting until tomorrow.
        tomorrow = datetime.fromtimestamp(time.time() + 86_400, UTC)
        await tidings.call("PATCH", "/v1/recipients/away/preferences", {"paused_until": tomorrow})
        kinds = {}, {"send_at": tomorrow}, {"to": "away"}
        await tidings.emit([order_of(name) | kind for kind in kinds for name in tenants])
        await rig.arrived(len(tenants))
        await asyncio.sleep(_DROPPED)
        used = "SELECT count(*) FROM deliveries WHERE provider = 'own'"
        pending = "SELECT count(DISTINCT tenant) FROM timers WHERE tenant <> ''"
        found = [await tidings.sql.fetchval(each) for each in (used, pending)]
        assert found == [len(owners), len(tenants)], found
        meter = tidings.meter()
        await asyncio.sleep(20)
        cpu, memory = {name: n / 20 for name, n in meter.seconds().items()}, tidings.memory()
    ours = sum(cpu[role] for role in memory)
    said = f"{len(tenants):,} idle tenants, {len(owners):,} with credentials"
    yield ours < 0.03, f"{said}: {ours:.1%} of a core, and PostgreSQL {cpu['postgres']:.1%}"
    yield max(memory.values()) < 200, f"peak memory in MB: {memory}"


async def throughput(deploy, rig, options):
    names = cycle(f"t{n}" for n in range(1000))
    async with AsyncExitStack() as stack:
        # Installations must not share their queues.
        old = await stack.enter_async_context(deploy(release=release.install(), vhost="old"))
        plain = await stack.enter_async_context(deploy(vhost="plain"))
        new = await stack.enter_async_context(deploy())
        for _ in range(1000):
            await new.call("PUT", f"/v1/tenants/{next(names)}", {"name": "A customer"})
        loads = {
            "the release": partial(old.deliver, make=order),
            "no tenants": partial(plain.deliver, make=order),
            "one tenant": partial(new.deliver, make=partial(order_of, "t0")),
            "1,000 tenants": partial(new.deliver, make=lambda: order_of(next(names))),
        }
        rates = {name: [] for name in loads}
        for deliver in loads.values():
            await deliver(3000)
        for round in range(options.rounds):
            for name in list(loads)[:: -1 if round % 2 else 1]:
                rates[name].append(options.events / (await loads[name](options.events))[0])
    for name, base, least in (
        ("1,000 tenants", "one tenant", 0.85),
        ("no tenants", "the release", 0.95),
    ):
        ratios = sorted(a / b for a, b in zip(rates[name], rates[base], strict=True))
        said = f"{name} {median(rates[name]):,.0f} a second, {base} {median(rates[base]):,.0f}"
        yield (
            median(ratios) >= least,
            f"{said}: {median(ratios):.2f} ({ratios[0]:.2f}–{ratios[-1]:.2f})",
        )


PARTS = {each.__name__: each for each in (behind, weights, idle, throughput)}


async def benchmark(rig, options):
    passed = True
    for mode in options.modes.split(","):

        def deploy(vhost=None, mode=mode, **config):
            url = "" if mode == "postgres" else rig.vhost(vhost) if vhost else rig.rabbitmq.url
            return deployed(rig, environ={"TIDINGS_AMQP_URL": url}, **config)

        for name in options.only.split(","):
            async for met, said in PARTS[name](deploy, rig, options):
                print(f"{'ok  ' if met else 'MISS'} {mode}: {said}", flush=True)
                passed &= met
    sys.exit(not passed)


if __name__ == "__main__":
    main(
        benchmark,
        modes="broker,postgres",
        only=",".join(PARTS),
        size=100_000,
        tenants=10_000,
        events=15_000,
        rounds=5,
    )
