"""The three accounts that the checker compares. Times are seconds on this machine's clock."""

import asyncio
import random
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from email.message import EmailMessage
from typing import Any, NamedTuple
from zlib import crc32

from chaos.client import WRITE_PATIENCE, Client
from chaos.providers import Providers
from chaos.rules import TTL, Kind
from chaos.tenants import name_in, name_of, tenant_of, within
from tidings.testing.standin import Received

# The API gives times to the millisecond.
ROUNDING = 0.002
_SAMPLE = 500
_READERS = 4
# What is promised of these can be told only from the times in their histories.
_TIMED = (Kind.THINNED, Kind.DEFERRED, Kind.REMINDER, Kind.UNCONFIRMED, Kind.AWAITING)

Json = dict[str, Any]
# A rule, a channel, a tenant, and a measure or the reason for a skip.
Figure = tuple[str, str, str, str]


class Message(NamedTuple):
    # With its tenant, as everywhere in the evidence.
    event_id: str
    recipient: str
    channel: str

    @property
    def member(self) -> str:
        """The recipient within the tenant, which is whom caps and digests count for."""
        return name_in(tenant_of(self.event_id), self.recipient)

    def __str__(self) -> str:
        return f"{self.event_id} to {self.recipient} by {self.channel}"


@dataclass(slots=True)
class Emitted:
    """What the application asked for, and was told."""

    kind: Kind
    recipients: tuple[str, ...]
    not_before: float
    expires_at: float | None = None
    accepted: bool = False
    acknowledged_at: float | None = None
    # Whether the API said that it had that id already.
    repeated: bool = False
    # Whether the cancel, opt-out, erasure or answer of its kind is to follow, and when one of the
    # first three was acknowledged.
    regretted: bool = False
    stopped_at: float | None = None
    # Whether its delivery read as sent just before its recipient was erased.
    seen_sent: bool = False
    # When the event that it waits for was acknowledged, or its text was seen to read as delivered.
    answered_at: float | None = None
    # How long its text's receipt takes. None: it never comes.
    receipt_after: float | None = 0
    # When it must have arrived, if it was sent behind poison.
    due_by: float | None = None
    # The checksum of its large data or its attachment.
    cargo: int | None = None
    # A broadcast's members a second.
    pace: int | None = None

    @property
    def deadline(self) -> float | None:
        return self.stopped_at or self.expires_at


class Call(NamedTuple):
    """A request that reached a provider."""

    message: Message
    key: str | None
    at: float
    # False if the provider hung, throttled or failed instead.
    taken: bool
    # The events that it speaks for: several, if it is a digest.
    events: tuple[str, ...]
    # A webhook's signed time, in whole seconds.
    signed_at: int | None = None
    cargo: int | None = None
    # The tenant on whose credential it came, and each that its content names.
    owner: str = ""
    shown: frozenset[str] = frozenset()
    # What it shows of an awaited event or a fetch.
    result: str = ""

    @classmethod
    def of(cls, channel: str, received: Received, *, taken: bool, owner: str = "") -> "Call":
        names, _, result = received.text.partition("\n")
        event_id, recipient, tenants, *events = names.split()
        shown = tenants.split(",")
        if channel == "webhook":
            shown.append(received.payload.get("tenant", ""))
        signed_at = received.headers.get("webhook-timestamp")
        return cls(
            Message(event_id, recipient, channel),
            received.delivery_id,
            received.at.timestamp(),
            taken,
            tuple(events),
            int(signed_at) if signed_at else None,
            _cargo(received.payload),
            owner,
            frozenset(shown),
            result.strip(),
        )


class Fetch(NamedTuple):
    """A request that reached the source."""

    key: str | None
    answer: str | None


class Recall(NamedTuple):
    """A bulk cancel that was answered."""

    # None: every tenant.
    tenant: str | None
    since: float
    until: float
    asked_at: float
    answered_at: float

    def must_stop(self, event: Json, emitted: Emitted) -> bool:
        before = emitted.acknowledged_at is not None and emitted.acknowledged_at < self.asked_at
        return before and self._covers(event, -ROUNDING)

    def may_stop(self, event: Json, emitted: Emitted) -> bool:
        # A request that the client gave up on may still be carried out, after its repeat.
        lingers = self.answered_at - self.asked_at >= WRITE_PATIENCE - ROUNDING
        return (lingers or emitted.not_before < self.answered_at) and self._covers(event, ROUNDING)

    def _covers(self, event: Json, margin: float) -> bool:
        in_period = self.since - margin <= seconds(event["accepted_at"]) < self.until + margin
        return in_period and self.tenant in (None, event["tenant"])


@dataclass(slots=True)
class Evidence:
    # What the application knows.
    emitted: dict[str, Emitted] = field(default_factory=dict)
    budget: int = 0
    # From when to when no scheduler or worker was running.
    outages: list[tuple[float, float]] = field(default_factory=list)
    recalls: list[Recall] = field(default_factory=list)
    # What the source knows, by event.
    fetches: dict[str, list[Fetch]] = field(default_factory=dict)
    # What the providers know: their calls, and the keys whose receipts were acknowledged.
    calls: dict[Message, list[Call]] = field(default_factory=dict)
    receipts: set[str | None] = field(default_factory=set)
    # The keys of which another tenant's provider said that they were dropped.
    strays: set[str | None] = field(default_factory=set)
    # What the API says. Only some deliveries have their `history`, and some events `decisions`.
    events: dict[str, Json] = field(default_factory=dict)
    deliveries: dict[Message, list[Json]] = field(default_factory=dict)
    suppressions: list[Json] = field(default_factory=list)
    # Each reading of the figures, in order.
    figures: list[Counter[Figure]] = field(default_factory=list)
    # Each reading of one inbox, as positions by id. The last is of all of it.
    inbox: list[dict[str, int]] = field(default_factory=list)
    # Of each recipient who is in the consent record.
    exports: dict[str, Json] = field(default_factory=dict)

    def hear_providers(self, providers: Providers) -> None:
        calls = defaultdict(list)
        for _, channel, stand_in, owner in providers:
            taken = {id(each) for each in stand_in.received}
            # A mail server cannot tell which message it has refused.
            for each in stand_in.received if stand_in is providers.smtp else stand_in.attempts:
                call = Call.of(channel, each, taken=id(each) in taken, owner=owner)
                calls[call.message].append(call)
        # A failover spreads a message's calls over providers.
        self.calls = {key: sorted(some, key=lambda call: call.at) for key, some in calls.items()}
        for each in providers.source.attempts:
            asked = each.payload
            name = name_in((asked["tenant"] or {}).get("id"), asked["event"]["id"])
            self.fetches.setdefault(name, []).append(Fetch(each.delivery_id, asked.get("answer")))

    async def hear_consents(self, client: Client, choosers: Iterable[str]) -> None:
        """`choosers` are asked about even if the record does not name them."""
        named = {each["recipient"] async for each in client.items("/v1/consents")}
        opted_out = (e for e in self.accepted(Kind.OPTED_OUT).values() if e.stopped_at)
        for id in {*filter(None, named), *choosers, *(each.recipients[0] for each in opted_out)}:
            self.exports[id] = await client.call("GET", f"/v1/recipients/{id}/export")

    async def hear_api(self, client: Client, seed: int) -> None:
        async def list_events() -> None:
            self.events = {name_of(each): each async for each in client.items("/v1/events")}

        async def list_deliveries() -> None:
            async for each in client.items("/v1/deliveries"):
                name = name_in(each["tenant"], each["event_id"])
                message = Message(name, each["recipient"], each["channel"])
                self.deliveries.setdefault(message, []).append(each)

        await asyncio.gather(list_events(), list_deliveries())
        self.suppressions = [each async for each in client.items("/v1/suppressions")]
        notable: list[Json] = []
        plain: list[Json] = []
        for message, deliveries in self.deliveries.items():
            for each in deliveries:
                (notable if self._notable(message, each) else plain).append(each)
        sample = random.Random(seed).sample(plain, min(_SAMPLE, len(plain)))
        await read_whole(client, "/v1/deliveries", notable + sample)
        # An event that made no delivery must say why.
        explained = {message.event_id for message in self.deliveries}
        explained.update(id for calls in self.calls.values() for id in calls[0].events)
        # So must an escalation that stopped short.
        explained -= {id for id, e in self.accepted(Kind.ESCALATING).items() if e.stopped_at}
        silent = [
            event
            for id, event in self.events.items()
            if id in self.emitted and id not in explained and event["status"] != "cancelled"
        ]
        await read_whole(client, "/v1/events", silent)

    def accepted(self, kind: Kind) -> dict[str, Emitted]:
        return {
            id: each for id, each in self.emitted.items() if each.kind is kind and each.accepted
        }

    def kind(self, message: Message) -> Kind | None:
        emitted = self.emitted.get(message.event_id)
        return emitted.kind if emitted else None

    def delivery(self, message: Message) -> Json | None:
        return next(iter(self.deliveries.get(message, ())), None)

    def deadline(self, message: Message) -> float | None:
        """The time from which no call may be taken."""
        if not (emitted := self.emitted.get(message.event_id)):
            return None
        if emitted.kind is Kind.CODE and (event := self.events.get(message.event_id)):
            return seconds(event["accepted_at"]) + TTL
        if emitted.kind is Kind.RECALLED and (event := self.events.get(message.event_id)):
            stops = (each.answered_at for each in self.recalls if each.must_stop(event, emitted))
            return min(stops, default=None)
        if emitted.kind is Kind.THINNED and (calls := self.calls.get(message)):
            # A digest's retries go on for as long as any of its events does.
            ends = [self.emitted[id].deadline for id in calls[0].events if id in self.emitted]
            return max(filter(None, ends)) if ends and all(ends) else None
        return emitted.deadline

    def _notable(self, message: Message, delivery: Json) -> bool:
        """Whether anything happened to it but one timely call that went well, or none."""
        if self._timed(message, delivery) or delivery["id"] in self.strays:
            return True
        calls, deadline = self.calls.get(message, []), self.deadline(message)
        if not calls:
            return bool(delivery["attempts"]) and message.channel != "inbox"
        return (
            len(calls) > 1
            or delivery["attempts"] != 1
            or delivery["status"] not in ("sent", "delivered")
            or (deadline is not None and calls[0].at >= deadline)
        )

    def _timed(self, message: Message, delivery: Json) -> bool:
        """Whether a check needs the times in its history, however well it went."""
        if not (emitted := self.emitted.get(message.event_id)):
            return False
        if emitted.kind is Kind.FALLING_BACK:
            return message._replace(channel="inbox") in self.deliveries
        if emitted.kind is Kind.WAITING and message.channel == "inbox":
            done = delivery["delivered_at"]
            return bool(done) and seconds(done) - seconds(delivery["due_at"]) > 1
        if emitted.pace:
            lasts = len(emitted.recipients) / emitted.pace
            return any(start - lasts < emitted.not_before < end for start, end in self.outages)
        return emitted.kind in _TIMED


def copies(calls: Iterable[Call]) -> int:
    return sum(call.taken for call in calls)


def is_take(entry: Json) -> bool:
    """A late result that comes during a call is noted under `sending` too, with a detail."""
    return entry["status"] == "sending" and not entry["detail"]


def takes(delivery: Json) -> list[float]:
    return [seconds(entry["at"]) for entry in delivery["history"] if is_take(entry)]


def made_at(delivery: Json) -> float:
    return seconds(delivery["history"][0]["at"])


def seconds(instant: str) -> float:
    return datetime.fromisoformat(instant).timestamp()


def _cargo(payload: object) -> int | None:
    match payload:
        case {"data": {"cargo": str(text)}}:
            return crc32(text.encode())
        case EmailMessage():
            return next((crc32(each.get_content()) for each in payload.iter_attachments()), None)
    return None


async def read_whole(client: Client, path: str, items: Iterable[Json]) -> None:
    waiting = iter(items)

    async def read() -> None:
        for item in waiting:
            whose = within(item["tenant"]) if path == "/v1/events" else {}
            item |= await client.call("GET", f"{path}/{item['id']}", **whose)

    await asyncio.gather(*(read() for _ in range(_READERS)))
