import asyncio
import json
import random
import signal
import subprocess
import sys
from contextlib import suppress

import httpx
import psutil
import pytest
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client.parser import text_string_to_metric_families

from tests.support.wait import eventually
from tidings.telemetry.merging import merged

TWO = ["--processes", "2"]


def test_merged_counts_are_those_of_one_process_that_did_all_the_work():
    chance, registries = random.Random(1), [CollectorRegistry() for _ in range(4)]
    *parts, whole = [
        (Counter("c", "", ["l"], registry=each), Histogram("h", "", ["l"], registry=each))
        for each in registries
    ]
    for _ in range(30):
        label, value = chance.choice("abcdefgh"), chance.randrange(40) / 4
        for counter, histogram in (chance.choice(parts), whole):
            counter.labels(label).inc(value)
            histogram.labels(label).observe(value)
    for number, each in enumerate(registries[:3], start=1):
        Gauge("g", "", registry=each).set(number * 10)

    def values(metrics):
        samples = (s for each in metrics for s in each.samples if "_created" not in s.name)
        return {(s.name, *s.labels.items()): s.value for s in samples}

    each = [m for n, r in enumerate(registries[:3], start=1) for m in merged(r.collect(), n)]
    gauges = {("g", ("process", str(number))): number * 10 for number in (1, 2, 3)}
    assert values(merged(each)) == values(registries[3].collect()) | gauges


async def get(url):
    """On a new connection, which any of the processes may take."""
    async with httpx.AsyncClient(verify=False, timeout=30) as http:
        return await http.get(url)


async def ready(url):
    return (await get(f"{url}/readyz")).is_success


async def samples(url):
    families = text_string_to_metric_families((await get(f"{url}/metrics")).text)
    return [sample for each in families for sample in each.samples]


async def has_counted(url, sends):
    found = {(s.name, *s.labels.values()): s.value for s in await samples(url)}
    calls = [v for (name, *_), v in found.items() if name == "tidings_provider_call_seconds_count"]
    return found.get(("tidings_events_total", "accepted")) == sum(calls) == sends


def gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


async def test_processes_answer_for_each_other_and_one_that_dies_is_replaced(cluster):
    [server] = await cluster.start("api,scheduler,worker", options=TWO)
    url, parent = server.url, psutil.Process(server.process.pid)
    await eventually(lambda: ready(url), timeout=60)
    first, second = parent.children()
    cluster.http.headers["Connection"] = "close"
    await cluster.apply()

    # While one is frozen, the other takes every request.
    first.suspend()
    try:
        await cluster.emit()
        health, readiness = await asyncio.gather(get(f"{url}/healthz"), get(f"{url}/readyz"))
    finally:
        first.resume()
    for answer in (health, readiness):
        assert answer.status_code == 503
        assert "It does not answer." in answer.json()["troubles"].values()
    await cluster.wait_for(1, status="delivered")
    second.suspend()
    try:
        await cluster.emit()
    finally:
        second.resume()
    await cluster.wait_for(2, status="delivered")
    await eventually(lambda: has_counted(url, 2))

    first.kill()
    await eventually(lambda: not first.is_running())
    assert await has_counted(url, 2)
    await eventually(lambda: ready(url), timeout=60)
    await cluster.finished(await cluster.emit())
    await eventually(lambda: has_counted(url, 3))
    versions = [s for s in await samples(url) if s.name == "tidings_config_version"]
    assert {s.labels["process"]: s.value for s in versions} == {"1": 1, "2": 1}

    children = parent.children()
    assert len(children) == 2
    children[0].suspend()
    assert await server.stop() == 0
    assert all(map(gone, children))
    assert server.log.read_text().count('"stopping"') == 2


@pytest.mark.slow
async def test_processes_share_a_chosen_port_and_end_with_a_killed_parent(cluster):
    command = ["-m", "tidings", "serve", "--role", "worker", "--port", "0", *TWO]
    parent = await asyncio.create_subprocess_exec(
        sys.executable, *command, env=cluster.environ, stderr=subprocess.PIPE
    )
    try:
        ports = []
        while len(ports) < 2:
            if (line := json.loads(await parent.stderr.readline()))["event"] == "serving":
                ports.append(line["port"])
        assert ports[0] == ports[1]
        await eventually(lambda: ready(f"http://127.0.0.1:{ports[0]}"))
    finally:
        parent.send_signal(signal.SIGKILL)
    # The pipe ends once no process is left to write to it.
    assert (await parent.communicate())[1].count(b'"stopping"') == 2


@pytest.mark.slow
async def test_a_process_that_cannot_start_ends_the_command_with_its_error(cluster):
    command = [sys.executable, "-m", "tidings", "serve", "--role", "worker", "--port", "0", *TWO]
    environ = cluster.environ | {"TIDINGS_SECRET_KEY": ""}
    done = subprocess.run(command, env=environ, capture_output=True, text=True)
    [error] = [line for line in done.stderr.splitlines() if not line.startswith("{")]
    assert done.returncode == 1
    assert error.startswith("error: TIDINGS_SECRET_KEY")


STOPPED_AT_ONCE = """
import os, signal, socket, time
from tidings.cli.forking import Parent

# On one core, the parent passes the signal on before the new process has had a turn.
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGTERM))
for _ in range(20):
    Parent(1, socket.socket(), lambda *_: (time.sleep(5), os._exit(3))).run()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It steers Linux's scheduler.")
def test_a_stop_reaches_a_process_that_was_only_just_forked():
    done = subprocess.run([sys.executable, "-c", STOPPED_AT_ONCE], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
