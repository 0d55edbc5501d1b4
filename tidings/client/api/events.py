"""Emitting, finding, stopping and scheduling events."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from hashlib import sha256
from mimetypes import guess_type
from operator import itemgetter
from typing import Unpack

from tidings.client import answers
from tidings.client.arguments import (
    Document,
    EventFilters,
    ScheduleFields,
)
from tidings.client.calls import Call, body, in_tenant, listing, nothing, operation, query, segment
from tidings.model.emitting import AnyId, EventFields, event_document, given, identified
from tidings.model.errors import Invalid


class Events:
    @operation
    def emit(self, type: str, **fields: Unpack[EventFields]) -> Call[answers.Result]:
        """Returns once the event is stored. It has its id before the first try."""
        event = identified({"type": type, **fields})
        return Call("POST", "/v1/events", answers.Result.read, body(event))

    @operation
    def emit_batch(self, events: Iterable[Document]) -> Call[list[answers.Result]]:
        """Up to 1,000 and 16 MiB, accepted in order. A refused one has errors in its result."""
        listed = [identified(event, f"events[{n}]") for n, event in enumerate(events)]
        return Call("POST", "/v1/events/batch", answers.results, body({"events": listed}))

    @operation
    def upload_file(
        self, filename: str, content: bytes, *, content_type: str | None = None
    ) -> Call[str]:
        """Gives the id to attach as `{"file": id}`. The type is guessed from the name."""
        if not isinstance(content, bytes | bytearray | memoryview):
            raise Invalid.at("content", "pass the file's bytes, as from Path.read_bytes()")
        content, (guess, packed) = bytes(content), guess_type(filename)
        named = {"filename": filename, "content_type": content_type or (None if packed else guess)}
        said = given(named) | {"size": len(content), "sha256": sha256(content).hexdigest()}
        return Call("POST", "/v1/files", itemgetter("id"), body(said), upload=content)

    @operation
    def get_event(
        self, id: AnyId, *, source: str | None = None, tenant: AnyId | None = None
    ) -> Call[answers.Event]:
        """`tenant`, and a CloudEvent's `source`, tell apart events that share an id."""
        asked = query({"source": source, "tenant": tenant})
        return Call("GET", f"/v1/events/{segment(id)}", answers.Event.read, query=asked)

    @listing
    def list_events(self, **filters: Unpack[EventFilters]) -> Call[answers.Event]:
        return Call("GET", "/v1/events", answers.Event.read, query=query(filters))

    @listing
    def list_runs(
        self,
        *,
        rule: str | None = None,
        recipient: AnyId | None = None,
        key: AnyId | None = None,
        tenant: AnyId | None = None,
    ) -> Call[answers.Run]:
        """The runs that wait now, latest started first."""
        asked = query({"rule": rule, "recipient": recipient, "key": key, "tenant": tenant})
        return Call("GET", "/v1/runs", answers.Run.read, query=asked)

    @operation
    def cancel(
        self,
        id: AnyId | None = None,
        *,
        key: AnyId | None = None,
        recipient: AnyId | None = None,
        tenant: AnyId | None = None,
        retract: bool = False,
    ) -> Call[None]:
        """Stop one event by its id, or every earlier one with a key, for one recipient or all.

        A key is cancelled only in `tenant`, or without it among the events that have none.
        `retract` also removes their inbox items.
        """
        which = {"id": id, "key": key, "recipient": recipient, "tenant": tenant}
        return Call(
            "POST", "/v1/cancel", nothing, body(given(which | {"retract": retract or None}))
        )

    @operation
    def cancel_events(
        self,
        type: str,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        tenant: AnyId | None = None,
        dry_run: bool = False,
        retract: bool = False,
    ) -> Call[answers.Stopped]:
        """Stop every event of a type that was accepted in a period, in one tenant or in all."""
        how = {"dry_run": dry_run, "retract": retract or None}
        which = given({"type": type, "tenant": tenant, "since": since, "until": until, **how})
        # Repeated, a cancel with no end would also stop what has come since the first try.
        safe = dry_run or until is not None
        return Call("POST", "/v1/cancel", answers.Stopped.read, body(which), repeatable=safe)

    @operation
    def pause_rule(self, name: str) -> Call[None]:
        """Hold its runs and deliveries. Its events are still accepted."""
        return Call("POST", f"/v1/rules/{segment(name)}/pause", nothing)

    @operation
    def resume_rule(self, name: str) -> Call[None]:
        return Call("POST", f"/v1/rules/{segment(name)}/resume", nothing)

    @operation
    def move(
        self,
        id: AnyId,
        *,
        send_at: datetime | str | None = None,
        delay: timedelta | str | None = None,
        tenant: AnyId | None = None,
    ) -> Call[answers.Event]:
        """Raises `Conflict` if the event has started."""
        when = given({"send_at": send_at, "delay": delay})
        return Call(
            "PATCH", f"/v1/events/{segment(id)}", answers.Event.read, body(when), in_tenant(tenant)
        )

    @operation
    def simulate(
        self, type: str, *, at: datetime | str | None = None, **fields: Unpack[EventFields]
    ) -> Call[answers.Forecast]:
        """What the live config would send. Nothing is stored."""
        asked = given({"event": event_document({"type": type, **fields}), "at": at})
        return Call("POST", "/v1/simulate", answers.Forecast.read, body(asked))

    @operation
    def put_schedule(
        self, id: AnyId, cron: str, event: Document, **options: Unpack[ScheduleFields]
    ) -> Call[answers.Schedule]:
        schedule = given({"cron": cron, "event": event_document(event, "event"), **options})
        return Call("PUT", f"/v1/schedules/{segment(id)}", answers.Schedule.read, body(schedule))

    @operation
    def get_schedule(self, id: AnyId) -> Call[answers.Schedule]:
        return Call("GET", f"/v1/schedules/{segment(id)}", answers.Schedule.read)

    @listing
    def list_schedules(self, *, tenant: AnyId | None = None) -> Call[answers.Schedule]:
        return Call("GET", "/v1/schedules", answers.Schedule.read, query=in_tenant(tenant))

    @operation
    def delete_schedule(self, id: AnyId) -> Call[None]:
        return Call("DELETE", f"/v1/schedules/{segment(id)}", nothing)
