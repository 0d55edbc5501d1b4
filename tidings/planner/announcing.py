"""Posting an announcement, and deleting one."""

from functools import partial

from tidings.db.transaction import Transaction
from tidings.model.announcement import MAX_LIVE, Announcement, AnnouncementIn
from tidings.model.arrival import Arrival, Verdict
from tidings.model.broadcast import Broadcast, Topic
from tidings.model.errors import Conflict
from tidings.model.releases import Release
from tidings.planner.cancel import cancel_event
from tidings.rules import announcing
from tidings.runtime.live import Runtime
from tidings.store import accept, announcements, broadcasts, topics


async def post(runtime: Runtime, given: AnnouncementIn) -> tuple[str, Verdict]:
    """Gives its id, and whether it is new or a repeat."""
    await runtime.gate.require("An announcement", Release.SECOND)
    # Its template may have been applied a moment ago, through another process.
    await runtime.reload()
    arrival = announcing.prepare(runtime.keyring, given, runtime.db.clock.now())
    return arrival.id, await runtime.db.run(partial(_post, runtime, given, arrival))


async def _post(
    runtime: Runtime, given: AnnouncementIn, arrival: Arrival, tx: Transaction
) -> Verdict:
    rules, tenant, now = runtime.config.rules, arrival.tenant, tx.now
    size = await topics.count(tx, Topic(given.topic, tenant))
    arrival.due_at = now
    arrival.expires_at = until = given.expires_at or now + rules.defaults.retention
    await announcements.lock(tx)
    [seq] = await accept.add(tx, [arrival])
    if not isinstance(seq, int):
        if seq != arrival.fingerprint:
            raise Conflict(f"Another announcement has the id {arrival.id!r}; give this a new one.")
        return Verdict.DUPLICATE
    # Only now, so that a repeat is one even after its expiry or a change of config.
    announcing.check(rules, given, now)
    if await announcements.count_live(tx, tenant) >= MAX_LIVE:
        raise Conflict(f"{MAX_LIVE:,} announcements are live, which is the most; delete some.")
    sends = announcing.category_of(given), given.template
    await announcements.add(tx, Announcement(seq, until, tenant, given.topic, *sends))
    # As a broadcast that has turned its last page, it has its deliveries tallied.
    tallied = Broadcast(
        event_seq=seq, due_at=now, release_at=now, finished_at=now, total=size, reached=size
    )
    await broadcasts.save(tx, [tallied])
    return Verdict.ACCEPTED


async def delete(runtime: Runtime, seq: int) -> None:
    """In this order, so that after a crash it can be deleted again."""
    await cancel_event(runtime, seq, retract=True)
    await runtime.db.run(lambda tx: announcements.drop(tx, seq))
