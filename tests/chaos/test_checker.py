"""The checker can fail: each row spoils clean evidence in one way."""

from datetime import UTC, datetime

import pytest

from chaos.checker import Breach, judge
from chaos.evidence import Call, Emitted, Evidence, Message
from chaos.recovery import Recovery
from chaos.rules import CAP, CHANNELS, Kind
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
    known=True,
    keys=None,
    holds=None,
    reason=None,
    receipt=False,
    budget=1,
    **emitted,
):
    """Events to one recipient, each with this history and these arrivals at the provider."""
    evidence = Evidence(budget=budget, receipts=set(ids) if receipt else set())
    entries, attempt = [], 0
    for status, when in (line.split("@") for line in history.split()):
        attempt += status == "sending"
        why = ("no_answer", LOST_WORKER.detail) if status == "unknown" else (None, None)
        entry = {"status": status, "at": at(float(when)), "attempt": attempt}
        entries.append(entry | {"reason": why[0], "detail": why[1]})
    for id in ids:
        message = Message(id, "ada", CHANNELS[kind][0])
        evidence.emitted[id] = Emitted(kind, ("ada",), **{"not_before": 1} | emitted, accepted=True)
        if known:
            evidence.events[id] = {"type": kind, "status": "done", "accepted_at": at(1)}
        if entries:
            fields = {"id": id, "attempts": attempt, "history": entries}
            evidence.deliveries[message] = [entries[-1] | fields | {"reason": reason}]
        if arrivals:
            evidence.calls[message] = [
                Call(message, key, when, True, holds or (id,), int(when))
                for key, when in zip(keys or [id] * len(arrivals), arrivals, strict=True)
            ]
    return evidence


def found(evidence, recoveries=()):
    return {breach for breach, some in judge(evidence, recoveries, []).breaches.items() if some}


@pytest.mark.parametrize(
    "evidence",
    [
        story(),
        story(history=DOUBTED, arrivals=(2.5, 7.5)),
        story(Kind.TEXT, "scheduled@1 sending@2 unknown@6"),
        story(Kind.CANCELLED, stopped_at=2.2),
        story(Kind.CANCELLED, "scheduled@1 cancelled@2", (), stopped_at=2),
        story(Kind.ERASED, "", known=False, stopped_at=2.2),
        story(Kind.CAPPED, ids=[f"e{n}" for n in range(CAP)]),
    ],
)
def test_what_the_guarantees_allow_passes(evidence):
    assert found(evidence) == set()


@pytest.mark.parametrize(
    ("evidence", "breach"),
    [
        (story(history="", arrivals=(), known=False), Breach.LOST),
        (story(history="", arrivals=()), Breach.LOST),
        (story(arrivals=()), Breach.LOST),
        (story(history="scheduled@1 cancelled@2", arrivals=()), Breach.WRONG_END),
        (story(Kind.TEXT, "scheduled@1 sending@2 sent@3", receipt=True), Breach.WRONG_END),
        (story(Kind.CAPPED, "skipped@1", (), reason="capped"), Breach.WRONG_END),
        (story(arrivals=(2.5, 2.6)), Breach.SILENT_REPEAT),
        (story(history=DOUBTED, arrivals=(2.5, 7.5, 7.6)), Breach.SILENT_REPEAT),
        (story(history=DOUBTED, arrivals=(2.5, 7.5), keys="ex"), Breach.SILENT_REPEAT),
        (story(Kind.TEXT, DOUBTED, (2.5, 7.5)), Breach.HELD_REPEAT),
        (story(history="scheduled@1 sending@2 unknown@2.1 delivered@3"), Breach.FALSE_DOUBT),
        (story(Kind.DELAYED, not_before=2.6), Breach.EARLY),
        (story(Kind.WAITING), Breach.EARLY),
        (story(Kind.EXPIRING, expires_at=1.9), Breach.LATE),
        (story(Kind.CODE, "scheduled@1 sending@9 sent@10", (9.5,)), Breach.LATE),
        (story(Kind.CANCELLED, stopped_at=1.9), Breach.LATE),
        (story(Kind.OPTED_OUT, DOUBTED, (2.5, 7.5), stopped_at=4), Breach.LATE),
        (story(Kind.ERASED, "", known=False, stopped_at=1.9), Breach.LATE),
        (story(Kind.DIGESTED, "", ()), Breach.DIGEST),
        (story(Kind.DIGESTED, ids=("a", "b"), holds=("a", "b")), Breach.DIGEST),
        (story(Kind.RECURRING, "", (), known=False), Breach.SLOT),
        (story(Kind.CAPPED, ids=[f"e{n}" for n in range(CAP + 1)]), Breach.LIMIT),
        (story(Kind.BUDGETED, ids=("a", "b")), Breach.LIMIT),
        (story(history=f"{ONCE} sent@4"), Breach.BACKWARDS),
    ],
)
def test_each_kind_of_breach_is_caught(evidence, breach):
    assert breach in found(evidence)


@pytest.mark.parametrize(
    ("resumed", "caught_up", "breaches"),
    [(1, 9, set()), (6, 9, {Breach.STUCK}), (None, 9, {Breach.STUCK}), (1, None, {Breach.STUCK})],
)
def test_work_must_resume_within_a_lease_and_catch_up(resumed, caught_up, breaches):
    assert found(story(), [Recovery(("a fault",), resumed, caught_up)]) == breaches
