"""Deliveries. Every change is lock, decide with the rules, save; timers and callbacks follow."""

import sys
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache, partial
from typing import Any, Protocol
from uuid import UUID

from sqlalchemy import TextClause, text

from tidings.db.arrays import Arrays, FoldedArrays
from tidings.db.transaction import Transaction, Write
from tidings.engine.changes import timers_of
from tidings.model.content import Content
from tidings.model.delivery import Channel, Delivery, Priority, Reason, Status
from tidings.model.extras import Extra
from tidings.model.figures import Counts, count_deliveries, names
from tidings.model.happenings import Happening
from tidings.model.ids import new_id
from tidings.model.lanes import Timer, callback_lane
from tidings.model.run import Marks
from tidings.model.times import format_instant
from tidings.rules.sending import WOKEN
from tidings.scheduler import timers
from tidings.scheduler.shortcuts import Leases, Shortcut
from tidings.store import figures, tallies
from tidings.store.tables import deliveries as tables
from tidings.telemetry import outcomes


class Watcher(Protocol):
    @property
    def statuses(self) -> Collection[Status]: ...
    @property
    def events(self) -> Collection[Happening]: ...


# The config's callbacks, by name.
Watchers = Mapping[str, Watcher]

_FIXED = "event_seq tenant run_id step_id expires_at rule category channel priority template"
_PLANNED = """recipient address lane status reason detail due_at ready_at updated_at
    config_version attempts spent extras history counted"""
_LATER = """provider provider_id receipt_ref sent_at delivered_at seen_at read_at opened_at
    clicked_at unsubscribed_at cost"""
_NEW = FoldedArrays(tables.deliveries, f"id {_FIXED} {_PLANNED}")
_CHANGED = FoldedArrays(tables.deliveries, f"id {_PLANNED} {_LATER} trouble")
# Interned, or matching them to keyword arguments takes four times as long.
_NAMES = [sys.intern(name) for name in f"id {_FIXED} {_PLANNED} {_LATER}".split()]
# Select these, in this order, for `from_row`.
COLUMNS = [tables.deliveries.c[name] for name in _NAMES]

_IDS = "CAST(:ids AS uuid[])"
_LOAD = text(f"SELECT {', '.join(_NAMES)} FROM deliveries WHERE id = ANY({_IDS}) ORDER BY id")
_LOCK = text(f"{_LOAD.text} FOR UPDATE")
_INSERT = text(f"""{tallies.CHANGE}, {figures.CHANGE}, {timers.ADD}, made AS (
        INSERT INTO deliveries ({_NEW.names}, counted_at) SELECT *, updated_at FROM {_NEW})
    SELECT {timers.FIRST_FENCE}""")
_UPDATE = f"""{tallies.CHANGE}, {figures.CHANGE}, {timers.CHANGE}, changed AS (
        UPDATE deliveries SET {_CHANGED.assignments()}, counted_at = given.updated_at
        FROM {_CHANGED} WHERE deliveries.id = given.id)"""
_RELOCK = text(f"""
    SELECT id, xmin FROM deliveries WHERE id = ANY({_IDS}) AND {timers.LOCKED_FIRST}
    ORDER BY id FOR UPDATE""")
_OF_RUNS = text(f"""
    SELECT run_id, CAST(extras ->> 'position' AS integer), seen_at IS NOT NULL, read_at IS NOT NULL,
        clicked_at IS NOT NULL, status = 'delivered', opened_at IS NOT NULL
    FROM deliveries WHERE run_id = ANY({_IDS})""")
_OF_STEPS = text(f"""
    SELECT other.id FROM deliveries given, LATERAL (
        SELECT id FROM deliveries WHERE run_id = given.run_id AND step_id = given.step_id
        OFFSET 0) AS other
    WHERE given.id = ANY({_IDS})""")
# One that an earlier change has woken may be in a take that is about to hold it again.
_HELD = text("""
    SELECT id FROM deliveries WHERE recipient = ANY(CAST(:ids AS text[]))
    AND status = 'scheduled'
    AND (reason IN ('paused', 'quiet_hours') AND due_at > :now OR detail = :woken)""")
_REVISED = Arrays(tables.deliveries, "id event_seq expires_at")
_REVISE = text(
    f"UPDATE deliveries SET {_REVISED.assignments()} FROM {_REVISED} WHERE deliveries.id = given.id"
)

_CALLBACKS = Arrays(tables.callbacks, "id name delivery_id event_seq payload")
_CALL_BACK = text(f"INSERT INTO callbacks ({_CALLBACKS.names}) SELECT * FROM {_CALLBACKS}")
_COPIES = text("""
    SELECT delivery_id, content -> 'cc' AS cc, content -> 'bcc' AS bcc FROM contents
    WHERE delivery_id = ANY(CAST(:ids AS uuid[]))""")
_CONTENTS = Arrays(tables.contents, "delivery_id content")
_KEEP = text(f"""
    INSERT INTO contents SELECT * FROM {_CONTENTS}
    ON CONFLICT (delivery_id) DO UPDATE SET content = excluded.content""")
_LINKS = Arrays(tables.short_links, "code delivery_id url")
_LINK = text(f"INSERT INTO short_links SELECT * FROM {_LINKS} ON CONFLICT DO NOTHING")
_ENUMS: dict[str, dict[str | None, Any]] = {
    name: {None: None} | {member.value: member for member in kind}
    for name, kind in {
        "channel": Channel,
        "priority": Priority,
        "status": Status,
        "reason": Reason,
    }.items()
}


def from_row(row: Sequence[Any]) -> Delivery:
    fields = dict(zip(_NAMES, row, strict=False))
    for name, members in _ENUMS.items():
        fields[name] = members[fields[name]]
    delivery = Delivery(**fields)
    if Extra.BROADCAST in delivery.extras:
        delivery.tallied = delivery.event_seq, tallies.heading(delivery)
    return delivery


async def load(tx: Transaction, ids: Collection[UUID]) -> list[Delivery]:
    return [from_row(row) for row in await tx.rows(_LOAD, ids=list(ids))] if ids else []


async def lock(
    tx: Transaction, ids: Collection[UUID], *, have_timers: bool = False
) -> list[Delivery]:
    """Those that exist, in order of id. Their timers are locked first, if they are not yet."""
    if not have_timers:
        await timers.lock(tx, ids)
    return [from_row(row) for row in await tx.rows(_LOCK, ids=list(ids))] if ids else []


async def relock(tx: Transaction, saved: Sequence[Delivery]) -> list[Delivery]:
    """Like `lock`, for deliveries that this process saved. It rereads only those changed since."""
    ours = {each.id: each for each in saved}
    unchanged, changed = [], []
    for id, version in await tx.rows(_RELOCK, ids=list(ours)):
        if (delivery := ours[id]).version == version:
            # The caller will change it, so if this transaction fails it must be reread.
            delivery.version = None
            unchanged.append(delivery)
        else:
            changed.append(id)
    return unchanged + await load(tx, changed)


async def of_steps(tx: Transaction, ids: Collection[UUID]) -> set[UUID]:
    """These, and the other deliveries of their steps in runs that could fall back."""
    return {*ids, *(id for (id,) in await tx.rows(_OF_STEPS, ids=list(ids)))}


async def lock_held(tx: Transaction, recipients: Collection[str]) -> list[Delivery]:
    rows = await tx.rows(_HELD, ids=[*recipients], now=tx.now, woken=WOKEN)
    return await lock(tx, [id for (id,) in rows])


async def revise(tx: Transaction, deliveries: Sequence[Delivery]) -> None:
    """Write the two columns that `save` takes to be fixed."""
    if deliveries:
        await tx.execute(_REVISE, **_REVISED.objects(deliveries))


def _counted(deliveries: Sequence[Delivery], counts: Counts) -> dict[str, Any]:
    """The changes to tallies and figures. This changes the deliveries, so it comes first."""
    count_deliveries(counts, deliveries)
    return tallies.changes(deliveries) | figures.change(counts)


async def insert(
    tx: Transaction,
    deliveries: Sequence[Delivery],
    watchers: Watchers,
    counts: Counts,
    shortcuts: Mapping[str, Shortcut],
) -> None:
    if not deliveries:
        return
    counted, leases = _counted(deliveries, counts), Leases(tx, shortcuts)
    due = await leases.take(timers_of(deliveries, tx.now).timers)
    due += await _call_back(tx, deliveries, watchers)
    rows = _NEW.objects(deliveries)
    leases.hand_on(await tx.value(_INSERT, **counted, **timers.adding(tx, due), **rows))
    _saved(tx, deliveries)


@cache
def _update(*riders: TextClause) -> TextClause:
    parts = "".join(f", rider_{n} AS ({each.text})" for n, each in enumerate(riders))
    return text(f"{_UPDATE}{parts} SELECT CAST(pg_current_xact_id() AS xid)")


async def save(
    tx: Transaction,
    deliveries: Sequence[Delivery],
    watchers: Watchers,
    counts: Counts | None = None,
    riders: Sequence[Write] = (),
) -> None:
    """Write locked deliveries. One that has ended loses its timer, and so any pending retry.

    `riders` go in the same statement, in any order, so their parameters need names of their own.
    """
    if not deliveries:
        for statement, params in riders:
            await tx.execute(statement, **params)
        return
    counted = _counted(deliveries, counts or {})
    following = timers_of(deliveries, tx.now)
    due = following.timers + await _call_back(tx, deliveries, watchers)
    moves = timers.changing(tx, due, following.dropped)
    riding = {name: value for _, params in riders for name, value in params.items()}
    update = _update(*(statement for statement, _ in riders))
    version = await tx.value(update, **counted, **moves, **riding, **_CHANGED.objects(deliveries))
    # Not sooner: after a failover, the id of a transaction that was lost is given to another.
    tx.after_commit(partial(_stamp, [*deliveries], version))
    await timers.hasten_each(tx, following.hastened)
    _saved(tx, deliveries)


def _stamp(deliveries: Sequence[Delivery], version: int) -> None:
    for each in deliveries:
        each.version = version


async def _call_back(
    tx: Transaction, deliveries: Sequence[Delivery], watchers: Watchers
) -> list[Timer]:
    """Store the callbacks that they cause, and give those callbacks' timers."""
    calls = [
        (new_id(tx.now), name, each.id, each.event_seq, _callback(tx, each, what))
        for name, watcher in watchers.items()
        for each in deliveries
        for what in _news(each, watcher)
    ]
    if not calls:
        return []
    await tx.execute(_CALL_BACK, **_CALLBACKS.rows(calls))
    whose = {each.id: each.tenant for each in deliveries}
    return [Timer(id, callback_lane(name), tx.now, whose[of]) for id, name, of, *_ in calls]


def _saved(tx: Transaction, deliveries: Sequence[Delivery]) -> None:
    if tx.observers and (entered := outcomes.entered(deliveries, tx.now)):
        for observer in tx.observers:
            tx.after_commit(partial(observer, tx.now, entered))
    for each in deliveries:
        each.entered, each.wake_at = [], None


def _news(delivery: Delivery, watcher: Watcher) -> list[str]:
    news: list[str] = [each for each in delivery.entered if each in watcher.statuses]
    if watcher.events:
        news += [each for each in names(delivery.newly) if each in watcher.events]
    return news


def _callback(tx: Transaction, delivery: Delivery, what: str) -> dict[str, Any]:
    timestamp = format_instant(tx.now)
    return {"type": f"delivery.{what}", "timestamp": timestamp, "data": delivery.to_json("")}


async def marks(tx: Transaction, runs: Collection[UUID]) -> dict[UUID, list[tuple[int, Marks]]]:
    """For each delivery of each run: the position of its step, and what became of it."""
    by_run = defaultdict(list)
    for run_id, position, *row in await tx.rows(_OF_RUNS, ids=list(runs)):
        # An erased delivery has forgotten its position.
        if position is not None:
            by_run[run_id].append((position, Marks(*row)))
    return by_run


async def copies(tx: Transaction, ids: Collection[UUID]) -> dict[UUID, list[str]]:
    """The cc and bcc addresses of those whose content is kept."""
    rows = await tx.rows(_COPIES, ids=list(ids)) if ids else ()
    return {id: [*(cc or ()), *(bcc or ())] for id, cc, bcc in rows}


def keeping(contents: Mapping[UUID, Content]) -> list[Write]:
    rows = [(id, content.to_json()) for id, content in contents.items()]
    return [(_KEEP, _CONTENTS.rows(rows))] if rows else []


async def keep_links(tx: Transaction, links: Collection[tuple[str, UUID, str]]) -> None:
    if links:
        await tx.execute(_LINK, **_LINKS.rows(links))
