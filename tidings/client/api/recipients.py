"""Profiles, preferences, devices and topics."""

from collections.abc import Iterable, Mapping
from typing import Unpack

from tidings.client import answers
from tidings.client.arguments import (
    DeliveryFilters,
    Document,
    PreferenceFields,
    ProfileFields,
)
from tidings.client.calls import (
    Call,
    body,
    in_tenant,
    listing,
    nothing,
    operation,
    query,
    recipient_path,
    segment,
)
from tidings.model.emitting import AnyId, given


class Recipients:
    @operation
    def get_recipient(self, id: AnyId, *, tenant: AnyId | None = None) -> Call[answers.Recipient]:
        """With `tenant`, here and in the other calls on a recipient: their layer for it alone."""
        return Call("GET", recipient_path(id), answers.Recipient.read, query=in_tenant(tenant))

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
        return Call(
            "PUT", recipient_path(id), answers.Recipient.read, body(profile), in_tenant(tenant)
        )

    @operation
    def update_recipient(
        self, id: AnyId, *, tenant: AnyId | None = None, **changes: Unpack[ProfileFields]
    ) -> Call[answers.Recipient]:
        """Objects merge, lists replace, and None removes."""
        return Call(
            "PATCH", recipient_path(id), answers.Recipient.read, body(changes), in_tenant(tenant)
        )

    @operation
    def update_recipients(
        self, recipients: Iterable[Document], *, tenant: AnyId | None = None
    ) -> Call[list[answers.Result]]:
        """Create or merge up to 1,000, each with its `id`."""
        rows = body({"recipients": recipients})
        return Call("POST", "/v1/recipients/batch", answers.results, rows, in_tenant(tenant))

    @operation
    def delete_recipient(self, id: AnyId, *, tenant: AnyId | None = None) -> Call[None]:
        """Erase the recipient, and cancel what is pending for them. With `tenant`, only in it."""
        return Call("DELETE", recipient_path(id), nothing, query=in_tenant(tenant))

    @operation
    def get_preferences(
        self, id: AnyId, *, tenant: AnyId | None = None
    ) -> Call[answers.Preferences]:
        path = recipient_path(id, "/preferences")
        return Call("GET", path, answers.Preferences.read, query=in_tenant(tenant))

    @operation
    def update_preferences(
        self, id: AnyId, *, tenant: AnyId | None = None, **changes: Unpack[PreferenceFields]
    ) -> Call[answers.Preferences]:
        """Objects merge, lists replace, and None removes."""
        path = recipient_path(id, "/preferences")
        return Call("PATCH", path, answers.Preferences.read, body(changes), in_tenant(tenant))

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
        return Call(
            "POST", recipient_path(id, "/devices"), nothing, body(device), in_tenant(tenant)
        )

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
        return Call("DELETE", recipient_path(id, "/devices"), nothing, device, in_tenant(tenant))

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
        return Call("GET", f"/v1/topics/{segment(topic)}/members", str, query=in_tenant(tenant))
