"""Bounce mail. Each mailbox has one timer, so one scheduler at a time reads it.

A reading's receipts commit together with the place that it reached, and only the next reading
deletes their mail. So a crash loses no bounce.
"""

import asyncio
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial
from typing import NamedTuple
from uuid import UUID

from prometheus_client import Counter

from tidings.db.transaction import Transaction
from tidings.model.bounce_mail import Finding, Origin, origin_of
from tidings.model.delivery import Delivery
from tidings.model.errors import Invalid
from tidings.model.ids import digest
from tidings.model.keys import NO_TENANT
from tidings.model.lanes import Work
from tidings.model.outcomes import Receipt
from tidings.providers.email import imap, reports
from tidings.providers.email.bounce_spec import Folder
from tidings.providers.email.imap import Reading
from tidings.rules.bounce_mail import attempt_of, believed
from tidings.runtime.leased import Answer, Runner
from tidings.runtime.live import Runtime
from tidings.scheduler import timers
from tidings.scheduler.agenda import Agenda
from tidings.scheduler.loops import Loops, wait_at_most
from tidings.store import deliveries, mailboxes
from tidings.store.mailboxes import UNREAD, MailboxState
from tidings.store.receipts import StoredReceipt
from tidings.telemetry.logs import log
from tidings.tracking import receipts
from tidings.tracking.applying import cleaned

READ = Counter("tidings_bounce_mail", "Messages in bounce mailboxes", ["provider", "result"])

_LANE = Work.MAILBOX.lane()
_RECHECK = timedelta(seconds=10)
_SHORTEST_READING = 6.0

Report = tuple[Origin, list[Finding]]


class Visit(NamedTuple):
    provider: str
    reading: Reading[Report]


def start(loops: Loops, runtime: Runtime, agenda: Agenda) -> None:
    changed = asyncio.Event()
    changed.set()
    runtime.on_config(changed.set)

    async def wait() -> None:
        # Now and then too: a scheduler whose config is behind ends a timer that it does not know.
        await wait_at_most(_RECHECK.total_seconds(), changed)
        changed.clear()

    async def set_timers() -> None:
        if ids := set(_by_timer(runtime)):
            await runtime.db.run(partial(_set_missing, ids))

    loops.start("mailbox timers", set_timers, wait=wait)
    Runner(runtime.db, agenda, _LANE, Mailboxes(runtime)).start(loops)


def _timer(provider: str) -> UUID:
    return UUID(bytes=digest("mailbox", provider))


def _by_timer(runtime: Runtime) -> dict[UUID, str]:
    return {_timer(name): name for name, e in runtime.config.providers.items() if e.reads_bounces}


async def _set_missing(ids: set[UUID], tx: Transaction) -> None:
    # One that exists may be leased, and moving it would start a second reader.
    await timers.hasten(tx, _LANE, ids - await timers.existing(tx, ids))


class Mailboxes:
    slots, batch = 4, 1

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._seconds = max(runtime.settings.lease, _SHORTEST_READING)
        self.lease = self._seconds + runtime.settings.lease

    async def load(
        self, tx: Transaction, ids: list[UUID]
    ) -> list[tuple[list[UUID], tuple[str, MailboxState]]]:
        names, states = _by_timer(self._runtime), await mailboxes.load(tx)
        return [([id], (names[id], states.get(names[id], UNREAD))) for id in ids if id in names]

    async def call(self, request: tuple[str, MailboxState]) -> Answer[Visit]:
        (name, state), runtime = request, self._runtime
        reading, rest = Reading[Report](state.place), _RECHECK
        entry = runtime.config.providers.get(name)
        try:
            if entry and (spec := entry.bounces(name, runtime.settings.environ)):
                folder, rest = Folder.parse(spec.mailbox.get_secret_value()), spec.every
                reading = await imap.read(folder, state.place, self._take, self._seconds)
        except Invalid as error:
            reading.trouble = str(error)
        if reading.trouble and reading.trouble != state.trouble:
            log.warning("cannot read the bounce mailbox", provider=name, cause=reading.trouble)
        if reading.more and not reading.trouble:
            rest = timedelta(0)
        return Answer(Visit(name, reading), {_timer(name): runtime.db.clock.now() + rest})

    def _take(self, mail: bytes) -> Report | None:
        """Mail that has no id of ours is not even parsed."""
        if not (origin := origin_of(self._runtime.keyring, mail)):
            return None
        try:
            return origin, reports.findings(mail, one_recipient=not origin.copied)
        except Exception as error:
            # Say, parts nested a thousand deep. Its text could quote the mail.
            log.warning("cannot parse a bounce mail", error=type(error).__name__)
            return origin, []

    async def record(self, tx: Transaction, results: Sequence[Visit]) -> None:
        for name, reading in results:
            origins = [origin for origin, found in reading.taken if found]
            ids = list({each.delivery_id for each in origins})
            known = {each.id: each for each in await deliveries.load(tx, ids)} if ids else {}
            copies = await deliveries.copies(tx, [e.delivery_id for e in origins if e.copied])
            said = []
            for origin, found in reading.taken:
                id = origin.delivery_id
                found = list(believed(self._runtime.keyring, origin, found, copies.get(id, ())))
                said.append(list(self._receipts(tx, name, origin, known.get(id), found)))
            await receipts.store(tx, self._runtime.keyring, [r for some in said for r in some])
            await mailboxes.save(tx, name, reading.place, reading.trouble)
            tx.after_commit(partial(_count, name, reading, said))

    def _receipts(
        self,
        tx: Transaction,
        name: str,
        origin: Origin,
        delivery: Delivery | None,
        found: Sequence[Finding],
    ) -> Iterator[StoredReceipt]:
        if origin.own and not delivery:
            # Nothing tells whose server it went through, and that one has no word for others.
            return
        owner = delivery.tenant if delivery and origin.own else NO_TENANT
        # Providers may share a mailbox, and one may have been renamed since.
        provider, at = attempt_of(delivery, origin) if delivery else (None, None)
        for each in found:
            receipt = Receipt(
                kind=each.kind,
                delivery_id=str(origin.delivery_id),
                address=each.address,
                detail=each.detail,
                at=at,
            )
            yield cleaned(self._runtime.keyring, provider or name, owner, receipt, tx.now)

    async def close(self) -> None:
        """Each reading has a connection of its own."""


def _count(name: str, reading: Reading[Report], said: Sequence[Sequence[StoredReceipt]]) -> None:
    counts = {
        "report": sum(map(bool, said)),
        "ignored": sum(not each for each in said),
        "foreign": reading.foreign,
        "too_large": reading.too_large,
        "unreadable": reading.unreadable,
    }
    for result, count in counts.items():
        READ.labels(name, result).inc(count)
    for each in (each for some in said for each in some):
        receipts.RECEIVED.labels(each.provider, each.kind).inc()
