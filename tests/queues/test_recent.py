"""A lane's queue is sized by what all its dispatchers have lately sent."""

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
