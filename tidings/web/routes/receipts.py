"""Where providers send receipts. A signature proves them, not a key."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI, Request, Response

from tidings.model.keys import NO_TENANT, Tenant
from tidings.web.problems import problems
from tidings.web.receiving import Receiving
from tidings.web.routing import PathId, PathTenant


@asynccontextmanager
async def _adapters(app: FastAPI) -> AsyncIterator[None]:
    app.state.receiving = receiving = Receiving(app.state.runtime)
    try:
        yield
    finally:
        await receiving.close()


router = APIRouter(
    prefix="/v1",
    tags=["receipts"],
    responses=problems(401, 404, 413, 415, 422, 503),
    lifespan=_adapters,
)


@router.post("/webhooks/{provider}")
@router.get("/webhooks/{provider}", include_in_schema=False)
async def receive_receipts(provider: PathId, request: Request) -> Response:
    """For the provider of that name in the config. Answers once its receipts have committed."""
    return await _receive_for(provider, NO_TENANT, request)


@router.post("/webhooks/{provider}/{tenant}")
@router.get("/webhooks/{provider}/{tenant}", include_in_schema=False)
async def receive_tenant_receipts(
    provider: PathId, tenant: PathTenant, request: Request
) -> Response:
    """For a tenant's own provider. Its receipts act only within that tenant."""
    return await _receive_for(provider, tenant, request)


async def _receive_for(provider: str, owner: Tenant, request: Request) -> Response:
    receiving: Receiving = request.app.state.receiving
    answer = await receiving.answer(provider, owner, request.scope, request.receive)
    return Response(answer.body, media_type=answer.media_type)
