"""Keeps a busy stage's part-full batches apart.

A transaction costs as much as dozens of its items. Stages that ran back to back at a moderate load
would spend on small batches the CPU that sending needs.
"""

import asyncio
import time

# So the gap grows only while over 250 items arrive a second.
_FOR_EACH_ITEM = 0.004
# It grows to this many times what a batch usually takes, so it is short while CPU is plentiful.
_BATCHES = 2
_LONGEST = 0.08
_PATIENT = 0.1
# The part of the usual time that each new batch makes up.
_NEWEST = 1 / 8


class Spacing:
    def __init__(self, full: int, *, urgent: bool, patient: bool = False) -> None:
        self._full, self._urgent, self._patient = full, urgent, patient
        self._next = self._usual = 0.0

    async def wait(self) -> None:
        if (pause := self._next - time.monotonic()) > 0:
            await asyncio.sleep(pause)

    def follow(self, size: int, began: float) -> None:
        """Note a batch that has just ended, and its monotonic start."""
        self._next = began + self.gap(size, time.monotonic() - began)

    def gap(self, size: int, seconds: float) -> float:
        """From the start of this batch to the next. A full one has none, since more is waiting."""
        if size >= self._full or self._urgent or not size:
            return 0
        if self._patient:
            return _PATIENT
        # One stall does not lengthen the gaps for long.
        self._usual += (min(seconds, _LONGEST) - self._usual) * _NEWEST
        return min(size * _FOR_EACH_ITEM, self._usual * _BATCHES, _LONGEST)
