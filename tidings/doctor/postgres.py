"""PostgreSQL's version and settings, as far as Tidings's own user may see them."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import text

from tidings.db.connecting import pooled
from tidings.db.database import Database
from tidings.doctor.findings import PATIENCE, Check, Verdict, fault, ok, warning

_PER_PROCESS = 11
_MOST_SKEW = 5.0
_RELOAD = "in postgresql.conf, and reload the server"
# Without pg_monitor, the rows of pg_stat_replication show little but that they are there.
_FACTS = text("""
    SELECT split_part(current_setting('server_version'), ' ', 1) AS version,
        current_setting('server_encoding') AS encoding,
        pg_is_in_recovery() OR current_setting('default_transaction_read_only') = 'on' AS read_only,
        current_setting('fsync') = 'on' AS fsync,
        current_setting('synchronous_commit') AS synchronous_commit,
        current_setting('synchronous_standby_names') <> '' AS names_standbys,
        (SELECT count(*) FROM pg_stat_replication r WHERE NOT EXISTS (
            SELECT FROM pg_replication_slots WHERE active_pid = r.pid AND slot_type = 'logical')
        ) AS standbys,
        CAST(current_setting('max_connections') AS int) AS max_connections,
        CAST(current_setting('superuser_reserved_connections') AS int) + (
            SELECT count(*) FROM pg_stat_activity
            WHERE datname IS NOT NULL AND pid <> pg_backend_pid()) AS taken_connections,
        current_setting('autovacuum') = 'on' AND current_setting('track_counts') = 'on'
            AS autovacuum,
        ARRAY(SELECT CAST(relname AS text) FROM pg_class, pg_options_to_table(reloptions)
            WHERE relnamespace = (
                SELECT relnamespace FROM pg_class WHERE oid = to_regclass('timers'))
            AND CASE WHEN option_name = 'autovacuum_enabled'
                THEN NOT CAST(option_value AS boolean) END ORDER BY 1) AS unvacuumed""")
_NOW = text("SELECT clock_timestamp()")


@dataclass(frozen=True, slots=True, kw_only=True)
class Facts:
    version: str
    encoding: str
    read_only: bool
    fsync: bool
    synchronous_commit: str
    names_standbys: bool
    standbys: int
    max_connections: int
    taken_connections: int
    autovacuum: bool
    unvacuumed: list[str]
    pooled: bool
    # Seconds between its clock and ours, beyond what the round trip explains.
    skew: float


async def check(db: Database) -> Check:
    async with db.read() as tx:
        [row] = await tx.rows(_FACTS)
        before, theirs, after = time.time(), (await tx.value(_NOW)).timestamp(), time.time()
        skew = max(before - theirs, theirs - after, 0)
        facts = Facts(**row._asdict(), pooled=await pooled(tx.driver, PATIENCE), skew=skew)
    yield ok(f"PostgreSQL {facts.version} answers.")
    for verdict in judge(facts):
        yield verdict


def judge(facts: Facts) -> Iterator[Verdict]:
    if facts.read_only:
        yield fault(
            "It takes no writes.",
            "Point TIDINGS_DATABASE_URL at the primary, with default_transaction_read_only off.",
        )
    if facts.encoding != "UTF8":
        yield fault(
            f"The database's encoding is {facts.encoding}.",
            "Dump it, and restore it into one that is created with ENCODING 'UTF8'.",
        )
    yield from _durability(facts)
    yield _connections(facts)
    if not facts.autovacuum:
        yield fault(
            "autovacuum is off, so finished timers pile up and slow all work down.",
            f"Set autovacuum = on and track_counts = on {_RELOAD}.",
        )
    for table in facts.unvacuumed:
        yield warning(
            f"autovacuum is off for the table {table}.",
            f"Run ALTER TABLE {table} RESET (autovacuum_enabled).",
        )
    if facts.pooled:
        yield warning(
            "The URL leads to a pooler such as PgBouncer, so Tidings polls in place of LISTEN.",
            "That works. For less latency when idle, connect to PostgreSQL directly.",
        )
    if facts.skew > _MOST_SKEW:
        yield warning(
            f"Its clock and this machine's are {facts.skew:.0f} seconds apart, so messages may be "
            "mistimed and signatures refused.",
            "Run NTP on both machines.",
        )


def _durability(facts: Facts) -> Iterator[Verdict]:
    on = "Set synchronous_commit = on, for the server and for this database and user."
    if not facts.fsync:
        yield fault(
            "fsync is off, so a power cut can corrupt the database.", f"Set fsync = on {_RELOAD}."
        )
    if facts.synchronous_commit == "off":
        yield fault("synchronous_commit is off, so a crash can lose accepted events.", on)
    elif facts.fsync:
        yield ok("Commits are flushed to disk.")
    waits = facts.names_standbys and facts.synchronous_commit not in ("off", "local")
    if waits and facts.standbys:
        yield ok("Commits wait for a standby.")
    elif waits:
        yield fault(
            "Commits wait for a standby, and none is connected.",
            "Start the standby that synchronous_standby_names names, or clear that setting.",
        )
    elif facts.standbys:
        yield warning(
            "Replication is asynchronous, so a failover can lose events and repeat messages.",
            on
            if facts.names_standbys
            else "Set synchronous_standby_names, or in Patroni synchronous_mode.",
        )


def _connections(facts: Facts) -> Verdict:
    free = max(facts.max_connections - facts.taken_connections, 0)
    said = f"{free} of its {facts.max_connections} connections are free"
    if facts.pooled:
        return ok(f"{said}.")
    said += f", and each process takes up to {_PER_PROCESS}."
    if free >= _PER_PROCESS:
        return ok(said)
    return warning(said, "Raise max_connections, run fewer processes, or use PgBouncer.")
