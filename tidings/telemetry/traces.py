"""OpenTelemetry spans for provider calls. Nothing of it is imported unless it is asked for."""

import re
import time
from collections.abc import Mapping

from tidings.telemetry.logs import log

_TRACEPARENT = re.compile(
    r"(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}"
)


def read_traceparent(value: object) -> str | None:
    """By W3C Trace Context: a version after 00 is read as far as 00 goes, and may add fields."""
    text = value.decode("latin-1") if isinstance(value, bytes | bytearray) else value
    if not isinstance(text, str) or not (found := _TRACEPARENT.match(text)):
        return None
    rest = text[found.end() :]
    return found[0] if not rest or (rest[0] == "-" and not text.startswith("00")) else None


class Traces:
    def __init__(self, endpoint: str, service: str | None) -> None:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        from opentelemetry.trace import SpanKind, StatusCode
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        # Not the global provider: FastAPI would use that one, and export the tokens in our URLs.
        resource = Resource.create({"service.name": service or "tidings"})
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(endpoint, timeout=3)))
        self._tracer = self._provider.get_tracer("tidings")
        self._propagator = TraceContextTextMapPropagator()
        self._client, self._error = SpanKind.CLIENT, StatusCode.ERROR

    @classmethod
    def from_env(cls, environ: Mapping[str, str]) -> "Traces | None":
        base = environ.get("OTEL_EXPORTER_OTLP_ENDPOINT", "").strip().rstrip("/")
        exact = environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "").strip()
        if not (base or exact):
            return None
        try:
            return cls(exact or f"{base}/v1/traces", environ.get("OTEL_SERVICE_NAME"))
        except ImportError:
            # A platform may set the variable for every container, so this must not stop sending.
            log.warning("traces are off; to export them, install tidings[otel]")
            return None

    def record(
        self,
        name: str,
        traceparent: str | None,
        seconds: float,
        attributes: Mapping[str, str | int],
        *,
        failed: bool,
    ) -> None:
        """A call that took `seconds` and has just ended."""
        parent = self._propagator.extract({"traceparent": traceparent} if traceparent else {})
        end = time.time_ns()
        span = self._tracer.start_span(
            name, parent, self._client, attributes, start_time=end - int(seconds * 1e9)
        )
        if failed:
            span.set_status(self._error)
        span.end(end)

    def close(self) -> None:
        """Blocks while the last spans go out."""
        self._provider.shutdown()
