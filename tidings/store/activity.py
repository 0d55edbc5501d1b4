"""Outcomes and lateness by the minute and the hour.

Each process counts in memory and writes every few seconds, so sending shares no row. A process
that is killed loses its last seconds: these figures are for charts, not for accounts.
"""

import asyncio
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial

from sqlalchemy import text

from tidings.db.arrays import Arrays
from tidings.db.database import Database
from tidings.db.gate import Gate
from tidings.db.transaction import Transaction
from tidings.model.delivery import PENDING, Status
from tidings.model.releases import Release
from tidings.scheduler.loops import Loops
from tidings.store.tables.activity import activity
from tidings.telemetry.outcomes import Entered

MINUTE, HOUR = 60, 3600
_KEPT = {MINUTE: timedelta(hours=3), HOUR: timedelta(days=8)}
_GATHER = 2.0
_UNCOUNTED = PENDING | {Status.DELIVERED}
# The measure of the failures that were also counted as sent.
_CAME_BACK = "came_back"
# Lateness is counted in bands from 1 ms up, each this much wider than the last.
_BAND = math.sqrt(2)

_ROWS = Arrays(activity, "span at channel provider measure count")
_ADD = text(f"""
    INSERT INTO activity SELECT * FROM {_ROWS} ON CONFLICT (span, at, channel, provider, measure)
    DO UPDATE SET count = activity.count + excluded.count""")
_PRUNE = text("DELETE FROM activity WHERE span = :span AND at < :before")
_BY_CHANNEL = text("""
    SELECT channel, CAST(floor(date_part('epoch', at - :since) / :step) AS integer), measure,
        CAST(sum(count) AS bigint)
    FROM activity WHERE span = :span AND at >= :since GROUP BY 1, 2, 3""")
_BY_PROVIDER = text("""
    SELECT provider, measure, CAST(sum(count) AS bigint) FROM activity
    WHERE span = :span AND at >= :since AND provider <> '' GROUP BY 1, 2""")

# The minute's start in seconds, then the channel, provider and measure.
_Key = tuple[int, str, str, str]


class Recorder:
    def __init__(self, db: Database, gate: Gate) -> None:
        self._db, self._gate = db, gate
        self._counts: Counter[_Key] = Counter()
        self._news = asyncio.Event()
        self._pruned_hour = 0

    def start(self, loops: Loops) -> None:
        self._db.observers.append(self.observe)
        loops.start("activity", self.flush, wait=self._gather, last=self.flush)

    def observe(self, now: datetime, entered: Sequence[Entered]) -> None:
        minute, counts = int(now.timestamp()) // MINUTE * MINUTE, self._counts
        for each in entered:
            if each.lateness is not None:
                band = int(math.log(max(each.lateness * 1000, 1), _BAND))
                counts[minute, each.channel, "", str(band)] += 1
            if each.went_out:
                counts[minute, each.channel, each.provider or "", Status.SENT] += 1
            elif each.status not in _UNCOUNTED:
                counts[minute, each.channel, each.provider or "", each.status] += 1
            if each.came_back and self._gate.allows(Release.SECOND):
                counts[minute, each.channel, each.provider or "", _CAME_BACK] += 1
        if counts:
            self._news.set()

    async def _gather(self) -> None:
        await self._news.wait()
        await asyncio.sleep(_GATHER)

    async def flush(self) -> None:
        if counts := self._counts.copy():
            await self._db.run(partial(self._write, counts))
            # Only now, so that an outage loses nothing.
            self._counts -= counts
        if not self._counts:
            self._news.clear()

    async def _write(self, counts: Mapping[_Key, int], tx: Transaction) -> None:
        rows: Counter[tuple[int, datetime, str, str, str]] = Counter()
        for (minute, channel, provider, measure), count in counts.items():
            for span in _KEPT:
                at = datetime.fromtimestamp(minute // span * span, UTC)
                rows[span, at, channel, provider, measure] += count
        await tx.execute(_ADD, **_ROWS.rows((*key, n) for key, n in sorted(rows.items())))
        if (hour := int(tx.now.timestamp()) // HOUR) != self._pruned_hour:
            self._pruned_hour = hour
            for span, kept in _KEPT.items():
                await tx.execute(_PRUNE, span=span, before=tx.now - kept)


@dataclass(slots=True)
class Totals:
    # `sent` counts all that went out, delivered or not.
    outcomes: Counter[Status] = field(default_factory=Counter)
    bands: Counter[int] = field(default_factory=Counter)
    came_back: int = 0

    def add(self, measure: str, count: int) -> None:
        if measure.isdigit():
            self.bands[int(measure)] += count
        elif measure == _CAME_BACK:
            self.came_back += count
        else:
            self.outcomes[Status(measure)] += count

    def __add__(self, other: "Totals") -> "Totals":
        came_back = self.came_back + other.came_back
        return Totals(self.outcomes + other.outcomes, self.bands + other.bands, came_back)

    @property
    def sent(self) -> int:
        return self.outcomes[Status.SENT]

    @property
    def failed(self) -> int:
        return self.outcomes[Status.FAILED] + self.outcomes[Status.DEAD]

    @property
    def failure_rate(self) -> float:
        """Of the messages that were sent or failed, each counted once."""
        return self.failed / max(self.sent + self.failed - self.came_back, self.failed, 1)

    def lateness(self, quantile: float) -> float | None:
        """In seconds, estimated within its band. None if no attempt started."""
        left = quantile * self.bands.total()
        for band, count in sorted(self.bands.items()):
            if (left := left - count) <= 0:
                return math.pow(_BAND, band + 1 + left / count) / 1000
        return None


async def by_channel(
    tx: Transaction, since: datetime, step: int, steps: int
) -> dict[str, list[Totals]]:
    """`steps` periods of `step` seconds: whole minutes, or whole hours."""
    found: dict[str, list[Totals]] = {}
    rows = await tx.rows(_BY_CHANNEL, span=_span(step), since=since, step=step)
    for channel, index, measure, count in rows:
        if channel not in found:
            found[channel] = [Totals() for _ in range(steps)]
        found[channel][min(index, steps - 1)].add(measure, count)
    return found


async def by_provider(tx: Transaction, since: datetime, step: int) -> dict[str, Totals]:
    found: dict[str, Totals] = {}
    for provider, measure, count in await tx.rows(_BY_PROVIDER, span=_span(step), since=since):
        found.setdefault(provider, Totals()).add(measure, count)
    return found


def _span(step: int) -> int:
    return MINUTE if step < HOUR else HOUR
