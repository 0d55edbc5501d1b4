"""All of a worker's bulkheads: which provider a lane should use now, if any.

Each tenant's own credential has a bulkhead, whose name has the tenant folded in. It lasts for as
long as that tenant has a lane open on it.
"""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Any

from tidings.channels.bulkhead import Bulkhead, Load
from tidings.channels.reports import REPORT_LASTS, SYNC_EVERY, Reports
from tidings.channels.rests import Rests
from tidings.channels.waiters import Waiters
from tidings.model.delivery import Priority
from tidings.model.errors import TidingsError
from tidings.model.keys import FOLD, NO_TENANT, unfold
from tidings.model.lanes import SendLane
from tidings.providers.base import Provider
from tidings.rules.routing import lane_providers
from tidings.rules.sending import no_provider
from tidings.runtime.live import Runtime
from tidings.runtime.providers import LiveProviders
from tidings.scheduler.loops import wait_at_most
from tidings.store import provider_states
from tidings.store.provider_states import FINE, ProviderState, channel_row


class Blocked(Enum):
    # A slot will be free soon.
    FULL = auto()
    # Paused, throttled, or behind open breakers.
    CLOSED = auto()
    # This process cannot build the provider whose turn it is, and another can.
    ELSEWHERE = auto()


class Bulkheads:
    def __init__(self, runtime: Runtime, providers: LiveProviders) -> None:
        self._runtime, self._providers = runtime, providers
        self._bulkheads: dict[str, Bulkhead] = {}
        # Providers that cannot be built in this process, and why.
        self._broken: dict[str, str] = {}
        self._broken_at: dict[str, datetime] = {}
        self._open: set[SendLane] = set()
        self._synced_at = runtime.db.clock.now()
        self._states: dict[str, ProviderState] = {}
        self._reports = Reports(runtime.db)
        self._stale = asyncio.Event()
        self.waiters = Waiters()
        runtime.db.signals.subscribe(provider_states.CHANGED, lambda *_: self._stale.set())

    def rebuild(self, shared: Collection[str]) -> None:
        """Follow the config. A provider whose entry has changed starts with a closed breaker."""
        for name in {*shared, *(each for each in self._known() if FOLD not in each)}:
            try:
                self._install(name, self._providers.get(name) if name in shared else None)
            except TidingsError as error:
                self._install(name, error)
        self._stale.set()
        self.waiters.wake(NO_TENANT)

    async def open(self, lane: SendLane) -> None:
        """Build the tenant's own providers for its part of a lane."""
        if unbuilt := self._own_of([lane]) - self._known():
            found = await self._providers.own(unbuilt)
            for name in unbuilt:
                self._install(name, found.get(name))
        self._open.add(lane)

    def close(self, lane: SendLane) -> None:
        self._open.discard(lane)

    def _own_of(self, lanes: Collection[SendLane]) -> set[str]:
        rules = self._runtime.config.rules
        return {name for lane in lanes for name in lane_providers(rules, lane) if FOLD in name}

    def _known(self) -> set[str]:
        return self._bulkheads.keys() | self._broken.keys()

    def _install(self, name: str, provider: Provider[Any] | TidingsError | None) -> None:
        runtime, bulkhead = self._runtime, self._bulkheads.pop(name, None)
        self._broken.pop(name, None)
        since = self._broken_at.pop(name, None)
        if isinstance(provider, TidingsError):
            self._broken[name], self._broken_at[name] = (
                str(provider),
                since or runtime.db.clock.now(),
            )
        elif provider:
            if bulkhead is None or bulkhead.provider is not provider:
                load = bulkhead.load if bulkhead else Load(Rests(runtime.keyring.address_hash))
                bulkhead = Bulkhead(provider, unfold(name)[1], load, runtime.settings.lease)
            categories = runtime.config.rules.categories.values()
            bulkhead.reserved = any(each.priority is Priority.CRITICAL for each in categories)
            self._bulkheads[name] = bulkhead

    def names(self, lane: SendLane) -> list[str]:
        """The lane's providers, without those for which its tenant no longer has a credential."""
        names = lane_providers(self._runtime.config.rules, lane)
        return [n for n in names if FOLD not in n or n in self._bulkheads or n in self._broken]

    def paused(self, lane: SendLane) -> bool:
        return self._states.get(channel_row(lane.channel), FINE).paused

    def hold(self, lane: SendLane) -> str:
        """What is wrong with a lane's channel or providers, in sentences. Empty if nothing."""
        rules, now, said = self._runtime.config.rules, self._runtime.db.clock.now(), []
        if self.paused(lane):
            return provider_states.channel_paused(lane.channel)
        if not rules.serves(lane.channel):
            return no_provider(lane.channel)
        for name in lane_providers(rules, lane):
            bulkhead = self._bulkheads.get(name)
            # A provider's own words, after the colon, may quote somebody else's message.
            cause = (bulkhead.health.cause or "").partition(":")[0] if bulkhead else ""
            cause = self._broken.get(name) or cause
            until = now + REPORT_LASTS if cause else None
            state = replace(
                provider_states.of(self._states, name), unavailable_until=until, detail=cause
            )
            if hold := state.hold(name, now):
                said.append(f"{hold.detail.rstrip('.')}.")
        return " ".join(said)

    def usable(self, name: str, priority: Priority = Priority.NORMAL) -> Bulkhead | None:
        bulkhead = self._bulkheads.get(name)
        allowed = bulkhead and not self._stopped(name, priority) and bulkhead.capacity(priority)
        return bulkhead if allowed else None

    def _stopped(self, name: str, priority: Priority) -> bool:
        """Whether no process may use it."""
        if (state := provider_states.of(self._states, name)) is FINE:
            return False
        now = self._runtime.db.clock.now()
        held = state.held(now) and priority is not Priority.CRITICAL
        return held or state.paused or state.throttled(now)

    def _served_elsewhere(self, name: str, priority: Priority) -> bool:
        if name not in self._broken or self._stopped(name, priority):
            return False
        # At first the others have not had the time to say that they can.
        unheard = (self._synced_at - self._broken_at[name]).total_seconds() < SYNC_EVERY
        # As of the last look, so that this process being held up is no reason to fail over.
        return unheard or self._states.get(name, FINE).served(self._synced_at)

    def choose(self, lane: SendLane, names: Sequence[str]) -> Bulkhead | Blocked:
        """The first usable provider in failover order. A healthy one that is full is waited for."""
        usable: list[Bulkhead] = []
        for name in names:
            if bulkhead := self.usable(name, lane.priority):
                usable.append(bulkhead)
            elif not usable and self._served_elsewhere(name, lane.priority):
                return Blocked.ELSEWHERE
        if not usable:
            return Blocked.CLOSED
        critical = lane.priority is Priority.CRITICAL
        if critical:
            # A one-time code is not the message to probe a sick provider with.
            usable.sort(key=lambda each: each.stalled or each.health.cause is not None)
        for bulkhead in usable:
            if self.slots(lane, bulkhead) > 0:
                return bulkhead
            if not (critical or bulkhead.breaker.recovering):
                break
        return Blocked.FULL

    @staticmethod
    def slots(lane: SendLane, bulkhead: Bulkhead) -> int:
        free = bulkhead.free(lane.priority)
        # The work of a host that rests for long is taken, only to be rescheduled.
        if lane.host and not bulkhead.long_rest(lane.host):
            return min(free, bulkhead.room_for(lane.host, lane.priority))
        return free

    def short_rest(self, lane: SendLane, names: Sequence[str]) -> float:
        """The seconds for which a host's lane has nothing to do but sleep."""
        first = next(filter(None, (self.usable(name, lane.priority) for name in names)), None)
        return first.short_rest(lane.host) if first and lane.host else 0

    def is_current(self, bulkhead: Bulkhead) -> bool:
        name = bulkhead.name
        if not (live := self._providers.is_live(name, bulkhead.provider)):
            self._stale.set()
        return live and self._bulkheads.get(name) is bulkhead

    def using(self, bulkhead: Bulkhead) -> AbstractContextManager[None]:
        return self._providers.using(bulkhead.provider)

    def longest_timeout(self) -> timedelta:
        timeouts = (each.provider.spec.timeout for each in self._bulkheads.values())
        return max(timeouts, default=timedelta(0))

    def stir(self, bulkhead: Bulkhead) -> None:
        """A slot may have come free."""
        if bulkhead.health.cause != self._reports.causes.get(bulkhead.name):
            self._stale.set()
        self.waiters.wake(bulkhead.owner)

    async def sync(self) -> None:
        """Tell other processes of this one's open breakers, and learn of what they have changed."""
        db, now = self._runtime.db, self._runtime.db.clock.now()
        # Before the idle ones go, and their news with them.
        working = [name for name, e in self._bulkheads.items() if e.owner and e.health.worked]
        for name in working:
            self._bulkheads[name].health.worked = False
        await self._follow_credentials()
        healths = {name: each.health for name, each in self._bulkheads.items()}
        causes = self._broken | {name: e.cause for name, e in healths.items() if e.cause}
        await self._reports.tell(causes, working, self._states)
        self._states, self._synced_at = await provider_states.load(db), now
        self.waiters.wake(NO_TENANT)
        shared = [name for name in healths.keys() - causes.keys() if FOLD not in name]
        await self._reports.offer(shared, self._states)

    async def _follow_credentials(self) -> None:
        wanted = self._own_of(self._open)
        idle = {name for name in self._known() - wanted if FOLD in name}
        for name in idle:
            self._install(name, None)
        found = await self._providers.own(wanted) if wanted else {}
        for name in wanted:
            self._install(name, found.get(name))

    async def until_sync(self) -> None:
        # Each sync reads every open credential, so a storm of signals must not make it constant.
        await asyncio.sleep(len(self._open) / 2000)
        await wait_at_most(SYNC_EVERY, self._stale)
        self._stale.clear()
