"""Keeps a busy stage's part-full batches apart.

A transaction costs as much as dozens of its items. Stages that ran back to back at a moderate load
would spend on small batches the CPU that sending needs.
"""

import asyncio
import time

# So the gap grows only while over 250 items arrive a second.
_FOR_EACH_ITEM = 0.004
_LONGEST = 0.04
_PATIENT = 0.1


class Spacing:
    def __init__(self, full: int, *, urgent: bool, patient: bool = False) -> None:
        self._patient = patient
        self._full, self._urgent, self._next = full, urgent, 0.0

    async def wait(self) -> None:
        if (pause := self._next - time.monotonic()) > 0:
            await asyncio.sleep(pause)

    def follow(self, size: int, began: float) -> None:
        """Note a batch and its monotonic start. A full one has no gap, since more is waiting."""
        spaced = size < self._full and not self._urgent
        gap = _PATIENT if self._patient and size else min(size * _FOR_EACH_ITEM, _LONGEST)
        self._next = began + (gap if spaced else 0)
