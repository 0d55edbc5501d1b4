"""Announcements, and readers' bookmarks in them."""

from collections.abc import Collection, Mapping

from sqlalchemy import text

from tidings.db.arrays import Arrays
from tidings.db.database import Database
from tidings.db.transaction import Transaction
from tidings.model.announcement import Announcement
from tidings.model.keys import NO_TENANT, Member, Tenant
from tidings.model.tenant import EVERY_TENANT
from tidings.store import tombstones
from tidings.store.bulk_cancels import CANCELLED
from tidings.store.tables import announcements as tables

# Signalled when there is a new one.
POSTED = "announcement"

COLUMNS = ", ".join(f"a.{name}" for name in Announcement._fields)
_ALL = f"'{EVERY_TENANT}'"
_LIVE = "announcements a WHERE a.expires_at > now()"


def _bookmark(tenant: str) -> str:
    return (
        f"(SELECT seq FROM bookmarks b WHERE b.recipient = given.recipient AND b.tenant = {tenant})"
    )


# An erasure stops all earlier ones, so a stream that outlives it stores nothing on their account.
_ERASED = f"(SELECT seq FROM {tombstones.OF_RECIPIENT.format('given.recipient')})"
_FLOOR = f"0, {_bookmark(_ALL)}, {_ERASED}"
# Those not yet judged for `given.recipient`, whose token reaches `given.scope`. Each part starts
# reading its index at a bookmark, so those that the reader has passed cost nothing.
_UNREAD = f"""(
    SELECT own.* FROM unnest(ARRAY['', nullif(given.scope, '')]) AS reach(tenant), LATERAL (
        SELECT * FROM {_LIVE} AND a.tenant = reach.tenant
        AND a.seq > greatest({_FLOOR}, {_bookmark("reach.tenant")}) OFFSET 0) AS own
    WHERE given.scope <> {_ALL}
    UNION ALL
    SELECT * FROM {_LIVE} AND given.scope = {_ALL} AND a.seq > greatest({_FLOOR})
    AND a.seq > coalesce({_bookmark("a.tenant")}, 0)) AS a"""
# Rides on the statements that read inboxes, and so costs no round trip.
ANY_UNREAD = (
    f"(EXISTS (SELECT FROM announcements WHERE seq > 0) AND EXISTS (SELECT FROM {_UNREAD}))"
)
_NEXT = text(f"""
    SELECT given.scope, given.recipient, {COLUMNS}
    FROM unnest(CAST(:scopes AS text[]), CAST(:ids AS text[])) AS given(scope, recipient),
        LATERAL {_UNREAD}
    ORDER BY a.seq LIMIT :limit""")

_LOCK = text("SELECT pg_advisory_xact_lock(hashtext('tidings.announcements'))")
_ADD = text("""
    INSERT INTO announcements (seq, expires_at, tenant, topic, category, template)
    VALUES (:seq, :expires_at, :tenant, :topic, :category, :template)""")
_DROP = text("DELETE FROM announcements WHERE seq = :seq")
_GOING = f"{_LIVE} AND NOT (SELECT {CANCELLED} FROM events WHERE events.seq = a.seq)"
_COUNT = text(f"SELECT count(*) FROM {_GOING} AND tenant = :tenant")
_CATEGORIES = text(f"SELECT DISTINCT category FROM {_GOING} AND tenant IN ('', :tenant) ORDER BY 1")
_USES = text(f"SELECT DISTINCT template, category FROM {_GOING} ORDER BY 1, 2")

_BOOKMARKS = Arrays(tables.bookmarks, "recipient tenant seq")
_MOVE = text(f"""
    INSERT INTO bookmarks SELECT * FROM {_BOOKMARKS}
    ON CONFLICT (recipient, tenant) DO UPDATE SET seq = greatest(bookmarks.seq, excluded.seq)""")
_FORGET = {
    whose: text(f"""
        DELETE FROM bookmarks WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM bookmarks WHERE {which} LIMIT :limit FOR UPDATE SKIP LOCKED))""")
    for whose, which in {
        "recipient": "recipient = :recipient AND :tenant IN ('', tenant) AND seq + 0 < :seq",
        "tenant": "tenant = :tenant AND tenant NOT IN ('', '*') AND seq < :seq",
        # No announcement is left at or before them, and later ones have higher numbers.
        "nobody": """seq < coalesce(
            (SELECT min(seq) FROM announcements), (SELECT max(seq) + 1 FROM bookmarks))""",
    }.items()
}


def live_until(seq: str) -> str:
    """As SQL: until when the event with that seq is announced. Null if it is not."""
    return f"(SELECT expires_at FROM {_GOING} AND a.seq = {seq})"


async def lock(tx: Transaction) -> None:
    """Before the event takes its seq, so that none commits behind a bookmark."""
    await tx.execute(_LOCK)


async def add(tx: Transaction, announcement: Announcement) -> None:
    await tx.execute(_ADD, **announcement._asdict())
    tx.signal(POSTED)


async def drop(tx: Transaction, seq: int) -> None:
    await tx.execute(_DROP, seq=seq)


async def count_live(tx: Transaction, tenant: Tenant) -> int:
    return int(await tx.value(_COUNT, tenant=tenant))


async def live_categories(tx: Transaction, tenant: Tenant) -> list[str]:
    """Of those that a reader in that tenant could get."""
    return [name for (name,) in await tx.rows(_CATEGORIES, tenant=tenant)]


async def live_uses(db: Database) -> list[tuple[str, str]]:
    """Each template that is announced, with its category."""
    return [(template, category) for template, category in await db.ask(_USES)]


async def take_unread(
    tx: Transaction, readers: Collection[Member], limit: int
) -> tuple[list[tuple[Announcement, str]], bool]:
    """Move bookmarks past the oldest that these have not had.

    Gives each of those with its recipient, and whether there may be more.
    """
    # This one is the lock for all of a recipient's tokens.
    await _move(tx, {each.general: 0 for each in readers})
    scopes, ids = zip(*readers, strict=True)
    rows = await tx.rows(_NEXT, scopes=scopes, ids=ids, limit=limit)
    found = [(scope, id, Announcement(*rest)) for scope, id, *rest in rows]
    # A token for all tenants keeps one bookmark, however many of them announce.
    passed = {
        Member(scope if scope == EVERY_TENANT else each.tenant, id): each.seq
        for scope, id, each in found
    }
    await _move(tx, passed)
    return list(dict.fromkeys((each, id) for _, id, each in found)), len(rows) == limit


async def _move(tx: Transaction, bookmarks: Mapping[Member, int]) -> None:
    if rows := sorted((id, tenant, seq) for (tenant, id), seq in bookmarks.items()):
        await tx.execute(_MOVE, **_BOOKMARKS.rows(rows))


async def forget_readers(
    tx: Transaction, limit: int, tenant: Tenant = NO_TENANT, recipient: str = "", seq: int = 0
) -> int:
    """Drop some bookmarks: those of an erasure that has `seq`, or without one the needless."""
    statement = _FORGET["recipient" if recipient else "tenant" if tenant else "nobody"]
    return await tx.execute(statement, tenant=tenant, recipient=recipient, seq=seq, limit=limit)
