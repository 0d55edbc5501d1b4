async def test_a_late_repeat_of_an_erased_event_neither_sends_nor_brings_them_back(pipeline):
    event = {"id": "hello", "type": "ping", "to": {"id": "ada", "name": "Ada"}}
    await pipeline.finished(await pipeline.emit(**event))
    await pipeline.call("DELETE", "/v1/recipients/ada")

    batch = {"events": [event, {"id": "other", "type": "ping", "to": "bob"}]}
    results = (await pipeline.call("POST", "/v1/events/batch", batch))["results"]
    assert [each["status"] for each in results] == ["duplicate", "accepted"]
    await pipeline.finished("other")
    for path in ("/v1/recipients/ada", "/v1/events/hello"):
        assert (await pipeline.http.get(path)).status_code == 404
    assert [each.payload["event_id"] for each in pipeline.hooks.received] == ["hello", "other"]

    # Its id is free for another event.
    await pipeline.finished(await pipeline.emit(**event, data={"again": True}))
    await pipeline.hooks.wait_for(3)
