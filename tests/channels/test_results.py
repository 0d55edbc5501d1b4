"""A result is settled again when its commit failed, or when nobody heard whether it did."""

import pytest
from sqlalchemy import text

from tests.support.wait import eventually
from tidings.channels.results import Results
from tidings.model.errors import ServiceUnavailable

OWN_ID = text("SELECT CAST(pg_current_xact_id() AS xid)")


def cut():
    raise ServiceUnavailable("The connection was cut")


@pytest.mark.parametrize("committed", [False, True])
async def test_results_that_are_settled_again_count_once(pipeline, monkeypatch, committed):
    settle, first_tries, trusted, ended = Results._settle, {}, [], []

    async def cut_at_the_first_try(self, results, tx):
        [call] = [each.call for each in results]
        if call.attempt in first_tries:
            trusted.append(call.delivery.version == first_tries[call.attempt])
            tx.after_commit(lambda: ended.append(call))
        else:
            first_tries[call.attempt] = await tx.value(OWN_ID)
            tx.after_commit(cut)
        await settle(self, results, tx)
        if not committed and cut in tx.committed:
            cut()

    monkeypatch.setattr(Results, "_settle", cut_at_the_first_try)
    await pipeline.apply(providers={"hooks": {"price": {"default": 1}}})
    pipeline.hooks.fail("server_error", times=1)
    await pipeline.emit()
    await eventually(lambda: len(ended) == 2)
    # A new primary may give a lost transaction's id to another, so that id must not be trusted.
    assert trusted == [False, False]
    [delivery] = await pipeline.deliveries()
    assert (delivery["status"], delivery["attempts"], delivery["cost"]) == ("delivered", 2, 1)
    [figures] = (await pipeline.call("GET", "/v1/stats"))["items"]
    assert (figures["sent"], figures["cost"]) == (1, 1)
