"""Addresses that we will not send to."""

from typing import Annotated, Literal

from fastapi import Query, Request, Response
from pydantic import BaseModel, Field

from tidings.model.consent import Scope, Suppression, Via
from tidings.model.errors import Invalid
from tidings.model.event import MAX_BATCH_ITEMS
from tidings.model.fields import Model, validate
from tidings.model.keys import NO_TENANT
from tidings.model.paging import Page
from tidings.model.tenant import TenantFilter
from tidings.recipients import lifting, suppression_list
from tidings.recipients.lifting import Lift, Lifted
from tidings.recipients.suppression_list import (
    AddedSuppression,
    Address,
    SuppressionIn,
    SuppressionQuery,
    SuppressionRow,
    SuppressionView,
)
from tidings.web.batches import batch_answer, id_of, read_batch
from tidings.web.openapi import request_body
from tidings.web.problems import FieldProblem
from tidings.web.routing import ADMIN, READ, Live, api_router, json_body

router = api_router("suppressions")


class SuppressionRef(Model):
    address: Address | None = None
    scope: Scope | None = None
    tenant: TenantFilter | None = Field(default=None, description="Without it, the general ones.")


class SuppressionBatch(Model):
    suppressions: list[SuppressionRow] = Field(max_length=MAX_BATCH_ITEMS)


class SuppressionResult(BaseModel):
    id: str | None = Field(description="The item's address, as it was given.")
    status: Literal["accepted", "invalid"]
    errors: list[FieldProblem] = []


class SuppressionResults(BaseModel):
    results: list[SuppressionResult]


@router.get("/suppressions", dependencies=[READ])
async def list_suppressions(
    query: Annotated[SuppressionQuery, Query()], runtime: Live
) -> Page[SuppressionView]:
    """Latest first."""
    return await suppression_list.search(runtime, query)


@router.post("/suppressions", dependencies=[ADMIN])
async def add_suppression(
    given: Annotated[SuppressionIn, json_body(SuppressionIn)], runtime: Live
) -> AddedSuppression:
    """One that is already there stays. If a bounce or a STOP made it, it becomes yours."""
    return await suppression_list.add(runtime, given, "POST /v1/suppressions")


@router.post(
    "/suppressions/batch",
    dependencies=[ADMIN],
    response_model=SuppressionResults,
    responses={207: {"model": SuppressionResults, "description": "Some were refused"}},
    openapi_extra=request_body(SuppressionBatch),
)
async def add_suppressions(request: Request, runtime: Live) -> Response:
    """One that is there stays, but a bounce or a STOP yields. A refused one stops no other."""

    def read(item: object) -> list[Suppression]:
        return suppression_list.entries(runtime, validate(SuppressionRow, item), Via.IMPORT)

    items, entries, refused = await read_batch(request, "suppressions", read)
    await suppression_list.add_all(runtime, [row for rows in entries.values() for row in rows])
    return batch_answer([id_of(item, "address") for item in items], refused)


@router.post("/suppressions/lift", dependencies=[ADMIN])
async def lift_bounces(given: Annotated[Lift, json_body(Lift)], runtime: Live) -> Lifted:
    """Lifts the suppressions that a provider's bounces made in a period. Opt-outs stay."""
    return await lifting.lift_bounces(runtime, given)


@router.delete("/suppressions", dependencies=[ADMIN], status_code=204)
async def remove_suppression(
    query: Annotated[SuppressionRef, Query()],
    given: Annotated[SuppressionRef, json_body(SuppressionRef, required=False)],
    runtime: Live,
) -> None:
    """Lifts the suppressions of the `address` in the query or the body: all, or that of `scope`."""
    if not (address := given.address or query.address):
        raise Invalid.at("address", "this field is required")
    tenant = given.tenant or query.tenant or NO_TENANT
    scope = given.scope or query.scope
    await suppression_list.remove(runtime, address, scope, tenant, "DELETE /v1/suppressions")
