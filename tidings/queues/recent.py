"""How much a lane has lately sent through the broker, which is how much its queue may hold."""

import os
import time
from collections import deque
from math import inf

from tidings.db.signals import Signals

# Two views of the past, in seconds. A lane with tenants holds the short one's worth. Without them
# there is no choice to go stale, so it holds the long one's, which is cheaper.
_SHORT_VIEW, _LONG_VIEW, _ALONE_AFTER = 0.3, 2.0, 600
# There, it may hold this many times what a burst has sent so far, since each step in which it
# grows costs a round of small takes. What it holds counts as sent, so that must stop somewhere.
_GROWTH, _GROWN = 4, 500
# The queue holds at least this many steps' worth. Where CPU is short, steps are slow, and a queue
# that held only the short view would keep every batch too small to pay for its transaction.
_STEPS = 8
# A dispatcher tells the lane's others its rate this often, and is believed for this long.
_TELL_EVERY, _BELIEVED = 0.5, 1.5


class Recent:
    """One dispatcher sees only its own part, so it hears from the others how large theirs are."""

    def __init__(self, signals: Signals, lane: str) -> None:
        self._signals, self._topic, self._name = signals, f"dispatched {lane}", os.urandom(6).hex()
        self._shared_at = -inf
        # How many seconds each of the last steps took.
        self._steps: deque[float] = deque(maxlen=_STEPS)
        # When each recent step was, and how many tickets it published.
        self._published: deque[tuple[float, int]] = deque()
        self._told_at, self._untold = time.monotonic(), 0
        # By dispatcher, this one included: when it last told its rate, and that rate.
        self._rates: dict[str, tuple[float, float]] = {}
        signals.subscribe(self._topic, self._hear)

    def add(self, tickets: int, *, of_tenants: bool) -> None:
        now = time.monotonic()
        self._published.append((now, tickets))
        if of_tenants:
            self._shared_at = now
        if self._is_shared(now):
            self._untold += tickets
            if (seconds := now - self._told_at) > _TELL_EVERY:
                self._signals.publish(self._topic, self._name, self._untold / seconds)
                self._told_at, self._untold = now, 0

    def stepped(self, seconds: float) -> None:
        # One stall does not lengthen the queue.
        self._steps.append(min(seconds, _LONG_VIEW / _STEPS))

    def tickets(self) -> int:
        """Of all its dispatchers. It follows this one's own count, and so falls with it."""
        now = time.monotonic()
        while self._published and self._published[0][0] < now - _LONG_VIEW:
            self._published.popleft()
        short = max(_SHORT_VIEW, sum(self._steps))
        held = short if self._is_shared(now) else _LONG_VIEW
        # The longer view keeps one late step from shrinking the next, and the shorter sees a burst.
        steady = sum(count for _, count in self._published) * held / _LONG_VIEW
        latest = sum(count for at, count in self._published if at >= now - short)
        growing = min(latest * min(held / short, _GROWTH), _GROWN)
        return int(max(steady, latest, growing) * self.dispatchers())

    def dispatchers(self) -> float:
        """How many are at work. One that does less than this one counts as a part."""
        since = time.monotonic() - _BELIEVED
        rates = {name: rate for name, (at, rate) in self._rates.items() if at > since}
        own = rates.get(self._name)
        return sum(min(rate / own, 1) for rate in rates.values()) if own else 1

    def _is_shared(self, now: float) -> bool:
        return now - self._shared_at <= _ALONE_AFTER

    def _hear(self, name: str, rate: float) -> None:
        now = time.monotonic()
        self._rates = {n: told for n, told in self._rates.items() if told[0] > now - _BELIEVED}
        self._rates[name] = now, rate
