"""How long after a fault's end the work moves again, as the providers see it."""

import asyncio
import time
from dataclasses import dataclass

from chaos.cluster import LEASE
from chaos.evidence import Call
from chaos.workload import Workload

# Short of the minute for which a timer whose work fails is set aside.
PATIENCE = 45.0
_PROBE_EVERY = 0.25


@dataclass(frozen=True, slots=True)
class Recovery:
    """In seconds after the last of the faults ended. None: not within `PATIENCE`."""

    faults: tuple[str, ...]
    # A new critical event has reached both providers, and ordinary webhooks are moving.
    resumed: float | None
    # Every immediate event accepted before the end has arrived, what the faults stranded included.
    caught_up: float | None
    allowed: float = LEASE


class Watch:
    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self._read = {"webhook": 0, "sms": 0}
        self._arrived: set[str] = set()

    async def recovery(self, faults: tuple[str, ...], ended: float, allowed: float) -> Recovery:
        """Call this as the faults end."""
        workload = self._workload
        self._news()
        owed, workload.owed = workload.owed - self._arrived, set()
        probes: set[str] = set()
        firsts: dict[str, float] = {}
        last_owed = ended
        while (len(firsts) < 3 or owed) and time.time() < ended + PATIENCE:
            if not firsts.keys() >= self._read.keys():
                probes.add(workload.probe())
            await asyncio.sleep(_PROBE_EVERY)
            for call in self._news():
                id, _, channel = call.message
                if id in probes:
                    firsts.setdefault(channel, call.at)
                elif id in owed or id in workload.owed:
                    firsts.setdefault("ordinary", call.at)
                if id in owed:
                    owed.remove(id)
                    last_owed = call.at
        resumed = max(firsts.values()) - ended if len(firsts) == 3 else None
        return Recovery(faults, resumed, None if owed else last_owed - ended, allowed)

    def _news(self) -> list[Call]:
        calls, providers = [], self._workload.providers
        for channel, read in self._read.items():
            received = (providers.sms if channel == "sms" else providers.webhook).received
            calls += [Call.of(channel, each, taken=True) for each in received[read:]]
            self._read[channel] = len(received)
        self._arrived.update(call.message.event_id for call in calls)
        return calls
