"""A lane's queue is sized by what all its dispatchers have lately sent."""

from types import SimpleNamespace

import pytest

from tests.support.wait import eventually
from tidings.db.database import Database
from tidings.queues.recent import Recent


@pytest.fixture
async def signals(migrated_url):
    """Of two processes."""
    both = Database(migrated_url), Database(migrated_url)
    for each in both:
        each.signals.start()
    yield [each.signals for each in both]
    for each in both:
        await each.close()


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr("tidings.queues.recent.time", clock)
    return clock


async def test_dispatchers_count_each_other_only_while_they_work_in_one_lane(signals):
    busy, slack = (Recent(each, "sms.normal") for each in signals)
    elsewhere = Recent(signals[1], "sms.bulk")

    def counted(*working):
        for each, tickets in working:
            each.add(tickets, of_tenants=True)
        return busy.dispatchers(), slack.dispatchers()

    def shared():
        of_busy, of_slack = counted((busy, 1000), (slack, 1), (elsewhere, 1000))
        # The busy one must not double its messages for the sake of one that does next to nothing.
        return 1 < of_busy < 1.1 and of_slack == 2

    await eventually(shared)
    assert elsewhere.dispatchers() == 1
    slack.add(10_000, of_tenants=True)
    assert slack.tickets() >= 20_000
    await eventually(lambda: counted((busy, 1000)) == (1, 1))


@pytest.mark.parametrize(
    ("steps", "held"),
    [
        ([0.005] * 8, 3),
        ([0.005] * 7 + [30], 3),
        ([0.125] * 8, 10),
        ([30] * 8, 20),
        ([30] * 8 + [0.005] * 8, 3),
    ],
)
async def test_a_queue_of_tenants_grows_only_while_steps_are_slow(signals, clock, steps, held):
    recent = Recent(signals[0], "sms.normal")
    for tenth in range(30):
        clock.now = tenth / 10
        recent.add(1, of_tenants=True)
    clock.now += 0.05
    for seconds in steps:
        recent.stepped(seconds)
    assert recent.tickets() == held


@pytest.mark.parametrize(
    ("sent", "of_tenants", "held"),
    [
        (100, True, [100, 15, 0]),
        (100, False, [400, 100, 0]),
        (300, False, [500, 300, 0]),
        (900, False, [900, 900, 0]),
    ],
)
async def test_a_burst_counts_at_once_and_is_remembered_for_two_seconds(
    signals, clock, sent, of_tenants, held
):
    recent = Recent(signals[0], "sms.normal")
    recent.add(sent, of_tenants=of_tenants)
    found = []
    for clock.now in (0.1, 1, 2.1):
        found.append(recent.tickets())
    assert found == held
