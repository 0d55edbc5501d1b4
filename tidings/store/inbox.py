"""Putting items into inboxes."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import text

from tidings.db.arrays import Arrays
from tidings.db.database import Transaction
from tidings.store.tables import recipients as tables

# Signalled with the recipient's id when an inbox changes.
CHANGED = "inbox"


class Item(NamedTuple):
    delivery_id: UUID
    recipient: str
    category: str
    content: dict[str, Any] | None
    sealed: bytes | None


_COUNTS = Arrays(tables.inboxes, "recipient position")
_RAISE = text(f"""
    INSERT INTO inboxes SELECT * FROM {_COUNTS}
    ON CONFLICT (recipient) DO UPDATE SET position = inboxes.position + excluded.position
    RETURNING recipient, position""")
_ITEMS = Arrays(tables.inbox_items, " ".join((*Item._fields, "position")))
_ADD = text(f"""
    INSERT INTO inbox_items (created_at, changed, {_ITEMS.names})
    SELECT :now, position, * FROM {_ITEMS} ON CONFLICT (delivery_id) DO NOTHING""")


async def advance(tx: Transaction, counts: Counter[str]) -> dict[str, int]:
    """Lock inboxes and raise their positions by `counts`. Gives where each stood before."""
    for recipient in counts:
        tx.signal(CHANGED, recipient)
    rows = await tx.rows(_RAISE, **_COUNTS.rows(sorted(counts.items())))
    return {recipient: position - counts[recipient] for recipient, position in rows}


async def add(tx: Transaction, items: Sequence[Item]) -> None:
    if not items:
        return
    positions = await advance(tx, Counter(item.recipient for item in items))
    rows = []
    for item in items:
        positions[item.recipient] += 1
        rows.append((*item, positions[item.recipient]))
    await tx.execute(_ADD, now=tx.now, **_ITEMS.rows(rows))
