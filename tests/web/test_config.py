import json

from tidings.runtime import live


async def test_a_config_is_previewed_applied_refused_and_rolled_back(pipeline):
    async def put(**body):
        return await pipeline.call("PUT", "/v1/config", body)

    files = pipeline.config_files(rules={"pong": {"event": "pong", "steps": [{"send": "inbox"}]}})
    preview = await put(files=files, dry_run=True)
    assert (preview["version"], preview["applied"]) == (1, False)
    assert {"section": "rules", "name": "pong", "kind": "added", "keys": []} in preview["changes"]
    assert await put(files=files) == preview | {"version": 2, "applied": True}
    assert await put(files=files) == preview | {"version": 2, "changes": []}

    broken = {"a.yaml": "defaults:\n  timezon: UTC\n"}
    answer = await pipeline.http.put("/v1/config", json={"files": broken})
    [error] = answer.json()["errors"]
    assert (answer.status_code, error["file"], error["line"]) == (422, "a.yaml", 2)

    shown = await pipeline.call("GET", "/v1/config")
    assert shown["version"] == 2
    assert pipeline.hooks.secret not in json.dumps(shown)
    answer = await pipeline.http.put("/v1/config", json={"files": shown["files"]})
    assert (answer.status_code, "masked secret" in answer.text) == (422, True)
    for body in ({"files": {}}, {}, {"files": files, "version": 1}):
        assert (await pipeline.http.put("/v1/config", json=body)).status_code == 422

    assert (await put(version=1))["version"] == 3
    assert (await pipeline.finished(await pipeline.emit("pong")))["status"] == "unmatched"
    assert (await pipeline.finished(await pipeline.emit()))["counts"] == {"delivered": 1}
    page = await pipeline.call("GET", "/v1/config/versions", limit=2)
    rest = await pipeline.call("GET", "/v1/config/versions", cursor=page["next"])
    assert [each["version"] for each in page["items"] + rest["items"]] == [3, 2, 1]


async def test_simulating_uses_stored_recipients_and_stores_nothing(pipeline):
    await pipeline.apply(templates={"ping": {"url": "{{ preferences_url }}"}})
    quiet = {"start": "22:00", "end": "07:00", "channels": "webhook"}
    await pipeline.call("PUT", "/v1/recipients/ada", {"timezone": "Europe/Berlin"})
    await pipeline.call("PUT", "/v1/recipients/ada/preferences", {"quiet_hours": quiet})
    for whom in ({"to": "ada"}, {"topic": "all"}):
        body = {"event": {"type": "ping"} | whom, "at": "2030-01-05T23:00:00Z"}
        [delivery] = (await pipeline.call("POST", "/v1/simulate", body))["deliveries"]
        assert (delivery["reason"], delivery["due_at"]) == ("quiet_hours", "2030-01-06T06:00:00Z")
        assert delivery["content"]["body"] == "Hello ada"
    token = delivery["content"]["url"].rpartition("/")[2]
    assert pipeline.runtime.links.read_preferences(token) is None
    assert await pipeline.sql("SELECT 1 FROM events") == []
    answer = await pipeline.http.post("/v1/simulate", json={"event": {"type": "ping"}})
    assert answer.json()["errors"][0]["field"] == "event.to"


async def test_the_process_that_takes_a_config_loads_it_only_once(pipeline, monkeypatch):
    loads, load = [], live.load
    monkeypatch.setattr(live, "load", lambda *given: loads.append(given) or load(*given))
    files = pipeline.config_files(rules={"pong": {"event": "pong", "steps": [{"send": "inbox"}]}})
    await pipeline.call("PUT", "/v1/config", {"files": files})
    config = pipeline.runtime.config
    assert (config.version, config.rules.version, len(loads)) == (2, 2, 1)
    assert "pong" in config.rules.rules
