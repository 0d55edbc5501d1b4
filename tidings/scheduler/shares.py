"""One lane, shared between tenants by weight. Times are in seconds.

Each tenant's `served` grows by one over its weight for each timer, and the next turn goes to the
lowest. One that comes back from being idle starts where the busy ones stood at the last claim, so
it goes first but cannot save up.
"""

from collections import defaultdict
from dataclasses import dataclass
from heapq import heappop, heappush
from math import inf
from random import random

from tidings.model.keys import Tenant

_CROWD, _RUN = 32, 8


@dataclass(slots=True)
class _Share:
    # Its earliest timer that is known. A claim starts to read there.
    since: float = inf
    served: float = 0.0
    weight: float = 1.0
    rests_until: float = 0.0
    # The time of its entry among the waiting, or -inf while it is among the due.
    wakes_at: float = inf


class Shares:
    def __init__(self) -> None:
        self._shares: defaultdict[Tenant, _Share] = defaultdict(_Share)
        # A heap by time. An entry counts only while it is its share's `wakes_at`.
        self._waiting: list[tuple[float, Tenant]] = []
        # A heap by `served`. Ties are broken by chance, as a batch may end after its first item.
        self._due: list[tuple[float, float, Tenant]] = []
        self._level = self._highest = 0.0
        # Where the claims of a transaction began, until it has committed.
        self._dealt: dict[Tenant, float] = {}

    def ring(self, tenant: Tenant, due_at: float) -> bool:
        """Note a timer. True if the tenant now wakes sooner."""
        share = self._shares[tenant]
        share.since = min(share.since, due_at)
        if (at := max(due_at, share.rests_until)) >= share.wakes_at:
            return False
        share.wakes_at = at
        heappush(self._waiting, (at, tenant))
        return True

    def next_at(self) -> float:
        waiting = self._waiting
        while waiting and self._shares[waiting[0][1]].wakes_at != waiting[0][0]:
            heappop(waiting)
        return -inf if self._due else waiting[0][0] if waiting else inf

    def is_clear(self, now: float) -> bool:
        return not self._dealt and self.next_at() > now

    def deal(
        self, limit: int, now: float, *, in_runs: bool = False
    ) -> tuple[list[Tenant], dict[Tenant, float]]:
        """Whose each of the next turns is, and where those tenants' timers begin.

        They are then forgotten until they are rung again. With `in_runs`, a crowd's turns come
        several at a time, since each tenant in a batch adds to its cost.
        """
        self._wake(now)
        due, turns, since = self._due, list[Tenant](), dict[Tenant, float]()
        if not due:
            return turns, since
        self._level = max(self._level, due[0][0])
        if len(due) == 1:
            turns = [due.pop()[2]] * limit
        else:
            dealt: list[tuple[float, float, Tenant]] = []
            run = max(min(limit // _CROWD, _RUN), 1) if in_runs and len(due) > _CROWD else 1
            while count := min(run, limit - len(turns)):
                served, tie, tenant = heappop(
                    due if due and (not dealt or due[0] < dealt[0]) else dealt
                )
                heappush(dealt, (served + count / self._shares[tenant].weight, tie, tenant))
                turns += [tenant] * count
        for tenant in set(turns):
            share = self._shares[tenant]
            since[tenant], share.since, share.wakes_at = share.since, inf, inf
        self._dealt = since | self._dealt
        return turns, since

    def _wake(self, now: float) -> None:
        while self._waiting and self._waiting[0][0] <= now:
            at, tenant = heappop(self._waiting)
            if (share := self._shares[tenant]).wakes_at == at:
                tie = random() - (share.served < self._level)
                share.served, share.wakes_at = max(share.served, self._level), -inf
                heappush(self._due, (share.served, tie, tenant))

    def weigh(self, tenant: Tenant, weight: float) -> None:
        self._shares[tenant].weight = weight

    def charge(self, tenant: Tenant, count: int) -> None:
        share = self._shares[tenant]
        share.served = max(share.served, self._level) + count / share.weight
        self._highest = max(self._highest, share.served)

    def rest(self, tenant: Tenant, until: float) -> None:
        """It gets no turn before then. With an earlier time, that ends a rest."""
        if share := self._shares.get(tenant):
            share.rests_until = until
            if share.wakes_at > -inf:
                share.wakes_at = inf
                self.ring(tenant, share.since)

    def drained(self) -> None:
        """Nobody had to wait, so nobody owes anything."""
        self._level = self._highest

    def committed(self) -> None:
        self._dealt = {}

    def restore(self) -> None:
        """A transaction that has not committed has left its timers where they were."""
        dealt, self._dealt = self._dealt, {}
        for tenant, since in dealt.items():
            self.ring(tenant, since)

    def tidy(self, now: float) -> bool:
        """Forget the tenants that are idle and owe nothing. False if none is left."""
        for tenant, share in list(self._shares.items()):
            idle = share.since == inf and share.rests_until < now and tenant not in self._dealt
            if idle and (share.served <= self._level or not self._due):
                del self._shares[tenant]
        return bool(self._shares)
