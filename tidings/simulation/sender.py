"""Sending on the virtual clock. A provider answers at once, and has no rate or breaker."""

from collections.abc import Iterable
from functools import partial
from uuid import UUID

from tidings.model import addresses
from tidings.model.delivery import Channel, Delivery, Status
from tidings.model.outcomes import Accepted, Refused
from tidings.rules import caps, fallback, rendering, sending, settling
from tidings.rules.routing import Routes
from tidings.rules.scene import Extra, Scene, target_of
from tidings.simulation.world import Tombstone, World

# Where being accepted is being delivered.
_DIRECT = (Channel.INBOX, Channel.WEBHOOK)


class Sender:
    def __init__(self, world: World) -> None:
        self._world = world
        self._clock = world.clock
        self._rules = world.config.rules
        self._waiting: dict[UUID, Delivery] = {}
        self._charges: dict[bytes, caps.Charges] = {}

    def add(self, deliveries: Iterable[Delivery]) -> None:
        for delivery in deliveries:
            self._world.deliveries.append(delivery)
            if delivery.run_id:
                self._world.by_run[delivery.run_id].append(delivery)
            self._arm(delivery)

    def cancel(self, tombstone: Tombstone) -> None:
        for delivery in list(self._waiting.values()):
            event = self._world.events[delivery.event_seq]
            if tombstone.covers(event, target_of(delivery), delivery.rule):
                sending.cancel(delivery, self._clock.now)
                del self._waiting[delivery.id]

    def _arm(self, delivery: Delivery) -> None:
        if delivery.status is Status.SCHEDULED and delivery.wake_at:
            self._waiting[delivery.id] = delivery
            self._clock.call_at(delivery.wake_at, partial(self._wake, delivery))
        if Extra.FALLBACK in delivery.extras:
            self._clock.call_at(self._clock.now, partial(self._fall_back, delivery))

    def _wake(self, delivery: Delivery) -> None:
        if self._waiting.pop(delivery.id, None):
            scene, now = self._world.scene_of(delivery), self._clock.now
            routes = sending.review(delivery, scene, now)
            if routes and not sending.give_up(self._rules, delivery, now):
                self._take(delivery, scene, routes)
            self._arm(delivery)

    def _take(self, delivery: Delivery, scene: Scene, routes: Routes) -> None:
        world, rules, now = self._world, self._rules, self._clock.now
        (provider, address), *others = routes.items()
        sending.set_address(delivery, address)
        scopes = world.suppressions.get(addresses.canonical(address), ())
        if bar := sending.barred(rules, delivery, address, scopes, world.only_to):
            delivery.move(now, Status.SKIPPED, *bar)
            return
        limits = caps.caps_on(rules, delivery)
        if caps.capped(delivery, limits, self._charges, now):
            return
        entry = None if delivery.channel is Channel.INBOX else world.config.providers[provider]
        markup = entry.adapter.markup if entry else None
        if not (rendered := rendering.render(delivery, scene, address, world.links, now, markup)):
            return
        world.contents[delivery.id] = rendered.content
        caps.charge(delivery, limits, self._charges, now)
        settling.begin(delivery, provider, now)
        fault = world.faults.get(provider) if entry else None
        outcome = fault or Accepted(delivered=delivery.channel in _DIRECT)
        order = tuple(rules.category(delivery.category).via.get(delivery.channel, ()))
        order = order or rules.channel(delivery.channel).providers
        later = (name for name, _ in others if order.index(name) > order.index(provider))
        settling.settle(
            rules, delivery, delivery.attempts, provider, outcome, now, next(later, None)
        )
        if isinstance(outcome, Refused) and outcome.gone:
            world.suppressions[addresses.canonical(address)] = {sending.ALL}

    def _fall_back(self, delivery: Delivery) -> None:
        siblings = [
            each
            for each in self._world.relatives(delivery)
            if (each.step_id, each.channel) == (delivery.step_id, delivery.channel)
            and Extra.FALLBACK in each.extras
        ]
        verdict = fallback.judge(siblings, self._clock.now)
        if isinstance(verdict, fallback.Fall):
            for each in siblings:
                self._waiting.pop(each.id, None)
            self.add(fallback.fall(siblings, self._world.scene_of(delivery), self._clock.now))
        elif verdict:
            self._clock.call_at(verdict, partial(self._fall_back, delivery))
