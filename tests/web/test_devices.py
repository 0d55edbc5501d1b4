import asyncio
from uuid import uuid4

import pytest

from tests.support.inbox import Me
from tests.support.locks import holding
from tests.support.pipeline import running
from tests.support.wait import eventually
from tidings.config.errors import ConfigInvalid
from tidings.config.loader import load

OLD, NEW = "ExponentPushToken[old]", "ExponentPushToken[new]"


def device(token=OLD, **more):
    return {"provider": "expo", "token": token, **more}


async def with_push(pipeline, **keys):
    expo = await pipeline.stand_in("expo")
    await pipeline.apply(
        providers={"phones": expo.config() | keys},
        channels={"push": {"providers": ["phones"]}},
        rules={"ping": {"steps": [{"send": "push"}]}},
    )
    return expo


async def register(pipeline, who, *token, **more):
    await pipeline.call("POST", f"/v1/recipients/{who}/devices", device(*token, **more))


async def devices(pipeline, who, **tenant):
    return (await pipeline.call("GET", f"/v1/recipients/{who}", **tenant)).get("devices", [])


async def test_a_push_that_waits_goes_to_the_refreshed_token(pipeline):
    expo, me = await with_push(pipeline), await Me.of(pipeline)
    assert (await me.http.post("/devices", json=device(id="phone"))).status_code == 204
    path = "/v1/recipients/ada/preferences"
    await pipeline.call("PUT", path, {"paused_until": "2036-01-01T00:00:00Z"})
    await pipeline.emit()
    await pipeline.wait_for(reason="paused")

    await me.http.post("/devices", json=device(NEW, id="phone"))
    await pipeline.call("PUT", path, {})
    [sent] = await pipeline.wait_for(status="sent")
    assert [sent["address"]] == [each.address for each in expo.received] == [NEW]
    assert await devices(pipeline, "ada") == [device(NEW, id="phone")]


@pytest.mark.parametrize(("keys", "named"), [({"exclusive": True}, {}), ({}, {"id": "phone"})])
async def test_a_token_registered_to_another_no_longer_gets_the_firsts(pipeline, keys, named):
    expo = await with_push(pipeline, **keys)
    await register(pipeline, "ada", **named)
    await register(pipeline, "bob", **named)
    event = await pipeline.finished(await pipeline.emit(to=["ada", "bob"]))
    found = {each["recipient"]: each["reason"] or each["status"] for each in event["deliveries"]}
    assert (found, len(expo.received)) == ({"ada": "no_address", "bob": "sent"}, 1)


async def test_a_token_shared_before_exclusive_goes_to_the_next_to_register(pipeline):
    await with_push(pipeline, exclusive=False)
    await register(pipeline, "ada")
    await register(pipeline, "bob")
    await with_push(pipeline, exclusive=True)
    await pipeline.call("PATCH", "/v1/recipients/bob", {"name": "Bob"})
    assert await devices(pipeline, "ada") == [device()]
    await register(pipeline, "bob")
    assert (await devices(pipeline, "ada"), await devices(pipeline, "bob")) == ([], [device()])


async def test_in_one_batch_the_last_row_has_the_device(pipeline):
    rows = [{"id": who, "devices": [device(id="phone")]} for who in ("bob", "cy", "ada")]
    await pipeline.call("POST", "/v1/recipients/batch", {"recipients": rows})
    assert [len(await devices(pipeline, row["id"])) for row in rows] == [0, 0, 1]


async def test_of_two_who_register_at_once_one_keeps_the_device(pipeline, migrated_url):
    every = "SELECT pg_advisory_xact_lock(hashtext('tidings.devices'), generate_series(0, 255))"
    async with holding(migrated_url, every) as waiting:
        both = asyncio.gather(*(register(pipeline, who, id="phone") for who in ("ada", "bob")))

        async def blocked():
            return await waiting() == 2

        await eventually(blocked)
    await both
    assert len(await devices(pipeline, "ada") + await devices(pipeline, "bob")) == 1


async def test_a_token_registers_and_removes_only_for_its_own_recipient_and_tenant(pipeline):
    await register(pipeline, "bob", NEW, id="bobs")
    me = await Me.of(pipeline, tenant="acme")
    assert (await me.http.delete("/devices", params={"id": "bobs"})).status_code == 204
    assert (await me.http.post("/devices", json=device(recipient="bob"))).status_code == 422
    await me.http.post("/devices", json=device(id="phone"))
    await me.http.post("/devices", json=device())
    assert await devices(pipeline, "ada", tenant="acme") == [device(id="phone")]
    assert await devices(pipeline, "ada") == []
    assert (await me.http.delete("/devices")).status_code == 422
    await me.http.request("DELETE", "/devices", json={"id": "phone"})
    assert await devices(pipeline, "ada", tenant="acme") == []
    assert await devices(pipeline, "bob") == [device(NEW, id="bobs")]
    assert (await pipeline.http.post("/v1/me/devices", json=device())).status_code == 401


async def test_an_old_token_does_not_bring_back_somebody_erased(pipeline):
    await register(pipeline, "ada")
    me = await Me.of(pipeline)
    await pipeline.call("DELETE", "/v1/recipients/ada")
    assert (await me.http.post("/devices", json=device())).status_code == 401
    assert (await pipeline.http.get("/v1/recipients/ada")).status_code == 404


async def test_the_app_marks_its_own_pushes_and_no_others(pipeline):
    await with_push(pipeline)
    await register(pipeline, "ada")
    await pipeline.emit(tenant="acme")
    [sent] = await pipeline.wait_for(status="sent")
    await pipeline.emit(to="bob")
    [unsent] = await pipeline.wait_for(status="skipped")

    async def mark(who, tenant, what="delivered", id=sent["id"]):
        me = await Me.of(pipeline, who, tenant=tenant)
        return (await me.http.post(f"/deliveries/{id}/mark", json={"as": what})).status_code

    assert [await mark(*each) for each in (("bob", "*"), ("ada", None), ("ada", "x"))] == [404] * 3
    assert await mark("ada", "acme", id=uuid4()) == 404
    assert await mark("ada", "acme", "bounced") == 422
    assert await mark("bob", None, id=unsent["id"]) == 409
    assert await pipeline.deliveries(status="delivered") == []

    assert [await mark("ada", "acme"), await mark("ada", "*", "clicked")] == [204, 204]
    marked = await pipeline.delivery(status="delivered")
    assert marked["delivered_at"] <= marked["clicked_at"]
    await mark("ada", "acme", "clicked")
    assert await pipeline.delivery(status="delivered") == marked


async def test_the_apps_mark_ends_a_step_that_waits_for_delivery(pipeline):
    expo = await pipeline.stand_in("expo")
    step = {"send_first": ["push", "inbox"], "until": "delivered", "fallback_after": "1h"}
    await pipeline.apply(
        providers={"expo": expo.config()},
        channels={"push": {"providers": ["expo"]}},
        rules={"ping": {"steps": [step]}},
    )
    await register(pipeline, "ada")
    event, me = await pipeline.emit(), await Me.of(pipeline)
    [sent] = await pipeline.wait_for(status="sent")
    await me.http.post(f"/deliveries/{sent['id']}/mark", json={"as": "delivered"})
    [only] = (await pipeline.finished(event))["deliveries"]
    assert (only["channel"], only["status"]) == ("push", "delivered")


async def test_one_id_cannot_name_two_devices(pipeline):
    twice = {"devices": [device(id="phone"), device(NEW, id="phone")]}
    answer = await pipeline.http.put("/v1/recipients/ada", json=twice)
    assert (answer.status_code, answer.json()["errors"][0]["field"]) == (422, "devices")


async def test_an_id_waits_for_the_upgrade(unfinished_url):
    named = {"devices": [device(id="phone")]}
    async with running(unfinished_url, roles=["api"]) as api:
        await register(api, "ada")
        for method, path, body in (
            ("POST", "/v1/recipients/ada/devices", device(id="phone")),
            ("PUT", "/v1/recipients/ada", named),
            ("POST", "/v1/events", {"type": "ping", "to": {"id": "ada"} | named}),
        ):
            assert (await api.http.request(method, path, json=body)).status_code == 409, path
        me = await Me.of(api)
        assert (await me.http.post("/devices", json=device(id="phone"))).status_code == 409
        assert (await me.http.post("/devices", json=device(NEW))).status_code == 204
        rows = {"recipients": [{"id": "ada"} | named, {"id": "bob"}]}
        results = (await api.call("POST", "/v1/recipients/batch", rows))["results"]
        assert [each["status"] for each in results] == ["invalid", "accepted"]


def test_check_warns_until_exclusive_is_set_either_way():
    def warnings(keys):
        text = f"providers: {{p: {{type: expo, {keys}}}}}\nchannels: {{push: {{providers: p}}}}"
        return [each.message for each in load({"tidings.yaml": text}).warnings]

    [warning] = warnings("")
    assert "exclusive: true" in warning
    assert warnings("exclusive: true") == warnings("exclusive: false") == []
    with pytest.raises(ConfigInvalid, match="cannot be a variable"):
        warnings("exclusive: '${ONE}'")
