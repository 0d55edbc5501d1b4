"""A recipient's pause or quiet hours end just as a stage holds a delivery for them."""

import asyncio

import pytest

from tests.support.locks import holding
from tests.support.pipeline import running
from tests.support.wait import eventually
from tidings.engine.recipients import changing
from tidings.model.keys import NO_TENANT, Member

WISHES = "/v1/recipients/ada/preferences"
PAUSE = {"paused_until": "2099-01-01T00:00:00Z"}
HALVES = ("00:00", "12:00"), ("12:00", "00:00")
QUIET = {"quiet_hours": [{"start": a, "end": b, "channels": ["webhook"]} for a, b in HALVES]}
# A stage can read and lock, but stops before it writes its deliveries.
BEFORE_WRITING = "LOCK deliveries IN SHARE MODE"


async def lift(pipeline, waiting):
    """Gives the request, once it is answered or waits for the stage."""
    await eventually(waiting)
    request = asyncio.create_task(pipeline.call("PUT", WISHES, {}))

    async def under_way():
        return request.done() or await waiting() > 1

    await eventually(under_way)
    return request


@pytest.fixture
async def patient(migrated_url):
    async with running(migrated_url, roles=["api", "scheduler"], lease=60) as pipeline:
        yield pipeline


@pytest.mark.parametrize("wishes", [PAUSE, QUIET], ids=["pause", "quiet"])
async def test_a_hold_that_ends_while_it_is_planned_is_not_missed(patient, migrated_url, wishes):
    await patient.call("PUT", WISHES, wishes)
    async with holding(migrated_url, BEFORE_WRITING) as waiting:
        await patient.emit(delay="1ms")
        request = await lift(patient, waiting)
    await request
    await patient.process(["worker"])
    await patient.wait_for(status="delivered")


async def test_a_pause_that_ends_during_the_take_is_not_missed(patient, migrated_url):
    await patient.emit()
    await patient.wait_for()
    await patient.call("PUT", WISHES, PAUSE)
    async with holding(migrated_url, BEFORE_WRITING) as waiting:
        await patient.process(["worker"])
        request = await lift(patient, waiting)
    await request
    await patient.wait_for(status="delivered")


@pytest.mark.parametrize("lifted", [True, False])
async def test_a_change_that_has_yet_to_commit_is_looked_for_again(patient, lifted):
    ada = Member(NO_TENANT, "ada")
    await patient.call("PUT", WISHES, PAUSE)
    async with patient.db.transaction() as tx:
        async with changing(patient.runtime.batch(tx), [ada]) as locked:
            locked[ada].preferences = {} if lifted else PAUSE
        await patient.emit(tenant="acme")
        await patient.wait_for()
    await patient.process(["worker"])
    await patient.wait_for(**{"status": "delivered"} if lifted else {"reason": "paused"})
