"""`send_first`: the first channel that works, then the next when it does not.

A step's deliveries on its present channel are siblings. Only they hold `Extra.FALLBACK`, and they
lose it as the step moves on, so nothing that happens to them later can move it again.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from tidings.model.delivery import PENDING, Channel, Delivery, Reason, Status
from tidings.model.durations import format_duration
from tidings.model.extras import Extra
from tidings.rules.context import Context
from tidings.rules.devices import copy_of, for_each_device
from tidings.rules.routing import passed_by
from tidings.rules.ruleset import RuleSet
from tidings.rules.run_steps import SendFirst

# How long after a send sensitive data waits for a receipt of failure, if there is no `ttl`.
KEPT_WITHOUT_TTL = timedelta(hours=1)
_RECHECK = timedelta(seconds=1)
_INHERITED = (
    Extra.WHEN,
    Extra.POSITION,
    Extra.OVERLAY,
    Extra.DIGEST,
    Extra.BROADCAST,
    Extra.RESULTS,
    Extra.OWNER,
)


@dataclass(frozen=True, slots=True)
class Fall:
    """Move on to the next channel now."""


def first_of(draft: Delivery, step: SendFirst, context: Context, now: datetime) -> list[Delivery]:
    """Deliveries on the first usable channel, after a skipped one for each that was not."""
    plan: dict[str, Any] = {"channels": step.channels, "after": step.patience.total_seconds()}
    if step.until_delivered:
        plan["until"] = Status.DELIVERED
    if context.sensitive(draft):
        ttl = context.rules.category(draft.category).ttl
        plan["kept"] = (ttl or KEPT_WITHOUT_TTL).total_seconds()
    return _next_of(draft, plan, (), context, now)


def _next_of(
    draft: Delivery,
    plan: Mapping[str, Any],
    earlier: Sequence[Delivery],
    context: Context,
    now: datetime,
) -> list[Delivery]:
    deliveries: list[Delivery] = []
    channels = [Channel(name) for name in plan["channels"]]
    while channels:
        channel = channels.pop(0)
        before = [each for each in earlier if each.channel is channel]
        candidate = copy_of(draft, channel, len(before)) if before else copy_of(draft, channel)
        candidate.channel = channel
        if before:
            rules = context.routing(candidate)
            candidate.extras[Extra.PASSED] = passed_by(rules, before, context.recipient)
        made = for_each_device(candidate, context, now)
        deliveries += made
        if not all(map(_let_down, made)):
            for delivery in made:
                if delivery.status in PENDING and channels and Extra.SHADOW not in draft.extras:
                    delivery.extras[Extra.FALLBACK] = {**plan, "channels": channels}
            break
        # Naming it again would only be skipped again.
        channels = [each for each in channels if each is not channel]
    return deliveries


def patience(delivery: Delivery) -> timedelta:
    return timedelta(seconds=delivery.extras[Extra.FALLBACK]["after"])


def keeps_data(delivery: Delivery) -> bool:
    """Whether sensitive data is kept for it to fall back with. `store/pending.py` does that."""
    return "kept" in delivery.extras[Extra.FALLBACK]


def siblings_in(step: Iterable[Delivery]) -> list[Delivery]:
    return [each for each in step if Extra.FALLBACK in each.extras]


def _let_down(delivery: Delivery) -> bool:
    if delivery.status is Status.SKIPPED:
        return delivery.reason not in (
            Reason.CONDITION,
            Reason.CAPPED,
            Reason.DUPLICATE,
            Reason.SHADOW,
        )
    return delivery.status in (Status.FAILED, Status.DEAD, Status.UNKNOWN)


def _over(step: Iterable[Delivery]) -> bool:
    """A receipt may come late for a channel that the step has left, and an operator may step in."""
    return any(
        each.status is Status.DELIVERED or (Extra.REPLAY in each.extras and not _let_down(each))
        for each in step
    )


def judge(step: Sequence[Delivery], now: datetime) -> Fall | datetime | None:
    """What to do about all the deliveries of one step: fall, look again then, or nothing."""
    if _over(step):
        return None
    latest = now
    for each in siblings_in(step):
        if not _let_down(each):
            if (deadline := _deadline(each, now)) is None:
                return None
            latest = max(latest, deadline)
    return latest if latest > now else Fall()


def _deadline(delivery: Delivery, now: datetime) -> datetime | None:
    """When the step stops waiting for it. None: the step is content with it."""
    if delivery.status in PENDING:
        # A call in flight cannot be cancelled, so its result is awaited.
        soonest = now + _RECHECK if delivery.status is Status.SENDING else now
        return max(delivery.ready_at + patience(delivery), soonest)
    if delivery.sent_at and "until" in delivery.extras[Extra.FALLBACK]:
        deadline = delivery.sent_at + patience(delivery)
        return None if delivery.expires_at and delivery.expires_at <= deadline else deadline
    return None


def release_data(rules: RuleSet, step: Sequence[Delivery]) -> list[Delivery]:
    """Stop keeping sensitive data for those that no receipt can make fall back, and give them."""
    reporting = {name for name, f in rules.providers.items() if f.reports or f.reads_bounces}
    done = [
        each
        for each in siblings_in(step)
        if each.status is Status.SENT
        and keeps_data(each)
        and (_over(step) or each.provider not in reporting)
    ]
    for each in done:
        plan = each.extras[Extra.FALLBACK]
        each.extras[Extra.FALLBACK] = {key: plan[key] for key in plan if key != "kept"}
    return done


def _kept_no_longer(delivery: Delivery) -> bool:
    """Whether it failed after the time for which it kept sensitive data."""
    if not (keeps_data(delivery) and delivery.sent_at and delivery.status is Status.FAILED):
        return False
    end = delivery.sent_at + timedelta(seconds=delivery.extras[Extra.FALLBACK]["kept"])
    return delivery.updated_at > min(end, delivery.expires_at or end)


def fall(step: Sequence[Delivery], context: Context, now: datetime) -> list[Delivery]:
    """Cancel the siblings that are unsent, and give the next channel's deliveries."""
    siblings = siblings_in(step)
    first = siblings[0]
    plan, after = first.extras[Extra.FALLBACK], format_duration(patience(first))
    channel = Channel(plan["channels"][0])
    if context.event.data is None or all(map(_kept_no_longer, siblings)):
        for delivery in siblings:
            del delivery.extras[Extra.FALLBACK]
            _say(delivery, now, f"Its sensitive data is no longer kept, so {channel} is not tried.")
        return []
    draft = Delivery(
        id=first.id,
        event_seq=first.event_seq,
        tenant=first.tenant,
        recipient=first.recipient,
        rule=first.rule,
        category=first.category,
        channel=channel,
        priority=first.priority,
        template=first.template,
        run_id=first.run_id,
        step_id=first.step_id,
        extras={key: first.extras[key] for key in _INHERITED if key in first.extras},
        due_at=now,
        ready_at=now,
        expires_at=first.expires_at,
        updated_at=now,
        config_version=context.rules.version,
    )
    made = _next_of(draft, plan, step, context, now)
    # Last, since making them may be given up halfway and done again.
    for delivery in siblings:
        delivery.extras[Extra.LEFT] = len(delivery.extras.pop(Extra.FALLBACK)["channels"])
        if delivery.status in PENDING:
            detail = f"Still unsent after {after}, so {channel} is tried instead."
            delivery.move(now, Status.CANCELLED, None, detail)
        elif delivery.status is Status.SENT:
            _say(delivery, now, f"No receipt said delivered within {after}, so {channel} is next.")
    return made


def _say(delivery: Delivery, now: datetime, detail: str) -> None:
    delivery.note(now, delivery.status, None, detail, fallback=True)


def superseded(step: Sequence[Delivery], replaying: Collection[UUID]) -> set[UUID]:
    """Those of a step's deliveries whose replay would make a second message.

    If it has fallen back, only its earliest channel in `replaying` goes, and only if no other is
    on its way or has arrived.
    """

    def left(delivery: Delivery) -> int:
        return int(delivery.extras.get(Extra.LEFT, 0))

    def stands(delivery: Delivery) -> bool:
        # The step has given up on a message that it left for want of a receipt.
        unconfirmed = left(delivery) and Extra.REPLAY not in delivery.extras
        sent = delivery.status is Status.SENT and not unconfirmed
        return sent or delivery.status in (*PENDING, Status.DELIVERED)

    asked = [each for each in step if each.id in replaying]
    going = {left(each) for each in step if stands(each)} or {max(map(left, asked), default=0)}
    return {each.id for each in asked if going != {left(each)}}
