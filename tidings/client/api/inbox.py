"""Inboxes, their tokens and announcements."""

from collections.abc import Iterable
from operator import itemgetter
from typing import Unpack

from tidings.client import answers
from tidings.client.arguments import (
    AnnouncementFields,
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
from tidings.model.emitting import AnyId, given, identified


class Inbox:
    @operation
    def create_token(self, id: AnyId, *, tenant: AnyId | None = None) -> Call[answers.Token]:
        """A short-lived token with which the recipient's own browser or app reads their inbox.

        It reaches the items without a tenant, and those of `tenant`. With `"*"` it reaches all.
        """
        reach = None if tenant is None else body({"tenant": tenant})
        return Call("POST", recipient_path(id, "/token"), answers.Token.read, reach)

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
        return Call("GET", recipient_path(id, "/inbox"), answers.InboxItem.read, query=asked)

    @operation
    def count_unread(self, id: AnyId, *, tenant: AnyId | None = None) -> Call[answers.Unread]:
        asked = query({"tenant": tenant, "limit": 1})
        return Call("GET", recipient_path(id, "/inbox"), answers.Unread.read, query=asked)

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
        return Call("POST", recipient_path(id, "/inbox/mark"), itemgetter("unread"), marks)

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
        return Call("GET", path, answers.Announcement.read, query=in_tenant(tenant))

    @listing
    def list_announcements(
        self, *, topic: str | None = None, tenant: AnyId | None = None
    ) -> Call[answers.Announcement]:
        asked = query({"topic": topic, "tenant": tenant})
        return Call("GET", "/v1/announcements", answers.Announcement.read, query=asked)

    @operation
    def delete_announcement(self, id: AnyId, *, tenant: AnyId | None = None) -> Call[None]:
        """Nobody else gets it, and its items are retracted."""
        return Call("DELETE", f"/v1/announcements/{segment(id)}", nothing, query=in_tenant(tenant))
