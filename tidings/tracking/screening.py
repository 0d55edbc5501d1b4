"""Which receipts may act on an address: not a repeat, and not one of implausibly many bounces."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import text

from tidings.db.transaction import Transaction
from tidings.model.delivery import Delivery
from tidings.model.keyring import Keyring
from tidings.model.keys import unfold
from tidings.model.outcomes import ReceiptKind
from tidings.rules import bouncing
from tidings.store import provider_states, receipts
from tidings.store.receipts import StoredReceipt
from tidings.telemetry.logs import log

# A receipt, and the delivery if the address is that delivery's own.
Heard = tuple[StoredReceipt, Delivery | None]

# Each further implausible bounce starts it again.
_HOLD = timedelta(minutes=1)
# The provider's sends up to this one. No index has their times, and one event's ids are in no
# order, so they are picked from among the ids on either side.
_SAMPLE = text("""
    SELECT reason = 'bounced' AND CAST(history AS jsonb) @> '[{"receipt": "hard_bounce"}]'
    FROM deliveries WHERE id = ANY(ARRAY(
        SELECT id FROM (
            (SELECT id, provider, tenant, sent_at FROM deliveries
             WHERE id <= :id ORDER BY id DESC LIMIT 2500)
            UNION ALL
            (SELECT id, provider, tenant, sent_at FROM deliveries
             WHERE id > :id ORDER BY id LIMIT 2500)
        ) AS near
        WHERE provider = :provider AND :owner IN ('', tenant) AND (sent_at, id) <= (:sent_at, :id)
        ORDER BY sent_at DESC, id DESC LIMIT :size))""")


async def without_repeats(tx: Transaction, keyring: Keyring, heard: Sequence[Heard]) -> list[Heard]:
    """A repeat must not undo what an operator or the recipient has done since."""
    by_key = {_key(keyring, each[0]): each for each in heard}
    new = await receipts.remember(tx, by_key) if by_key else set()
    return [each for key, each in by_key.items() if key in new]


async def without_implausible(tx: Transaction, heard: Sequence[Heard]) -> list[Heard]:
    """Holds each provider whose bounces are left out. The deliveries must have been saved."""
    bounced: defaultdict[str, list[Delivery]] = defaultdict(list)
    for receipt, delivery in heard:
        if delivery and delivery.sent_at and receipt.kind is ReceiptKind.HARD_BOUNCE:
            bounced[receipt.sender].append(delivery)
    doubted = set()
    for provider in sorted(bounced):
        if await _implausible(tx, provider, bounced[provider]):
            doubted.add(provider)
            await provider_states.hold(tx, provider, tx.now + _HOLD)
            log.warning(
                "kept addresses that bounced, as too many did", provider=unfold(provider)[0]
            )
    return [
        (receipt, delivery)
        for receipt, delivery in heard
        if not (receipt.kind is ReceiptKind.HARD_BOUNCE and receipt.sender in doubted)
    ]


async def _implausible(tx: Transaction, sender: str, bounced: list[Delivery]) -> bool:
    """Judged at the middle one too, since the latest may be a stray among sends that went well."""
    provider, owner = unfold(sender)
    bounced = sorted(bounced, key=lambda each: (each.sent_at, each.id))
    for each in (bounced[at] for at in {len(bounced) // 2, len(bounced) - 1}):
        size = bouncing.sample_size(each.channel)
        rows = await tx.rows(
            _SAMPLE, id=each.id, sent_at=each.sent_at, provider=provider, owner=owner, size=size
        )
        if bouncing.implausible([bool(dead) for (dead,) in rows]):
            return True
    return False


def _key(keyring: Keyring, receipt: StoredReceipt) -> bytes:
    about = receipt.delivery_id, receipt.provider_id, receipt.address_hash
    # With neither a message nor a time, nothing can show that it has come before.
    when = receipt.at or (None if receipt.delivery_id or receipt.provider_id else receipt.id)
    said = map(str, (receipt.sender, receipt.kind, *about, when))
    return keyring.hash("heard", "\0".join(said).encode())
