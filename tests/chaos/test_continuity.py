"""The checks that only a failover needs can fail too."""

import pytest

from chaos import continuity
from chaos.breaches import Breach
from chaos.evidence import Evidence
from chaos.failovers import ALLOWED
from chaos.recovery import Recovery
from tests.chaos.stories import found, story


@pytest.mark.parametrize(
    ("readings", "breaches"),
    [
        ([{}, {"a": 1}, {"b": 2, "c": 40}, {"a": 1, "b": 2, "c": 40}], set()),
        ([{"a": 1}, {"a": 2}], {Breach.POSITION}),
        ([{"a": 1}, {"b": 1}], {Breach.POSITION}),
        ([{"a": 1, "b": 1}], {Breach.POSITION}),
        ([{"a": 1, "c": 3}, {"a": 1, "b": 2, "c": 3}], {Breach.POSITION}),
    ],
)
def test_inbox_positions_must_stay(readings, breaches):
    assert found(Evidence(inbox=readings)) == breaches


@pytest.mark.parametrize(
    ("earlier", "later", "count"),
    [("cancelled", "done", 0), ("scheduled", "done", 1), ("cancelled", "cancelled", 1)],
)
def test_a_cancel_stops_only_what_came_before_it(earlier, later, count):
    evidence = Evidence(events={"earlier-1": {"status": earlier}, "later-1": {"status": later}})
    assert [breach for breach, _ in continuity.check(evidence)] == [Breach.CANCEL_ORDER] * count


@pytest.mark.parametrize(("resumed", "breaches"), [(14.9, set()), (15.1, {Breach.STUCK})])
def test_work_must_resume_soon_after_a_promotion(resumed, breaches):
    assert found(story(), [Recovery(("a switchover",), resumed, 20, ALLOWED)]) == breaches
