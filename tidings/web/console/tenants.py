"""Tenants, how each is doing, and pausing one."""

from datetime import timedelta

from fastapi import Response

from tidings.model.delivery import Status
from tidings.model.fields import Model
from tidings.model.lanes import send_lane
from tidings.model.tenant import TenantId
from tidings.queries import backlogs, deliveries, events, tenant_figures, tenant_list
from tidings.queries.backlogs import MOST_OF_TENANT
from tidings.queries.deliveries import DeliveryFilter, DeliveryQuery
from tidings.queries.events import EventQuery
from tidings.queries.holds import Holds
from tidings.queries.tenant_list import ListQuery
from tidings.queries.tenants import credentials_of
from tidings.store import tenants
from tidings.tenants import accounts
from tidings.web.console.requests import Reader, TenantKeeper, console_router

router = console_router()

_LATEST = 8


class _Named(Model):
    id: TenantId


@router.get("/tenants")
async def list_tenants(visit: Reader) -> Response:
    found = await tenant_list.search(visit.runtime, visit.read(ListQuery, limit=50))
    return visit.show("tenants", found=found, count_limit=MOST_OF_TENANT)


@router.get("/tenant")
async def tenant(visit: Reader) -> Response:
    runtime, id = visit.runtime, visit.read(_Named).id
    async with runtime.db.read() as tx:
        if not ((stored := await tenants.find(tx, id)) or await tenant_list.is_named(tx, id)):
            raise accounts.missing(id)
        account = (await tenants.accounts(tx, [id]))[id]
        terms = account.terms.over(runtime.config.rules.defaults.tenant)
        lanes = (await backlogs.by_tenant(tx, [id], runtime.settings.lease))[id]
        outcomes = await tenant_figures.outcomes(tx, id, timedelta(days=1))
        spend = await tenant_figures.spend(tx, id, terms.budgets)
    holds = await Holds.load(runtime)
    dead = DeliveryFilter(tenant=id, status=Status.DEAD)
    return visit.show(
        "tenant",
        tenant=account,
        stored=stored,
        terms=terms,
        lanes=lanes,
        holds={each.lane: holds.of(each.lane, id) for each in lanes if send_lane(each.lane)},
        outcomes=outcomes,
        spend=spend,
        count_limit=MOST_OF_TENANT,
        dead=await deliveries.count(runtime, dead, MOST_OF_TENANT),
        credentials=await credentials_of(runtime, id),
        lacking=[
            name
            for name, entry in runtime.config.providers.items()
            if entry.per_tenant and name not in account.credentials
        ],
        events=await events.search(runtime, EventQuery(tenant=id, limit=_LATEST)),
        deliveries=await deliveries.search(runtime, DeliveryQuery(tenant=id, limit=_LATEST)),
    )


@router.post("/tenants/pause")
async def pause(visit: TenantKeeper) -> Response:
    id, paused = visit.read(_Named).id, visit.paused
    async with visit.recorded("pause_tenant" if paused else "resume_tenant", id):
        await accounts.pause(visit.runtime, id, paused=paused)
    return visit.done_pausing(f"the tenant {id}")
