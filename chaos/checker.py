"""Judges the evidence against each guarantee. It never looks inside the database."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from chaos import consent, continuity, crossings, figures, late_work, limits, neighbours, steps
from chaos.breaches import Breach, Finding
from chaos.evidence import Emitted, Evidence, Json, Message, copies, is_take, seconds, takes
from chaos.providers import Poison
from chaos.recovery import PATIENCE, Recovery
from chaos.rules import CHANNELS, DIGESTS, PERHAPS, SCHEDULED, TIMEOUT, UNTIL_DELIVERED, WAIT, Kind
from chaos.tenants import OWNERS, tenant_of
from tidings.rules.settling import LOST_WORKER

_OUT = {"sent", "delivered"}
# The ends that a kind of event may come to besides going out: a status, or a reason for skipping.
_EXCUSES = {
    Kind.EXPIRING: {"expired"},
    Kind.CODE: {"expired", "unknown"},
    Kind.TEXT: {"unknown"},
    Kind.PROBE: {"unknown"},
    Kind.THINNED: {"cancelled", "expired"},
    Kind.UNINVITED: {"opted_out"},
    Kind.REMINDER: {"too_late"},
    Kind.FLEETING: {"expired"},
    Kind.FETCHING: {"fetch_failed"},
    Kind.DEDUPED: {"duplicate"},
    Kind.CAPPED: {"capped"},
    Kind.BUDGETED: {"budget"},
}
_ONCE_STOPPED = {
    Kind.CANCELLED: {"cancelled"},
    Kind.ABANDONED: {"cancelled"},
    Kind.ESCALATING: {"cancelled"},
    Kind.OPTED_OUT: {"opted_out"},
}
_POISON_EXCUSES = {
    Poison.DEAD: {"failed", "expired", "suppressed"},
    Poison.GREYLISTED: {"expired"},
    Poison.THROTTLED: {"expired"},
}
_AFTER_A_WAIT = (Kind.WAITING, Kind.ABANDONED, Kind.INVITED, Kind.THINNED, Kind.RECALLED)
_STOPPED = {"skipped", "cancelled", "expired", "dead", "failed"}
# A late answer or a receipt may still show that a stopped delivery had gone out.
_NEXT = {
    "scheduled": {"scheduled", "sending", *_OUT, *_STOPPED},
    "sending": {"scheduled", "unknown", "failed", "dead", *_OUT},
    "unknown": {"scheduled", "unknown", "failed", *_OUT},
    "sent": {"failed", *_OUT},
    "delivered": {"delivered", "failed"},
} | {status: {status, *_OUT} for status in _STOPPED}


@dataclass(frozen=True, slots=True)
class Verdict:
    breaches: dict[Breach, list[str]]
    recorded_repeats: int

    @property
    def passed(self) -> bool:
        return not any(self.breaches.values())


def judge(evidence: Evidence, recoveries: Sequence[Recovery], mishaps: Iterable[str]) -> Verdict:
    breaches: dict[Breach, list[str]] = {breach: [] for breach in Breach}
    own = _ends, _repeats, _timing, _digests, _histories
    others = limits, late_work, neighbours, crossings, steps, consent, figures, continuity
    for check in (*own, *(each.check for each in others)):
        for breach, what in check(evidence):
            breaches[breach].append(what)
    breaches[Breach.STUCK] += [*_late_recoveries(recoveries), *mishaps]
    recorded = sum(
        min(max(copies(calls) - 1, 0), _doubts(evidence.delivery(message)))
        for message, calls in evidence.calls.items()
    )
    return Verdict(breaches, recorded)


def _ends(evidence: Evidence) -> Iterator[Finding]:
    for id, emitted in evidence.emitted.items():
        if emitted.repeated and not emitted.accepted:
            yield Breach.LOST, f"{id} was refused as a conflict"
        # An erasure takes the record with it.
        if not emitted.accepted or (emitted.kind is Kind.ERASED and emitted.stopped_at):
            continue
        event = evidence.events.get(id)
        if event is None:
            slot = emitted.kind in SCHEDULED
            yield Breach.SLOT if slot else Breach.LOST, f"{id} is not known to the API"
        elif event["status"] not in ("done", "cancelled"):
            yield Breach.LOST, f"{id} is still {event['status']}"
        else:
            for recipient in emitted.recipients:
                for channel in CHANNELS[emitted.kind]:
                    yield from _end(evidence, Message(id, recipient, channel), emitted, event)
                for channel in PERHAPS.get(emitted.kind, ()):
                    message = Message(id, recipient, channel)
                    if message in evidence.deliveries or message in evidence.calls:
                        yield from _end(evidence, message, emitted, event)
    for id in evidence.events.keys() - evidence.emitted.keys():
        if evidence.events[id]["type"] in SCHEDULED:
            yield Breach.SLOT, f"{id} is no slot of its schedule"


def _end(evidence: Evidence, message: Message, emitted: Emitted, event: Json) -> Iterator[Finding]:
    excuses, calls = _excuses(evidence, message, emitted), evidence.calls.get(message, ())
    arrived = copies(calls)
    if any(call.cargo != emitted.cargo for call in calls):
        yield Breach.LOST, f"{message} arrived without all of its data or its attachment"
    if calls and emitted.kind is Kind.UNINVITED:
        yield Breach.UNINVITED, f"{message} reached its provider"
    if not (delivery := evidence.delivery(message)):
        said = {event["status"], *(each["reason"] for each in event.get("decisions", ()))}
        if arrived:
            yield Breach.WRONG_END, f"{message} went out, and has no delivery"
        elif not said & excuses and emitted.kind not in DIGESTS:
            yield Breach.LOST, f"{message} has no delivery, and no reason for that"
        return
    status = delivery["status"]
    end = delivery["reason"] if status == "skipped" else status
    if status in _OUT:
        if not arrived and message.channel != "inbox":
            yield Breach.LOST, f"{message} is {status}, and no provider has it"
    elif end not in excuses or (end == "unknown" and message.channel != "sms"):
        yield Breach.WRONG_END, f"{message} is {end}: {delivery['detail']}"
    elif arrived and not _doubts(delivery):
        yield Breach.WRONG_END, f"{message} went out, and is {end} beyond doubt"
    if delivery["id"] in evidence.receipts and status != "delivered":
        yield Breach.WRONG_END, f"{message} is {status} after its receipt was acknowledged"


def _excuses(evidence: Evidence, message: Message, emitted: Emitted) -> set[str]:
    if poison := Poison.of(message.recipient):
        return _POISON_EXCUSES[poison]
    if emitted.kind is Kind.FALLING_BACK:
        second = evidence.delivery(message._replace(channel="inbox"))
        return {"cancelled"} if second and second["status"] in _OUT else set()
    if emitted.kind is Kind.UNCONFIRMED:
        later = UNTIL_DELIVERED[UNTIL_DELIVERED.index(message.channel) + 1 :]
        left = any(message._replace(channel=each) in evidence.deliveries for each in later)
        return {"unknown", "cancelled"} if left else {"unknown"}
    if emitted.kind is Kind.RECALLED:
        event = evidence.events[message.event_id]
        return {"cancelled"} if any(r.may_stop(event, emitted) for r in evidence.recalls) else set()
    if emitted.kind is Kind.PRIVATE and tenant_of(message.event_id) not in OWNERS:
        return {"no_provider"}
    if emitted.stopped_at and emitted.kind in _ONCE_STOPPED:
        return _ONCE_STOPPED[emitted.kind]
    return _EXCUSES.get(emitted.kind, set())


def _repeats(evidence: Evidence) -> Iterator[Finding]:
    for message, deliveries in evidence.deliveries.items():
        if len(deliveries) > 1:
            yield Breach.SILENT_REPEAT, f"{message} has {len(deliveries)} deliveries"
    for message, calls in evidence.calls.items():
        emitted, delivery = evidence.emitted.get(message.event_id), evidence.delivery(message)
        keys, arrived = {call.key for call in calls}, copies(calls)
        if emitted is None or message.recipient not in emitted.recipients:
            yield Breach.WRONG_END, f"nobody asked for {message}"
        elif len(keys | ({delivery["id"]} if delivery else set())) > 1:
            yield Breach.SILENT_REPEAT, f"{message} went under the keys {keys}"
        elif arrived > 1 and message.channel == "sms":
            yield Breach.HELD_REPEAT, f"{message} arrived {arrived} times"
        elif delivery is None and emitted.kind is Kind.ERASED:
            pass
        elif arrived > 1 + (doubts := _doubts(delivery)):
            yield Breach.SILENT_REPEAT, f"{message} arrived {arrived} times, {doubts} in doubt"
        elif delivery and len(calls) > delivery["attempts"]:
            yield Breach.SILENT_REPEAT, f"{message} has more calls than recorded attempts"


def _timing(evidence: Evidence) -> Iterator[Finding]:
    for message, calls in evidence.calls.items():
        for id in calls[0].events:
            if emitted := evidence.emitted.get(id):
                due = emitted.not_before + (WAIT if emitted.kind in _AFTER_A_WAIT else 0)
                if emitted.kind is Kind.ESCALATING and message.recipient in emitted.recipients:
                    due += WAIT * emitted.recipients.index(message.recipient)
                if calls[0].at < due:
                    yield Breach.EARLY, f"{id} arrived {due - calls[0].at:.3f} s early"
        deadline = evidence.deadline(message)
        if deadline is None or calls[-1].at < deadline:
            continue
        # A call that arrives late is excused only if it was taken in time.
        if delivery := evidence.delivery(message):
            times = takes(delivery)
        else:
            times = [call.signed_at or call.at for call in calls]
        if (taken := max(times, default=calls[-1].at)) >= deadline:
            kind = evidence.emitted[message.event_id].kind
            yield Breach.LATE, f"{message} ({kind}) was taken {taken - deadline:.3f} s too late"


def _digests(evidence: Evidence) -> Iterator[Finding]:
    holders = Counter[str]()
    for message, calls in evidence.calls.items():
        if copies(calls):
            holders.update(calls[0].events)
        if len({call.events for call in calls}) > 1:
            yield Breach.DIGEST, f"{message} changed between its attempts"
        delivery = evidence.delivery(message)
        first_take = None
        if delivery and evidence.kind(message) is Kind.THINNED:
            first_take = min(takes(delivery), default=calls[0].at)
        for id in calls[0].events:
            if not (emitted := evidence.emitted.get(id)):
                continue
            if message.recipient not in emitted.recipients:
                yield Breach.DIGEST, f"{id} is in {message}"
            if first_take and emitted.deadline and emitted.deadline <= first_take:
                yield Breach.LATE, f"{id} was cancelled or had expired, and stayed in {message}"
    for id, emitted in evidence.emitted.items():
        allowed = (0, 1) if emitted.deadline else (1,)
        if emitted.kind in DIGESTS and emitted.accepted and holders[id] not in allowed:
            yield Breach.DIGEST, f"{id} is in {holders[id]} digests"


def _histories(evidence: Evidence) -> Iterator[Finding]:
    for message, [delivery, *_] in evidence.deliveries.items():
        # An `unknown` with no reason is a note on an earlier attempt, and not a change of status.
        moves = [e for e in delivery.get("history", ()) if e["status"] != "unknown" or e["reason"]]
        for before, after in pairwise(moves):
            was, now = before["status"], after["status"]
            if now not in _NEXT[was] and (now != was or is_take(after)):
                yield Breach.BACKWARDS, f"{message} went from {was} to {now}"
        if moves and moves[-1]["status"] != delivery["status"].replace("queued", "scheduled"):
            yield Breach.BACKWARDS, f"{message} is {delivery['status']}, unlike its history"
        # Doubt excuses a repeat, so it must not be cheap: the call's time must have run out.
        taken = {e["attempt"]: seconds(e["at"]) for e in moves if is_take(e)}
        for entry in moves:
            if entry["status"] == "unknown" and entry["detail"].startswith(LOST_WORKER.detail):
                age = seconds(entry["at"]) - taken[entry["attempt"]]
                if age < TIMEOUT:
                    yield Breach.FALSE_DOUBT, f"{message} was doubted {age:.3f} s after its take"


def _late_recoveries(recoveries: Sequence[Recovery]) -> Iterator[str]:
    for each in recoveries:
        after = " + ".join(each.faults)
        if each.resumed is None or each.caught_up is None:
            yield f"work was still waiting {PATIENCE:g} s after: {after}"
        elif each.resumed > each.allowed:
            yield f"work resumed {each.resumed:.1f} s after: {after}"


def _doubts(delivery: Json | None) -> int:
    history = delivery.get("history", ()) if delivery else ()
    return len({entry["attempt"] for entry in history if entry["status"] == "unknown"})
