"""Stands in for the server in an application's own tests, and keeps what it emitted."""

import re
from collections.abc import Mapping
from contextlib import ExitStack
from datetime import UTC, datetime
from threading import Lock
from typing import TYPE_CHECKING, Any, Self, Unpack
from unittest.mock import patch
from uuid import uuid4

import httpx
import sqlalchemy as sa

from tidings import outbox
from tidings.client import AsyncClient, Client
from tidings.config.loader import load
from tidings.model import documents
from tidings.model.emitting import EventFields, event_document
from tidings.model.errors import Invalid
from tidings.model.event import read_event
from tidings.model.keyring import Keyring
from tidings.rules.arriving import prepare

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

_KEYRING = Keyring(b"recorder")
_STATUS = {"accepted": 202, "duplicate": 200, "conflict": 409, "invalid": 422}
_CONFLICT = "Another event has this id and other content."
_OUTBOX = outbox.define_table(sa.MetaData())


class Recorder:
    """While it is entered, every `Client` and `AsyncClient` in the process talks to it.

    It checks events with the server's own code. It runs no rules: `tidings test` does that.
    """

    def __init__(self, *, region: str = "US") -> None:
        """`region` is the config's `defaults.region`, for phone numbers with no country code."""
        # Each as the JSON that was sent, in order. A duplicate is not there twice.
        self.events: list[dict[str, Any]] = []
        self.cancels: list[dict[str, Any]] = []
        # By id: what was said of each upload, with its `content`.
        self.files: dict[str, dict[str, Any]] = {}
        self._region, self._rules = region, load({}).rules
        self._fingerprints: dict[tuple[str, str], bytes] = {}
        self._lock, self._patches = Lock(), ExitStack()

    def __enter__(self) -> Self:
        async def answer(_: AsyncClient, request: httpx.Request) -> httpx.Response:
            return self._answer(request)

        self._patches.enter_context(patch.object(Client, "_send", lambda _, r: self._answer(r)))
        self._patches.enter_context(patch.object(AsyncClient, "_send", answer))
        return self

    def __exit__(self, *_: object) -> None:
        self._patches.close()

    def emitted(self, type: str, **fields: Unpack[EventFields]) -> list[dict[str, Any]]:
        """The events of this type that have these fields. They may have more, in `data` too."""
        wanted = _comparable(event_document({"type": type, **fields}))
        return [event for event in self.events if _holds(_comparable(event), wanted)]

    def assert_emitted(self, type: str, **fields: Unpack[EventFields]) -> dict[str, Any]:
        """The one such event. Fails if there is none, or more than one."""
        __tracebackhide__ = True
        if len(found := self.emitted(type, **fields)) != 1:
            wanted = documents.dump(event_document({"type": type, **fields}))
            seen = "".join(f"\n  {documents.dump(event)}" for event in self.events) or " nothing"
            raise AssertionError(f"{len(found)} events match {wanted}, not 1. Emitted:{seen}")
        return found[0]

    def relay(self, session: "Session | sa.Connection") -> None:
        """Take the outbox rows that `session` sees, as `tidings relay` would. A bad one fails."""
        for seq, event in session.execute(sa.select(_OUTBOX).order_by(_OUTBOX.c.seq)).all():
            result = self._accept(event)
            if result["status"] not in ("accepted", "duplicate"):
                raise AssertionError(f"The relay would set row {seq} aside: {result['detail']}")
            session.execute(sa.delete(_OUTBOX).where(_OUTBOX.c.seq == seq))

    def _answer(self, request: httpx.Request) -> httpx.Response:
        route = re.sub(r".*?(?=/v1/)", "", request.url.path, count=1)
        try:
            match request.method, route:
                case "POST", "/v1/events":
                    answer = self._accept(documents.parse(request.content))
                    status = _STATUS[answer["status"]]
                case "POST", "/v1/events/batch":
                    events = documents.parse(request.content)["events"]
                    status, answer = 207, {"results": [self._accept(event) for event in events]}
                case "POST", "/v1/cancel":
                    self.cancels.append(documents.parse(request.content))
                    status, answer = 202, {}
                case "POST", "/v1/files":
                    id = str(uuid4())
                    self.files[id] = documents.parse(request.content)
                    url = str(request.url.join(f"uploads/{id}"))
                    upload = {"method": "PUT", "url": url, "headers": {}}
                    status, answer = 201, {"id": id, "upload": upload}
                case "PUT", _ if (id := route.removeprefix("/v1/uploads/")) in self.files:
                    self.files[id]["content"] = request.content
                    status, answer = 200, {}
                case _:
                    raise AssertionError(
                        "The recorder takes events, cancels and files, "
                        f"not {request.method} {route}"
                    )
        except Invalid as error:
            status, answer = 422, _invalid(error)
        kind = "application/problem+json" if status >= 400 else "application/json"
        return httpx.Response(status, json=answer, headers={"Content-Type": kind}, request=request)

    def _accept(self, document: Any) -> dict[str, Any]:
        try:
            event = read_event(document, self._region)
            arrival = prepare(self._rules, _KEYRING, event, datetime.now(UTC))
        except Invalid as error:
            return _invalid(error) | {"id": isinstance(document, dict) and document.get("id")}
        with self._lock:
            if (known := self._fingerprints.get((arrival.tenant, arrival.id))) is None:
                self._fingerprints[arrival.tenant, arrival.id] = arrival.fingerprint
                self.events.append(document | {"id": arrival.id})
                return {"id": arrival.id, "status": "accepted"}
        if known == arrival.fingerprint:
            return {"id": arrival.id, "status": "duplicate"}
        return {"id": arrival.id, "status": "conflict", "detail": _CONFLICT}


def _invalid(error: Invalid) -> dict[str, Any]:
    errors = [{"field": each.field, "message": each.message} for each in error.errors]
    return {"status": "invalid", "detail": str(error), "errors": errors}


def _comparable(event: Mapping[str, Any]) -> dict[str, Any]:
    """One spelling for what the server reads alike: 7 and "7", an id and its object."""
    ids = [name for name in ("id", "key", "tenant") if event.get(name) is not None]
    same = {**event} | {name: str(event[name]) for name in ids}
    if (to := event.get("to")) is not None:
        listed = to if isinstance(to, list) else [to]
        objects = [each if isinstance(each, dict) else {"id": each} for each in listed]
        same["to"] = [each | {"id": str(each["id"])} if "id" in each else each for each in objects]
    return same


def _holds(actual: Any, wanted: Any) -> bool:
    if isinstance(actual, dict) and isinstance(wanted, dict):
        return all(name in actual and _holds(actual[name], each) for name, each in wanted.items())
    if isinstance(actual, list) and isinstance(wanted, list):
        return len(actual) == len(wanted) and all(map(_holds, actual, wanted))
    return bool(actual == wanted)
