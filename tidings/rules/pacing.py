"""When each member of a broadcast is due: in their own zone, and at the broadcast's pace."""

from collections.abc import Mapping
from datetime import UTC, datetime, time, timedelta
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from tidings.model.broadcast import Broadcast
from tidings.model.durations import TEN_YEARS, parse_duration, parse_rate
from tidings.model.event import parse_local
from tidings.model.times import instants_of

# Lateness up to this is made up, which holds the rate. Any more is let go, or it would be a burst.
CATCH_UP = timedelta(milliseconds=500)
_FURTHEST_EAST = timedelta(hours=14)
# Ids start with the due time. Giving each page its own keeps a million of them in order.
_PAGE_STEP = timedelta(milliseconds=1)


@lru_cache(maxsize=1024)
def local_due(send_at_local: str, tz: ZoneInfo, since: datetime) -> datetime:
    """A date and time that has passed means `since`; a time of day means its next occurrence."""
    wall = parse_local(send_at_local)
    if not isinstance(wall, time):
        return max(instants_of(wall, tz)[0], since)
    today = datetime.combine(since.astimezone(tz).date(), wall)
    occurrences = (instants_of(today + timedelta(days=days), tz)[0] for days in range(3))
    return next(each for each in occurrences if each >= since)


def first_anywhere(fanout: Mapping[str, Any], since: datetime) -> datetime:
    """No member is due before this, whatever their zone."""
    wall = parse_local(fanout["send_at_local"]) if "send_at_local" in fanout else None
    if isinstance(wall, datetime):
        return max(since, wall.replace(tzinfo=UTC) - _FURTHEST_EAST)
    return since


def gap_of(fanout: Mapping[str, Any], total: int) -> float:
    """The seconds between one member and the next."""
    if "rate" in fanout:
        return min(1 / parse_rate(fanout["rate"]).per_second, TEN_YEARS.total_seconds())
    return parse_duration(fanout.get("spread", "0s")).total_seconds() / max(total, 1)


def allowance(broadcast: Broadcast, now: datetime, most: int) -> int:
    """How many members may go now."""
    late = now - broadcast.release_at
    if late < timedelta(0):
        return 0
    if not broadcast.gap:
        return most
    if late > CATCH_UP:
        broadcast.release_at, late = now, timedelta(0)
    return min(most, int(late.total_seconds() / broadcast.gap) + 1)


def release(broadcast: Broadcast, count: int, now: datetime) -> list[datetime]:
    """Let that many members go, and give their due times."""
    first, gap = broadcast.due_at, broadcast.gap
    broadcast.reached += count
    if gap:
        broadcast.due_at += timedelta(seconds=gap * count)
        broadcast.release_at += timedelta(seconds=gap * count)
    else:
        broadcast.due_at, broadcast.release_at = min(first + _PAGE_STEP, now), now
    return [min(first + timedelta(seconds=gap * place), now) for place in range(count)]


def hold_until(broadcast: Broadcast, at: datetime) -> None:
    """Nobody who is left is due before `at`."""
    broadcast.due_at = max(broadcast.due_at, at)
    broadcast.release_at = max(broadcast.release_at, at)
