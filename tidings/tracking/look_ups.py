"""Asking providers about deliveries that are in doubt, or that no receipt has come for."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from tidings.db.transaction import Transaction
from tidings.model.delivery import Delivery, Status
from tidings.model.errors import Invalid, NotFound
from tidings.model.jitter import jitter
from tidings.model.keys import Tenant
from tidings.model.lanes import Work, beside
from tidings.model.outcomes import ReceiptKind
from tidings.model.times import parse_instant
from tidings.providers.base import Inquiry, Provider
from tidings.runtime.leased import Answer
from tidings.runtime.live import Runtime
from tidings.runtime.providers import LiveProviders
from tidings.store import deliveries
from tidings.store.receipts import StoredReceipt
from tidings.telemetry.logs import log
from tidings.tracking import receipts
from tidings.tracking.applying import cleaned

# When to ask, as multiples of the adapter's `look_up_after` since the attempt began.
_ROUNDS = (1, 4, 16)
# A provider gets this many seconds of a batch. Those that it had no time for come back later.
_TURN, _NEXT_TURN = 2.0, timedelta(minutes=1)


class LookUps:
    """A batch at a time, in which each provider has one call: its turn."""

    def __init__(self, runtime: Runtime, providers: LiveProviders, *, own: bool = False) -> None:
        """With `own`, for tenants' own providers, of which several are asked at once."""
        self.slots, self.batch = (16, 12) if own else (1, 200)
        # If a slow provider outlasts the lease, it is only asked twice.
        self.lease = 2 * runtime.settings.lease
        self._runtime, self._providers = runtime, providers

    async def load(
        self, tx: Transaction, ids: list[UUID]
    ) -> list[tuple[list[UUID], list[Delivery]]]:
        by_provider, rules = defaultdict(list), self._runtime.config.rules
        for each in await deliveries.load(tx, [beside(id, Work.LOOK_UP) for id in ids]):
            if each.status in (Status.SENT, Status.UNKNOWN) and each.address:
                by_provider[each.provider, rules.owner(each.provider or "", each.tenant)].append(
                    each
                )
        return [([beside(d.id, Work.LOOK_UP) for d in some], some) for some in by_provider.values()]

    async def call(self, request: list[Delivery]) -> Answer[list[StoredReceipt]]:
        name = request[0].provider or ""
        owner = self._runtime.config.rules.owner(name, request[0].tenant)
        # The config may have changed since these were grouped.
        theirs = [each for each in request if owner in ("", each.tenant)]
        said, again = await self._turn(name, owner, theirs)
        return Answer(said, {beside(id, Work.LOOK_UP): at for id, at in again.items()})

    async def record(self, tx: Transaction, results: Sequence[list[StoredReceipt]]) -> None:
        await receipts.store(tx, self._runtime.keyring, [each for said in results for each in said])

    async def close(self) -> None:
        """The adapters belong to the process."""

    async def _turn(
        self, name: str, owner: Tenant, waiting: Sequence[Delivery]
    ) -> tuple[list[StoredReceipt], dict[UUID, datetime]]:
        """What the provider said, and when to look at each delivery again."""
        try:
            provider = await self._providers.of(name, owner)
        except (NotFound, Invalid) as error:
            log.warning("cannot look deliveries up", provider=name, cause=str(error))
            return [], {}
        if provider.look_up_after is None:
            return [], {}
        # Sends share the adapter's pool, so most of it is left to them.
        size = max(provider.batch_size, provider.spec.concurrency // 4)
        said, asked, ends = [], 0, time.monotonic() + _TURN
        with self._providers.using(provider):
            while asked < len(waiting) and time.monotonic() < ends:
                said += await self._ask(provider, owner, waiting[asked : asked + size])
                asked += size
        now, again = self._runtime.db.clock.now(), {}
        # Where receipts can only be fetched, each message has one.
        final = set() if provider.has_receipts else {each.delivery_id for each in said}
        for place, delivery in enumerate(waiting):
            if delivery.id in final:
                continue
            rounds = (_started(delivery) + provider.look_up_after * n for n in _ROUNDS)
            if due_at := next((at for at in rounds if at > now), None):
                again[delivery.id] = due_at
            # The last round has until twice its time to be asked at all.
            last = _started(delivery) + provider.look_up_after * _ROUNDS[-1] * 2
            if place >= asked and now < last:
                again[delivery.id] = now + jitter(delivery.id, _NEXT_TURN)
        return said, again

    async def _ask(
        self, provider: Provider[Any], owner: Tenant, some: Sequence[Delivery]
    ) -> list[StoredReceipt]:
        inquiries = [
            Inquiry(
                delivery_id=str(each.id),
                provider_id=each.provider_id,
                address=each.address or "",
                started_at=_started(each),
            )
            for each in some
        ]
        try:
            async with asyncio.timeout(provider.spec.timeout.total_seconds() + 1):
                answers = await provider.look_up(inquiries)
        except Exception as error:
            # Not its text, which may hold an address.
            log.warning("a look-up failed", provider=provider.name, error=type(error).__name__)
            return []
        keyring, now = self._runtime.keyring, self._runtime.db.clock.now()
        # An old STOP, read again now, must not undo a START that has come since.
        return [
            cleaned(keyring, provider.name, owner, each, now)
            for each in answers
            if each.kind not in (ReceiptKind.OTHER, ReceiptKind.STOP, ReceiptKind.START)
        ]


def _started(delivery: Delivery) -> datetime:
    """When its latest attempt began."""
    starts = (
        parse_instant(entry["at"])
        for entry in reversed(delivery.history)
        if entry["status"] == Status.SENDING and "attempt" in entry
    )
    return next(starts, delivery.due_at)
