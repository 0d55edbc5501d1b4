"""Recipients, their devices and their preferences."""

from functools import partial
from typing import Annotated, Any, Literal

from fastapi import Query, Request, Response
from pydantic import BaseModel, Field

from tidings.model.consent_record import Proof
from tidings.model.delivery import Channel
from tidings.model.devices import Handle
from tidings.model.errors import Invalid
from tidings.model.event import MAX_BATCH_ITEMS
from tidings.model.fields import Id, Instant, Model, validate
from tidings.model.keys import NO_TENANT, Member, Tenant
from tidings.model.paging import Page
from tidings.model.preferences import Choice, Mute, QuietHours
from tidings.model.recipient import Device, Profile
from tidings.model.tenant import TenantId
from tidings.queries import recipients
from tidings.queries.recipients import RecipientQuery
from tidings.recipients import profiles
from tidings.recipients.profiles import Merge
from tidings.recipients.views import RecipientView, masked
from tidings.runtime.live import Runtime
from tidings.store.api_keys import ApiKey, Scope
from tidings.tenants.accounts import require_tenants
from tidings.web.batches import batch_answer, id_of, read_batch
from tidings.web.openapi import request_body
from tidings.web.problems import FieldProblem, problems
from tidings.web.routing import EMIT, READ, Live, PathMember, api_router, json_body

router = api_router("recipients")

_PREFERENCES = "/v1/recipients/{id}/preferences"
_READING: dict[str, Any] = {
    "dependencies": [READ],
    "response_model_exclude_unset": True,
    "responses": problems(404),
}
_WRITING: dict[str, Any] = _READING | {"dependencies": [EMIT]}


class RecipientIn(Profile):
    id: Id | None = Field(default=None, description="If given, the same as in the path.")


class RecipientPreferences(Model):
    channels: dict[Channel, bool | None] | None = None
    categories: dict[str, Choice | None] | None = None
    frequencies: dict[str, str | None] | None = None
    quiet_hours: QuietHours | None = None
    paused_until: Instant | None = None
    muted: dict[str, Mute | None] | None = None
    options: dict[str, Any] | None = None
    consent: Proof | None = Field(
        default=None, description="In a write only. It goes into the consent record."
    )


class RecipientRow(Profile):
    id: Id
    preferences: dict[str, Any] | None = Field(default=None, description="Merged, as by PATCH.")


class RecipientBatch(Model):
    recipients: list[RecipientRow] = Field(max_length=MAX_BATCH_ITEMS)


class RecipientResult(BaseModel):
    id: str | None
    status: Literal["accepted", "invalid"]
    errors: list[FieldProblem] = []


class RecipientResults(BaseModel):
    results: list[RecipientResult]


class DeviceRef(Model):
    token: str | None = None
    provider: str | None = None
    keys: dict[str, str] | None = None
    id: Id | None = None


def handles_in(device: DeviceRef, token: str | None, id: str | None = None) -> set[Handle]:
    """`token` and `id` are from the query."""
    given = (
        Handle("token", (device.token or token or "").strip()),
        Handle("id", device.id or id or ""),
    )
    if not (handles := {each for each in given if each.value}):
        raise Invalid.at("token", "this field is required, unless you give the device's id")
    return handles


_Reader = Annotated[ApiKey, READ]
_Writer = Annotated[ApiKey, EMIT]
_GivenProfile = Annotated[RecipientIn, json_body(RecipientIn)]
_GivenPreferences = Annotated[dict[str, Any], json_body(RecipientPreferences, raw=True)]
# Preferences are answered as they are stored, so the model only describes them.
_AS_STORED: dict[str, Any] = {
    "response_model": None,
    "responses": {200: {"model": RecipientPreferences}, **problems(404)},
}


@router.get("/recipients", **_READING)
async def list_recipients(
    key: _Reader, query: Annotated[RecipientQuery, Query()], runtime: Live
) -> Page[RecipientView]:
    """In order of id."""
    found = await recipients.search(runtime.db, query)
    found.items = [_shown_to(key, each) for each in found.items]
    return found


@router.post(
    "/recipients/batch",
    dependencies=[EMIT],
    response_model=RecipientResults,
    responses={207: {"model": RecipientResults, "description": "Some were refused"}},
    openapi_extra=request_body(RecipientBatch),
)
async def merge_recipients(
    request: Request,
    runtime: Live,
    tenant: Annotated[TenantId | None, Query(description="Into their layers for it.")] = None,
) -> Response:
    """Merges in order, and never undoes an opt-out. A refused row does not stop the others."""
    if tenant:
        await require_tenants(runtime)
    read = partial(_merge_of, runtime, tenant or NO_TENANT)
    items, merges, refused = await read_batch(request, "recipients", read)
    refusals = await profiles.merge_all(runtime, list(merges.values()))
    refused |= {index: why for index, why in zip(merges, refusals, strict=True) if why}
    ids = [id_of(item) if n in refused else merges[n].member.id for n, item in enumerate(items)]
    return batch_answer(ids, refused)


def _merge_of(runtime: Runtime, tenant: Tenant, item: object) -> Merge:
    row = validate(RecipientRow, item, region=runtime.config.rules.defaults.region)
    return Merge(Member(tenant, row.id), runtime.keyring.seal_profile(row.patch()), row.preferences)


@router.get("/recipients/{id}", **_READING)
async def get_recipient(member: PathMember, key: _Reader, runtime: Live) -> RecipientView:
    """Without the `admin` scope, chat URLs are masked. Writing one back keeps the stored URL."""
    return _shown_to(key, await recipients.get(runtime.db, member))


@router.put("/recipients/{id}", **_WRITING)
async def put_recipient(
    member: PathMember, key: _Writer, given: _GivenProfile, runtime: Live
) -> RecipientView:
    """Creates or replaces the profile. Preferences stay."""
    return _masked_for(
        key, await profiles.set_profile(runtime, _agreed(member, given), given, merge=False)
    )


@router.patch("/recipients/{id}", **_WRITING)
async def patch_recipient(
    member: PathMember, key: _Writer, given: _GivenProfile, runtime: Live
) -> RecipientView:
    """Creates the profile or merges into it: objects merge, lists replace, null removes."""
    return _shown_to(
        key, await profiles.set_profile(runtime, _agreed(member, given), given, merge=True)
    )


def _shown_to(key: ApiKey, recipient: RecipientView) -> RecipientView:
    """An empty change must not be a way to read a profile."""
    return _masked_for(key, recipient) if key.allows(Scope.READ) else RecipientView(id=recipient.id)


def _masked_for(key: ApiKey, recipient: RecipientView) -> RecipientView:
    return recipient if key.allows(Scope.ADMIN) else masked(recipient)


def _agreed(member: Member, given: RecipientIn) -> Member:
    if given.id not in (None, member.id):
        raise Invalid.at("id", "this differs from the id in the path; leave it out")
    return member


@router.post("/recipients/{id}/devices", **_WRITING)
async def add_device(
    member: PathMember, key: _Writer, device: Annotated[Device, json_body(Device)], runtime: Live
) -> RecipientView:
    """Adds a device, or replaces the one with its `id` or its token."""
    return _shown_to(key, await profiles.add_device(runtime, member, device))


@router.delete("/recipients/{id}/devices", **_WRITING)
async def remove_device(
    member: PathMember,
    key: _Writer,
    device: Annotated[DeviceRef, json_body(DeviceRef, required=False)],
    runtime: Live,
    token: str | None = None,
) -> RecipientView:
    """Removes the device with the `id` in the body, or the `token` in the body or the query."""
    return _shown_to(key, await profiles.remove_device(runtime, member, handles_in(device, token)))


@router.get("/recipients/{id}/preferences", **_READING | _AS_STORED)
async def get_preferences(member: PathMember, runtime: Live) -> dict[str, Any]:
    return await recipients.preferences(runtime.db, member)


@router.put("/recipients/{id}/preferences", **_WRITING | _AS_STORED)
async def put_preferences(
    member: PathMember, given: _GivenPreferences, runtime: Live
) -> dict[str, Any]:
    return await profiles.set_preferences(
        runtime, member, given, f"PUT {_PREFERENCES}", merge=False
    )


@router.patch("/recipients/{id}/preferences", **_WRITING | _AS_STORED)
async def patch_preferences(
    member: PathMember, given: _GivenPreferences, runtime: Live
) -> dict[str, Any]:
    """Objects merge, lists replace, null removes."""
    return await profiles.set_preferences(
        runtime, member, given, f"PATCH {_PREFERENCES}", merge=True
    )
