"""Which of a report's findings to believe, and about whom."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import UTC, datetime

from tidings.model.addresses import bare, canonical
from tidings.model.bounce_mail import Finding, Origin
from tidings.model.delivery import Delivery, Status
from tidings.model.extras import Extra
from tidings.model.keyring import Keyring
from tidings.model.outcomes import ReceiptKind
from tidings.model.times import parse_instant


def believed(
    keyring: Keyring, origin: Origin, findings: Collection[Finding], copies: Collection[str]
) -> Iterator[Finding]:
    """Each has an address that the mail went to, or None for the delivery's own."""
    copied = {canonical(bare(each)) for each in copies}
    for each in findings:
        if origin.copied and each.kind is ReceiptKind.COMPLAINT:
            continue
        if each.address and (
            origin.went_to(keyring, each.address) or canonical(each.address) in copied
        ):
            # Those who share a return path could write reports about one another.
            yield _softened(each) if origin.copied else each
        elif not origin.copied or (each.original and origin.went_to(keyring, each.original)):
            # It failed further on, or does not say where. The address itself may be alive.
            yield replace(_softened(each), address=None)


def _softened(finding: Finding) -> Finding:
    hard = finding.kind is ReceiptKind.HARD_BOUNCE
    return replace(finding, kind=ReceiptKind.SOFT_BOUNCE) if hard else finding


def attempt_of(delivery: Delivery, origin: Origin) -> tuple[str | None, datetime | None]:
    """Its provider, and when it began. That time tells a replay's bounce from an earlier one."""
    for entry in delivery.history:
        if entry["status"] == Status.SENDING and entry.get("attempt") == origin.attempt:
            at, replay = parse_instant(entry["at"]), delivery.extras.get(Extra.REPLAY)
            if replay and origin.attempt <= replay["attempts"]:
                # The replay's time is in whole seconds, and this may have begun in the same one.
                at = min(at, datetime.fromtimestamp(replay["at"] - 1, UTC))
            return entry["provider"], at
    return None, None
