import json
import subprocess
import sys

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from structlog.testing import capture_logs

from tests.support.pipeline import running
from tests.support.wait import eventually
from tidings.model.errors import Invalid
from tidings.model.settings import Settings
from tidings.testing.wire import Reply, serve_http1

TRACE, PARENT = "1f" * 16, "2e" * 8
ADA = {"id": "ada", "email": "ada@example.com"}


async def test_debug_logs_are_json_with_ids_and_without_address_content_or_key(cluster):
    [server] = await cluster.start("api,scheduler,worker", TIDINGS_LOG_LEVEL="DEBUG")
    mail = await cluster.stand_in("sendgrid")
    await cluster.apply(
        providers={"mail": mail.config()},
        channels={"email": {"providers": ["mail"]}},
        rules={"code": {"event": "code", "steps": [{"send": "email"}]}},
        templates={"code": {"title": "Code", "body": "It is {{ data.code }}"}},
    )
    event = await cluster.finished(await cluster.emit("code", to=ADA, data={"code": "swordfish"}))
    assert await server.stop() == 0
    written = server.log.read_text()
    lines = [json.loads(line) for line in written.splitlines()]
    assert [(x["event"], x["event_id"], x["delivery_id"]) for x in lines if "event_id" in x][
        -2:
    ] == [
        (f"delivery {status}", event["id"], event["deliveries"][0]["id"])
        for status in ("sending", "sent")
    ]
    assert [each for each in (ADA["email"], "swordfish", cluster.key) if each in written] == []


async def test_only_trouble_is_logged_by_default(pipeline):
    with capture_logs() as lines:
        await pipeline.finished(await pipeline.emit(id="fine"))
        pipeline.hooks.fail("bad_address")
        await pipeline.emit(id="gone")
        [line] = await eventually(lambda: [each for each in lines if "event_id" in each])
    assert line == {
        "event": "delivery failed",
        "log_level": "warning",
        "event_id": "gone",
        "delivery_id": (await pipeline.delivery(event_id="gone"))["id"],
        "channel": "webhook",
        "provider": "hooks",
        "reason": "bad_address",
    }


def test_an_unknown_log_level_is_refused_by_name():
    with pytest.raises(Invalid, match="TIDINGS_LOG_LEVEL"):
        Settings.from_env({"TIDINGS_DATABASE_URL": "postgres:///x", "TIDINGS_LOG_LEVEL": "loud"})


async def test_the_emitters_trace_is_followed_across_a_timer_to_each_call(migrated_url):
    spans = []

    async def collect(request):
        for resource in ExportTraceServiceRequest.FromString(request.body).resource_spans:
            spans.extend(span for scope in resource.scope_spans for span in scope.spans)
        return Reply(200)

    async with serve_http1(collect, 0) as port:
        environ = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}/"}
        async with running(migrated_url, environ=environ) as pipeline:
            pipeline.hooks.fail("server_error", times=1)
            pipeline.http.headers["traceparent"] = f"00-{TRACE}-{PARENT}-01"
            event = await pipeline.finished(await pipeline.emit(delay="100ms"))

    assert [(s.name, s.trace_id.hex(), s.parent_span_id.hex()) for s in spans] == [
        ("send webhook", TRACE, PARENT)
    ] * 2
    assert [span.status.code for span in spans] == [2, 0]
    said = {each.key: each.value.string_value for each in spans[1].attributes}
    assert said["tidings.event_id"] == event["id"]
    assert said["tidings.delivery_id"] == event["deliveries"][0]["id"]
    assert spans[1].start_time_unix_nano < spans[1].end_time_unix_nano


def test_nothing_of_opentelemetry_is_loaded_while_it_is_off():
    code = """import sys
from tidings.telemetry.traces import Traces
sys.exit(Traces.from_env({}) or "opentelemetry" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
