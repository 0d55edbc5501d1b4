"""Inboxes. Every change to an item takes the inbox's next position, so readers can resume.

A recipient has one inbox. A reader sees its items that have no tenant, and those of their own.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import TextClause, text

from tidings.db.arrays import Arrays
from tidings.db.database import Database
from tidings.db.transaction import AnyRow, Transaction
from tidings.model.keys import Member, Tenant
from tidings.model.tenant import EVERY_TENANT
from tidings.store import announcements, tombstones
from tidings.store.tables import recipients as tables

# Signalled with the recipient's id when an inbox changes.
CHANGED = "inbox"
# Beyond every position.
TOP = 2**63 - 1
# An inbox that is made again after an erasure starts at a later multiple of this, which puts its
# items beyond the position of any reader of the old one.
ERA = 2**20
# How many replaced items share the marks of the one that stands for them.
_MOST_REPLACED = 100


class Mark(StrEnum):
    """Reading or archiving an item implies seeing it, and nothing undoes that."""

    SEEN = "seen"
    READ = "read"
    UNREAD = "unread"
    ARCHIVED = "archived"
    UNARCHIVED = "unarchived"


class Item(NamedTuple):
    delivery_id: UUID
    recipient: str
    tenant: Tenant
    category: str
    content: dict[str, Any] | None
    sealed: bytes | None
    replace_key: bytes | None = None
    key: str | None = None
    tags: list[str] | None = None
    actors: list[dict[str, str | None]] | None = None
    # The column `count`, a name that tuples have taken.
    events: int = 1


class Filter(NamedTuple):
    """Each part that is given narrows a reader's items."""

    category: str | None = None
    tag: str | None = None
    # Only in the reader's own tenant, since another group may use the same key.
    key: str | None = None
    unread: bool | None = None


class Snapshot(NamedTuple):
    """An inbox at one instant, with some of its items."""

    position: int
    unread_by_category: dict[str, int]
    items: list[AnyRow]
    # Whether there are announcements that have yet to be judged for its reader.
    announced: bool

    @property
    def unread(self) -> int:
        return sum(self.unread_by_category.values())


_ANY = Filter()


_COUNTS = Arrays(tables.inboxes, "recipient position")
_ERASED_AT = f"SELECT seq FROM {tombstones.OF_RECIPIENT.format('given.recipient')}"
_RAISE = text(f"""
    INSERT INTO inboxes
    SELECT recipient, position + coalesce(({_ERASED_AT}), 0) * {ERA} FROM {_COUNTS}
    ON CONFLICT (recipient)
    DO UPDATE SET position = inboxes.position + mod(excluded.position, {ERA})
    RETURNING recipient, position""")
_ITEMS = Arrays(tables.inbox_items, " ".join((*Item._fields[:-1], "count", "position", "replaces")))
_ADD = text(f"""
    INSERT INTO inbox_items (created_at, changed, {_ITEMS.names})
    SELECT :now, position, * FROM {_ITEMS} ON CONFLICT (delivery_id) DO NOTHING""")
_REPLACEABLE = text("""
    SELECT replace_key, delivery_id, replaces FROM inbox_items
    WHERE replace_key = ANY(CAST(:keys AS bytea[])) AND replace_key IS NOT NULL
    AND read_at IS NULL AND archived_at IS NULL ORDER BY position""")
_REMOVED = Arrays(tables.inbox_items, "delivery_id changed")
# Its content stays as its delivery's copy. Sealed content was only for the recipient.
_REMOVE = text(f"""
    UPDATE inbox_items SET changed = given.changed, removed_at = :now, sealed = NULL,
        replaces = NULL, archived_at = coalesce(archived_at, :now)
    FROM {_REMOVED} WHERE inbox_items.delivery_id = given.delivery_id""")

_CURSORS = """unnest(CAST(:tenants AS text[]), CAST(:ids AS text[]), CAST(:cursors AS bigint[]))
    WITH ORDINALITY AS given(scope, recipient, cursor, number)"""
_VISIBLE = f"(tenant IN ('', {{0}}) OR {{0}} = '{EVERY_TENANT}')"
_THEIRS = f"recipient = :id AND removed_at IS NULL AND {_VISIBLE.format('CAST(:tenant AS text)')}"
# An item that the first release made has these only in its event and its delivery.
_KEY = """CASE WHEN count IS NOT NULL THEN key ELSE (SELECT key FROM events
    WHERE seq = (SELECT event_seq FROM deliveries WHERE id = delivery_id)) END"""
_COUNT = """coalesce(count, (SELECT CAST(extras -> 'digest' ->> 'count' AS integer)
    FROM deliveries WHERE id = delivery_id), 1)"""
_FILTERED = f"""(CAST(:category AS text) IS NULL OR category = :category)
    AND (CAST(:tag AS text) IS NULL OR tags @> to_jsonb(CAST(:tag AS text)))
    AND (CAST(:key AS text) IS NULL OR {{0}} IN (tenant, '{EVERY_TENANT}') AND {_KEY} = :key)
    AND (CAST(:unread AS boolean) IS NULL OR (read_at IS NULL) = :unread)"""
_POSITION = "coalesce((SELECT position FROM inboxes WHERE recipient = given.recipient), 0)"
_MOVED = text(f"""
    SELECT number - 1 FROM {_CURSORS} WHERE {_POSITION} <> cursor OR {announcements.ANY_UNREAD}""")
# One statement, so that the position, the count and the items agree.
_SNAPSHOTS = f"""
    WITH head AS MATERIALIZED (
        SELECT given.*, {_POSITION} AS at, (SELECT json_object_agg(category, unread) FROM (
            SELECT category, count(*) AS unread FROM inbox_items
            WHERE recipient = given.recipient AND read_at IS NULL AND archived_at IS NULL
            AND {_VISIBLE.format("scope")} GROUP BY category) AS counted) AS unread,
            {announcements.ANY_UNREAD} AS announced
        FROM {_CURSORS})
    SELECT number, at, unread, announced, item.* FROM head LEFT JOIN LATERAL (
        SELECT delivery_id, position, changed, category, content, sealed, created_at, seen_at,
            read_at, archived_at, removed_at, tenant, {_KEY} AS key, tags, {_COUNT} AS events,
            actors -> 0 AS actor
        FROM inbox_items
        WHERE recipient = head.recipient AND {_VISIBLE.format("scope")} AND {{which}}
        ORDER BY {{order}} LIMIT :limit) AS item ON true
    ORDER BY number, {{order}}"""
_CHANGES = text(_SNAPSHOTS.format(which="changed > cursor", order="changed"))
_PAGE = text(
    _SNAPSHOTS.format(
        which=f"""position < cursor AND (archived_at IS NOT NULL) = :archived
            AND removed_at IS NULL AND {_FILTERED.format("scope")}""",
        order="position DESC",
    )
)
_SEE = "seen_at = coalesce(seen_at, :now)"
# For each mark: which items lack it, and what it sets.
_MARKS = {
    Mark.SEEN: ("seen_at IS NULL", _SEE),
    Mark.READ: ("read_at IS NULL", f"{_SEE}, read_at = coalesce(read_at, :now)"),
    Mark.UNREAD: ("read_at IS NOT NULL", "read_at = NULL"),
    Mark.ARCHIVED: ("archived_at IS NULL", f"{_SEE}, archived_at = coalesce(archived_at, :now)"),
    Mark.UNARCHIVED: ("archived_at IS NOT NULL", "archived_at = NULL"),
}
_AMONG = {
    mark: text(f"""
        SELECT delivery_id, replaces FROM inbox_items WHERE delivery_id = ANY(CAST(:ids AS uuid[]))
        AND {_THEIRS} AND {lacking} ORDER BY position""")
    for mark, (lacking, _) in _MARKS.items()
}
_BELOW = {
    mark: text(f"""
        SELECT delivery_id, position FROM inbox_items WHERE {_THEIRS}
        AND position < :below AND {lacking} AND {_FILTERED.format("CAST(:tenant AS text)")}
        {"" if mark is Mark.UNARCHIVED else "AND archived_at IS NULL"}
        ORDER BY position DESC LIMIT :limit""")
    for mark, (lacking, _) in _MARKS.items()
}
_MARK = {
    mark: text(f"""
        UPDATE inbox_items SET changed = :before + number, {setting}
        FROM unnest(CAST(:ids AS uuid[])) WITH ORDINALITY AS given(id, number)
        WHERE delivery_id = given.id""")
    for mark, (_, setting) in _MARKS.items()
}


async def advance(tx: Transaction, counts: Counter[str]) -> dict[str, int]:
    """Lock inboxes and raise their positions by `counts`. Gives where each stood before."""
    for recipient in counts:
        tx.signal(CHANGED, recipient)
    tx.courtesy.withdraw()
    rows = await tx.rows(_RAISE, **_COUNTS.rows(sorted(counts.items())))
    return {recipient: position - counts[recipient] for recipient, position in rows}


async def next_positions(tx: Transaction, recipients: Sequence[str]) -> list[int]:
    """Lock inboxes, and give one new position for each time that a recipient is listed."""
    reached, positions = await advance(tx, Counter(recipients)), []
    for recipient in recipients:
        reached[recipient] += 1
        positions.append(reached[recipient])
    return positions


async def add(tx: Transaction, items: Sequence[Item]) -> None:
    if not items:
        return
    positions = await next_positions(tx, [item.recipient for item in items])
    # For each key, the unread items that have it, each with the deliveries that it stands for.
    unread: defaultdict[bytes, dict[UUID, list[str]]] = defaultdict(dict)
    if keys := [item.replace_key for item in items if item.replace_key]:
        for key, id, replaces in await tx.rows(_REPLACEABLE, keys=keys):
            unread[key][id] = replaces or []
    rows, replaced = [], []
    for item, position in zip(items, positions, strict=True):
        stands_for: list[str] = []
        if item.replace_key:
            for id, earlier in unread[item.replace_key].items():
                replaced.append((item.recipient, id))
                stands_for = [*stands_for, *earlier, str(id)][-_MOST_REPLACED:]
            unread[item.replace_key] = {item.delivery_id: stands_for}
        rows.append((*item, position, stands_for or None))
    await tx.execute(_ADD, now=tx.now, **_ITEMS.rows(rows))
    await remove(tx, replaced)


async def remove(tx: Transaction, items: Sequence[tuple[str, UUID]]) -> None:
    """Each is a recipient and the id of an item of theirs."""
    if not items:
        return
    positions = await next_positions(tx, [recipient for recipient, _ in items])
    rows = zip((id for _, id in items), positions, strict=True)
    await tx.execute(_REMOVE, now=tx.now, **_REMOVED.rows(rows))


async def unmarked_among(
    tx: Transaction, reader: Member, mark: Mark, ids: Sequence[UUID]
) -> dict[UUID, list[UUID]]:
    """Those that this reader sees and that lack the mark, each with the ones it replaced."""
    rows = await tx.rows(_AMONG[mark], ids=list(ids), **reader._asdict())
    return {id: [UUID(each) for each in replaces or ()] for id, replaces in rows}


async def unmarked_below(
    db: Database, reader: Member, mark: Mark, only: Filter, below: int, limit: int
) -> Sequence[AnyRow]:
    """Ids and positions, newest first."""
    which = reader._asdict() | only._asdict()
    return await _read(db, _BELOW[mark], below=below, limit=limit, **which)


async def mark(tx: Transaction, recipient: str, mark: Mark, ids: Sequence[UUID]) -> None:
    if ids:
        before = (await advance(tx, Counter({recipient: len(ids)})))[recipient]
        await tx.execute(_MARK[mark], ids=list(ids), before=before, now=tx.now)


async def page(
    db: Database,
    reader: Member,
    below: int = TOP,
    limit: int = 0,
    *,
    archived: bool = False,
    only: Filter = _ANY,
) -> Snapshot:
    """Newest first."""
    which = _cursors([(reader, below)]) | only._asdict()
    rows = await _read(db, _PAGE, limit=limit, archived=archived, **which)
    return _snapshots(rows)[0]


async def changes(
    db: Database, cursors: Sequence[tuple[Member, int]], limit: int
) -> list[Snapshot]:
    """For each recipient and position: the first `limit` items that have changed since."""
    return _snapshots(await _read(db, _CHANGES, **_cursors(cursors), limit=limit))


async def moved(db: Database, cursors: Sequence[tuple[Member, int]]) -> list[int]:
    """The indexes of the recipients whose inboxes have left those positions, or are about to."""
    return [index for (index,) in await _read(db, _MOVED, **_cursors(cursors))]


async def _read(db: Database, statement: TextClause, **params: Any) -> Sequence[AnyRow]:
    # In a transaction, whose plans go by key: one made while the tables were small would scan
    # them once for every stream.
    return await db.run(lambda tx: tx.rows(statement, **params))


def _cursors(cursors: Sequence[tuple[Member, int]]) -> dict[str, Any]:
    columns = zip(*((*reader, cursor) for reader, cursor in cursors), strict=True)
    return dict(zip(("tenants", "ids", "cursors"), columns, strict=True))


def _snapshots(rows: Sequence[AnyRow]) -> list[Snapshot]:
    found: list[Snapshot] = []
    for row in rows:
        if row.number > len(found):
            found.append(Snapshot(row.at, row.unread or {}, [], row.announced))
        if row.delivery_id:
            found[-1].items.append(row)
    return found
