"""Checks that caps and the budget held, and were no excuse while they had room."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from chaos.breaches import Breach, Finding
from chaos.evidence import Evidence, Message, copies, seconds, takes
from chaos.rules import CAP, TURN, Kind


class _Turn(NamedTuple):
    taken_at: float
    # Its place among all the events that were emitted.
    age: int
    deferred_at: float | None
    # When the line said that it would go, or else when it went. It shows the order of joining,
    # which `deferred_at` does not: a worker can freeze between its take's start and the cap.
    expected_at: float
    message: Message


def check(evidence: Evidence) -> Iterator[Finding]:
    yield from _skipping(evidence)
    yield from _deferring(evidence)


def _skipping(evidence: Evidence) -> Iterator[Finding]:
    capped, emails = defaultdict(list), 0
    for message, calls in evidence.calls.items():
        if evidence.kind(message) is Kind.CAPPED and copies(calls):
            capped[message.member].append(message)
        if evidence.kind(message) is Kind.BUDGETED:
            emails += copies(calls)
    for recipient, messages in capped.items():
        if len(messages) > CAP:
            yield Breach.LIMIT, f"{recipient} got {len(messages)}, with a cap of {CAP}"
    if emails > evidence.budget:
        yield Breach.LIMIT, f"{emails} emails went out on a budget for {evidence.budget}"
    firsts = {message: delivery for message, [delivery, *_] in evidence.deliveries.items()}
    attempts = sum(d["attempts"] for m, d in firsts.items() if evidence.kind(m) is Kind.BUDGETED)
    for message, delivery in firsts.items():
        reason = delivery["reason"] if delivery["status"] == "skipped" else None
        if (reason == "capped" and len(capped[message.member]) < CAP) or (
            reason == "budget" and attempts < evidence.budget
        ):
            yield Breach.WRONG_END, f"{message} was skipped below its limit"


def _deferring(evidence: Evidence) -> Iterator[Finding]:
    ages, lines = {id: age for age, id in enumerate(evidence.emitted)}, defaultdict(list)
    for message, [delivery, *_] in evidence.deliveries.items():
        if evidence.kind(message) is Kind.DEFERRED and (taken := takes(delivery)):
            wait = next((e for e in delivery["history"] if e["reason"] == "capped"), None)
            deferred_at = seconds(wait["at"]) if wait else None
            expected_at = seconds(wait["due_at"]) if wait else taken[0]
            turn = _Turn(taken[0], ages[message.event_id], deferred_at, expected_at, message)
            lines[message.member].append(turn)
    for line in map(sorted, lines.values()):
        for place, (before, turn) in enumerate(pairwise(line), start=1):
            gap = turn.taken_at - before.taken_at
            # One that was never deferred came after the take before its own.
            joined_at = turn.deferred_at or before.taken_at
            if round(gap, 2) < TURN:
                yield Breach.LIMIT, f"{turn.message} was taken {gap:.3f} s after the one before"
            elif any(_was_ahead(each, turn, joined_at) for each in line[place:]):
                yield Breach.OUT_OF_TURN, f"{turn.message} went before an older one: {_told(line)}"


def _was_ahead(other: _Turn, turn: _Turn, by: float) -> bool:
    waited = other.deferred_at is not None and other.deferred_at <= by
    return waited and other.age < turn.age and other.expected_at <= turn.expected_at


def _told(line: list[_Turn]) -> str:
    """The whole line, in seconds after its first take, since the run's database is not kept."""
    start, parts = line[0].taken_at, []
    for taken_at, _, deferred_at, _, message in line:
        waited = f" deferred {deferred_at - start:.3f}" if deferred_at else ""
        parts.append(f"{message.event_id}{waited} taken {taken_at - start:.3f}")
    return ", ".join(parts)
