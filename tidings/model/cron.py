"""Cron lines, read on the wall clock of a zone."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator

from tidings.model.times import instants_of

_ADVICE = 'write five fields such as "0 9 * * *", or six with seconds first'


@lru_cache(maxsize=1024)
def parse_cron(text: str) -> str:
    line = " ".join(text.split())
    if len(line) > 255 or not line.isascii() or len(line.split()) not in (5, 6):
        raise ValueError(f"this is not a cron line; {_ADVICE}")
    try:
        next(CronSim(line, datetime(2001, 1, 1)))  # noqa: DTZ001
    except StopIteration:
        raise ValueError(f"{line!r} can never fire; check its day and month") from None
    except (CronSimError, ValueError) as error:
        cause = f"{error}".lower() + (", or a day that never comes" if "day" in f"{error}" else "")
        raise ValueError(f"{line!r} has a {cause}; {_ADVICE}") from None
    return line


Cron = Annotated[str, AfterValidator(parse_cron)]


def slots_after(line: str, tz: ZoneInfo, after: datetime) -> Iterator[datetime]:
    """The times at which `line` fires, in UTC, each later than the last.

    A line for certain hours fires once on a day when the clocks change: at the first of a
    repeated time, and at the jump for a skipped one. A line for every hour follows real time.
    """
    if line.split()[-4] in ("*", "*/1", "0-23"):
        yield from (slot.astimezone(UTC) for slot in CronSim(line, after.astimezone(tz)))
        return
    for wall in CronSim(line, after.astimezone(tz).replace(tzinfo=None)):
        slot = instants_of(wall, tz)[0]
        if slot > after:
            after = slot
            yield slot
