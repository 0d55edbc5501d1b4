"""Every operation of the API, written once for both clients."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from hashlib import sha256
from mimetypes import guess_type
from operator import itemgetter
from typing import Any, Unpack

from tidings.client import answers
from tidings.client.arguments import (
    AnnouncementFields,
    DeliveryFilters,
    Document,
    EventFilters,
    PreferenceFields,
    ProfileFields,
    ScheduleFields,
    StatsFilters,
    TenantFields,
)
from tidings.client.calls import Call, body, listing, nothing, operation, query, segment
from tidings.model.emitting import AnyId, EventFields, event_document, given, identified
from tidings.model.errors import Invalid


def _results(answer: Any) -> list[answers.Result]:
    return [answers.Result.read(each) for each in answer["results"]]


def _recipient(id: AnyId, part: str = "") -> str:
    return f"/v1/recipients/{segment(id)}{part}"


def _tenant(id: AnyId, part: str = "") -> str:
    return f"/v1/tenants/{segment(id)}{part}"


def _credential(tenant: AnyId, provider: str, part: str = "") -> str:
    return _tenant(tenant, f"/providers/{segment(provider)}{part}")


def _in(tenant: AnyId | None) -> dict[str, Any]:
    return query({"tenant": tenant})


class Api:
    @operation
    def emit(self, type: str, **fields: Unpack[EventFields]) -> Call[answers.Result]:
        """Returns once the event is stored. It has its id before the first try."""
        event = identified({"type": type, **fields})
        return Call("POST", "/v1/events", answers.Result.read, body(event))

    @operation
    def emit_batch(self, events: Iterable[Document]) -> Call[list[answers.Result]]:
        """Up to 1,000 and 16 MiB, accepted in order. A refused one has errors in its result."""
        listed = [identified(event, f"events[{n}]") for n, event in enumerate(events)]
        return Call("POST", "/v1/events/batch", _results, body({"events": listed}))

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
            "PATCH", f"/v1/events/{segment(id)}", answers.Event.read, body(when), _in(tenant)
        )

    @operation
    def simulate(
        self, type: str, *, at: datetime | str | None = None, **fields: Unpack[EventFields]
    ) -> Call[answers.Forecast]:
        """What the live config would send. Nothing is stored."""
        asked = given({"event": event_document({"type": type, **fields}), "at": at})
        return Call("POST", "/v1/simulate", answers.Forecast.read, body(asked))

    @operation
    def get_delivery(self, id: AnyId) -> Call[answers.Delivery]:
        return Call("GET", f"/v1/deliveries/{segment(id)}", answers.Delivery.read)

    @listing
    def list_deliveries(self, **filters: Unpack[DeliveryFilters]) -> Call[answers.Delivery]:
        return Call("GET", "/v1/deliveries", answers.Delivery.read, query=query(filters))

    @operation
    def retry_delivery(self, id: AnyId) -> Call[answers.Delivery]:
        """Replay a dead, failed or unknown delivery. A call with no answer is not repeated."""
        path = f"/v1/deliveries/{segment(id)}/retry"
        return Call("POST", path, answers.Delivery.read, repeatable=False)

    @operation
    def get_recipient(self, id: AnyId, *, tenant: AnyId | None = None) -> Call[answers.Recipient]:
        """With `tenant`, here and in the other calls on a recipient: their layer for it alone."""
        return Call("GET", _recipient(id), answers.Recipient.read, query=_in(tenant))

    @listing
    def list_recipients(
        self, search: str | None = None, *, tenant: AnyId | None = None
    ) -> Call[answers.Recipient]:
        """All, or those whose id, name or address starts with `search`."""
        asked = query({"q": search, "tenant": tenant})
        return Call("GET", "/v1/recipients", answers.Recipient.read, query=asked)

    @operation
    def put_recipient(
        self, id: AnyId, *, tenant: AnyId | None = None, **profile: Unpack[ProfileFields]
    ) -> Call[answers.Recipient]:
        """Create the recipient, or replace their whole profile."""
        return Call("PUT", _recipient(id), answers.Recipient.read, body(profile), _in(tenant))

    @operation
    def update_recipient(
        self, id: AnyId, *, tenant: AnyId | None = None, **changes: Unpack[ProfileFields]
    ) -> Call[answers.Recipient]:
        """Objects merge, lists replace, and None removes."""
        return Call("PATCH", _recipient(id), answers.Recipient.read, body(changes), _in(tenant))

    @operation
    def update_recipients(
        self, recipients: Iterable[Document], *, tenant: AnyId | None = None
    ) -> Call[list[answers.Result]]:
        """Create or merge up to 1,000, each with its `id`."""
        rows = body({"recipients": recipients})
        return Call("POST", "/v1/recipients/batch", _results, rows, _in(tenant))

    @operation
    def delete_recipient(self, id: AnyId, *, tenant: AnyId | None = None) -> Call[None]:
        """Erase the recipient, and cancel what is pending for them. With `tenant`, only in it."""
        return Call("DELETE", _recipient(id), nothing, query=_in(tenant))

    @operation
    def get_preferences(
        self, id: AnyId, *, tenant: AnyId | None = None
    ) -> Call[answers.Preferences]:
        path = _recipient(id, "/preferences")
        return Call("GET", path, answers.Preferences.read, query=_in(tenant))

    @operation
    def update_preferences(
        self, id: AnyId, *, tenant: AnyId | None = None, **changes: Unpack[PreferenceFields]
    ) -> Call[answers.Preferences]:
        """Objects merge, lists replace, and None removes."""
        path = _recipient(id, "/preferences")
        return Call("PATCH", path, answers.Preferences.read, body(changes), _in(tenant))

    @operation
    def add_device(
        self,
        id: AnyId,
        provider: str,
        token: str,
        *,
        keys: Mapping[str, str] | None = None,
        device_id: AnyId | None = None,
        tenant: AnyId | None = None,
    ) -> Call[None]:
        device = given({"provider": provider, "token": token, "keys": keys, "id": device_id})
        return Call("POST", _recipient(id, "/devices"), nothing, body(device), _in(tenant))

    @operation
    def remove_device(
        self,
        id: AnyId,
        token: str | None = None,
        *,
        device_id: AnyId | None = None,
        tenant: AnyId | None = None,
    ) -> Call[None]:
        device = body(given({"token": token, "id": device_id}))
        return Call("DELETE", _recipient(id, "/devices"), nothing, device, _in(tenant))

    @operation
    def create_token(self, id: AnyId, *, tenant: AnyId | None = None) -> Call[answers.Token]:
        """A short-lived token with which the recipient's own browser or app reads their inbox.

        It reaches the items without a tenant, and those of `tenant`. With `"*"` it reaches all.
        """
        reach = None if tenant is None else body({"tenant": tenant})
        return Call("POST", _recipient(id, "/token"), answers.Token.read, reach)

    @listing
    def list_inbox(
        self,
        id: AnyId,
        *,
        tenant: AnyId | None = None,
        category: str | None = None,
        tag: str | None = None,
        unread: bool | None = None,
        archived: bool = False,
    ) -> Call[answers.InboxItem]:
        """Newest first. `tenant` reaches what it does in `create_token`."""
        filters = {"category": category, "tag": tag, "unread": unread, "archived": archived}
        asked = query({"tenant": tenant, **filters})
        return Call("GET", _recipient(id, "/inbox"), answers.InboxItem.read, query=asked)

    @operation
    def count_unread(self, id: AnyId, *, tenant: AnyId | None = None) -> Call[answers.Unread]:
        asked = query({"tenant": tenant, "limit": 1})
        return Call("GET", _recipient(id, "/inbox"), answers.Unread.read, query=asked)

    @operation
    def mark_inbox(
        self,
        id: AnyId,
        mark: str,
        *,
        ids: Iterable[AnyId] | None = None,
        key: AnyId | None = None,
        all: bool = False,
        category: str | None = None,
        tag: str | None = None,
        tenant: AnyId | None = None,
    ) -> Call[int]:
        """As `seen`, `read`, `unread`, `archived` or `unarchived`. Gives the unread count."""
        which = {"ids": ids, "key": key, "all": all, "category": category, "tag": tag}
        marks = body(given({"as": mark, "tenant": tenant, **which}))
        return Call("POST", _recipient(id, "/inbox/mark"), itemgetter("unread"), marks)

    @operation
    def update_members(
        self,
        topic: str,
        *,
        add: Iterable[AnyId] = (),
        remove: Iterable[AnyId] = (),
        from_deliveries: DeliveryFilters | None = None,
    ) -> Call[None]:
        """`from_deliveries` adds the recipients of the deliveries that match those filters."""
        change = body(given({"add": add, "remove": remove, "from_deliveries": from_deliveries}))
        return Call("POST", f"/v1/topics/{segment(topic)}/members", nothing, change)

    @listing
    def list_members(self, topic: str, *, tenant: AnyId | None = None) -> Call[str]:
        """Only the topic `all` differs by tenant."""
        return Call("GET", f"/v1/topics/{segment(topic)}/members", str, query=_in(tenant))

    @operation
    def announce(
        self, topic: str, template: str, **fields: Unpack[AnnouncementFields]
    ) -> Call[answers.Result]:
        """Stored once. Each member gets an item when they next read their inbox."""
        wanted = identified({"topic": topic, "template": template, **fields})
        return Call("POST", "/v1/announcements", answers.Result.read, body(wanted))

    @operation
    def get_announcement(
        self, id: AnyId, *, tenant: AnyId | None = None
    ) -> Call[answers.Announcement]:
        path = f"/v1/announcements/{segment(id)}"
        return Call("GET", path, answers.Announcement.read, query=_in(tenant))

    @listing
    def list_announcements(
        self, *, topic: str | None = None, tenant: AnyId | None = None
    ) -> Call[answers.Announcement]:
        asked = query({"topic": topic, "tenant": tenant})
        return Call("GET", "/v1/announcements", answers.Announcement.read, query=asked)

    @operation
    def delete_announcement(self, id: AnyId, *, tenant: AnyId | None = None) -> Call[None]:
        """Nobody else gets it, and its items are retracted."""
        return Call("DELETE", f"/v1/announcements/{segment(id)}", nothing, query=_in(tenant))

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
        return Call("GET", "/v1/schedules", answers.Schedule.read, query=_in(tenant))

    @operation
    def delete_schedule(self, id: AnyId) -> Call[None]:
        return Call("DELETE", f"/v1/schedules/{segment(id)}", nothing)

    @operation
    def add_suppression(
        self,
        address: str,
        *,
        scope: str | None = None,
        detail: str | None = None,
        tenant: AnyId | None = None,
    ) -> Call[answers.Suppression]:
        wanted = given({"address": address, "scope": scope, "detail": detail, "tenant": tenant})
        return Call("POST", "/v1/suppressions", answers.Suppression.read, body(wanted))

    @operation
    def add_suppressions(self, suppressions: Iterable[Document]) -> Call[list[answers.Result]]:
        """Up to 1,000, each with its `address`, and any `reason`, `created_at` and `tenant`."""
        wanted = {"suppressions": suppressions}
        return Call("POST", "/v1/suppressions/batch", _results, body(wanted))

    @listing
    def list_suppressions(
        self, address: str | None = None, *, tenant: AnyId | None = None
    ) -> Call[answers.Suppression]:
        asked = query({"address": address, "tenant": tenant})
        return Call("GET", "/v1/suppressions", answers.Suppression.read, query=asked)

    @operation
    def lift_suppressions(
        self,
        since: datetime,
        *,
        until: datetime | None = None,
        provider: str | None = None,
        dry_run: bool = False,
        tenant: AnyId | None = None,
    ) -> Call[int]:
        """Those that bounces made in a period. Gives the number of addresses."""
        period = {"since": since, "until": until}
        which = given({"provider": provider, "dry_run": dry_run, "tenant": tenant, **period})
        return Call("POST", "/v1/suppressions/lift", lambda answer: answer["lifted"], body(which))

    @operation
    def remove_suppression(
        self, address: str, *, scope: str | None = None, tenant: AnyId | None = None
    ) -> Call[None]:
        which = given({"address": address, "scope": scope, "tenant": tenant})
        return Call("DELETE", "/v1/suppressions", nothing, body(which))

    @listing
    def list_consents(
        self,
        recipient: AnyId | None = None,
        *,
        address: str | None = None,
        tenant: AnyId | None = None,
    ) -> Call[answers.Consent]:
        """Opt-ins, opt-outs, suppressions and lifts, latest first."""
        asked = query({"recipient": recipient, "address": address, "tenant": tenant})
        return Call("GET", "/v1/consents", answers.Consent.read, query=asked)

    @listing
    def stats(self, *by: str, **filters: Unpack[StatsFilters]) -> Call[answers.Figures]:
        """The figures, summed by keys such as `"rule", "day"`. Without any, the one total."""
        asked = query({"by": ",".join(by) or None, **filters})
        return Call("GET", "/v1/stats", answers.Figures.read, query=asked)

    @operation
    def get_tenant(self, id: AnyId) -> Call[answers.Tenant]:
        return Call("GET", _tenant(id), answers.Tenant.read)

    @listing
    def list_tenants(self, search: str | None = None) -> Call[answers.Tenant]:
        """All that are stored, or those whose id or name starts with `search`."""
        return Call("GET", "/v1/tenants", answers.Tenant.read, query=query({"q": search}))

    @operation
    def put_tenant(self, id: AnyId, **tenant: Unpack[TenantFields]) -> Call[answers.Tenant]:
        """Create or replace it. `weight`, `rates` and `budgets` stay unless they are given."""
        return Call("PUT", _tenant(id), answers.Tenant.read, body(tenant))

    @operation
    def update_tenant(self, id: AnyId, **changes: Unpack[TenantFields]) -> Call[answers.Tenant]:
        """Objects merge, lists replace, and None removes."""
        return Call("PATCH", _tenant(id), answers.Tenant.read, body(changes))

    @operation
    def delete_tenant(self, id: AnyId) -> Call[None]:
        """Stop its work and erase it. Recipients and opt-outs remain."""
        return Call("DELETE", _tenant(id), nothing)

    @operation
    def pause_tenant(self, id: AnyId) -> Call[answers.Tenant]:
        """Hold its deliveries. Its events are still accepted."""
        return Call("POST", _tenant(id, "/pause"), answers.Tenant.read)

    @operation
    def resume_tenant(self, id: AnyId) -> Call[answers.Tenant]:
        return Call("POST", _tenant(id, "/resume"), answers.Tenant.read)

    @operation
    def get_credential(self, tenant: AnyId, provider: str) -> Call[answers.Credential]:
        return Call("GET", _credential(tenant, provider), answers.Credential.read)

    @listing
    def list_credentials(self, tenant: AnyId) -> Call[answers.Credential]:
        return Call("GET", _tenant(tenant, "/providers"), answers.Credential.read)

    @operation
    def put_credential(
        self, tenant: AnyId, provider: str, values: Document
    ) -> Call[answers.Credential]:
        """Replace it whole. `values` has the keys that the provider's `per_tenant` lists."""
        return Call("PUT", _credential(tenant, provider), answers.Credential.read, body(values))

    @operation
    def delete_credential(self, tenant: AnyId, provider: str) -> Call[None]:
        return Call("DELETE", _credential(tenant, provider), nothing)

    @operation
    def test_credential(
        self, tenant: AnyId, provider: str, *, to: str | None = None
    ) -> Call[answers.Trial]:
        """Send one real message on it. A call with no answer is not repeated."""
        path = _credential(tenant, provider, "/test")
        return Call("POST", path, answers.Trial.read, body(given({"to": to})), repeatable=False)
