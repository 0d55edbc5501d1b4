"""A provider's `per_tenant` key: which lists are safe to offer to tenants."""

from collections.abc import Iterator
from typing import Any

from tidings.config.errors import Problem
from tidings.config.nodes import Spot
from tidings.config.secrets import secret_keys
from tidings.config.variables import holds_variable
from tidings.model.fields import suggest
from tidings.providers.base import Provider


def listed_keys(entry: Spot) -> tuple[str, ...]:
    return tuple(each.text for each in entry.get("per_tenant").each() if each.text)


def listing_problems(adapter: type[Provider[Any]], entry: Spot) -> Iterator[Problem]:
    listing, keys = entry.get("per_tenant"), listed_keys(entry)
    if not keys or holds_variable(listing):
        return
    if not adapter.tenant_keys:
        yield listing.problem("this type of provider takes no keys from tenants; remove this")
        return
    written = entry.node.plain(nulls=False)
    seen = set()
    for spot in listing.each():
        if not (key := spot.text):
            continue
        if key not in adapter.tenant_keys:
            hint = suggest(key, adapter.tenant_keys) or f"; use {', '.join(adapter.tenant_keys)}"
            yield spot.problem(f"tenants cannot supply {key!r}{hint}")
        elif key in seen:
            yield spot.problem(f"{key!r} is listed twice; remove one")
        elif key in written:
            yield entry.get(key).problem("tenants supply this; remove it here, or from per_tenant")
        seen.add(key)
    if steering := next((key for key in keys if key in adapter.steering_keys), None):
        # The password of a bounce mailbox goes only to the host beside it.
        shared = secret_keys(adapter.spec_type).intersection(written) - {*keys, "bounces"}
        for key in sorted(shared):
            yield entry.get(key).problem(
                f"a tenant's {steering} would decide where this shared secret is used; "
                f"list {key} in per_tenant instead, or take {steering} out of it"
            )
    yield from map(listing.problem, adapter.per_tenant_faults(keys, written))
