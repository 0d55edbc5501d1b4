"""Applying receipts: to the deliveries that they speak of, and to their addresses' consent."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from email.utils import parseaddr
from functools import partial
from uuid import UUID

from sqlalchemy import text

from tidings.db.transaction import Transaction
from tidings.engine.recipients import DeadDevice, forget_devices
from tidings.model.consent import ALL, OPTIONAL, Cause, Origin, Suppression, Via
from tidings.model.delivery import Channel, Delivery, Status
from tidings.model.documents import storable
from tidings.model.extras import Extra, sensitive_results
from tidings.model.ids import new_id
from tidings.model.keyring import Keyring
from tidings.model.keys import NO_TENANT, Member, Tenant
from tidings.model.links import Unsubscribe
from tidings.model.outcomes import Receipt, ReceiptKind
from tidings.recipients import consent
from tidings.rules.settling import apply_receipt
from tidings.runtime.live import Runtime
from tidings.store import deliveries, suppressions
from tidings.store.receipts import StoredReceipt
from tidings.telemetry import metrics
from tidings.tracking import screening

_SUPPRESSING = {
    ReceiptKind.HARD_BOUNCE: (ALL, Cause.BOUNCE),
    ReceiptKind.COMPLAINT: (OPTIONAL, Cause.COMPLAINT),
    ReceiptKind.UNSUBSCRIBED: (OPTIONAL, Cause.UNSUBSCRIBE),
}
_WORTH_A_NOTE = (*_SUPPRESSING, ReceiptKind.SOFT_BOUNCE, ReceiptKind.DROPPED)
_NAMED = re.compile(r"<[^<>]*@")
_ENDINGS = (
    ReceiptKind.DELIVERED,
    ReceiptKind.SOFT_BOUNCE,
    ReceiptKind.HARD_BOUNCE,
    ReceiptKind.DROPPED,
)
_BY_REF = text("SELECT receipt_ref, id FROM deliveries WHERE receipt_ref = ANY(:refs)")
_SENSITIVE = text("SELECT seq FROM events WHERE seq = ANY(CAST(:seqs AS bigint[])) AND sensitive")


def cleaned(
    keyring: Keyring, provider: str, owner: Tenant, receipt: Receipt, now: datetime
) -> StoredReceipt:
    """`owner` is the tenant whose own provider it is, if any."""
    address = receipt.address and storable(receipt.address, 2048)
    if address and _NAMED.search(address):
        address = parseaddr(address)[1]
    delivery_id = None
    with suppress(ValueError):
        delivery_id = UUID(receipt.delivery_id or "")
    return StoredReceipt(
        id=new_id(now),
        received_at=now,
        provider=provider,
        tenant=owner,
        kind=receipt.kind,
        at=receipt.at,
        delivery_id=delivery_id,
        provider_id=receipt.provider_id and storable(receipt.provider_id),
        address_hash=keyring.address_hash(address) if address else None,
        address=address or None,
        detail=receipt.detail and storable(receipt.detail),
    )


async def apply(
    runtime: Runtime, tx: Transaction, said: Sequence[StoredReceipt]
) -> list[StoredReceipt]:
    """Gives back those whose delivery was not found."""
    config = runtime.config
    refs = [each.ref for each in said if each.provider_id and not each.delivery_id]
    by_ref = {row[0]: row[1] for row in await tx.rows(_BY_REF, refs=refs)} if refs else {}
    ids = {each.id: id for each in said if (id := each.delivery_id or by_ref.get(each.ref))}
    locked = {each.id: each for each in await deliveries.lock(tx, set(ids.values()))}
    seqs = [each.event_seq for each in locked.values()]
    sensitive = {seq for (seq,) in await tx.rows(_SENSITIVE, seqs=seqs)}

    unmatched, heard = [], []
    for receipt in sorted(said, key=lambda each: each.received_at):
        delivery = locked.get(ids[receipt.id]) if receipt.id in ids else None
        # A tenant's own provider has no word on anybody else's message.
        if delivery is None or receipt.tenant not in (NO_TENANT, delivery.tenant):
            unmatched.append(receipt)
        elif any(entry.get("provider") == receipt.provider for entry in delivery.history):
            # A provider's words can quote the message or the address.
            if delivery.address is None:
                receipt = replace(receipt, address=None, detail=None)
            elif (
                delivery.event_seq in sensitive
                or config.rules.category(delivery.category).sensitive
                or sensitive_results(delivery)
            ):
                receipt = replace(receipt, detail=None)
            again = _bounces_again(delivery, receipt)
            waited = _waited(delivery, receipt)
            recorded = _record(runtime.keyring, delivery, receipt, tx.now)
            if waited is not None and _waited(delivery, receipt) is None:
                labels = receipt.provider, receipt.kind
                tx.after_commit(partial(metrics.RECEIPTS.observe, labels, waited))
            if not (again and recorded[1]):
                heard.append(recorded)
    await deliveries.save(tx, list(locked.values()), config.callbacks)
    await withdraw_consent(runtime, tx, heard)
    return unmatched


def _waited(delivery: Delivery, receipt: StoredReceipt) -> float | None:
    """Seconds since the provider's last attempt began, until a receipt has said how it ended."""
    if receipt.kind not in _ENDINGS:
        return None
    for line in reversed(delivery.history):
        if line.get("receipt") in _ENDINGS:
            break
        began = line["status"] == Status.SENDING and "attempt" in line
        if began and line.get("provider") == receipt.provider:
            since = receipt.received_at - datetime.fromisoformat(line["at"])
            return max(0.0, since.total_seconds())
    return None


def _bounces_again(delivery: Delivery, receipt: StoredReceipt) -> bool:
    """A message bounces once, though a look-up may tell of it with another time."""
    told = any(line.get("receipt") == receipt.kind for line in delivery.history)
    return told and receipt.kind is ReceiptKind.HARD_BOUNCE and Extra.REPLAY not in delivery.extras


def _record(
    keyring: Keyring, delivery: Delivery, receipt: StoredReceipt, now: datetime
) -> tuple[StoredReceipt, Delivery | None]:
    """Gives the receipt with its address filled in, and the delivery if that address is its own."""
    own = keyring.address_hash(delivery.address) if delivery.address else None
    if delivery.channel is Channel.EMAIL and own and receipt.address_hash not in (None, own):
        noted = any(entry.get("copy") == receipt.kind for entry in delivery.history)
        if receipt.kind in _WORTH_A_NOTE and not noted:
            detail = f"About a cc or bcc address: {receipt.kind.replace('_', ' ')}."
            delivery.note(now, delivery.status, delivery.reason, detail, copy=receipt.kind)
        return receipt, None
    said = Receipt(
        kind=receipt.kind, provider_id=receipt.provider_id, detail=receipt.detail, at=receipt.at
    )
    apply_receipt(delivery, receipt.provider, said, now)
    if own:
        receipt = replace(receipt, address_hash=own, address=delivery.address)
    return receipt, delivery


async def withdraw_consent(
    runtime: Runtime, tx: Transaction, heard: Sequence[tuple[StoredReceipt, Delivery | None]]
) -> None:
    rules, rows, dead_devices = runtime.config.rules, [], set()
    heard = [each for each in heard if each[0].kind in _SUPPRESSING]
    heard = await screening.without_repeats(tx, runtime.keyring, heard)
    for receipt, delivery in await screening.without_implausible(tx, heard):
        if not receipt.address_hash:
            continue
        recipient = delivery.recipient if delivery else None
        if delivery and delivery.channel is Channel.PUSH:
            if receipt.kind is ReceiptKind.HARD_BOUNCE and recipient and receipt.address:
                member = Member(delivery.tenant, recipient)
                dead_devices.add(
                    DeadDevice(member, receipt.address, receipt.provider, receipt.tenant)
                )
        elif (
            receipt.kind is ReceiptKind.UNSUBSCRIBED
            and delivery
            and not rules.category(delivery.category).mandatory
        ):
            only_email = rules.category(delivery.category).leaves_only_email(delivery.channel)
            claim = Unsubscribe(
                delivery.category, recipient, receipt.address_hash, delivery.tenant, only_email
            )
            await consent.unsubscribe(tx, runtime, claim, Origin(Via.RECEIPT))
        else:
            scope, cause = _SUPPRESSING[receipt.kind]
            detail = receipt.detail if receipt.address else None
            # A bounce or a complaint at a shared provider concerns every tenant that sends there.
            leaving = receipt.kind is ReceiptKind.UNSUBSCRIBED
            within = delivery.tenant if delivery and leaving else receipt.tenant
            entry = receipt.address_hash, scope, within, cause, receipt.address, recipient, detail
            rows.append(Suppression(*entry, provider=receipt.provider))
    await forget_devices(batch := runtime.batch(tx), dead_devices)
    await batch.write()
    await suppressions.add(tx, rows)
