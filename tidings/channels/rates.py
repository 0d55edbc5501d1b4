"""A provider's rate, shared with every other worker through a bucket in the database."""

import time

from tidings.db.database import Database
from tidings.model.durations import Rate
from tidings.store import limits

# The bucket holds this many seconds of the rate, which bounds any burst above it.
_BURST = 0.04
# Tokens kept longer than this would add to a later burst.
_SHELF_LIFE = 0.25


class Tokens:
    """One lane's supply."""

    def __init__(self, db: Database, provider: str) -> None:
        self._db, self._name = db, f"provider:{provider}"
        self._held, self._drawn_at = 0, 0.0

    @property
    def held(self) -> int:
        return self._held if time.monotonic() - self._drawn_at < _SHELF_LIFE else 0

    async def draw(self, rate: Rate, wanted: int, *, reserved: bool, critical: bool) -> float:
        """Get some tokens, or else the seconds to wait. A `reserved` share is for critical work."""
        burst = max(1.0, rate.per_second * _BURST)
        reserve = burst if reserved else 0
        # The half token covers the time between a token's arrival and our coming for it.
        self._held, wait = await limits.draw(
            self._db,
            self._name,
            rate=rate.per_second,
            size=burst + reserve + 0.5,
            wanted=wanted,
            leave=0 if critical else reserve,
        )
        self._drawn_at = time.monotonic()
        return 0.0 if self._held else max(wait, _BURST / 4)

    def spend(self, count: int) -> None:
        self._held -= count
