"""Evidence for the checker, made up in a line or two. Times are in seconds."""

from datetime import UTC, datetime

from chaos.checker import judge
from chaos.evidence import Call, Emitted, Evidence, Message
from chaos.rules import CHANNELS, Kind
from tidings.rules.settling import LOST_WORKER

ONCE = "scheduled@1 sending@2 delivered@3"
DOUBTED = "scheduled@1 sending@2 unknown@6 scheduled@6 sending@7 delivered@8"


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def story(
    kind=Kind.IMMEDIATE,
    history=ONCE,
    arrivals=(2.5,),
    *,
    ids=("e",),
    to="ada",
    channel=None,
    accepted_at=1,
    known=True,
    keys=None,
    holds=None,
    reason=None,
    receipt=False,
    budget=1,
    **emitted,
):
    """Events to one recipient, each with this history and these arrivals at the provider.

    A line of the history is STATUS@TIME, or STATUS/REASON@TIME. It may end in >DUE.
    """
    evidence = Evidence(budget=budget, receipts=set(ids) if receipt else set())
    entries, attempt = [], 0
    for what, when in (line.split("@") for line in history.split()):
        (status, _, why), (when, _, due) = what.partition("/"), when.partition(">")
        attempt += status == "sending"
        why = ("no_answer", LOST_WORKER.detail) if status == "unknown" else (why or None, None)
        entry = {"status": status, "at": at(float(when)), "attempt": attempt}
        entry["due_at"] = at(float(due or when))
        entries.append(entry | {"reason": why[0], "detail": why[1]})
    for id in ids:
        message = Message(id, to, channel or CHANNELS[kind][0])
        evidence.emitted[id] = Emitted(kind, (to,), **{"not_before": 1} | emitted, accepted=True)
        if known:
            evidence.events[id] = {"type": kind, "status": "done", "accepted_at": at(accepted_at)}
        if entries:
            fields = {"id": id, "attempts": attempt, "due_at": at(1), "history": entries}
            evidence.deliveries[message] = [entries[-1] | fields | {"reason": reason}]
        if arrivals:
            evidence.calls[message] = [
                Call(message, key, when, True, holds or (id,), int(when))
                for key, when in zip(keys or [id] * len(arrivals), arrivals, strict=True)
            ]
    return evidence


def together(*stories, **more):
    evidence = Evidence(**more)
    for each in stories:
        for account in ("emitted", "events", "deliveries", "calls"):
            getattr(evidence, account).update(getattr(each, account))
    return evidence


def found(evidence, recoveries=()):
    return {breach for breach, some in judge(evidence, recoveries, []).breaches.items() if some}
