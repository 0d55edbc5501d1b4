import json
import re
import subprocess
import sys
from base64 import urlsafe_b64encode

import httpx

from tests.support.wait import eventually
from tidings.store import api_keys
from tidings.web.app import create_app


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def cursor(*parts):
    return urlsafe_b64encode(json.dumps(parts).encode()).decode()


async def test_a_key_opens_only_its_scopes_and_only_until_it_is_revoked(pipeline):
    keys = {
        name: await pipeline.create_key(*name.split()) for name in ("emit", "read", "emit read")
    }
    for method, path, allowed in [
        ("POST", "/v1/events", {"emit", "emit read"}),
        ("POST", "/v1/events/batch", {"emit", "emit read"}),
        ("GET", "/v1/deliveries", {"read", "emit read"}),
        ("PATCH", "/v1/recipients/ada", {"emit", "emit read"}),
        ("PUT", "/v1/config", set()),
        ("POST", "/v1/deliveries/retry", set()),
        ("POST", "/v1/channels/sms/pause", set()),
    ]:
        for name, key in keys.items():
            answer = await pipeline.http.request(method, path, json={}, headers=bearer(key))
            assert (answer.status_code != 403) == (name in allowed), (path, name)
        for wrong in (b"", b"Bearer", b"Basic abc", b"Bearer " + b"x" * 80, b"Bearer \xff"):
            answer = await pipeline.http.request(method, path, headers={b"Authorization": wrong})
            assert (answer.status_code, answer.headers["www-authenticate"]) == (401, "Bearer")

    async def status():
        return (await pipeline.http.get("/v1/status", headers=bearer(keys["read"]))).status_code

    async def refused():
        return await status() == 401

    assert await status() == 200
    await pipeline.db.run(lambda tx: api_keys.revoke(tx, keys["read"].split("_")[1]))
    await eventually(refused)


async def test_a_bad_url_is_a_problem_that_names_the_part(pipeline):
    for url, status, field in [
        ("/v1/events/a%00b", 422, "path"),
        ("/v1/events/%ED%A0%BD", 422, "path"),
        ("/v1/recipients/" + "x" * 256, 422, "id"),
        ("/v1/events?type=%00", 422, "query"),
        ("/v1/events?typ=a", 422, "typ"),
        ("/v1/events?type=a&type=b", 422, "type"),
        ("/v1/events?limit=" + "9" * 5000, 422, "limit"),
        ("/v1/events?since=0001-01-01T00:00:00Z", 422, "since"),
        ("/v1/events?cursor=" + cursor("2027-01-01T00:00:00Z", "9" * 30), 422, "cursor"),
        ("/v1/deliveries?cursor=é", 422, "cursor"),
        ("/v1/deliveries?cursor=" + cursor("a", "b"), 422, "cursor"),
        ("/v1/deliveries?status=lost", 422, "status"),
        ("/v1/recipients?cursor=" + cursor("\x00"), 422, "cursor"),
        ("/v1/recipients?cursor=" + cursor("\ud83d"), 422, "cursor"),
        ("/v1/config?version=" + "9" * 30, 422, "version"),
        ("/v1/config?version=99", 404, None),
        ("/v1/deliveries/nonsense", 404, None),
        ("/v1/explain/nonsense", 404, None),
        ("/v1/recipients/nobody", 404, None),
        ("/v1/nothing", 404, None),
    ]:
        answer = await pipeline.http.get(url)
        assert answer.headers["content-type"] == "application/problem+json", url
        fields = [each["field"] for each in answer.json()["errors"]]
        assert (answer.status_code, fields) == (status, [field] if field else []), url
    answer = await pipeline.http.post("/v1/config")
    assert (answer.status_code, answer.headers["allow"]) == (405, "GET, PUT")


async def test_the_openapi_document_is_whole(pipeline):
    answer = await pipeline.http.get("/openapi.json")
    document = answer.json()
    referenced = set(re.findall(r'"#/components/schemas/([^"]+)"', answer.text))
    assert referenced <= document["components"]["schemas"].keys()
    operations = [each for path in document["paths"].values() for each in path.values()]
    assert len({each["operationId"] for each in operations}) == len(operations)
    emit = document["paths"]["/v1/events"]["post"]
    assert emit["requestBody"]["content"]["application/json"]["schema"]["$ref"].endswith("EventIn")
    assert {"200", "202", "401", "409", "413", "422", "503"} <= emit["responses"].keys()


async def test_other_roles_serve_only_health_and_metrics(pipeline):
    troubles = {"broker": "no answer"}

    async def ready():
        return troubles

    transport = httpx.ASGITransport(create_app(pipeline.runtime, None, ready, None))
    async with httpx.AsyncClient(transport=transport, base_url="http://tidings") as http:
        statuses = {"/healthz": 200, "/readyz": 503, "/metrics": 200, "/v1/status": 404}
        assert {path: (await http.get(path)).status_code for path in statuses} == statuses
        assert (await http.get("/readyz")).json()["troubles"] == troubles
        troubles.clear()
        assert (await http.get("/readyz")).status_code == 200
    check = "import sys, tidings.web.app as a; a.create_app(0, None, 0, 0); print(*sys.modules)"
    assert (
        "fastapi" not in subprocess.check_output([sys.executable, "-c", check], text=True).split()
    )
