"""Which event an id means. It is unique only for one tenant and one CloudEvents source."""

from typing import NamedTuple, TypeVar

from pydantic import BaseModel
from sqlalchemy import text

from tidings.db.transaction import Transaction
from tidings.model.errors import Conflict, NotFound
from tidings.model.keys import NO_TENANT, Tenant, fold
from tidings.store import folded

M = TypeVar("M", bound=BaseModel)

_CHOICES = 10


class EventName(NamedTuple):
    """A part that is None means the event that has none, else the only one. Empty means none."""

    id: str
    source: str | None
    tenant: str | None

    @property
    def stored_source(self) -> str:
        """`events.source`, for a name that was read from an event."""
        return fold(self.source or "", Tenant(self.tenant or ""))


def source_of(table: str) -> str:
    """As SQL: the source that users see, or null."""
    return f"nullif({folded.name(f'{table}.source')}, '')"


def in_tenant(table: str, tenant: Tenant | None) -> str:
    """As SQL, with `:tenant`. None is any. A partial index is used only if its test is repeated."""
    if tenant is None:
        return "true"
    return (
        f"{table}.tenant = :tenant AND {table}.tenant <> ''" if tenant else f"{table}.tenant = ''"
    )


HAS_SOURCE = f"{folded.name('e.source')} = :source"
# Both read the tenant from the source, which the index of ids holds.
_NAMED = f"events e WHERE id = :id AND (CAST(:source AS text) IS NULL OR {HAS_SOURCE})"
_TENANTS = text(f"""
    SELECT DISTINCT {folded.tenant("source")} FROM {_NAMED} ORDER BY 1 LIMIT {_CHOICES + 1}""")
_IN_TENANT = text(f"""
    SELECT seq, {source_of("e")} FROM {_NAMED} AND {folded.tenant("source")} = :tenant
    ORDER BY e.source LIMIT 2""")


async def _tenant_of(tx: Transaction, name: EventName) -> Tenant:
    if name.tenant is not None:
        return Tenant(name.tenant)
    found = [Tenant(id) for (id,) in await tx.rows(_TENANTS, id=name.id, source=name.source)]
    if len(found) > 1 and found[0]:
        choices = ", ".join(map(repr, found[:_CHOICES])) + (" and more" if found[_CHOICES:] else "")
        raise Conflict(
            f"Several tenants have an event {name.id!r}; name one with `tenant`: {choices}."
        )
    return found[0] if found else NO_TENANT


async def in_one_tenant(tx: Transaction, wanted: M) -> M:
    """A filter's `event_id` is of one tenant's event, whether or not its `tenant` is given."""
    given = dict(wanted)
    if given["event_id"] is None:
        return wanted
    name = EventName(given["event_id"], given["source"], given["tenant"])
    return wanted.model_copy(update={"tenant": await _tenant_of(tx, name)})


async def candidates(tx: Transaction, name: EventName) -> list[tuple[int, str | None]]:
    """The `seq` and source of the first two that fit, in the one tenant that is meant."""
    tenant = await _tenant_of(tx, name)
    rows = await tx.rows(_IN_TENANT, id=name.id, source=name.source, tenant=tenant)
    return [(seq, source) for seq, source in rows]


async def find(tx: Transaction, name: EventName) -> int:
    """An event's `seq`."""
    if not (found := await candidates(tx, name)):
        where = f" in the tenant {name.tenant!r}" if name.tenant else ""
        raise NotFound(f"There is no event {name.id!r}{where}.")
    seq, source = found[0]
    if source and len(found) > 1:
        raise Conflict(f"Several sources sent an event {name.id!r}; name one with `source`.")
    return seq
