"""The virtual clock over PostgreSQL, so that one scenario can be played on both storages."""

import dataclasses
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest
from sqlalchemy import text

from tests.support.servers import fresh_database
from tidings.db.database import Database
from tidings.model.content import Content
from tidings.model.keys import fold, unfold
from tidings.model.lanes import OWN
from tidings.model.run import Decision, Why
from tidings.scheduler import timers
from tidings.simulation.memory import Memory
from tidings.simulation.pipeline import Pipeline
from tidings.simulation.playing import OFFLINE_LINKS
from tidings.simulation.world import InMemory, Record
from tidings.store import credentials, deliveries, tenants, topics
from tidings.store.storage import Postgres

KEYRING = OFFLINE_LINKS.keyring
_TABLES = [
    "timers",
    "events",
    "decisions",
    "tombstones",
    "cancellations",
    "runs",
    "digests",
    "dedupes",
    "deliveries",
    "contents",
    "short_links",
    "caps",
    "spend",
    "recipients",
    "inboxes",
    "inbox_items",
    "suppressions",
    "consents",
    "topic_members",
    "broadcasts",
    "chunks",
    "tally_changes",
    "sweeps",
    "bulk_cancels",
    "paused_rules",
    "held",
    "cap_lines",
    "signals",
    "results",
    "tenants",
    "members",
    "credentials",
    "tenant_spend",
]
_EMPTY = text(
    f"WITH {', '.join(f'{each}_ AS (DELETE FROM {each})' for each in _TABLES)} "
    "SELECT setval('event_order', 1, false)"
)
_HEADS = text("SELECT lane, tenant, min(due_at) FROM timers GROUP BY 1, 2 ORDER BY 3 DESC")
_CONSUME = text("""
    WITH gone AS (
        DELETE FROM timers WHERE lane = :lane AND :tenant IN ('', tenant) AND due_at <= :now
        RETURNING id, tenant)
    SELECT id FROM gone ORDER BY tenant""")
_CONTENTS = text("""
    SELECT delivery_id, content FROM contents
    UNION ALL SELECT delivery_id, content FROM inbox_items WHERE content IS NOT NULL""")
_DECISIONS = text("SELECT event_seq, rule, recipient, reason, detail, carrier_seq FROM decisions")


class InPostgres:
    def __init__(self, db):
        self.db = db

    async def reset(self, members):
        async with self.db.transaction() as tx:
            await tx.execute(_EMPTY)
            for topic, ids in members.items():
                await topics.add(tx, topic, ids)
        return self

    @asynccontextmanager
    async def transaction(self, now):
        async with self.db.transaction() as tx:
            tx.now = now
            yield Postgres(tx, KEYRING, {}, {})

    async def heads(self):
        rows = await self.db.ask(_HEADS)
        return {fold(lane, whose) if lane.endswith(OWN) else lane: at for lane, whose, at in rows}

    async def put_account(self, account):
        async with self.db.transaction() as tx:
            stored = await tenants.lock(tx, account.id)
            stored.profile, stored.paused = dict(account.profile), account.paused
            stored.preferences = account.preferences.model_dump(mode="json", exclude_unset=True)
            stored.terms = account.terms.model_dump(mode="json", exclude_unset=True)
            await tenants.save(tx, stored)
            for each in await credentials.of_tenant(tx, account.id):
                await credentials.drop(tx, account.id, each.provider)
            for name, type in account.credentials.items():
                await credentials.save(tx, KEYRING, account.id, name, type, {})

    async def consume(self, lane, now):
        lane, tenant = unfold(lane)
        return [id for (id,) in await self.db.ask(_CONSUME, lane=lane, tenant=tenant, now=now)]

    async def record(self):
        async with self.db.read() as tx:
            ids = [id for (id,) in await tx.rows(text("SELECT id FROM deliveries"))]
            fields = {each.name for each in dataclasses.fields(Content)}
            return Record(
                dict(map(tuple, await tx.rows(text("SELECT seq, id FROM events")))),
                dict(map(tuple, await tx.rows(text("SELECT seq, tenant FROM events")))),
                await deliveries.load(tx, ids),
                {
                    id: Content(**{name: content[name] for name in fields & content.keys()})
                    for id, content in await tx.rows(_CONTENTS)
                },
                [Decision(*row[:3], Why(row[3]), *row[4:]) for row in await tx.rows(_DECISIONS)],
            )


@pytest.fixture(scope="module")
def shared_url(postgres_server, migrated_template):
    with fresh_database(postgres_server, migrated_template) as url:
        yield url


@pytest.fixture
async def postgres(shared_url, monkeypatch):
    # The virtual clock stands still between transactions, so no timer may be a little later.
    monkeypatch.setattr(timers, "TURN", timedelta(0))
    db = Database(shared_url, pool_size=1)
    yield InPostgres(db)
    await db.close()


def in_memory(config, now, members=None, **more):
    world = InMemory(Memory(KEYRING, now, members or {}))
    return Pipeline(world=world, config=config, links=OFFLINE_LINKS, now=now, **more)


async def in_postgres(postgres, config, now, members=None, **more):
    world = await postgres.reset(members or {})
    return Pipeline(world=world, config=config, links=OFFLINE_LINKS, now=now, **more)


async def outcome(pipeline):
    """All that a user could tell apart, down to ids and each line of each history."""
    record = await pipeline.world.record()
    made = {
        each.id: (
            each.to_json(record.event_ids[each.event_seq]),
            each.history,
            (content := record.contents.get(each.id)) and (content.title, content.body),
        )
        for each in record.deliveries
    }
    return made, sorted(map(repr, record.decisions))
