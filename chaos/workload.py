"""The application: a seeded mix of events, with its cancels, opt-outs, erasures and answers."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from itertools import count
from random import Random

from chaos import consent, rules
from chaos.client import Client, Refused
from chaos.events import HEAVY, MEMBERS, MIX, SUBSCRIBERS, Events, instant, texted
from chaos.evidence import Emitted, Evidence, Json, Recall
from chaos.providers import Providers
from chaos.rules import Kind
from chaos.tenants import TENANTS, answer_to, id_of, name_in, name_of, owned_by, tenant_of, within

_TICK = 0.2
# After an outage the emitters make up for lost time, but no faster than this.
_HURRY = 1.5
# They rest while this many seconds of events are undelivered, so that the time to catch up shows
# stranded work and not a slow machine. Those are seconds at the pace that the machine has kept,
# which counts as at least this share of the rate.
_LEAD, _SLOWEST = 8, 0.1
# Emits go ahead of cancels and receipts, so without this they could bury those for ever.
_UNANSWERED = 200
_BROADCAST_EVERY, _HEAVY_EVERY, _LINE_EVERY = 12, 6, 4
_RECALL_EVERY, _WAVER_EVERY = 3, 1.5
# Their runs wait, so what takes them back comes later.
_LINGERING = (Kind.ABANDONED, Kind.THINNED, Kind.AWAITING, Kind.ESCALATING)
_PACE, _LINE = 50, 5
_SCHEDULES = (Kind.RECURRING, Kind.RECURRING, Kind.RECURRING, Kind.FLEETING)


class Workload:
    def __init__(
        self, client: Client, providers: Providers, seed: int, rate: int, seconds: int
    ) -> None:
        self.providers = providers
        # The budget runs out well before the end, even if the emitters often rest.
        self.evidence = Evidence(budget=rate * seconds * MIX[Kind.BUDGETED] // 5000)
        self.events = Events(providers, self.evidence.emitted)
        # Accepted immediate events, for whoever waits for them to arrive.
        self.owed: set[str] = set()
        self._client, self._seed, self._rate, self._seconds = client, seed, rate, seconds
        self._undelivered, self._read, self._arrived = Counter[str](), 0, set[str]()
        self._editions, self._extras, self._naming = count(), count(), 0
        self._began, self._stopping = time.monotonic(), asyncio.Event()
        self._tasks = asyncio.TaskGroup()

    async def apply_config(self, *, rename: bool = False) -> None:
        self._naming += rename
        edition = next(self._editions)
        files = rules.config(self.providers, self.evidence.budget, edition, self._naming)
        await self._client.call("PUT", "/v1/config", {"files": files})
        for each in self.providers:
            if each.owner:
                path = f"/v1/tenants/{each.owner}/providers/{each.name}"
                await self._client.call("PUT", path, each.credential())

    async def prepare(self) -> None:
        call = self._client.call
        people = [{"id": id} for id in (*MEMBERS, *SUBSCRIBERS)]
        await call("POST", "/v1/recipients/batch", {"recipients": people})
        await call("POST", "/v1/topics/news/members", {"add": MEMBERS})
        for tenant in filter(None, TENANTS):
            await call("PUT", f"/v1/tenants/{tenant}", {"name": tenant})
            layers = [each | {"attributes": {"member_of": tenant}} for each in people]
            await call("POST", "/v1/recipients/batch", {"recipients": layers}, tenant=tenant)
        for id, phone in consent.FICKLE.items():
            await call("PUT", f"/v1/recipients/{id}", {"phone": phone})
        offers = {rules.named("offers", naming): True for naming in range(rules.NAMINGS)}
        for id in SUBSCRIBERS:
            await call("PATCH", f"/v1/recipients/{id}/preferences", {"categories": offers})
        await self.apply_config()
        # Every process has the config within two seconds.
        await asyncio.sleep(2)
        first = int(time.time()) + 3
        slots = range(first, first + self._seconds - 3)
        for number, (tenant, kind) in enumerate(zip(TENANTS, _SCHEDULES, strict=True)):
            await self._schedule(f"tick-{number}", tenant, kind, slots)

    async def run(self) -> None:
        """Until `stop`, and then until every request has its answer."""
        async with self._tasks:
            for tenant in TENANTS:
                self._tasks.create_task(self._emit_mix(tenant))
            self._tasks.create_task(self._repeat(_BROADCAST_EVERY, self._broadcast))
            self._tasks.create_task(self._repeat(_HEAVY_EVERY, self._heavy))
            self._tasks.create_task(self._repeat(_LINE_EVERY, self._line))
            self._tasks.create_task(self._repeat(_RECALL_EVERY, self._recall))
            self._tasks.create_task(self._repeat(_WAVER_EVERY, self._waver))

    def stop(self) -> None:
        self._stopping.set()

    def new_name(self) -> str:
        """For an event outside the mix. Each id goes round the tenants."""
        number, turn = divmod(next(self._extras), len(TENANTS))
        return name_in(TENANTS[turn], f"x{number}")

    def some(self, kinds: Iterable[Kind], random: Random) -> list[Json]:
        """Each as twins in two tenants."""
        events = []
        for kind in kinds:
            id, seed = f"twin{next(self._extras)}", random.random()
            for tenant in random.sample(TENANTS, 2):
                events.append(self.events.make(kind, name_in(tenant, id), 0, Random(seed)))
        return events

    def news(self, *, paced: bool) -> Json:
        emitted = Emitted(Kind.BROADCAST, MEMBERS, time.time(), pace=_PACE if paced else None)
        pace = {"rate": f"{_PACE}/s"} if paced else {}
        return self.events.note(self.new_name(), emitted, {"topic": "news"} | pace)

    def probe(self) -> str:
        """Emit a critical event, and give its id at once."""
        id, emitted = f"probe{next(self._extras)}", Emitted(Kind.PROBE, ("probe",), time.time())
        self._tasks.create_task(self.emit([self.events.note(id, emitted, {"to": texted("probe")})]))
        return id

    async def emit(self, events: list[Json]) -> None:
        answer = await self._client.call("POST", "/v1/events/batch", {"events": events})
        for event, result in zip(events, answer["results"], strict=True):
            emitted = self.evidence.emitted[name_of(event)]
            emitted.repeated = result["status"] in ("duplicate", "conflict")
            if result["status"] in ("accepted", "duplicate"):
                emitted.accepted, emitted.acknowledged_at = True, time.time()
                if emitted.kind is Kind.IMMEDIATE:
                    self.owed.add(name_of(event))
                    self._undelivered[tenant_of(name_of(event))] += 1
            elif not (
                emitted.repeated or (emitted.expires_at and emitted.expires_at <= time.time())
            ):
                raise Refused(207, f"{event}: {result}")

    async def withdraw(self, events: Iterable[Json]) -> None:
        """By `cancel_on`, all that are regretted. One that waits for an event is answered."""
        await asyncio.gather(*(self._take_back(name_of(each), 0, 0) for each in events))

    async def recall(self, random: Random) -> None:
        """Cancel by type what waits or is about to go. What follows it in its period must go."""
        since = round(time.time(), 3)
        await self.emit(self.some([Kind.RECALLED] * 2, random))
        await asyncio.sleep(rules.WAIT * random.choice([0.1, random.uniform(0.9, 1.05)]))
        tenant, asked_at = random.choice(TENANTS), time.time()
        until = round(asked_at + 1, 3)
        wanted = {"type": Kind.RECALLED, "since": instant(since), "until": instant(until)}
        await self._client.call("POST", "/v1/cancel", wanted | within(tenant))
        self.evidence.recalls.append(Recall(tenant or None, since, until, asked_at, time.time()))
        await self.emit(self.some([Kind.RECALLED], random))

    async def _schedule(self, name: str, tenant: str, kind: Kind, slots: range) -> None:
        schedule = {
            "cron": "* * * * * *",
            "missed": "all",
            "starts_at": instant(slots[0] - 0.5),
            "ends_at": instant(slots[-1] + 0.5),
            "event": {"type": kind, "to": name} | owned_by(tenant, {}),
        }
        await self._client.call("PUT", f"/v1/schedules/{name}", schedule)
        for slot in slots:
            expires_at = slot + rules.TTL if kind is Kind.FLEETING else None
            promised = Emitted(kind, (name,), slot, expires_at, accepted=True)
            self.evidence.emitted[name_in(tenant, f"{name}@{instant(slot)}")] = promised

    async def _repeat(self, every: float, act: Callable[[int], Awaitable[None]]) -> None:
        for number in count():
            await act(number)
            if await self._stopped_within(every) or not await self._room():
                return

    async def _recall(self, number: int) -> None:
        await self.recall(Random(f"{self._seed}/recall/{number}"))

    async def _waver(self, number: int) -> None:
        await consent.waver(self._client, self.providers, Random(f"{self._seed}/waver/{number}"))

    async def _broadcast(self, number: int) -> None:
        await self.emit([self.news(paced=bool(number % 2))])

    async def _heavy(self, number: int) -> None:
        random = Random(f"{self._seed}/heavy/{number}")
        await self.emit([self.events.heavy(HEAVY[number % len(HEAVY)], self.new_name(), random)])

    async def _line(self, number: int) -> None:
        """More at once than one recipient's deferring cap allows, from two tenants."""
        now, to = time.time(), (f"patient-{number}",)
        tenants = Random(f"{self._seed}/line/{number}").sample(TENANTS, 2)
        names = (name_in(each, f"line{number}-{n}") for n in range(_LINE) for each in tenants)
        await self.emit([self.events.note(name, Emitted(Kind.DEFERRED, to, now)) for name in names])

    async def _emit_mix(self, tenant: str) -> None:
        """Every tenant plays the same script at once, so they share ids, keys and recipients."""
        random, numbers = Random(f"{self._seed}/mix"), count()
        size = max(1, round(self._rate * _TICK / len(TENANTS)))
        gap, due = size * len(TENANTS) / self._rate, time.monotonic()
        while await self._room():
            began = time.monotonic()
            kinds = random.choices(list(MIX), list(MIX.values()), k=size)
            numbered = zip(kinds, numbers, strict=False)
            events = [
                self.events.make(kind, name_in(tenant, f"e{n}"), n, random) for kind, n in numbered
            ]
            await self.emit(events)
            for event in events:
                if "key" in event:
                    waits = event["type"] in _LINGERING
                    after, way = random.uniform(0, 4 if waits else 1.5), random.randrange(3)
                    self._tasks.create_task(self._take_back(name_of(event), after, way))
            due += gap
            if await self._stopped_within(max(due, began + gap / _HURRY) - time.monotonic()):
                return

    async def _room(self) -> bool:
        """Rest while too much is undelivered or unanswered. False if it was stopped meanwhile."""
        while self._backlog() > _LEAD * self._pace() or self._client.unanswered > _UNANSWERED:
            if await self._stopped_within(_TICK):
                return False
        return True

    def _pace(self) -> float:
        """Immediate events a second."""
        asked = self._rate * MIX[Kind.IMMEDIATE] / 1000
        kept = len(self._arrived) / (time.monotonic() - self._began)
        return min(asked, max(kept, asked * _SLOWEST))

    def _backlog(self) -> int:
        """As if each tenant had the longest line. They take turns, so that one sets the wait."""
        fresh = [each.payload for each in self.providers.webhook.received[self._read :]]
        self._read += len(fresh)
        for each in fresh:
            if each["type"] == Kind.IMMEDIATE and each["id"] not in self._arrived:
                self._arrived.add(each["id"])
                self._undelivered[each.get("tenant", "")] -= 1
        return max(self._undelivered.values(), default=0) * len(TENANTS)

    async def _take_back(self, name: str, after: float, way: int) -> None:
        emitted, call = self.evidence.emitted[name], self._client.call
        if not emitted.regretted:
            return
        await asyncio.sleep(after)
        id, whose, to = id_of(name), within(tenant_of(name)), emitted.recipients[0]
        if emitted.kind is Kind.AWAITING:
            answer = {"id": id_of(answer_to(name)), "type": rules.ANSWERED, "to": to, "key": id}
            await call("POST", "/v1/events", answer | whose | {"data": {"name": answer_to(name)}})
            emitted.answered_at = time.time()
            return
        try:
            if emitted.kind is Kind.ERASED:
                listed = await call("GET", "/v1/deliveries", recipient=to, **whose)
                sent = (each for each in listed["items"] if each["sent_at"])
                emitted.seen_sent = any(name_in(d["tenant"], d["event_id"]) == name for d in sent)
                await call("DELETE", f"/v1/recipients/{to}", **whose)
            elif emitted.kind is Kind.OPTED_OUT:
                refusal = {"categories": {"optional": False}}
                await call("PATCH", f"/v1/recipients/{to}/preferences", refusal, **whose)
            elif way == 0:
                event = {"id": f"un-{id}", "type": rules.WITHDRAWN, "to": to, "key": id}
                await call("POST", "/v1/events", event | whose)
            else:
                await call("POST", "/v1/cancel", {"id" if way == 1 else "key": id} | whose)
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
