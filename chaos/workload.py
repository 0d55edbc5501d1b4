"""The application: a seeded mix of events, with its cancels, opt-outs, erasures and receipts."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from random import Random

from chaos import rules
from chaos.client import Client, Refused
from chaos.cluster import PUBLIC_URL
from chaos.evidence import Emitted, Evidence, Json
from chaos.rules import Kind
from tidings.model.outcomes import ReceiptKind
from tidings.model.times import format_instant
from tidings.testing.standin import HttpStandIn, Received, StandIn

# In thousandths.
_MIX = {
    Kind.IMMEDIATE: 640,
    Kind.DELAYED: 80,
    Kind.WAITING: 30,
    Kind.EXPIRING: 40,
    Kind.DIGESTED: 110,
    Kind.CANCELLED: 24,
    Kind.OPTED_OUT: 4,
    Kind.ERASED: 2,
    Kind.CAPPED: 30,
    Kind.BUDGETED: 15,
    Kind.TEXT: 15,
    Kind.CODE: 10,
}
_EMITTERS, _TICK = 3, 0.2
# After an outage the emitters make up for lost time, but no faster than this.
_HURRY = 1.5
# They rest while this many seconds of events are undelivered, so that the time to catch up shows
# stranded work and not a slow machine.
_LEAD = 8
_MEMBERS = tuple(f"member-{number}" for number in range(300))
_BROADCAST_EVERY = 12
_SCHEDULES = 3


class Workload:
    def __init__(
        self, client: Client, stand_ins: Mapping[str, StandIn], seed: int, rate: int, seconds: int
    ) -> None:
        self.stand_ins = stand_ins
        # The budget runs out well before the end, even if the emitters often rest.
        self.evidence = Evidence(budget=rate * seconds * _MIX[Kind.BUDGETED] // 5000)
        # Accepted immediate events, for whoever waits for them to arrive.
        self.owed: set[str] = set()
        self._client, self._seed, self._rate, self._seconds = client, seed, rate, seconds
        self._sent, self._read, self._arrived = 0, 0, set[str]()
        self._editions, self._probes = count(), count()
        self._stopping = asyncio.Event()
        self._tasks = asyncio.TaskGroup()

    async def apply_config(self) -> None:
        files = rules.config(self.stand_ins, self.evidence.budget, next(self._editions))
        await self._client.call("PUT", "/v1/config", {"files": files})

    async def prepare(self) -> None:
        await self.apply_config()
        members = [{"id": id} for id in _MEMBERS]
        await self._client.call("POST", "/v1/recipients/batch", {"recipients": members})
        await self._client.call("POST", "/v1/topics/news/members", {"add": _MEMBERS})
        # Every process has the config within two seconds.
        await asyncio.sleep(2)
        first = int(time.time()) + 3
        for number in range(_SCHEDULES):
            await self._schedule(f"tick-{number}", range(first, first + self._seconds - 3))

    async def run(self) -> None:
        """Until `stop`, and then until every request has its answer."""
        async with self._tasks:
            for number in range(_EMITTERS):
                self._tasks.create_task(self._emit_mix(number))
            self._tasks.create_task(self._broadcast())

    def stop(self) -> None:
        self._stopping.set()

    def probe(self) -> str:
        """Emit a critical event, and give its id at once."""
        id = f"probe-{next(self._probes)}"
        self.evidence.emitted[id] = Emitted(Kind.PROBE, ("probe",), time.time())
        self._tasks.create_task(
            self._emit([{"id": id, "type": Kind.PROBE, "to": _texted("probe")}])
        )
        return id

    async def report_receipts(self) -> None:
        """Be the SMS provider, which reports each message as delivered. Runs until cancelled."""
        texts, reported = self.stand_ins["sms"], 0
        assert isinstance(texts, HttpStandIn)
        async with asyncio.TaskGroup() as tasks:
            while True:
                for message in texts.received[reported:]:
                    tasks.create_task(self._report(texts, message))
                reported = len(texts.received)
                await asyncio.sleep(0.02)

    async def _report(self, texts: HttpStandIn, message: Received) -> None:
        call = texts.receipt(ReceiptKind.DELIVERED, message, f"{PUBLIC_URL}/v1/webhooks/sms")
        await self._client.send(
            call.method, call.url.removeprefix(PUBLIC_URL), call.headers, call.body
        )
        self.evidence.receipts.add(message.delivery_id)

    async def _schedule(self, name: str, slots: range) -> None:
        schedule = {
            "cron": "* * * * * *",
            "missed": "all",
            "starts_at": _instant(slots[0] - 0.5),
            "ends_at": _instant(slots[-1] + 0.5),
            "event": {"type": Kind.RECURRING, "to": name},
        }
        await self._client.call("PUT", f"/v1/schedules/{name}", schedule)
        for slot in slots:
            promised = Emitted(Kind.RECURRING, (name,), slot, accepted=True)
            self.evidence.emitted[f"{name}@{_instant(slot)}"] = promised

    async def _broadcast(self) -> None:
        for number in count():
            id, pace = f"news-{number}", {"rate": "50/s"} if number % 2 else {}
            self.evidence.emitted[id] = Emitted(Kind.BROADCAST, _MEMBERS, time.time())
            await self._emit([{"id": id, "type": Kind.BROADCAST, "topic": "news"} | pace])
            if await self._stopped_within(_BROADCAST_EVERY):
                return

    async def _emit_mix(self, emitter: int) -> None:
        random, numbers = Random(f"{self._seed}/emitter/{emitter}"), count(emitter, _EMITTERS)
        size = max(1, round(self._rate * _TICK / _EMITTERS))
        gap, due = size * _EMITTERS / self._rate, time.monotonic()
        while True:
            while self._backlog() > _LEAD * self._rate * _MIX[Kind.IMMEDIATE] / 1000:
                if await self._stopped_within(_TICK):
                    return
            began = time.monotonic()
            kinds = random.choices(list(_MIX), list(_MIX.values()), k=size)
            events = [self._make(kind, next(numbers), random) for kind in kinds]
            await self._emit(events)
            for event in events:
                if event["type"] in (Kind.CANCELLED, Kind.OPTED_OUT, Kind.ERASED):
                    after, way = random.uniform(0, 1.5), random.randrange(3)
                    self._tasks.create_task(self._take_back(event["id"], after, way))
            due += gap
            if await self._stopped_within(max(due, began + gap / _HURRY) - time.monotonic()):
                return

    def _backlog(self) -> int:
        fresh = [each.payload for each in self.stand_ins["webhook"].received[self._read :]]
        self._read += len(fresh)
        self._arrived.update(each["id"] for each in fresh if each["type"] == Kind.IMMEDIATE)
        return self._sent - len(self._arrived)

    def _make(self, kind: Kind, number: int, random: Random) -> Json:
        id, now, to = f"e{number}", time.time(), f"u{random.randrange(1000)}"
        event: Json = {"id": id, "type": kind}
        delay, expires_at = 0, None
        match kind:
            case Kind.DELAYED:
                delay = random.randrange(100, 6000)
            case Kind.EXPIRING:
                expires_at = round(now + random.uniform(0.05, 3), 3)
                event["expires_at"] = _instant(expires_at)
            case Kind.DIGESTED:
                # A few recipients' digests fill up; most close on time.
                to = f"reader-{int(random.paretovariate(0.7)) % 100}"
            case Kind.CAPPED:
                # Each is sent about three times what the cap allows, from every emitter at once.
                to = f"fan-{number * _MIX[kind] // (3000 * rules.CAP)}"
            case Kind.CANCELLED | Kind.OPTED_OUT | Kind.ERASED:
                to, delay = f"only-{id}", random.randrange(2500)
                event |= {"key": id, "to": {"id": to, "name": "Ada"}}
            case Kind.BUDGETED:
                event["to"] = {"id": to, "email": f"{to}@example.com"}
            case Kind.TEXT | Kind.CODE:
                event["to"] = _texted(to)
        if delay:
            event["delay"] = f"{delay}ms"
        self.evidence.emitted[id] = Emitted(kind, (to,), now + delay / 1000, expires_at)
        return {"to": to} | event

    async def _emit(self, events: list[Json]) -> None:
        answer = await self._client.call("POST", "/v1/events/batch", {"events": events})
        for event, result in zip(events, answer["results"], strict=True):
            emitted = self.evidence.emitted[event["id"]]
            if result["status"] in ("accepted", "duplicate"):
                emitted.accepted = True
                if emitted.kind is Kind.IMMEDIATE:
                    self.owed.add(event["id"])
                    self._sent += 1
            elif not (emitted.expires_at and emitted.expires_at <= time.time()):
                raise Refused(207, f"{event}: {result}")

    async def _take_back(self, id: str, after: float, way: int) -> None:
        await asyncio.sleep(after)
        emitted, call = self.evidence.emitted[id], self._client.call
        [to] = emitted.recipients
        try:
            if emitted.kind is Kind.ERASED:
                await call("DELETE", f"/v1/recipients/{to}")
            elif emitted.kind is Kind.OPTED_OUT:
                refusal = {"categories": {"optional": False}}
                await call("PATCH", f"/v1/recipients/{to}/preferences", refusal)
            elif way == 0:
                event = {"id": f"un-{id}", "type": rules.WITHDRAWN, "to": to, "key": id}
                await call("POST", "/v1/events", event)
            else:
                await call("POST", "/v1/cancel", {"id": id} if way == 1 else {"key": id})
        except Refused as refused:
            # An accepted event that is not found has been lost, which the checker will say.
            if refused.status != 404:
                raise
        else:
            emitted.stopped_at = time.time()

    async def _stopped_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(max(seconds, 0)):
                await self._stopping.wait()
        return self._stopping.is_set()


def _texted(id: str) -> Json:
    return {"id": id, "phone": "+12025550143"}


def _instant(seconds: float) -> str:
    return format_instant(datetime.fromtimestamp(seconds, UTC))
