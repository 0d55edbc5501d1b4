"""A scenario's expectations against what happened, wherever it happened."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from tidings.model.delivery import Channel, Reason, Status
from tidings.model.documents import leaves
from tidings.model.run import Why
from tidings.simulation.scenario import Expected, ExpectedDecision, Scenario

_WENT_OUT = (Status.SENT, Status.DELIVERED)
_EXACT = ("channel", "rule", "event", "reason", "address", "provider", "attempts", "count")
# A scenario may say nothing of what is not sent, but it cannot overlook a broken config.
_BROKEN = (
    Reason.TEMPLATE_ERROR,
    Why.EXPRESSION_ERROR,
    Why.ERROR,
    Why.BAD_RECIPIENT,
    Why.FETCH_FAILED,
)
_PLAIN_SPACES = str.maketrans("\xa0\u202f", "  ")


@dataclass(frozen=True, slots=True, kw_only=True)
class Actual:
    """A delivery at the end of a scenario."""

    # When it went out, or else ended.
    at: datetime
    to: str | None
    channel: Channel
    rule: str
    event: str
    tenant: str | None = None
    status: Status
    reason: Reason | None = None
    detail: str | None = None
    address: str | None = None
    provider: str | None = None
    attempts: int = 0
    count: int = 1
    title: str = ""
    body: str = ""
    url: str | None = None
    html: str | None = None
    # Its structured fields.
    content: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class ActualDecision:
    reason: Why
    to: str | None
    rule: str | None
    event: str
    tenant: str | None = None
    detail: str


@dataclass(slots=True)
class Verdict:
    # Every expectation and every delivery: paired where they match, and else beside None.
    deliveries: list[tuple[Expected | None, Actual | None]] = field(default_factory=list)
    decisions: list[tuple[ExpectedDecision | None, ActualDecision | None]] = field(
        default_factory=list
    )

    @property
    def passed(self) -> bool:
        return all(agree(*pair) for pair in (*self.deliveries, *self.decisions))


def agree(expected: object | None, actual: Actual | ActualDecision | None) -> bool:
    if expected is not None or actual is None:
        return actual is not None
    went_out = isinstance(actual, Actual) and actual.status in _WENT_OUT
    return not went_out and actual.reason not in _BROKEN


def compare(
    scenario: Scenario,
    deliveries: Sequence[Actual],
    decisions: Sequence[ActualDecision],
    slack: timedelta = timedelta(milliseconds=999),
) -> Verdict:
    """`slack` is how late a delivery may be. By default, times match to the second."""
    expected: list[Expected] = []
    options: list[list[int]] = []
    for each in scenario.expect:
        fitting = [i for i, actual in enumerate(deliveries) if _fits(scenario, each, actual, slack)]
        expected += [each] * each.times
        options += [fitting] * each.times
    chosen = _assign(options)
    taken = set(chosen.values())
    verdict = Verdict()
    for index, each in enumerate(expected):
        verdict.deliveries.append((each, deliveries[chosen[index]] if index in chosen else None))
    verdict.deliveries += ((None, each) for i, each in enumerate(deliveries) if i not in taken)

    left = list(decisions)
    for wanted in scenario.decisions:
        facts = wanted.model_dump(exclude_none=True).items()
        found = [d for d in decisions if all((getattr(d, k) or "") == value for k, value in facts)]
        verdict.decisions.append((wanted, found[0] if found else None))
        left = [each for each in left if each not in found]
    verdict.decisions += ((None, each) for each in left)
    return verdict


def _fits(scenario: Scenario, expected: Expected, actual: Actual, slack: timedelta) -> bool:
    if expected.status is Status.SENT or (expected.status or expected.reason) is None:
        if actual.status not in _WENT_OUT:
            return False
    elif expected.status not in (None, actual.status):
        return False
    if expected.at is not None:
        earliest = scenario.time_of(expected.at)
        if not earliest <= actual.at <= earliest + expected.within + slack:
            return False
    return (
        expected.to in (None, actual.to or actual.address)
        and expected.tenant in (None, actual.tenant or "")
        and all(getattr(expected, name) in (None, getattr(actual, name)) for name in _EXACT)
        and (expected.title is None or _typed(expected.title) == _typed(actual.title))
        and (expected.body is None or _typed(expected.body) == _typed(actual.body))
        and holds_text(expected, actual)
        and all(_same(each, actual.content.get(name)) for name, each in expected.content.items())
    )


def holds_text(expected: Expected, actual: Actual) -> bool:
    parts = (
        actual.title,
        actual.body,
        actual.url or "",
        actual.html or "",
        *leaves(actual.content, str),
    )
    return all(any(_typed(text) in _typed(part) for part in parts) for text in expected.contains)


def _same(expected: object, actual: object) -> bool:
    """As JSON, in which `true` is not 1."""
    match expected, actual:
        case dict() as a, dict() as b:
            return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
        case list() as a, list() as b:
            return len(a) == len(b) and all(map(_same, a, b))
        case str() as a, str() as b:
            return _typed(a) == _typed(b)
    return expected == actual and isinstance(expected, bool) == isinstance(actual, bool)


def _typed(text: str) -> str:
    """Dates and money are rendered with no-break spaces, which nobody types."""
    return text.translate(_PLAIN_SPACES).strip()


def _assign(options: Sequence[Sequence[int]]) -> dict[int, int]:
    """As many expectations as can be, each with a delivery of its own.

    Taking the first that fits would let a loose expectation use up what a strict one needs.
    """
    chosen: dict[int, int] = {}
    owner: dict[int, int] = {}
    for first in range(len(options)):
        wanted_by: dict[int, int] = {}
        queue = [first]
        free = None
        for asking in queue:
            free = next((each for each in options[asking] if each not in owner), None)
            if free is not None:
                wanted_by[free] = asking
                break
            for each in options[asking]:
                if each not in wanted_by:
                    wanted_by[each] = asking
                    queue.append(owner[each])
        while free is not None:
            asking = owner[free] = wanted_by[free]
            given_up = chosen.get(asking)
            chosen[asking], free = free, given_up
    return chosen
