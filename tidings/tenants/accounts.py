"""Changing a tenant: its profile, its default preferences, its terms and its pause."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, StringConstraints

from tidings.db.transaction import Transaction
from tidings.model import documents
from tidings.model.errors import FieldError, Invalid, NotFound, TooLarge, inside
from tidings.model.fields import Model, suggest, validate
from tidings.model.keys import Tenant
from tidings.model.preferences import merged_preferences
from tidings.model.recipient import OptionalLocale, OptionalZone
from tidings.model.releases import Release
from tidings.model.tenant import TenantId, Terms
from tidings.rules import frequencies
from tidings.runtime.live import Runtime
from tidings.store import tenants
from tidings.store.tenants import StoredTenant

# Every batch reads the tenants of its items.
MAX_TENANT_BYTES = 2**15
TERMS = frozenset(Terms.model_fields)
# So that a tenant can be written back as it was read.
_ANSWERED = ("paused", "created_at", "updated_at")


class TenantProfile(Model):
    name: Annotated[str, StringConstraints(max_length=255)] | None = None
    locale: OptionalLocale = None
    timezone: OptionalZone = None
    attributes: dict[str, Any] | None = Field(default=None, description="Such as `logo`, a URL.")


class TenantIn(Terms, TenantProfile):
    id: TenantId | None = Field(default=None, description="If given, the same as in the path.")
    preferences: dict[str, Any] | None = Field(
        default=None, description="They hold where a person has chosen nothing."
    )


def missing(id: str) -> NotFound:
    return NotFound(f"There is no tenant {id!r}.")


async def require_tenants(runtime: Runtime) -> None:
    await runtime.gate.require("A tenant", Release.SECOND)


async def put(
    runtime: Runtime, id: Tenant, given: Mapping[str, Any], *, merge: bool
) -> StoredTenant:
    """Without `merge` it is replaced, but for the terms that `given` does not name."""
    await require_tenants(runtime)
    paused = given.get("paused")
    given = {name: value for name, value in given.items() if name not in _ANSWERED}
    # The merge would drop an unknown field that is null.
    for name in given.keys() - TenantIn.model_fields.keys():
        raise Invalid.at(name, "unknown field" + suggest(name, TenantIn.model_fields))

    async def work(tx: Transaction) -> StoredTenant:
        stored = await tenants.lock(tx, id)
        if paused not in (None, stored.paused):
            raise Invalid.at("paused", "change this by posting to the tenant's /pause or /resume")
        wishes = given.get("preferences")
        frequencies.check(runtime.config.rules, wishes, stored.preferences, "preferences.")
        kept = {name: value for name, value in stored.terms.items() if name not in given}
        before = stored.profile | stored.terms | {"preferences": stored.preferences}
        revise(stored, documents.merge(before if merge else kept, dict(given)))
        await tenants.save(tx, stored)
        return stored

    return await runtime.db.run(work)


def revise(stored: StoredTenant, whole: Mapping[str, Any]) -> None:
    if len(documents.dump(whole).encode()) > MAX_TENANT_BYTES:
        advice = "a tenant is at most 32 KiB; link to a logo, and set to null what is not needed"
        raise TooLarge([FieldError("attributes", advice)])
    read = validate(TenantIn, whole)
    if read.id not in (None, stored.id):
        raise Invalid.at("id", "this differs from the id in the path; leave it out")
    plain = read.model_dump(mode="json", exclude_none=True)
    stored.profile = {name: plain[name] for name in TenantProfile.model_fields if name in plain}
    stored.terms = {name: plain[name] for name in TERMS if plain.get(name)}
    stored.preferences = _default_preferences(read.preferences or {})


def _default_preferences(given: Mapping[str, Any]) -> dict[str, Any]:
    try:
        if "paused_until" in given:
            raise Invalid.at("paused_until", "only a person has this; pause the tenant instead")
        return merged_preferences({}, given)
    except Invalid as error:
        raise inside("preferences", error) from None


async def pause(runtime: Runtime, id: Tenant, *, paused: bool) -> StoredTenant:
    """A tenant that has only had events is stored by its pause."""
    await require_tenants(runtime)

    async def work(tx: Transaction) -> StoredTenant:
        if not (paused or await tenants.find(tx, id)):
            raise missing(id)
        stored = await tenants.lock(tx, id)
        stored.paused = paused
        await tenants.save(tx, stored)
        return stored

    return await runtime.db.run(work)
