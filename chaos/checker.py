"""Judges the evidence against each guarantee. It never looks inside the database."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import pairwise

from chaos.cluster import LEASE
from chaos.evidence import Call, Emitted, Evidence, Json, Message, seconds
from chaos.recovery import PATIENCE, Recovery
from chaos.rules import CAP, CHANNELS, TIMEOUT, WAIT, Kind
from tidings.rules.settling import LOST_WORKER


class Breach(Enum):
    """Each with the number of the guarantee that it breaks."""

    LOST = 1, "lost"
    WRONG_END = 1, "wrong ends"
    SILENT_REPEAT = 2, "silent repeats"
    HELD_REPEAT = 2, "repeats despite hold"
    FALSE_DOUBT = 2, "doubts of a call still in time"
    EARLY = 3, "sent early"
    LATE = 3, "sent after expiry, cancel, opt-out or erasure"
    DIGEST = 4, "events not in exactly one digest"
    SLOT = 4, "slots not fired exactly once"
    LIMIT = 4, "caps or budgets exceeded"
    BACKWARDS = 5, "statuses that moved back"
    STUCK = 5, "late recoveries"


Finding = tuple[Breach, str]

_OUT = {"sent", "delivered"}
# The ends that a kind of event may come to besides going out: a status, or a reason for skipping.
_EXCUSES = {
    Kind.EXPIRING: {"expired"},
    Kind.CODE: {"expired", "unknown"},
    Kind.TEXT: {"unknown"},
    Kind.PROBE: {"unknown"},
    Kind.CANCELLED: {"cancelled"},
    Kind.OPTED_OUT: {"opted_out"},
    Kind.CAPPED: {"capped"},
    Kind.BUDGETED: {"budget"},
}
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
    for check in (_ends, _repeats, _timing, _digests, _limits, _histories):
        for breach, what in check(evidence):
            breaches[breach].append(what)
    breaches[Breach.STUCK] += [*_late_recoveries(recoveries), *mishaps]
    recorded = sum(
        min(max(_copies(calls) - 1, 0), _doubts(_delivery(evidence, message)))
        for message, calls in evidence.calls.items()
    )
    return Verdict(breaches, recorded)


def _ends(evidence: Evidence) -> Iterator[Finding]:
    for id, emitted in evidence.emitted.items():
        # An erasure takes the record with it.
        if not emitted.accepted or (emitted.kind is Kind.ERASED and emitted.stopped_at):
            continue
        event = evidence.events.get(id)
        if event is None:
            slot = emitted.kind is Kind.RECURRING
            yield Breach.SLOT if slot else Breach.LOST, f"{id} is not known to the API"
        elif event["status"] not in ("done", "cancelled"):
            yield Breach.LOST, f"{id} is still {event['status']}"
        else:
            for recipient in emitted.recipients:
                for channel in CHANNELS[emitted.kind]:
                    yield from _end(evidence, Message(id, recipient, channel), emitted, event)
    for id in evidence.events.keys() - evidence.emitted.keys():
        if evidence.events[id]["type"] == Kind.RECURRING:
            yield Breach.SLOT, f"{id} is no slot of its schedule"


def _end(evidence: Evidence, message: Message, emitted: Emitted, event: Json) -> Iterator[Finding]:
    excuses = _EXCUSES.get(emitted.kind, set())
    copies = _copies(evidence.calls.get(message, ()))
    if not (delivery := _delivery(evidence, message)):
        said = {event["status"], *(each["reason"] for each in event.get("decisions", ()))}
        if copies:
            yield Breach.WRONG_END, f"{message} went out, and has no delivery"
        elif not said & excuses and emitted.kind is not Kind.DIGESTED:
            yield Breach.LOST, f"{message} has no delivery, and no reason for that"
        return
    status = delivery["status"]
    end = delivery["reason"] if status == "skipped" else status
    if status in _OUT:
        if not copies and message.channel != "inbox":
            yield Breach.LOST, f"{message} is {status}, and no provider has it"
    elif end not in excuses or (end == "unknown" and message.channel != "sms"):
        yield Breach.WRONG_END, f"{message} is {end}: {delivery['detail']}"
    elif copies and not _doubts(delivery):
        yield Breach.WRONG_END, f"{message} went out, and is {end} beyond doubt"
    if delivery["id"] in evidence.receipts and status != "delivered":
        yield Breach.WRONG_END, f"{message} is {status} after its receipt was acknowledged"


def _repeats(evidence: Evidence) -> Iterator[Finding]:
    for message, deliveries in evidence.deliveries.items():
        if len(deliveries) > 1:
            yield Breach.SILENT_REPEAT, f"{message} has {len(deliveries)} deliveries"
    for message, calls in evidence.calls.items():
        emitted, delivery = evidence.emitted.get(message.event_id), _delivery(evidence, message)
        keys, copies = {call.key for call in calls}, _copies(calls)
        if emitted is None or message.recipient not in emitted.recipients:
            yield Breach.WRONG_END, f"nobody asked for {message}"
        elif len(keys | ({delivery["id"]} if delivery else set())) > 1:
            yield Breach.SILENT_REPEAT, f"{message} went under the keys {keys}"
        elif copies > 1 and message.channel == "sms":
            yield Breach.HELD_REPEAT, f"{message} arrived {copies} times"
        elif delivery is None and emitted.kind is Kind.ERASED:
            pass
        elif copies > 1 + (doubts := _doubts(delivery)):
            yield Breach.SILENT_REPEAT, f"{message} arrived {copies} times, {doubts} in doubt"
        elif delivery and len(calls) > delivery["attempts"]:
            yield Breach.SILENT_REPEAT, f"{message} has more calls than recorded attempts"


def _timing(evidence: Evidence) -> Iterator[Finding]:
    for message, calls in evidence.calls.items():
        for id in calls[0].events:
            if emitted := evidence.emitted.get(id):
                due = emitted.not_before + (WAIT if emitted.kind is Kind.WAITING else 0)
                if calls[0].at < due:
                    yield Breach.EARLY, f"{id} arrived {due - calls[0].at:.3f} s early"
        deadline = evidence.deadline(message)
        if deadline is None or calls[-1].at < deadline:
            continue
        # A call that arrives late is excused only if it was taken in time.
        if delivery := _delivery(evidence, message):
            takes = [seconds(e["at"]) for e in delivery["history"] if _is_take(e)]
        else:
            takes = [call.signed_at or call.at for call in calls]
        if (taken := max(takes, default=calls[-1].at)) >= deadline:
            kind = evidence.emitted[message.event_id].kind
            yield Breach.LATE, f"{message} ({kind}) was taken {taken - deadline:.3f} s too late"


def _digests(evidence: Evidence) -> Iterator[Finding]:
    holders = Counter[str]()
    for message, calls in evidence.calls.items():
        if _copies(calls):
            holders.update(calls[0].events)
        if len({call.events for call in calls}) > 1:
            yield Breach.DIGEST, f"{message} changed between its attempts"
        for id in calls[0].events:
            if (
                emitted := evidence.emitted.get(id)
            ) and message.recipient not in emitted.recipients:
                yield Breach.DIGEST, f"{id} is in {message}"
    for id, emitted in evidence.emitted.items():
        if emitted.kind is Kind.DIGESTED and emitted.accepted and holders[id] != 1:
            yield Breach.DIGEST, f"{id} is in {holders[id]} digests"


def _limits(evidence: Evidence) -> Iterator[Finding]:
    capped, emails = defaultdict(list), 0
    for message, calls in evidence.calls.items():
        emitted = evidence.emitted.get(message.event_id)
        if emitted and emitted.kind is Kind.CAPPED and _copies(calls):
            capped[message.recipient].append(message)
        if message.channel == "email":
            emails += _copies(calls)
    for recipient, messages in capped.items():
        if len(messages) > CAP:
            yield Breach.LIMIT, f"{recipient} got {len(messages)}, with a cap of {CAP}"
    if emails > evidence.budget:
        yield Breach.LIMIT, f"{emails} emails went out on a budget for {evidence.budget}"
    # Nor may a limit be the excuse while it has room.
    attempts = sum(
        ds[0]["attempts"] for m, ds in evidence.deliveries.items() if m.channel == "email"
    )
    for message, [delivery, *_] in evidence.deliveries.items():
        if (delivery["reason"] == "capped" and len(capped[message.recipient]) < CAP) or (
            delivery["reason"] == "budget" and attempts < evidence.budget
        ):
            yield Breach.WRONG_END, f"{message} was skipped below its limit"


def _histories(evidence: Evidence) -> Iterator[Finding]:
    for message, [delivery, *_] in evidence.deliveries.items():
        # An `unknown` with no reason is a note on an earlier attempt, and not a change of status.
        moves = [e for e in delivery.get("history", ()) if e["status"] != "unknown" or e["reason"]]
        for before, after in pairwise(moves):
            was, now = before["status"], after["status"]
            if now not in _NEXT[was] and (now != was or _is_take(after)):
                yield Breach.BACKWARDS, f"{message} went from {was} to {now}"
        if moves and moves[-1]["status"] != delivery["status"].replace("queued", "scheduled"):
            yield Breach.BACKWARDS, f"{message} is {delivery['status']}, unlike its history"
        # Doubt excuses a repeat, so it must not be cheap: the call's time must have run out.
        takes = {e["attempt"]: seconds(e["at"]) for e in moves if _is_take(e)}
        for entry in moves:
            if entry["status"] == "unknown" and entry["detail"].startswith(LOST_WORKER.detail):
                age = seconds(entry["at"]) - takes[entry["attempt"]]
                if age < TIMEOUT:
                    yield Breach.FALSE_DOUBT, f"{message} was doubted {age:.3f} s after its take"


def _late_recoveries(recoveries: Sequence[Recovery]) -> Iterator[str]:
    for each in recoveries:
        after = " + ".join(each.faults)
        if each.resumed is None or each.caught_up is None:
            yield f"work was still waiting {PATIENCE:g} s after: {after}"
        elif each.resumed > LEASE:
            yield f"work resumed {each.resumed:.1f} s after: {after}"


def _delivery(evidence: Evidence, message: Message) -> Json | None:
    return next(iter(evidence.deliveries.get(message, ())), None)


def _copies(calls: Iterable[Call]) -> int:
    return sum(call.taken for call in calls)


def _is_take(entry: Json) -> bool:
    """A late result that comes during a call is noted under `sending` too, with a detail."""
    return entry["status"] == "sending" and not entry["detail"]


def _doubts(delivery: Json | None) -> int:
    history = delivery.get("history", ()) if delivery else ()
    return len({entry["attempt"] for entry in history if entry["status"] == "unknown"})
