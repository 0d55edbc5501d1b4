"""Receipts coming in: proven, stored before we answer, and applied by a timer."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import UUID

from prometheus_client import Counter

from tidings.db.batching import Batcher
from tidings.db.transaction import Transaction
from tidings.engine import replies
from tidings.model.documents import storable
from tidings.model.keyring import Keyring
from tidings.model.keys import Tenant, fold
from tidings.model.lanes import Timer, Work
from tidings.model.outcomes import Receipt, ReceiptKind
from tidings.model.replies import Incoming
from tidings.providers.base import BadSignature, Provider, WebhookRequest
from tidings.runtime.live import Runtime
from tidings.scheduler import timers
from tidings.store import receipts
from tidings.store.receipts import StoredReceipt
from tidings.telemetry import metrics
from tidings.telemetry.logs import log
from tidings.tracking import applying

RECEIVED = Counter("tidings_receipts", "Receipts with a good signature", ["provider", "kind"])
REFUSED = Counter("tidings_receipts_refused", "Requests with a wrong signature", ["provider"])
UNMATCHED = Counter("tidings_receipts_unmatched", "Receipts that fit no delivery", ["provider"])

_LANE = Work.RECEIPT.lane()
# How long a receipt waits for the send that it has overtaken to commit.
_PATIENCE = timedelta(hours=1)
_SOONEST_RETRY = timedelta(milliseconds=250)
# Of an incoming text, in characters. Its id must fit in an event's, after the provider's name.
_LONGEST_TEXT, _LONGEST_ID = 10_000, 180


class Receiver:
    """Many providers post each receipt by itself, so concurrent requests share one commit."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._batcher = Batcher(self._store, batch=1000, backlog=50_000)

    async def receive(
        self, provider: Provider[Any], owner: Tenant, request: WebhookRequest
    ) -> None:
        """Returns once the request's receipts have committed. `BadSignature` changes nothing."""
        try:
            heard = await provider.receive(request)
            await self._commit(provider.name, owner, request, heard)
        except BadSignature:
            REFUSED.labels(provider.name).inc()
            raise
        for each in heard:
            RECEIVED.labels(provider.name, each.kind).inc()

    async def close(self) -> None:
        await self._batcher.close()

    async def _commit(
        self, name: str, owner: Tenant, request: WebhookRequest, heard: Sequence[Receipt]
    ) -> None:
        runtime, keyring, sender = self._runtime, self._runtime.keyring, fold(name, owner)
        nonces = {keyring.hash("nonce", f"{sender}:{r.nonce}".encode()) for r in heard if r.nonce}
        incoming = list(filter(_is_incoming, heard))
        said = [
            applying.cleaned(keyring, name, owner, each, request.now)
            for each in heard
            if each.kind is not ReceiptKind.OTHER and not _is_incoming(each)
        ]

        async def alone(tx: Transaction) -> None:
            if nonces and not await receipts.use_nonces(
                tx, nonces, keyring.hash("receipt", request.body)
            ):
                raise BadSignature("this signature has already come with another body")
            # These need no delivery. Acting on them here keeps them in the order they came in.
            for each in incoming:
                await _hear(runtime, tx, name, owner, each)
            await store(tx, keyring, said)

        if incoming or nonces:
            await runtime.db.run(alone)
        elif said and (error := (await self._batcher.submit([said], len(said)))[0]):
            raise error

    async def _store(self, requests: Sequence[list[StoredReceipt]]) -> list[None]:
        said = [each for some in requests for each in some]
        await self._runtime.db.run(lambda tx: store(tx, self._runtime.keyring, said))
        return [None] * len(requests)


async def store(tx: Transaction, keyring: Keyring, said: Sequence[StoredReceipt]) -> None:
    if said:
        await timers.put(tx, [Timer(each.id, _LANE, tx.now, each.tenant) for each in said])
        await receipts.add(tx, keyring, said)


def _is_incoming(receipt: Receipt) -> bool:
    return receipt.text is not None or receipt.kind in (ReceiptKind.STOP, ReceiptKind.START)


async def _hear(
    runtime: Runtime, tx: Transaction, provider: str, owner: Tenant, said: Receipt
) -> None:
    if not said.address:
        return
    id = storable(said.provider_id, _LONGEST_ID) if said.provider_id else None
    text = said.text and storable(said.text, _LONGEST_TEXT)
    incoming = Incoming(provider, owner, storable(said.address, 2048), said.kind, text or None, id)
    if id and text:
        # Not by its event's id alone: a repeat could be taken for another tenant's by now.
        key = runtime.keyring.hash("text", f"{fold(provider, owner)}\0{id}\0{text}".encode())
        incoming = incoming._replace(repeat=not await receipts.remember(tx, [key]))
    verdicts = await replies.hear(runtime.batch(tx), incoming)
    tx.after_commit(partial(metrics.count_events, verdicts))


async def handle(runtime: Runtime, tx: Transaction, ids: list[UUID]) -> None:
    said = await receipts.lock(tx, runtime.keyring, ids)
    again, lost = [], []
    for each in await applying.apply(runtime, tx, said):
        age = tx.now - each.received_at
        # Our own id exists before the call is made, so only the provider's can turn up later.
        if each.provider_id and not each.delivery_id and age < _PATIENCE:
            again.append(Timer(each.id, _LANE, tx.now + max(age, _SOONEST_RETRY), each.tenant))
        else:
            lost.append(each)
    # The message may be past retention or erased. What its address said of it still holds.
    by_hash_alone = [(replace(each, address=None), None) for each in lost]
    await applying.withdraw_consent(runtime, tx, by_hash_alone)
    await timers.put(tx, again)
    await receipts.drop(tx, set(ids) - {timer.id for timer in again})
    for each in lost:
        tx.after_commit(partial(_count_unmatched, each))


def _count_unmatched(receipt: StoredReceipt) -> None:
    UNMATCHED.labels(receipt.provider).inc()
    log.debug("a receipt fits no delivery", provider=receipt.provider, kind=receipt.kind)
