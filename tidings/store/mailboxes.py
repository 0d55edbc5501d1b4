"""How far each provider's bounce mailbox has been read, and whether it can be."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import text

from tidings.db.transaction import Transaction
from tidings.model.bounce_mail import Place

_LOAD = text("SELECT provider, folder, last, spent, failures, read_at, trouble FROM mailboxes")
_SAVE = text("""
    INSERT INTO mailboxes (provider, folder, last, spent, failures, read_at, trouble)
    VALUES (:provider, :folder, :last, :spent, :failures, :read_at, :trouble)
    ON CONFLICT (provider) DO UPDATE SET folder = excluded.folder, last = excluded.last,
        spent = excluded.spent, failures = excluded.failures, trouble = excluded.trouble,
        read_at = coalesce(excluded.read_at, mailboxes.read_at)""")


@dataclass(frozen=True, slots=True)
class MailboxState:
    place: Place
    # The last reading that went well.
    read_at: datetime | None = None
    trouble: str | None = None


UNREAD = MailboxState(Place())


async def load(tx: Transaction) -> dict[str, MailboxState]:
    return {
        name: MailboxState(Place(folder, last, tuple(spent), failures), read_at, trouble)
        for name, folder, last, spent, failures, read_at, trouble in await tx.rows(_LOAD)
    }


async def save(tx: Transaction, provider: str, place: Place, trouble: str | None) -> None:
    await tx.execute(
        _SAVE,
        provider=provider,
        folder=place.folder,
        last=place.last,
        spent=list(place.spent),
        failures=place.failures,
        read_at=None if trouble else tx.now,
        trouble=trouble,
    )
