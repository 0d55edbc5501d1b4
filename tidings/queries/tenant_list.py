"""Every tenant that is in use, stored or not, and how each is doing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import text

from tidings.db.database import Database
from tidings.db.transaction import Transaction
from tidings.model.delivery import Reason
from tidings.model.keys import Tenant, fold
from tidings.model.paging import Page
from tidings.queries.backlogs import Backlog, by_tenant
from tidings.queries.holds import Standing
from tidings.queries.tenants import TenantQuery, health
from tidings.queries.typed import starting
from tidings.runtime.live import Runtime
from tidings.store import folded, tenants

# Each can name a tenant that is not stored, and has an index that starts with it.
_NAMING = ("events", "schedules", "members")
_TROUBLE = ("unavailable", "unused")


class ListQuery(TenantQuery):
    only: Literal["paused", "trouble"] | None = None


@dataclass(frozen=True, slots=True)
class Summary:
    id: Tenant
    name: str | None
    paused: bool
    backlog: Sequence[Backlog]
    credentials: int
    # The state of each credential that cannot be used, by provider.
    trouble: dict[str, str]


def _first(table: str, test: str = "true") -> str:
    return f"(SELECT tenant FROM {table} WHERE tenant <> '' AND {test} ORDER BY tenant LIMIT 1)"


def _hopping(table: str) -> str:
    """From each tenant to the next, however many rows each has."""
    within = "tenant >= :typed AND tenant < :typed || chr(1114111)"
    return f"""(
        WITH RECURSIVE found(id) AS (
            SELECT {_first(table, f"{within} AND tenant > :after")} UNION ALL
            SELECT {_first(table, f"{within} AND tenant > found.id")} FROM found
            WHERE id IS NOT NULL)
        SELECT id FROM found WHERE id IS NOT NULL LIMIT :n)"""


def _stored(test: str) -> str:
    return f"""(
        SELECT id FROM tenants WHERE id > :after AND {test}
        AND (id LIKE :start OR profile ->> 'name' ILIKE :start) ORDER BY id LIMIT :n)"""


_IN_TROUBLE = """
    SELECT DISTINCT tenant FROM credentials
    WHERE provider || chr(31) || tenant IN (SELECT unnest(CAST(:down AS text[])))
    OR provider || chr(31) || type <> ALL(CAST(:taken AS text[]))"""
_ALL = " UNION ".join((_stored("true"), *map(_hopping, _NAMING)))
_IDS = {
    None: text(f"{_ALL} ORDER BY 1 LIMIT :n"),
    "paused": text(_stored("paused")),
    "trouble": text(_stored(f"id IN ({_IN_TROUBLE})")),
}
_COUNT_IN_TROUBLE = text(f"SELECT count(*) FROM ({_IN_TROUBLE}) AS troubled")
_ANY = text(f"SELECT coalesce((SELECT min(id) FROM tenants), {', '.join(map(_first, _NAMING))})")
# Suppressions have no index by tenant, and outlast its deletion.
_NAMED = text(f"""
    SELECT coalesce({", ".join(_first(each, "tenant = :id") for each in _NAMING)},
        (SELECT scope FROM suppressions WHERE {folded.tenant("scope")} = :id LIMIT 1))""")


async def in_use(db: Database) -> bool:
    """Whether the installation has any tenant."""
    [(first,)] = await db.ask(_ANY)
    return first is not None


async def is_named(tx: Transaction, id: Tenant) -> bool:
    return await tx.value(_NAMED, id=id) is not None


async def by_start(tx: Transaction, typed: str, limit: int) -> dict[Tenant, str]:
    """The name of each whose id or name starts so."""
    rows = await tx.rows(_IDS[None], typed=typed, start=starting(typed), after="", n=limit)
    found = await tenants.accounts(tx, [id for (id,) in rows])
    return {id: each.profile.get("name", "") for id, each in found.items()}


async def search(runtime: Runtime, query: ListQuery) -> Page[Summary]:
    """In order of id."""
    [after], typed = query.after(str) or [""], query.q.strip()
    standing = await Standing.load(runtime)
    given = {"typed": typed, "start": starting(typed), "after": after, "n": query.limit + 1}
    async with runtime.db.read() as tx:
        rows = await tx.rows(_IDS[query.only], **given, **_trouble(runtime, standing))
        accounts = await tenants.accounts(tx, ids := [id for (id,) in rows])
        backlogs = await by_tenant(tx, ids, runtime.settings.lease)

    def summary(id: Tenant) -> Summary:
        account = accounts[id]
        trouble = {
            provider: str(state)
            for provider, type in sorted(account.credentials.items())
            if (state := health(runtime, standing, id, provider, type)[0]) in _TROUBLE
        }
        name, count = account.profile.get("name"), len(account.credentials)
        return Summary(id, name, account.paused, backlogs[id], count, trouble)

    return query.page(ids, summary, lambda id: [id])


async def count_in_trouble(runtime: Runtime) -> int:
    """How many have a credential that cannot be used."""
    trouble = _trouble(runtime, await Standing.load(runtime))
    async with runtime.db.read() as tx:
        return int(await tx.value(_COUNT_IN_TROUBLE, **trouble))


def _trouble(runtime: Runtime, standing: Standing) -> dict[str, list[str]]:
    providers = runtime.config.providers.items()
    holds = {name: standing.of_provider(name) for name in standing.states}
    return {
        "down": [
            n for n, hold in holds.items() if hold and hold.reason is Reason.PROVIDER_UNAVAILABLE
        ],
        "taken": [fold(name, Tenant(each.type)) for name, each in providers if each.per_tenant],
    }
