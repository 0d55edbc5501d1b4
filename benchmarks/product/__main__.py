"""The job that users really run, against the plain webhook job.

Email, SMS, push and inbox across 100 tenants, with stored preferences, dedupe, caps, digests,
cancels, receipts and figures. The target: at most twice the plain job's CPU for each delivery that
goes out, and no more at ten times the events. The two jobs take turns, so both meet the same noise.
"""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager
from functools import partial
from statistics import mean, median

from benchmarks.deployment import deployed
from benchmarks.product import job, stand_ins
from benchmarks.rig import main, until
from tidings.dev.server import free_port
from tidings.model.delivery import Priority

TARGET = 2.0
_BY = ("tenant", "rule", "channel")
# What is in other lanes waits for retention, for a look-up or for the next chore.
_WORK = ("plan", "start", "run", "digest", "sweep", "email", "sms", "push", "inbox", "receipt")
_LANES = ["email.bulk.relay", *(f"{work}.{priority}" for work in _WORK for priority in Priority)]
_BUSY = """
    SELECT 1 FROM unnest($1::text[]) AS given(lane),
    LATERAL (SELECT FROM timers WHERE lane = given.lane ORDER BY due_at LIMIT 1) AS first LIMIT 1"""


class Tracker:
    def __init__(self, tidings, stand_ins_url):
        self.tidings, self._stand_ins_url = tidings, stand_ins_url
        self._people, self._figures = 0, Counter()

    async def play(self, size):
        """The deliveries that `size` events sent, and CPU for each in µs."""
        tidings, first = self.tidings, self._people
        self._people += max(size // job.EVENTS_EACH, 1)
        people = range(first, self._people)
        for start in range(0, len(people), 1000):
            profiles = [job.person(n) for n in people[start : start + 1000]]
            await tidings.call("POST", "/v1/recipients/batch", {"recipients": profiles})
        events, (figures, calls) = job.events(people), job.expected(people)
        sent = Counter()
        for (_, rule, _, measure), count in figures.items():
            sent[rule] += count * (measure == "sent")

        async def done():
            # A call may leave a receipt owed, and a receipt leaves a timer.
            busy = partial(tidings.sql.fetchval, _BUSY, _LANES)
            return not (await busy() or await self._ask("owed") or await busy())

        meter = tidings.meter()
        # On one connection, so that no cancel overtakes what it cancels.
        await tidings.emit(events, connections=1)
        await until(done, pause=0.2)
        cpu = meter.microseconds_each(sent.total())

        self._figures += figures
        _compare("figures", await self._stats(), self._figures)
        _compare("calls", Counter(await self._ask("reset")), calls)
        await tidings.rig.arrived(sent["tip"], timeout=5)
        if waiting := (await tidings.call("GET", "/v1/runs"))["items"]:
            raise AssertionError(f"runs are still waiting, such as {waiting[0]}")
        return sent.total(), cpu

    async def _ask(self, what):
        async with self.tidings.rig.http.get(f"{self._stand_ins_url}/{what}") as answer:
            return await answer.json(content_type=None)

    async def _stats(self):
        found, cursor = Counter(), ""
        while True:
            page = await self.tidings.call("GET", f"/v1/stats?by={','.join(_BY)}{cursor}")
            for item in page["items"]:
                key = [item.pop(name) for name in _BY]
                measures = item.pop("skipped") | item
                found += {(*key, measure): count for measure, count in measures.items()}
            if not page["next"]:
                return found
            cursor = f"&cursor={page['next']}"


def _compare(what, found, expected):
    if found != expected:
        missing, extra = (expected - found).most_common(5), (found - expected).most_common(5)
        raise AssertionError(f"the {what} are wrong. Missing: {missing}. Too many: {extra}")


@asynccontextmanager
async def tracker(deploy, rig, environ):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    # Receipts are signed for this URL, as behind a proxy, and posted straight to the API.
    environ = environ | {"TIDINGS_PUBLIC_URL": "https://notify.example.com"}
    async with (
        deploy(environ=environ, **job.config(url, rig.smtp_port)) as tidings,
        rig.spawn(["-m", stand_ins.__name__, port, tidings.url]),
    ):
        for id in job.TENANTS:
            await tidings.call("PUT", f"/v1/tenants/{id}", job.tenant(id))
        await until(lambda: rig.answers(f"{url}/owed"), 60)
        yield Tracker(tidings, url)


async def benchmark(rig, options):
    size = options.size
    deploy = partial(deployed, rig, options.roles.split(), processes=options.processes)
    urls = [""] * 2
    if options.broker == "rabbitmq":
        urls = [rig.rabbitmq.url, await asyncio.to_thread(rig.vhost, "product")]
    async with (
        deploy(environ={"TIDINGS_AMQP_URL": urls[0]}) as plain,
        tracker(deploy, rig, {"TIDINGS_AMQP_URL": urls[1]}) as product,
    ):

        async def webhooks():
            _, cpu = await plain.deliver(2 * size)
            return _show(f"{2 * size:,} plain webhooks", cpu)

        await plain.deliver(size // 2)
        await product.play(size // 2)
        ratios, before = [], await webhooks()
        for events in [size] * options.rounds + [10 * size]:
            sent, cpu = await product.play(events)
            cost = _show(f"{sent:,} deliveries of {events:,} events", cpu)
            after = await webhooks()
            ratios.append(cost / mean([before, after]))
            before = after
    small, large = median(ratios[:-1]), ratios[-1]
    print(f"The product job costs {small:.2f} times the plain one; at ten times, {large:.2f}")
    if small > TARGET:
        raise SystemExit(f"That is over {TARGET:g} times")
    if large > small:
        raise SystemExit("It costs more at ten times the events")


def _show(what, cpu):
    print(f"{what}: {sum(cpu.values()):,} µs of CPU for each, {cpu}", flush=True)
    return sum(cpu.values())


if __name__ == "__main__":
    main(
        benchmark, size=4000, rounds=3, roles="api,scheduler,worker", processes=2, broker="rabbitmq"
    )
