"""Several stand-ins at once, found by provider type."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AsyncExitStack
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Self

from tidings.testing.base import StandIn
from tidings.testing.standin import HttpStandIn


def stand_in_for(provider_type: str) -> type[StandIn]:
    """The stand-in class of a built-in provider type."""
    module = f"tidings.testing.{provider_type}"
    if provider_type.isidentifier() and find_spec(module):
        found: type[StandIn] | None = getattr(import_module(module), "STAND_IN", None)
        if found:
            return found
    raise LookupError(f"there is no stand-in for the provider type {provider_type!r}")


class StandIns(Mapping[str, StandIn]):
    """Runs a stand-in for each provider inside `async with`, and holds them by name.

    `providers` is a list of types, each named after itself, or a mapping of name to type. Given
    the `public_url` of Tidings, those that send receipts report every message as delivered.
    """

    def __init__(
        self, providers: Iterable[str] | Mapping[str, str], *, public_url: str | None = None
    ) -> None:
        types = providers if isinstance(providers, Mapping) else {each: each for each in providers}
        self._members = {name: stand_in_for(each)() for name, each in types.items()}
        self._stack = AsyncExitStack()
        for name, member in self._members.items():
            if public_url and isinstance(member, HttpStandIn):
                member.receipt_url = f"{public_url.rstrip('/')}/v1/webhooks/{name}"

    def config(self) -> dict[str, dict[str, Any]]:
        """The `providers` section of a config that sends to these stand-ins."""
        return {name: member.config() for name, member in self._members.items()}

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            for member in self._members.values():
                await stack.enter_async_context(member)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._stack.aclose()

    def __getitem__(self, name: str) -> StandIn:
        return self._members[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)
