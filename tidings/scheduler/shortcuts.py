"""New timers that nothing waits ahead of are stored already leased, and need no claim."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import Protocol

from tidings.db.transaction import Transaction
from tidings.model.lanes import Timer
from tidings.scheduler.timers import Ticket


class Shortcut(Protocol):
    """The way out of one lane."""

    @property
    def lease(self) -> timedelta: ...

    async def room_for(self, tx: Transaction, timers: Sequence[Timer]) -> int:
        """How many of these due timers, from the first on, may go without waiting for a turn."""

    def hand(self, tickets: Sequence[Ticket]) -> None:
        """They have committed. If they are lost, their timers are due again after the lease."""

    async def flush(self) -> None:
        """Until all that it was handed is on its way."""


class Leases:
    """Those of one statement that adds timers."""

    def __init__(self, tx: Transaction, by_lane: Mapping[str, Shortcut]) -> None:
        self._tx, self._by_lane = tx, by_lane
        self._leased: dict[str, list[Timer]] = {}

    async def take(self, timers: Sequence[Timer]) -> list[Timer]:
        """The timers as they are to be stored."""
        now, stored = self._tx.now, list[Timer]()
        due: defaultdict[str, list[Timer]] = defaultdict(list)
        for each in timers:
            may_go = each.due_at <= now and each.lane in self._by_lane
            (due[each.lane] if may_go else stored).append(each)
        for lane, its in due.items():
            shortcut = self._by_lane[lane]
            room, until = await shortcut.room_for(self._tx, its), now + shortcut.lease
            if room:
                self._leased[lane] = its[:room]
            stored += [Timer(id, lane, until, tenant) for id, _, _, tenant in its[:room]]
            stored += its[room:]
        return stored

    def hand_on(self, fence: int) -> None:
        for lane, leased in self._leased.items():
            tickets = [Ticket(each.id, fence, each.tenant) for each in leased]
            self._tx.after_commit(partial(self._by_lane[lane].hand, tickets))
