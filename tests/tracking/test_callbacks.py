import json

from standardwebhooks import Webhook

from tests.support.wait import eventually
from tests.tracking.shop import emptied, hasten
from tidings.tracking.callbacks import RETRY


async def listen(pipeline, *names, **options):
    apps = [await pipeline.stand_in("webhook") for _ in names]
    await pipeline.apply(
        callbacks={
            name: {"url": app.url, "secret": app.secret, **options}
            for name, app in zip(names, apps, strict=True)
        }
    )
    return apps


async def attempted(pipeline, times):
    await eventually(lambda: pipeline.sql("SELECT 1 FROM callbacks WHERE attempts = :n", n=times))


async def test_a_callback_is_the_delivery_signed_for_the_statuses_asked_for(pipeline):
    [app] = await listen(pipeline, "app", statuses=["failed"])
    await pipeline.finished(await pipeline.emit())
    pipeline.hooks.fail("bad_address")
    [failed] = (await pipeline.finished(await pipeline.emit(id="é/1")))["deliveries"]
    await emptied(pipeline, "callbacks")

    [call] = app.received
    body = json.dumps(call.payload, separators=(",", ":"), ensure_ascii=False)
    payload = Webhook(app.secret).verify(body, dict(call.headers))
    assert payload["type"] == "delivery.failed"
    same = [name for name in failed if not name.endswith("_at")]
    assert {name: payload["data"][name] for name in same} == {name: failed[name] for name in same}
    assert payload["data"]["event_id"] == "é/1"


async def test_a_dead_endpoint_delays_no_other_and_holds_few_connections(pipeline):
    dead, alive = await listen(pipeline, "dead", "alive")
    dead.fail("hang")
    await pipeline.emit(to=[f"u{n}" for n in range(40)])
    assert len({call.payload["data"]["id"] for call in await alive.wait_for(40)}) == 40
    await eventually(lambda: len(dead.attempts) >= 16)
    assert len(dead.attempts) == 16


async def test_a_callback_is_retried_under_one_id_and_heeds_retry_after(pipeline):
    [app] = await listen(pipeline, "app")
    app.fail("server_error", times=1)
    app.fail("throttle", times=1, seconds=600)
    await pipeline.emit()
    await attempted(pipeline, 1)
    await hasten(pipeline, "callback")
    await attempted(pipeline, 2)
    assert await pipeline.sql(
        "SELECT 1 FROM timers WHERE due_at > now() + '9 min' AND lane ^@ 'call'"
    )
    await hasten(pipeline, "callback")
    await emptied(pipeline, "callbacks")
    assert len(app.received) == 1
    assert [call.delivery_id for call in app.attempts] == [app.received[0].delivery_id] * 3


async def test_a_callback_ends_with_its_attempts_or_when_it_leaves_the_config(pipeline):
    [app] = await listen(pipeline, "app")
    app.fail("throttle", seconds=600)
    await pipeline.emit()
    await attempted(pipeline, 1)
    await pipeline.sql("UPDATE callbacks SET attempts = :n", n=RETRY.attempts - 1)
    await hasten(pipeline, "callback")
    await emptied(pipeline, "callbacks")
    assert len(app.attempts) == 2

    await pipeline.emit()
    await attempted(pipeline, 1)
    await pipeline.apply()
    await hasten(pipeline, "callback")
    await emptied(pipeline, "timers WHERE lane ^@ 'callback'")
    assert len(app.attempts) == 3
