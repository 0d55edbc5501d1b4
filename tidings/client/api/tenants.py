"""Tenants and their credentials."""

from typing import Unpack

from tidings.client import answers
from tidings.client.arguments import (
    Document,
    TenantFields,
)
from tidings.client.calls import Call, body, listing, nothing, operation, query, segment
from tidings.model.emitting import AnyId, given


def _tenant(id: AnyId, part: str = "") -> str:
    return f"/v1/tenants/{segment(id)}{part}"


def _credential(tenant: AnyId, provider: str, part: str = "") -> str:
    return _tenant(tenant, f"/providers/{segment(provider)}{part}")


class Tenants:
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
