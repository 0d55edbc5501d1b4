"""The take: one transaction that judges deliveries afresh and marks those that will be sent.

Only what it returns is sent, so a ticket that arrives twice is harmless.
"""

from collections import Counter, deque
from collections.abc import Collection, Iterable
from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

from tidings.engine import holds, limits
from tidings.engine.batch import Batch
from tidings.engine.calls import Call, Outlet
from tidings.engine.facts import Facts, Need
from tidings.engine.files import with_files
from tidings.engine.members import still_wanted
from tidings.engine.messages import Candidate, begin_calls, deliver_to_inboxes, render
from tidings.engine.pauses import remember
from tidings.engine.turns import in_turns
from tidings.model.delivery import PENDING, Channel, Delivery, Reason, Status
from tidings.model.extras import Extra
from tidings.model.lanes import SendLane
from tidings.rules import pauses, routing, sending, settling
from tidings.rules.context import Context
from tidings.templates.errors import TemplateError
from tidings.templates.expression import Expression

# Resuming a broadcast wakes its deliveries; this only covers a race with that.
_PAUSED_RECHECK = timedelta(seconds=30)
# Claims pass over a paused tenant. This is for work that was claimed just before the pause.
_TENANT_RECHECK = timedelta(seconds=1)
_RESTING = "Its address or host has asked us to wait."
_SOONEST_RECHECK = timedelta(seconds=5)


class Taken(NamedTuple):
    # In the order of their events, for each recipient.
    calls: list[Call]
    put_back: int


async def take(batch: Batch, lane: SendLane, outlet: Outlet | None, ids: Collection[UUID]) -> Taken:
    """`ids` are those of timers that this transaction has locked.

    `outlet` is None for the inbox, and for a lane whose providers have left the config.
    """
    return await _Take(batch, lane, outlet).run(ids)


class _Take:
    def __init__(self, batch: Batch, lane: SendLane, outlet: Outlet | None) -> None:
        self._batch, self._now, self._lane, self._outlet = batch, batch.now, lane, outlet
        self._home = str(lane.at(None) if lane.host else lane)
        self._put_back = 0

    async def run(self, ids: Collection[UUID]) -> Taken:
        batch = self._batch
        locked = await batch.storage.lock_deliveries(ids, have_timers=True)
        pending = [each for each in locked if each.status in PENDING]
        pending.sort(key=lambda each: (each.event_seq, each.extras.get(Extra.POSITION, 0)))
        pending = in_turns(pending, ids, lambda each: each.id)
        batch.changes.dropped += set(ids) - {each.id for each in pending}
        await batch.catch_up(max((each.config_version for each in pending), default=0))

        going = await self._permitted(await self._judged(pending))
        if self._lane.channel is Channel.EMAIL:
            going = with_files(batch, self._lane, going)
        going = await self._rendered(going)
        cleared = await limits.charge(batch, self._lane.channel, self._outlet, going)
        calls = []
        if self._outlet:
            calls = await begin_calls(batch, self._outlet, cleared)
        else:
            deliver_to_inboxes(batch, cleared)
        await batch.write()
        return Taken(calls, self._put_back)

    async def _judged(self, pending: list[Delivery]) -> list[Candidate]:
        """Those that are not cancelled, and that the rules let go now."""
        batch, going, stopped = self._batch, [], []
        rest = deque((each, Need.of(each)) for each in pending)
        facts = await Facts.gather(batch, [need for _, need in rest])
        await facts.load_small(need for d, need in rest if need.digested and self._reads_all(d))
        attaching: set[int] = set()

        def weigh(item: tuple[Delivery, Need]) -> int:
            delivery, need = item
            size = facts.weight(need, members=self._reads_all(delivery))
            event = facts.events.get(need.event_seq)
            if event and self._lane.channel is Channel.EMAIL and event.seq not in attaching:
                attaching.add(event.seq)
                size += sum(each["size"] for each in event.attachments)
            return size

        for delivery, need in batch.budget.drain(rest, weigh):
            batch.changes.changed.append(delivery)
            if delivery.status is Status.SENDING:
                settling.doubt(batch.rules, delivery, self._now)
            elif not await still_wanted(batch, facts, delivery, need):
                sending.cancel(delivery, self._now)
            else:
                await facts.load(need, members=self._reads_all(delivery))
                context = facts.context(need)
                if each := await batch.budget.do(self._judge, delivery, context):
                    going.append(each)
                elif pauses.is_held(delivery):
                    remember(batch, delivery)
                else:
                    stopped.append((delivery, context))
        await holds.confirm(batch, stopped)
        self._leave(delivery for delivery, _ in rest)
        return going

    def _reads_all(self, delivery: Delivery) -> bool:
        """Whether it has a digest whose other events its condition or its template looks at."""
        if Extra.DIGEST not in delivery.extras:
            return False
        when, name = delivery.extras.get(Extra.WHEN), delivery.template
        try:
            shown = self._batch.rules.templates_with(name).names(name)
        except TemplateError:
            shown = frozenset()
        return "events" in shown or bool(when and "events" in Expression(when).names)

    def _judge(self, delivery: Delivery, context: Context) -> Candidate | None:
        rules, now = self._batch.rules, self._now
        delivery.config_version = rules.version
        held = self._outlet.held if self._outlet else ""
        if delivery.rule not in context.event.paused_rules:
            # Its own timer has come before the resume reached it.
            pauses.release(delivery, now)
        held = sending.TENANT_PAUSED if context.recipient.account.paused else held
        if (routes := sending.review(delivery, context, now, held)) is None:
            return None
        name = self._outlet.name if self._outlet else routing.INBOX
        if delivery.rule in context.event.paused_rules:
            pauses.hold(delivery, now)
        elif context.event.paused:
            delivery.ready_at = now + _PAUSED_RECHECK
            why = Reason.PAUSED, sending.BROADCAST_PAUSED
            sending.look_again(delivery, now, _PAUSED_RECHECK, *why)
        elif sending.give_up(rules, delivery, now, held):
            pass
        elif context.recipient.account.paused:
            delivery.wake_at = now + _TENANT_RECHECK
        elif not routes:
            after = max((now - delivery.ready_at) / 10, _SOONEST_RECHECK)
            why = Reason.PROVIDER_UNAVAILABLE, sending.no_provider(delivery.channel)
            sending.look_again(delivery, now, after, *why)
        elif delivery.due_at > now or name not in routes or not self._serves(delivery):
            # Not due yet, or the config or the recipient now calls for another lane.
            delivery.wake_at = min(delivery.due_at, delivery.expires_at or delivery.due_at)
        else:
            return Candidate(delivery, context, routes[name])
        return None

    def _serves(self, delivery: Delivery) -> bool:
        """Whether it belongs in this lane, and on the very credential that would be used."""
        outlet, rules = self._outlet, self._batch.rules
        return delivery.lane == self._home and (
            outlet is None or outlet.owner == rules.owner(outlet.name, delivery.tenant)
        )

    async def _permitted(self, going: list[Candidate]) -> list[Candidate]:
        """Those whose address may be sent to, and whose host has room."""
        if not self._outlet or not going:
            return going
        batch, hosts, kept = self._batch, self._outlet.hosts, []
        scopes = await batch.storage.suppressions({each.address for each in going})
        starting: Counter[str] = Counter()
        for each in going:
            delivery, address = each.delivery, each.address
            sending.set_address(delivery, address)
            if bar := sending.barred(
                batch.rules, delivery, address, scopes[address], batch.only_to
            ):
                delivery.move(self._now, Status.SKIPPED, *bar)
                continue
            if hosts and (host := hosts.host_of(address)):
                if rest := hosts.long_rest(host):
                    self._sit_out(each, self._outlet.name, timedelta(seconds=rest))
                    continue
                if not hosts.room_for(host, self._lane.priority, starting):
                    delivery.lane, delivery.wake_at = str(self._lane.at(host)), delivery.due_at
                    continue
                each.host = host
                starting[host] += 1
            kept.append(each)
        return kept

    def _sit_out(self, each: Candidate, provider: str, rest: timedelta) -> None:
        """Fail over, as the message that was throttled did, or else wait."""
        rules, delivery, recipient = self._batch.rules, each.delivery, each.context.recipient
        if failover := routing.after(rules, delivery, recipient, provider):
            delivery.extras[Extra.PREFER], rest = failover, timedelta(0)
            routes = routing.routes_of(rules, delivery, recipient)
            delivery.lane = routing.lane_of(rules, delivery, routes)
        left = delivery.ready_at + rules.channel(delivery.channel).retry.give_up - self._now
        sending.look_again(delivery, self._now, min(rest, left), Reason.RATE_LIMITED, _RESTING)

    async def _rendered(self, going: list[Candidate]) -> list[Candidate]:
        """Before any cap or budget is locked, since a template may take long."""
        budget, rest = self._batch.budget, deque(going)
        markup = self._outlet.adapter.markup if self._outlet else None
        for each in budget.drain(rest):
            budget.spend(
                await budget.do(render, each, self._batch.links, markup, self._batch.upgraded)
            )
        self._leave(each.delivery for each in rest)
        return going[: len(going) - len(rest)]

    def _leave(self, deliveries: Iterable[Delivery]) -> None:
        """Put back what the budget has no room for, ahead of whatever fell due after it."""
        for each in deliveries:
            each.wake_at = None
            self._batch.changes.set(
                each.id, str(self._lane), min(each.due_at, self._now), each.tenant
            )
            self._put_back += 1
