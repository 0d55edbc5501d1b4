"""Finding things by the start of their name. A large table is read only through an index."""

from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import Any
from uuid import UUID

from sqlalchemy import text

from tidings.model import addresses
from tidings.queries import tenant_list
from tidings.queries.typed import phone_start
from tidings.runtime.live import Runtime
from tidings.store import folded
from tidings.store.tables.events import ADDRESSES, HAS_ADDRESSES


class Kind(StrEnum):
    TENANT = "tenant"
    RECIPIENT = "recipient"
    ADDRESS = "address"
    # A whole address in an event's `to`, which may have no delivery yet.
    ADDRESSEE = "addressee"
    EVENT = "event"
    KEY = "key"
    DELIVERY = "delivery"


@dataclass(frozen=True, slots=True)
class Found:
    kind: Kind
    id: str
    note: str = ""
    # A CloudEvent's.
    source: str = ""
    # An event's.
    tenant: str = ""


def _starts(expression: str, start: str) -> str:
    low, high = f'{start} COLLATE "C"', f'({start} || chr(1114111)) COLLATE "C"'
    return f"{expression} >= {low} AND {expression} < {high}"


def _distinct(table: str, expression: str, start: str, shown: str) -> str:
    """Hops from each value to the next, however many rows share one."""
    first = f"SELECT {expression}, {shown} FROM {table} WHERE {_starts(expression, start)}"
    return f"""
        WITH RECURSIVE found(value, shown) AS (
            ({first} ORDER BY 1 LIMIT 1) UNION ALL
            SELECT next.* FROM found, LATERAL (
                {first} AND {expression} > found.value ORDER BY 1 LIMIT 1) AS next)
        SELECT shown FROM found LIMIT :n"""


def _by_field(name: str, start: str) -> str:
    value = f"(lower(profile ->> '{name}') COLLATE \"C\")"
    return f"""(
        SELECT id, profile FROM recipients
        WHERE profile ->> '{name}' IS NOT NULL AND {_starts(value, f"lower({start})")}
        ORDER BY {value} LIMIT :n)"""


_TYPED, _ADDRESS = "CAST(:typed AS text)", "CAST(:address AS text)"
_RECIPIENTS = text(f"""
    SELECT id, concat_ws(' · ', profile ->> 'name', profile ->> 'email', profile ->> 'phone') FROM (
        (SELECT id, profile FROM recipients WHERE {_starts("id", _TYPED)} ORDER BY id LIMIT :n)
        UNION ALL {_by_field("name", _TYPED)} UNION ALL {_by_field("email", _ADDRESS)}
        UNION ALL {_by_field("phone", _ADDRESS)}) AS found""")
# An id that events name is a recipient too, even if no profile was ever stored.
_UNSTORED = text(_distinct("events", "recipient", _TYPED, "recipient"))
_ADDRESSES = text(
    _distinct(
        "deliveries", "lower(left(address, 255))", f'lower({_ADDRESS} COLLATE "C")', "address"
    )
)
_ADDRESSEE = text(
    f"SELECT 1 FROM events WHERE {HAS_ADDRESSES} AND {ADDRESSES} ? lower({_ADDRESS}) LIMIT 1"
)
_KEYS = text(_distinct("events", "key", _TYPED, "key"))
_EVENTS = text(f"""
    SELECT id, type, {folded.name("source")}, tenant FROM events WHERE {_starts("id", _TYPED)}
    ORDER BY id, source LIMIT :n""")
_DELIVERY = text("SELECT rule, channel FROM deliveries WHERE id = :id")


async def by_start(runtime: Runtime, typed: str, limit: int) -> list[Found]:
    """Up to `limit` of each kind. Names and addresses match in any case; ids and keys do not."""
    if not (typed := typed.strip()[:255]):
        return []
    region = runtime.config.rules.defaults.region
    params: dict[str, Any] = {"typed": typed, "address": _address(typed, region), "n": limit}
    found = []
    async with runtime.db.read() as tx:
        with suppress(ValueError):
            for rule, channel in await tx.rows(_DELIVERY, id=(id := UUID(typed))):
                found.append(Found(Kind.DELIVERY, str(id), f"{rule} by {channel}"))
        named = await tenant_list.by_start(tx, typed, limit)
        found += [Found(Kind.TENANT, *each) for each in named.items()]
        notes = {row[0]: row[1] for row in await tx.rows(_RECIPIENTS, **params)}
        for (name,) in await tx.rows(_UNSTORED, **params):
            notes.setdefault(name, "")
        found += [Found(Kind.RECIPIENT, *each) for each in notes.items()][:limit]
        found += [Found(Kind.ADDRESS, *row) for row in await tx.rows(_ADDRESSES, **params)]
        if await tx.value(_ADDRESSEE, **params):
            found.append(Found(Kind.ADDRESSEE, params["address"], "Events that name it"))
        found += [Found(Kind.EVENT, *row) for row in await tx.rows(_EVENTS, **params)]
        found += [Found(Kind.KEY, *row) for row in await tx.rows(_KEYS, **params)]
    return found


def _address(typed: str, region: str) -> str:
    """A whole address as it is stored, or the start of one."""
    phone = phone_start(typed)
    with suppress(ValueError):
        return addresses.parse_phone(typed, region) if phone else addresses.parse_email(typed)
    return phone or typed
