from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from tidings.model.broadcast import Broadcast
from tidings.model.times import format_instant, zone
from tidings.rules import pacing

START = datetime(2027, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize("rate", [2, 50, 400])
def test_a_rate_holds_though_the_scheduler_is_a_little_late_each_time(rate):
    gap = pacing.gap_of({"rate": f"{rate}/s"}, 0)
    broadcast = Broadcast(event_seq=1, due_at=START, release_at=START, gap=gap)
    now, lateness = START, Random(1)
    while now < START + timedelta(minutes=1):
        due = pacing.release(broadcast, pacing.allowance(broadcast, now, 200), now)
        assert max(due) <= now
        assert broadcast.reached <= (now - START).total_seconds() * rate + 1
        now = max(now, broadcast.release_at) + timedelta(seconds=lateness.uniform(0, 0.3))
    assert broadcast.reached == pytest.approx(60 * rate, rel=0.02)


@pytest.mark.parametrize(
    ("local", "since", "due"),
    [
        ("09:00", "2026-06-01T06:59Z", "2026-06-01T07:00:00Z"),
        ("09:00", "2026-06-01T07:01Z", "2026-06-02T07:00:00Z"),
        ("02:30", "2026-03-28T12:00Z", "2026-03-29T01:00:00Z"),
        ("2026-10-25T02:30", "2026-10-01T00:00Z", "2026-10-25T00:30:00Z"),
        ("2026-01-01T09:00", "2026-06-01T12:00Z", "2026-06-01T12:00:00Z"),
    ],
)
def test_a_local_time_is_one_instant_and_never_a_past_one(local, since, due):
    found = pacing.local_due(local, zone("Europe/Berlin"), datetime.fromisoformat(since))
    assert format_instant(found) == due
