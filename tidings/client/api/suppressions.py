"""Suppressions and the consent record."""

from collections.abc import Iterable
from datetime import datetime

from tidings.client import answers
from tidings.client.arguments import (
    Document,
)
from tidings.client.calls import Call, body, listing, nothing, operation, query
from tidings.model.emitting import AnyId, given


class Suppressions:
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
        return Call("POST", "/v1/suppressions/batch", answers.results, body(wanted))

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
