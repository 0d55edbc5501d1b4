"""`python -m chaos`: one run, from an empty folder to a verdict. Exits with 1 on a breach."""

import argparse
import asyncio
import gc
import secrets
import shutil
import signal
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path
from random import Random

import uvloop

from chaos import checker, failovers, faults, figures, report, trials
from chaos.client import Client, Refused
from chaos.cluster import LEASE, Cluster
from chaos.consent import FICKLE
from chaos.continuity import Continuity
from chaos.events import SUBSCRIBERS
from chaos.patroni import Patroni
from chaos.providers import Providers
from chaos.receipts import Reporter
from chaos.recovery import PATIENCE, Recovery, Watch
from chaos.workload import Workload
from tidings.cli.process import Role

# An event reads as cancelled before its deliveries do.
_UNFINISHED = (
    ("/v1/events", "scheduled"),
    ("/v1/events", "running"),
    ("/v1/deliveries", "scheduled,queued,sending"),
)


async def run(folder: Path, given: argparse.Namespace) -> bool:
    seed = given.seed
    async with AsyncExitStack() as stack:
        providers = Providers()
        await providers.start(stack)
        cluster = Cluster(folder, given.mode, given.processes)
        await cluster.start(stack)
        apis = [node.url for node in cluster.of(Role.API)]
        client = await stack.enter_async_context(Client(apis, cluster.key))
        patroni = cluster.postgres if isinstance(cluster.postgres, Patroni) else None
        seconds = (
            given.failovers * failovers.SHORTEST if patroni else given.duration + trials.OUTAGE
        )
        workload = Workload(client, providers, seed, given.rate, int(seconds))
        continuity = Continuity(client, workload)
        await workload.prepare()
        evidence = workload.evidence
        reporter = Reporter(client, providers, evidence)
        async with asyncio.TaskGroup() as tasks:
            receipts = tasks.create_task(reporter.run())
            emitting = tasks.create_task(workload.run())
            if patroni:
                following = tasks.create_task(continuity.follow())
                recoveries = await failovers.torment(
                    patroni, workload, continuity, Random(seed), given.failovers, given.events
                )
                continuity.stop()
                await following
            else:
                recoveries = await _torment(cluster, workload, Random(seed), given.duration)
            workload.stop()
            await emitting
            await _settle(client, reporter)
            receipts.cancel()
        if patroni:
            await continuity.read_all()
        evidence.hear_providers(providers)
        await figures.read(client, evidence)
        await evidence.hear_api(client, seed)
        await figures.read_again(client, evidence)
        await evidence.hear_consents(client, [*FICKLE, *SUBSCRIBERS])
        await figures.read_after_erasing(client, evidence)
        mishaps = [mishap for node in cluster.nodes for mishap in node.mishaps]
        mishaps += [
            f"{n.name} is not ready" for n in cluster.nodes if not await n.answers("/readyz")
        ]
    verdict = checker.judge(evidence, recoveries, mishaps)
    print(f"\n{report.summary(evidence, recoveries, verdict)}\n")
    return verdict.passed


async def _torment(
    cluster: Cluster, workload: Workload, random: Random, duration: int
) -> list[Recovery]:
    watch, recoveries = Watch(workload), []

    async def endure(episode: list[faults.Fault]) -> None:
        await faults.strike(episode, random)
        names = tuple(fault.name for fault in episode)
        recoveries.append(await watch.recovery(names, time.time(), LEASE))
        print(report.episode(recoveries[-1]), flush=True)

    print(report.HEADING, flush=True)
    await asyncio.sleep(1)
    for episode in faults.opening(cluster, workload):
        await endure(episode)
    until = time.monotonic() + duration
    episodes = faults.episodes(cluster, workload, random)
    while time.monotonic() < until:
        await endure(next(episodes))
    return recoveries


async def _settle(client: Client, reporter: Reporter) -> None:
    """Wait for the work to end. Whatever has not by then, the checker counts as lost."""
    until, quiet = time.monotonic() + 2 * PATIENCE, 0
    while quiet < 3 and time.monotonic() < until:
        await asyncio.sleep(0.5)
        quiet = quiet + 1 if await reporter.at_rest() else 0
        for path, status in _UNFINISHED:
            if (await client.call("GET", path, status=status, limit=1))["items"]:
                quiet = 0


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def main() -> int:
    parser = argparse.ArgumentParser("python -m chaos", description="See docs/crash-test.md.")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--mode", choices=["broker", "postgres", "failover"], default="broker")
    parser.add_argument("--duration", type=int, default=250, help="seconds of random faults")
    parser.add_argument("--rate", type=int, default=300, help="events a second, at most")
    parser.add_argument("--processes", type=int, choices=range(1, 5), default=1, help="of a node")
    parser.add_argument("--failovers", type=int, default=6, help="at least, in that mode")
    parser.add_argument("--events", type=int, default=0, help="at least, in that mode")
    given = parser.parse_args()
    if given.failovers < 1:
        parser.error("use 1 or more for --failovers")
    unused = ("duration",) if given.mode == "failover" else ("failovers", "events")
    if not (10 <= given.duration <= 3600 and 10 <= given.rate <= 5000):
        parser.error("use 10 to 3600 for --duration, and 10 to 5000 for --rate")
    again = " ".join(
        f"{name.upper()}={value}" for name, value in vars(given).items() if name not in unused
    )
    print(f"make chaos {again}\n", flush=True)
    # A pause to collect the growing evidence would be a fault that no seed repeats.
    gc.set_threshold(10_000, 10, 10**6)
    folder, passed = Path(tempfile.mkdtemp(prefix="tidings-chaos-")), False

    async def interruptibly() -> bool:
        task = asyncio.ensure_future(run(folder, given))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        try:
            return await task
        except* Refused as refusals:
            print(f"\nThe API refused: {_first(refusals)}\n")
        return False

    try:
        passed = uvloop.run(interruptibly())
    except asyncio.CancelledError:
        shutil.rmtree(folder)
        return 130
    finally:
        for server in ("postgres", "rabbitmq"):
            shutil.rmtree(folder / server, ignore_errors=True)
        if passed:
            shutil.rmtree(folder)
        elif folder.exists():
            print(f"The processes' logs are in {folder / 'logs'}")
    print(f"{'Every guarantee held' if passed else 'FAILED'}. To repeat: make chaos {again}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
