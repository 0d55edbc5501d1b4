"""What a reader does with a message: opening it, following a link, and unsubscribing."""

import re
from contextlib import suppress
from functools import partial
from uuid import UUID

from sqlalchemy import text

from tidings.db.transaction import Transaction
from tidings.model.consent import Origin, Via
from tidings.model.errors import NotFound, ServiceUnavailable
from tidings.model.links import Unsubscribe
from tidings.model.outcomes import Receipt, ReceiptKind
from tidings.recipients import consent
from tidings.rules.settling import apply_receipt
from tidings.runtime.live import Runtime
from tidings.store import deliveries

_CODE = re.compile("[0-9a-f]{1,64}")
_SHORT_LINK = text("""
    SELECT url, delivery_id, (SELECT clicked_at IS NULL FROM deliveries WHERE id = delivery_id)
    FROM short_links WHERE code = :code""")
_UNOPENED = text("SELECT FROM deliveries WHERE id = :id AND opened_at IS NULL")
_FETCHED = Receipt(kind=ReceiptKind.OPENED, detail="Its tracking image was fetched.")


async def record_open(runtime: Runtime, id: UUID) -> None:
    """Only the first counts, and only that one takes a lock."""

    async def work(tx: Transaction) -> None:
        unopened = [each for each in await deliveries.lock(tx, [id]) if not each.opened_at]
        for each in unopened:
            apply_receipt(each, each.provider or "", _FETCHED, tx.now)
        await deliveries.save(tx, unopened, runtime.config.callbacks)

    if await runtime.db.ask(_UNOPENED, id=id):
        await runtime.db.run(work)


async def follow(runtime: Runtime, code: str, *, clicked: bool) -> str:
    """A short link's stored URL. With `clicked`, the delivery remembers its first click."""
    code = code.lower()
    rows = await runtime.db.ask(_SHORT_LINK, code=code) if _CODE.fullmatch(code) else ()
    if not rows:
        raise NotFound("This link is unknown, or its message is no longer kept.")
    [(url, id, first)] = rows
    if clicked and first:
        # The person gets where they were going, even if the click cannot be recorded.
        with suppress(ServiceUnavailable):
            await runtime.db.run(partial(_stamp, runtime, id, "clicked_at", "A link was followed."))
    return str(url)


async def unsubscribe(runtime: Runtime, claim: Unsubscribe, tx: Transaction) -> None:
    """The link works long after its delivery has gone."""
    if id := claim.delivery:
        await _stamp(runtime, id, "unsubscribed_at", "Its unsubscribe link was used.", tx)
    await consent.unsubscribe(tx, runtime, claim, Origin(Via.LINK))


async def _stamp(runtime: Runtime, id: UUID, field: str, detail: str, tx: Transaction) -> None:
    """Set that time on the delivery, and say so in its history, unless it has one already."""
    first = [each for each in await deliveries.lock(tx, [id]) if not getattr(each, field)]
    for each in first:
        setattr(each, field, tx.now)
        each.note(tx.now, each.status, each.reason, detail)
    await deliveries.save(tx, first, runtime.config.callbacks)
