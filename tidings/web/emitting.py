"""`POST /v1/events` and its batch, in plain ASGI: FastAPI would cost more than they do."""

from typing import Any

from starlette.types import Receive, Scope

from tidings.ingest import cloudevents
from tidings.ingest.intake import Intake, TooEarly
from tidings.model import documents
from tidings.model.arrival import Arrival, Verdict
from tidings.model.errors import Invalid
from tidings.model.event import MAX_ATTACHMENT_BYTES, MAX_BATCH_BYTES, MAX_EVENT_BYTES
from tidings.store import api_keys
from tidings.telemetry.traces import read_traceparent
from tidings.web.asgi import Answer, headers_of
from tidings.web.batches import batch_items, id_of
from tidings.web.bodies import read_body
from tidings.web.keys import Keys
from tidings.web.problems import errors_of, problem
from tidings.web.turns import Turns

# Attachments grow by a third in base64, and a little more if it is broken into lines.
_EVENT_LIMIT = MAX_EVENT_BYTES + MAX_ATTACHMENT_BYTES * 7 // 5
_TAKEN = "an event with this id but other content was accepted before; give this one a new id"


class Emitting:
    def __init__(self, intake: Intake, keys: Keys) -> None:
        self._intake, self._keys = intake, keys

    async def one(self, scope: Scope, receive: Receive) -> Answer:
        headers = await self._admit(scope)
        if cloudevents.is_batch(headers):
            return await self._batch(headers, receive)
        body = await read_body(receive, headers, _EVENT_LIMIT)
        traceparent = read_traceparent(headers.get(b"traceparent"))
        async with Turns(body):
            documents.check_density(body)
            if (cloud_event := cloudevents.from_http(headers, body)) is not None:
                arrival = cloudevents.read(self._intake, cloud_event, traceparent)
            else:
                document = _with_id(documents.parse(body), _idempotency_key(headers))
                arrival = self._intake.read(document, traceparent=traceparent)
        [verdict] = await self._intake.accept([arrival])
        if isinstance(verdict, TooEarly):
            return problem(409, str(verdict), errors_of(verdict))
        if isinstance(verdict, Invalid):
            raise verdict
        if verdict is Verdict.CONFLICT:
            return problem(409, f"id: {_TAKEN}", [{"field": "id", "message": _TAKEN}])
        status = 202 if verdict is Verdict.ACCEPTED else 200
        return Answer.json(status, {"id": arrival.id, "status": verdict})

    async def batch(self, scope: Scope, receive: Receive) -> Answer:
        return await self._batch(await self._admit(scope), receive)

    async def _batch(self, headers: dict[bytes, bytes], receive: Receive) -> Answer:
        body, cloud = (
            await read_body(receive, headers, MAX_BATCH_BYTES),
            cloudevents.is_batch(headers),
        )
        traceparent = read_traceparent(headers.get(b"traceparent"))
        results: list[dict[str, Any]] = []
        arrivals: dict[int, Arrival] = {}
        async with Turns(body) as turns:
            items = batch_items(cloudevents.wrapped(body) if cloud else body, "events")
            key = _idempotency_key(headers)
            for index, item in enumerate(items):
                await turns.give_way()
                try:
                    if isinstance(item, Invalid):
                        raise item
                    if cloud:
                        arrivals[index] = cloudevents.read(self._intake, item, traceparent)
                    else:
                        document = _with_id(item, key and f"{key}:{index}")
                        arrivals[index] = self._intake.read(document, traceparent=traceparent)
                    results.append({"id": arrivals[index].id})
                except Invalid as error:
                    errors = errors_of(error)
                    results.append({"id": id_of(item), "status": "invalid", "errors": errors})
        verdicts = await self._intake.accept(list(arrivals.values()))
        for index, verdict in zip(arrivals, verdicts, strict=True):
            if isinstance(verdict, Invalid):
                results[index].update(status="invalid", errors=errors_of(verdict))
            elif verdict is Verdict.CONFLICT:
                results[index].update(status=verdict, errors=[{"field": "id", "message": _TAKEN}])
            else:
                results[index]["status"] = verdict
        refused = any("errors" in result for result in results)
        return Answer.json(207 if refused else 202, {"results": results})

    async def _admit(self, scope: Scope) -> dict[bytes, bytes]:
        headers = headers_of(scope)
        authorization = headers.get(b"authorization", b"").decode("latin-1")
        await self._keys.authorize(authorization, api_keys.Scope.EMIT)
        if query := scope["query_string"]:
            raise Invalid.at(query.partition(b"=")[0].decode("latin-1"), "unknown query parameter")
        return headers


def handshake(scope: Scope) -> Answer | None:
    consent = cloudevents.handshake(headers_of(scope))
    return Answer(200, b"", "text/plain", consent) if consent else None


def _idempotency_key(headers: dict[bytes, bytes]) -> str | None:
    try:
        key = headers.get(b"idempotency-key", b"").decode().strip()
        if len(key) > 255 or "\x00" in key:
            raise ValueError
    except ValueError:
        raise Invalid.at("Idempotency-Key", "use up to 255 characters of UTF-8 text") from None
    return key or None


def _with_id(document: Any, id: str | None) -> Any:
    if id and isinstance(document, dict) and document.get("id") is None:
        document["id"] = id
    return document
