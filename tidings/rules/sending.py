"""May this delivery go now? Asked when it is planned, and again at the moment of sending."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from typing import NamedTuple

from tidings.model import addresses
from tidings.model.consent import ALL, OPTIONAL, Cause, category_scope, in_force
from tidings.model.delivery import Channel, Delivery, Reason, Status
from tidings.model.durations import format_duration
from tidings.model.extras import Extra
from tidings.model.keys import Tenant
from tidings.model.phones import country_of
from tidings.model.preferences import QuietWindow
from tidings.model.recipient import Recipient
from tidings.model.times import in_sentence
from tidings.rules.context import Context
from tidings.rules.muting import muted
from tidings.rules.quiet_hours import quiet_until
from tidings.rules.routing import (
    Routes,
    lane_of,
    open_to,
    providers_for,
    routes_of,
    serves_endpoints,
    unknown_provider,
)
from tidings.rules.ruleset import RuleSet
from tidings.rules.spec import Category
from tidings.templates.errors import TemplateError
from tidings.templates.expression import Expression

# The detail of a delivery that resuming its broadcast wakes.
BROADCAST_PAUSED = "Its broadcast is paused."

WOKEN = "The recipient changed, so the rules are asked again."
TENANT_PAUSED = "Its tenant is paused."

_HOLDS = Reason.PAUSED, Reason.QUIET_HOURS
_ADDRESS_NAMES = {
    Channel.EMAIL: "email address",
    Channel.SMS: "phone number",
    Channel.WHATSAPP: "phone number",
    Channel.PUSH: "device that a configured provider serves",
    Channel.CHAT: "chat address for a configured provider",
    Channel.WEBHOOK: "webhook URL",
    Channel.INBOX: "id, and so no inbox",
}
_CAUSES: dict[str, str] = {
    Cause.BOUNCE: "it bounced",
    Cause.COMPLAINT: "its owner reported spam",
    Cause.STOP: "its owner replied STOP",
    Cause.UNSUBSCRIBE: "its owner unsubscribed",
    Cause.MANUAL: "an operator added it",
}


def review(delivery: Delivery, context: Context, now: datetime, held: str = "") -> Routes | None:
    """The ways to send it now. Otherwise None, with the delivery ended or put off.

    There are no ways if its providers have left the config since it was planned.
    """
    rules = context.routing(delivery)
    routes = routes_of(rules, delivery, context.recipient)
    if routes:
        delivery.lane = lane_of(rules, delivery, routes)
        if not delivery.attempts:
            set_address(delivery, next(iter(routes.values())))

    if expire(delivery, now, held):
        return None
    if objection := _objection(delivery, context, routes, now):
        delivery.move(now, Status.SKIPPED, *objection)
        return None
    at = max(now, delivery.due_at)
    if hold := _hold(delivery, context, at):
        until, reason, detail = hold
        # Time that the rules hold it for does not count towards giving up.
        delivery.ready_at = delivery.ready_at + (until - at) if delivery.attempts else until
        delivery.schedule(now, until, reason, detail)
        return None
    return routes


def set_address(delivery: Delivery, address: str) -> None:
    delivery.address = addresses.shown(address, secret_path=delivery.channel is Channel.CHAT)


def expire(delivery: Delivery, now: datetime, held: str = "") -> bool:
    """`held` says what keeps its whole lane waiting, which no delivery's history records."""
    if delivery.expires_at is None or delivery.expires_at > now:
        return False
    ending = f"It was still unsent at its expiry, {in_sentence(delivery.expires_at)}."
    delivery.move(now, Status.EXPIRED, None, _with_cause(ending, delivery, now, held))
    return True


def give_up(rules: RuleSet, delivery: Delivery, now: datetime, held: str = "") -> bool:
    patience = rules.channel(delivery.channel).retry.give_up
    if now < delivery.ready_at + patience:
        return False
    detail = f"It could not be sent for {format_duration(patience)}."
    delivery.move(now, Status.DEAD, Reason.GAVE_UP, _with_cause(detail, delivery, now, held))
    return True


def _with_cause(ending: str, delivery: Delivery, now: datetime, held: str) -> str:
    """The trouble may be over by the time that anybody asks, so it is written down."""
    own = delivery.detail if delivery.reason else None
    if own and delivery.history and (provider := delivery.history[-1].get("provider")):
        own = f"Its last attempt, through {provider}: {own.rstrip('.')}."
    shared = f"At that time: {held}" if held and delivery.due_at <= now else None
    return " ".join(filter(None, (ending, own, shared)))


def look_again(
    delivery: Delivery, now: datetime, after: timedelta, reason: Reason, detail: str
) -> None:
    """Put it off, with one line in its history however often that happens."""
    last = delivery.history[-1] if delivery.history else {}
    if (last.get("reason"), last.get("detail")) == (reason, detail):
        delivery.history.pop()
    delivery.schedule(now, now + after, reason, detail)


def is_held(delivery: Delivery, now: datetime) -> bool:
    """Whether a pause or quiet hours put it off until later."""
    held = delivery.reason in _HOLDS
    return held and delivery.status is Status.SCHEDULED and delivery.due_at > now


def wake(delivery: Delivery, now: datetime) -> bool:
    """Have the rules asked again, if it is held."""
    if not is_held(delivery, now):
        return False
    delivery.ready_at -= delivery.due_at - now
    delivery.schedule(now, now, None, WOKEN)
    return True


def cancel(delivery: Delivery, now: datetime) -> None:
    delivery.move(now, Status.CANCELLED, None, "Its event was cancelled before it was sent.")


def _objection(
    delivery: Delivery, context: Context, routes: Routes, now: datetime
) -> tuple[Reason, str] | None:
    if source := delivery.extras.get(Extra.WHEN):
        try:
            if not Expression(source).test(context.step_variables()):
                return Reason.CONDITION, f"The step's condition is false: {source}"
        except TemplateError as error:
            return Reason.CONDITION, f"The step's condition failed: {source}: {error}"
    category = context.rules.category(delivery.category)
    if refusal := opt_out(context.recipient, delivery.category, category, delivery.channel):
        return Reason.OPTED_OUT, refusal
    if silence := muted(context, delivery.category, now):
        return Reason.MUTED, silence
    return None if routes else _unreachable(context.routing(delivery), delivery, context.recipient)


def _unreachable(
    rules: RuleSet, delivery: Delivery, recipient: Recipient
) -> tuple[Reason, str] | None:
    channel = delivery.channel
    if channel is not Channel.INBOX:
        if not providers_for(rules, delivery.category, channel):
            # Only one that could be routed when it was planned has a lane.
            return None if delivery.lane else (Reason.NO_ADDRESS, no_provider(channel))
        listed = providers_for(rules, delivery.category, channel, recipient)
        names = open_to(rules, delivery.category, channel, recipient)
        if not listed and (phone := recipient.profile.get("phone")):
            country = country_of(phone) or "unknown"
            return Reason.NO_PROVIDER, f"No route for {channel} has the country ({country})."
        if listed and not names:
            return Reason.NO_PROVIDER, _passed_over(rules, delivery, listed)
        if names and set(names).issubset(delivery.extras.get(Extra.PASSED, ())):
            return Reason.NO_PROVIDER, f"The step has been through every provider for {channel}."
    if (id := delivery.extras.get(Extra.ENDPOINT)) is not None:
        if serves_endpoints(rules, delivery.category, recipient):
            return Reason.NO_ADDRESS, f"The recipient no longer has the endpoint {id}."
        return Reason.NO_ADDRESS, "No provider posts to recipients' own endpoints any more."
    if channel is Channel.WEBHOOK and recipient.profile.get("webhooks"):
        return Reason.NO_ADDRESS, "None of the recipient's endpoints takes events of this type."
    own = (
        channel is Channel.CHAT and recipient.account.credentials and recipient.profile.get("chat")
    )
    hint = unknown_provider(rules, delivery, recipient)
    hint = hint or (" A tenant's own provider uses only the member's address." if own else "")
    return Reason.NO_ADDRESS, f"The recipient has no {_ADDRESS_NAMES[channel]}.{hint}"


def _passed_over(rules: RuleSet, delivery: Delivery, listed: Sequence[str]) -> str:
    names, category = " or ".join(listed), rules.category(delivery.category)
    if not delivery.tenant:
        return f"Its event has no tenant, and {names} sends only with a tenant's own credential."
    if category.sensitive and listed[0] not in category.via.get(delivery.channel, ()):
        return f"The category {delivery.category} is sensitive, and its via does not name {names}."
    return f"The tenant has no credential for {names}."


def no_provider(channel: Channel) -> str:
    return f"The config has no provider for {channel}."


def opt_out(recipient: Recipient, name: str, category: Category, channel: Channel) -> str | None:
    """Why preferences rule out this category on this channel, if they do."""
    if category.mandatory:
        return None
    own, usual = recipient.preferences, recipient.account.preferences
    if (by_channel := own.channels.get(channel)) is False:
        return f"The recipient has turned off {channel}."
    if (wanted := own.said(name, channel)) is False:
        how = "." if own.categories[name] is False else f" by {channel}."
        return f"The recipient has turned off {name}{how}"
    if wanted:
        return None
    if usual.said(name, channel) is False:
        return f"The tenant has {name} by {channel} off, and the recipient has not turned it on."
    if usual.channels.get(channel) is False and not by_channel:
        return f"The tenant has {channel} off, and the recipient has not turned it on."
    if category.opt_in:
        return f"The category {name} is opt-in, and the recipient has not turned it on."
    return None


def quiet_hours_of(rules: RuleSet, recipient: Recipient) -> Sequence[QuietWindow]:
    for each in recipient.preferences, recipient.account.preferences:
        if each.quiet_hours is not None:
            return each.quiet_hours
    return rules.defaults.quiet_hours or ()


def _hold(
    delivery: Delivery, context: Context, at: datetime
) -> tuple[datetime, Reason, str] | None:
    rules, preferences = context.rules, context.recipient.preferences
    category = rules.category(delivery.category)
    paused_until = preferences.paused_until
    spared = category.mandatory or delivery.channel is Channel.INBOX
    if paused_until and paused_until > at and not spared:
        detail = f"The recipient has paused notifications until {in_sentence(paused_until)}."
        return paused_until, Reason.PAUSED, detail
    return _quiet(delivery, rules, context.recipient, at)


def _quiet(
    delivery: Delivery, rules: RuleSet, recipient: Recipient, at: datetime
) -> tuple[datetime, Reason, str] | None:
    category = rules.category(delivery.category)
    quiet = quiet_hours_of(rules, recipient) if category.quiet_hours == "respect" else ()
    closed = [
        each
        for each in category.closed_hours
        if delivery.channel in each.channels
        if each.countries is None or country_of(recipient.profile.get("phone")) in each.countries
    ]
    if not (windows := [*closed, *(each for each in quiet if delivery.channel in each.channels)]):
        return None
    zones = rules.zones_of(recipient)
    if not (until := quiet_until(windows, zones, at, delivery.id)):
        return None
    by_category = quiet_until(closed, zones, at, delivery.id)
    hours = f"the closed hours of {delivery.category}" if by_category else "quiet hours"
    tz = rules.zone_of(recipient)
    local = f"{until.astimezone(tz):%a %H:%M} in {tz.key}"
    others = f", when all {len(zones)} zones of the number are open" if len(zones) > 1 else ""
    return until, Reason.QUIET_HOURS, f"Held for {hours} until {local}{others}."


class Kind(NamedTuple):
    """What `barred` needs of a message that is no delivery."""

    channel: Channel
    category: str
    tenant: Tenant


def barred(
    rules: RuleSet,
    delivery: Delivery | Kind,
    address: str,
    stored: Mapping[str, str],
    only_to: Sequence[str],
) -> tuple[Reason, str] | None:
    """Why this address may not be sent to. `stored` holds the cause of each of its scopes."""
    if delivery.channel is Channel.INBOX:
        return None
    if not allowed(address, only_to):
        return Reason.NOT_ALLOWED, "The address does not match TIDINGS_ONLY_TO."
    suppressions = stored and in_force(stored, delivery.tenant)
    if ALL in suppressions:
        return Reason.SUPPRESSED, _suppressed("everything", suppressions[ALL])
    if suppressions and not rules.category(delivery.category).mandatory:
        if cause := suppressions.get(OPTIONAL):
            return Reason.SUPPRESSED, _suppressed("all but mandatory messages", cause)
        if cause := suppressions.get(category_scope(delivery.category)):
            return Reason.OPTED_OUT, _suppressed(delivery.category, cause)
    countries = rules.channel(delivery.channel).allowed_countries
    if countries is not None and (country := country_of(address) or "unknown") not in countries:
        return Reason.NOT_ALLOWED, f"The number's country ({country}) is not in allowed_countries."
    return None


def _suppressed(scope: str, cause: str) -> str:
    return f"The address is suppressed for {scope}: {_CAUSES.get(cause, cause)}."


def allowed(address: str, only_to: Sequence[str]) -> bool:
    return not only_to or any(
        fnmatchcase(addresses.canonical(address), addresses.canonical(pattern))
        # A URL must not pass for an email address by ending like one.
        and ("://" in address) <= ("://" in pattern or pattern == "*")
        for pattern in only_to
    )
