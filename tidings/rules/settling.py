"""How results and receipts move a delivery. Whatever order they come in, it only moves forward."""

from datetime import datetime, timedelta
from typing import assert_never

from tidings.model.delivery import BY_PHONE, Channel, Delivery, Reason, Status
from tidings.model.extras import Extra
from tidings.model.jitter import jitter
from tidings.model.outcomes import (
    Accepted,
    Outcome,
    Receipt,
    ReceiptKind,
    Refused,
    Throttled,
    Unavailable,
    Unknown,
)
from tidings.rules.ruleset import RuleSet
from tidings.rules.spec import Retry

LOST_WORKER = Unknown("The worker stopped answering during the call.")
_SAME_KEY = "Trying again with the same idempotency key."
_NO_KEY = "Trying again. The provider cannot tell a repeat, so it may arrive twice."
DEFAULT_THROTTLE = 5.0
_LONGEST_THROTTLE = 86_400.0
_ARRIVED = (ReceiptKind.DELIVERED, ReceiptKind.OPENED, ReceiptKind.CLICKED, ReceiptKind.COMPLAINT)
_FAILURES = {
    ReceiptKind.HARD_BOUNCE: Reason.BOUNCED,
    ReceiptKind.SOFT_BOUNCE: Reason.BOUNCED,
    ReceiptKind.DROPPED: Reason.REFUSED,
}


def begin(delivery: Delivery, provider: str, now: datetime) -> None:
    delivery.attempts += 1
    delivery.provider = provider
    delivery.move(now, Status.SENDING, attempt=delivery.attempts, provider=provider)


def backoff(retry: Retry, failures: int, seed: object) -> timedelta:
    doubled = retry.first.total_seconds() * 2 ** max(failures - 1, 0)
    delay = timedelta(seconds=min(doubled, retry.max.total_seconds()))
    return delay + jitter((seed, failures), delay / 5)


def throttle_seconds(retry_after: float | None) -> float:
    return (
        DEFAULT_THROTTLE if retry_after is None else min(max(retry_after, 0.1), _LONGEST_THROTTLE)
    )


def settle(
    rules: RuleSet,
    delivery: Delivery,
    attempt: int,
    provider: str,
    outcome: Outcome,
    now: datetime,
    failover: str | None = None,
) -> None:
    """Record an attempt's result. `failover` is a later provider that could be tried at once."""
    facts = {"attempt": attempt, "provider": provider}
    if isinstance(outcome, Accepted):
        if delivery.provider_id is None:
            delivery.provider, delivery.provider_id = provider, outcome.provider_id
        _went_out(delivery, outcome.delivered, now, now, None, facts)
        return
    # A late answer still settles its attempt, if nothing but doubt has followed it.
    doubted = delivery.status is Status.UNKNOWN and not isinstance(outcome, Unknown)
    if attempt != delivery.attempts or not (delivery.status is Status.SENDING or doubted):
        said = Status.UNKNOWN if isinstance(outcome, Unknown) else delivery.status
        if said is not Status.UNKNOWN or not _in_doubt(delivery, attempt):
            delivery.note(now, said, None, f"A late result: {outcome.detail}", **facts)
        return
    retry = rules.channel(delivery.channel).retry
    match outcome:
        case Refused():
            reason = Reason.BAD_ADDRESS if outcome.bad_address else Reason.REFUSED
            delivery.move(now, Status.FAILED, reason, outcome.detail, **facts)
        case Throttled():
            wait = timedelta(seconds=0 if failover else throttle_seconds(outcome.retry_after))
            due_at = now + wait + jitter((delivery.id, attempt), wait / 10)
            _prefer(delivery, failover)
            delivery.schedule(now, due_at, Reason.RATE_LIMITED, outcome.detail, **facts)
        case Unavailable(account=True):
            # The breaker is open now, and holds the lane for as long as is needed.
            due_at = now if failover else now + min(retry.first, timedelta(seconds=5))
            _prefer(delivery, failover)
            delivery.schedule(now, due_at, Reason.PROVIDER_UNAVAILABLE, outcome.detail, **facts)
        case Unavailable():
            wait = timedelta(
                seconds=(outcome.retry_after and throttle_seconds(outcome.retry_after)) or 0
            )
            _prefer(delivery, failover)
            _retry(delivery, retry, outcome.detail, now, facts, wait, at_once=failover is not None)
        case Unknown():
            detail = f"{outcome.detail.rstrip('.')}. It may have gone out."
            delivery.move(now, Status.UNKNOWN, Reason.NO_ANSWER, detail, **facts)
            # With its attempts used up it stays unknown: nobody can say that it is dead.
            if _retries_doubt(rules, delivery.channel) and delivery.spent + 1 < retry.attempts:
                _prefer(delivery, provider)
                known = rules.providers.get(provider)
                again = _SAME_KEY if known and known.has_idempotency_key else _NO_KEY
                _retry(delivery, retry, again, now, {})
        case _:
            assert_never(outcome)


def doubt(rules: RuleSet, delivery: Delivery, now: datetime) -> None:
    """Its lease has lapsed while it was being sent."""
    settle(rules, delivery, delivery.attempts, delivery.provider or "", LOST_WORKER, now)


def is_answered(delivery: Delivery, attempt: int) -> bool:
    """Whether its history tells more of that attempt than that it began, and of doubt."""
    lines = [entry for entry in delivery.history if entry.get("attempt") == attempt]
    return any(entry["status"] != Status.UNKNOWN for entry in lines[1:])


def _in_doubt(delivery: Delivery, attempt: int) -> bool:
    return any(
        entry["status"] == Status.UNKNOWN and entry.get("attempt") == attempt
        for entry in delivery.history
    )


def _retries_doubt(rules: RuleSet, channel: Channel) -> bool:
    policy = rules.channel(channel).on_unknown
    return channel not in BY_PHONE if policy is None else policy == "retry"


def _prefer(delivery: Delivery, provider: str | None) -> None:
    if provider:
        delivery.extras[Extra.PREFER] = provider
    else:
        delivery.extras.pop(Extra.PREFER, None)


def _retry(
    delivery: Delivery,
    retry: Retry,
    detail: str,
    now: datetime,
    facts: dict[str, object],
    at_least: timedelta = timedelta(0),
    at_once: bool = False,
) -> None:
    delivery.spent += 1
    if delivery.spent >= retry.attempts:
        last = f"The last, through {delivery.provider}: " if delivery.provider else ""
        detail = f"Gave up after {delivery.spent} of {retry.attempts} attempts. {last}{detail}"
        delivery.move(now, Status.DEAD, Reason.ATTEMPTS_EXHAUSTED, detail, **facts)
        return
    wait = timedelta(0) if at_once else max(backoff(retry, delivery.spent, delivery.id), at_least)
    due_at = max(now, min(now + wait, delivery.ready_at + retry.give_up))
    delivery.schedule(now, due_at, Reason.RETRY, detail, **facts)


def _went_out(
    delivery: Delivery,
    arrived: bool,
    at: datetime,
    now: datetime,
    detail: str | None,
    facts: dict[str, object],
) -> None:
    # A bounce is final. A refusal is not, once another attempt proves to have gone out.
    bounced = delivery.status is Status.FAILED and delivery.sent_at is not None
    delivery.sent_at = delivery.sent_at or at
    if arrived:
        delivery.delivered_at = delivery.delivered_at or at
    status = Status.DELIVERED if arrived else Status.SENT
    if not bounced and delivery.status not in (status, Status.DELIVERED):
        delivery.move(now, status, None, detail, **facts)


def apply_receipt(delivery: Delivery, provider: str, receipt: Receipt, now: datetime) -> None:
    kind, at = receipt.kind, min(receipt.at or now, now)
    facts: dict[str, object] = {"provider": provider, "receipt": kind}
    repeated = any(entry.get("receipt") == kind for entry in delivery.history)
    lines = len(delivery.history)
    # A bounce outranks the rest of its attempt's receipts. An attempt in doubt may yet prove sent.
    failed = kind in _FAILURES or any(e.get("receipt") in _FAILURES for e in delivery.history)
    if failed and _precedes_replay(delivery, receipt):
        return
    delivery.provider_id = delivery.provider_id or receipt.provider_id
    if reason := _FAILURES.get(kind):
        delivery.sent_at = delivery.sent_at or at
        outranked = delivery.reason is Reason.BOUNCED or delivery.reason is reason
        if delivery.status is not Status.FAILED or not outranked:
            detail = receipt.detail or f"The provider reported: {kind.replace('_', ' ')}."
            delivery.move(now, Status.FAILED, reason, detail, **facts)
    elif kind is not ReceiptKind.OTHER:
        _went_out(delivery, kind in _ARRIVED, at, now, receipt.detail, facts)
    if kind is ReceiptKind.OPENED:
        delivery.opened_at = min(at, delivery.opened_at or at)
    elif kind is ReceiptKind.CLICKED:
        delivery.clicked_at = min(at, delivery.clicked_at or at)
    elif kind is ReceiptKind.UNSUBSCRIBED:
        delivery.unsubscribed_at = min(at, delivery.unsubscribed_at or at)
    if len(delivery.history) == lines and not repeated:
        delivery.note(now, delivery.status, delivery.reason, receipt.detail, **facts)


def _precedes_replay(delivery: Delivery, receipt: Receipt) -> bool:
    if not (replayed := delivery.extras.get(Extra.REPLAY)):
        return False
    old = receipt.provider_id in replayed["ids"]
    if receipt.provider_id and delivery.provider_id:
        current = receipt.provider_id == delivery.provider_id
        # Some providers give every attempt the same id, and then only the time tells.
        if old != current:
            return old
    if delivery.attempts == replayed["attempts"]:
        return True
    if receipt.at:
        return bool(receipt.at.timestamp() < replayed["at"])
    return old and delivery.provider_id is None


def replay(delivery: Delivery, now: datetime) -> None:
    """Give a dead, failed or unknown delivery a fresh set of attempts."""
    delivery.spent, delivery.ready_at = 0, now
    ids = [*delivery.extras.get(Extra.REPLAY, {}).get("ids", ()), delivery.provider_id]
    delivery.extras[Extra.REPLAY] = {
        # In whole seconds, as providers give times.
        "at": int(now.timestamp()),
        "attempts": delivery.attempts,
        "ids": [each for each in ids if each],
    }
    delivery.provider_id = delivery.receipt_ref = None
    delivery.sent_at = delivery.delivered_at = None
    delivery.extras.pop(Extra.FALLBACK, None)
    delivery.schedule(now, now, Reason.RETRY, "Replayed on request.", replayed=True)
