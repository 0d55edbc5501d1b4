"""Keys' rates, shared with every other process through a bucket in the database."""

import asyncio
import math
import time
from dataclasses import dataclass, field

from tidings.db.database import Database
from tidings.model.durations import Rate
from tidings.store import limits
from tidings.telemetry import metrics
from tidings.web.problems import Refusal

# A process draws this many seconds of a rate at once, and so asks no more often than that.
_BLOCK = 0.05
_LARGEST_BLOCK = 1000


@dataclass(slots=True)
class _Supply:
    held: int = 0
    empty_until: float = 0.0
    drawing: asyncio.Lock = field(default_factory=asyncio.Lock)


class Rates:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._supplies: dict[str, _Supply] = {}

    async def spend(self, key_id: str, rate: Rate) -> None:
        """One request's worth, or 429. A whole period's allowance may come at once."""
        supply = self._supplies.get(key_id) or self._supplies.setdefault(key_id, _Supply())
        if not supply.held:
            async with supply.drawing:
                if not supply.held and supply.empty_until <= time.monotonic():
                    await self._draw(supply, key_id, rate)
        if not supply.held:
            metrics.RATE_LIMITED.inc()
            wait = max(1, math.ceil(supply.empty_until - time.monotonic()))
            detail = f"This API key is over its rate of {rate}. Sending it again is safe."
            raise Refusal(429, detail, {"Retry-After": str(wait)})
        supply.held -= 1

    async def _draw(self, supply: _Supply, key_id: str, rate: Rate) -> None:
        supply.held, wait = await limits.draw(
            self._db,
            f"key:{key_id}",
            rate=rate.per_second,
            size=max(rate.count, 1),
            wanted=min(math.ceil(rate.per_second * _BLOCK), _LARGEST_BLOCK),
        )
        if not supply.held:
            supply.empty_until = time.monotonic() + max(wait, _BLOCK)
