"""Every way in which things go wrong. A fault returns once it has been put right."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from random import Random

import asyncpg

from chaos import trials
from chaos.cluster import LEASE, Cluster, Node, finish, start_all
from chaos.proxy import Proxy
from chaos.workload import Workload
from tidings.cli.process import Role
from tidings.dev.postgres import Postgres
from tidings.dev.rabbitmq import RabbitMQ
from tidings.testing.standin import Fault as Misbehaviour

_TOGETHER = (1, 2, 3, 4, 5, 5)


@dataclass(frozen=True, slots=True)
class Fault:
    name: str
    # What it takes hold of. Faults that overlap have none of these in common.
    holds: frozenset[str]
    strike: Callable[[Random], Awaitable[None]]


def _catalogue(cluster: Cluster, workload: Workload) -> list[Fault]:
    faults = []

    def add(name: str, strike: Callable[[Random], Awaitable[None]], *holds: str) -> None:
        faults.append(Fault(name, frozenset(holds), strike))

    for role in Role:
        add(f"kill -9 {role}", partial(_kill, cluster.of(role)), role)
        add(f"freeze {role}", partial(_freeze, cluster.of(role)), role)
    add("rolling restart", partial(_roll, cluster), *Role)
    assert isinstance(cluster.postgres, Postgres)
    add("PostgreSQL crashes", partial(_crash, cluster.postgres), "postgres")
    add("PostgreSQL refuses writes", partial(_refuse_writes, cluster.postgres), "postgres")
    if rabbitmq := cluster.rabbitmq:
        add("RabbitMQ restarts", partial(_restart, rabbitmq), "rabbitmq")
        add("RabbitMQ is wiped", lambda _: finish(rabbitmq.wipe), "rabbitmq")
        add("RabbitMQ memory alarm", partial(_alarm, rabbitmq), "rabbitmq")
    for server in cluster.nodes[0].proxies:
        proxies, wire = [node.proxies[server] for node in cluster.nodes], f"wire to {server}"
        add(f"{server} connections drop", partial(_drop, proxies), wire)
        add(f"{server} is black-holed", partial(_black_hole, proxies), wire)
    for name, how in {
        "providers hang": Misbehaviour.HANG,
        "providers are slow": Misbehaviour.SLOW,
        "providers throttle": Misbehaviour.THROTTLE,
        "providers accept, then drop": Misbehaviour.DROP,
    }.items():
        add(name, partial(_misbehave, workload, how), "providers")
    add("the email API accepts, then answers 500", partial(_stumble, workload), "providers")
    add("config changes", lambda _: workload.apply_config(), "config")
    return faults


def opening(cluster: Cluster, workload: Workload) -> list[list[Fault]]:
    """The episodes that every run begins with."""
    poison = Fault("a flood of poison addresses", frozenset(), partial(trials.poison, workload))
    refusal = partial(trials.refuse_sender, workload)
    outage = partial(trials.long_outage, cluster, workload)
    return [
        [poison],
        [
            Fault("the sender is refused", frozenset({"sender"}), refusal),
            Fault("renames", frozenset({"config"}), partial(trials.rename, workload)),
        ],
        [Fault("a long outage", frozenset({Role.SCHEDULER, Role.WORKER, "config"}), outage)],
    ]


def episodes(cluster: Cluster, workload: Workload, random: Random) -> Iterator[list[Fault]]:
    """Faults alone and together, without end. Each comes up once before any comes up again."""
    faults = _catalogue(cluster, workload)
    deck = random.sample(faults, len(faults))
    # The opening has had its turn. The poison never returns, since only alone can it be timed.
    faults += [fault for episode in opening(cluster, workload)[1:] for fault in episode]
    while True:
        deck = deck or random.sample(faults, len(faults))
        size, episode = random.choice(_TOGETHER), list[Fault]()
        for fault in list(deck):
            if len(episode) < size and not any(fault.holds & each.holds for each in episode):
                episode.append(fault)
                deck.remove(fault)
        yield episode


async def strike(episode: Sequence[Fault], random: Random) -> None:
    async def staggered(fault: Fault, own: Random) -> None:
        await asyncio.sleep(own.uniform(0, 0.5 * (len(episode) - 1)))
        await fault.strike(own)

    async with asyncio.TaskGroup() as tasks:
        for fault in episode:
            tasks.create_task(staggered(fault, Random(random.random())))


def _one_or_both(nodes: Sequence[Node], random: Random) -> list[Node]:
    return random.sample(nodes, random.randint(1, len(nodes)))


async def _kill(nodes: Sequence[Node], random: Random) -> None:
    victims = _one_or_both(nodes, random)
    for node in victims:
        node.kill()
    await start_all(victims)


async def _freeze(nodes: Sequence[Node], random: Random) -> None:
    victims = _one_or_both(nodes, random)
    for node in victims:
        node.signal(signal.SIGSTOP)
    await asyncio.sleep(LEASE + random.uniform(0.5, 1.5))
    for node in victims:
        node.signal(signal.SIGCONT)


async def _roll(cluster: Cluster, _: Random) -> None:
    """One of each role at a time."""
    for half in zip(*map(cluster.of, Role), strict=True):
        await asyncio.gather(*(node.stop() for node in half))
        await start_all(half)


async def _crash(postgres: Postgres, random: Random) -> None:
    await finish(postgres.kill)
    await asyncio.sleep(random.uniform(0, 2))
    await finish(postgres.start)


async def _refuse_writes(postgres: Postgres, random: Random) -> None:
    connection = await asyncpg.connect(postgres.url)
    try:
        for setting, seconds in (("on", random.uniform(2, LEASE + 1)), ("off", 0)):
            await connection.execute(f"ALTER SYSTEM SET default_transaction_read_only = {setting}")
            await connection.execute("SELECT pg_reload_conf()")
            await asyncio.sleep(seconds)
    finally:
        connection.terminate()


async def _restart(rabbitmq: RabbitMQ, _: Random) -> None:
    await finish(rabbitmq.stop)
    await finish(rabbitmq.start)


async def _alarm(rabbitmq: RabbitMQ, random: Random) -> None:
    await finish(partial(rabbitmq.ctl, "set_vm_memory_high_watermark", "0"))
    await asyncio.sleep(random.uniform(2, LEASE))
    await finish(partial(rabbitmq.ctl, "set_vm_memory_high_watermark", "0.6"))


async def _drop(proxies: Sequence[Proxy], random: Random) -> None:
    for _ in range(12):
        await asyncio.sleep(random.uniform(0.05, 0.4))
        for proxy in random.sample(proxies, random.randint(1, len(proxies))):
            proxy.drop()


async def _black_hole(proxies: Sequence[Proxy], random: Random) -> None:
    with ExitStack() as holes:
        for proxy in random.sample(proxies, random.choice((len(proxies) // 2, len(proxies)))):
            holes.enter_context(proxy.black_hole())
        await asyncio.sleep(random.uniform(2, LEASE + 1))


async def _misbehave(workload: Workload, how: Misbehaviour, random: Random) -> None:
    for each in workload.providers.stand_ins:
        each.fail(how, seconds=1)
    await asyncio.sleep(random.uniform(2, LEASE))
    for each in workload.providers.stand_ins:
        each.recover()


async def _stumble(workload: Workload, random: Random) -> None:
    workload.providers.email.stumbles = True
    await asyncio.sleep(random.uniform(2, LEASE))
    workload.providers.email.stumbles = False
