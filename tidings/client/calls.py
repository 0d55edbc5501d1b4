"""A request and how to read its answer, and the descriptors that make methods of them.

An operation is written once, as a function that returns a `Call`. Looked up on a `Client` it is a
plain method; on an `AsyncClient`, a coroutine. Type checkers see both.
"""

import json
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import wraps
from types import MethodType
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar, overload
from urllib.parse import quote

from tidings.model.emitting import AnyId, given, plain
from tidings.model.errors import Invalid

if TYPE_CHECKING:
    from tidings.client.clients import AsyncClient, Client

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Call(Generic[T]):
    method: str
    path: str
    read: Callable[[Any], T]
    # Already JSON, so that every try sends the same bytes.
    body: bytes | None = field(default=None, repr=False)
    query: Mapping[str, Any] = field(default_factory=dict)
    # Whether doing it twice is harmless.
    repeatable: bool = True
    # Bytes to send next, as the answer's `upload` says.
    upload: bytes | None = field(default=None, repr=False)

    def page(self, cursor: str | None) -> "Call[tuple[list[T], str | None]]":
        def read(answer: Any) -> tuple[list[T], str | None]:
            return [self.read(item) for item in answer["items"]], answer["next"]

        paged: Any = replace(self, query=given({**self.query, "cursor": cursor}))
        return replace(paged, read=read)  # type: ignore[no-any-return]


def body(value: object) -> bytes:
    text = json.dumps(plain(value), separators=(",", ":"), ensure_ascii=False)
    # Half a surrogate pair goes as its JSON escape, which the server refuses clearly.
    return text.encode(errors="backslashreplace")


def query(values: Mapping[str, Any]) -> dict[str, Any]:
    return dict(plain(given(values)))


def segment(id: AnyId) -> str:
    """An id as one part of a path."""
    if id is None or id == "":
        raise Invalid.at("id", "this cannot be empty")
    text = quote(str(id), safe="", errors="replace")
    return text.replace(".", "%2E") if text in (".", "..") else text


def recipient_path(id: AnyId, part: str = "") -> str:
    return f"/v1/recipients/{segment(id)}{part}"


def in_tenant(tenant: AnyId | None) -> dict[str, Any]:
    return query({"tenant": tenant})


def nothing(_: object) -> None:
    return None


class _Method(Generic[P, T]):
    def __init__(self, describe: Callable[Concatenate[Any, P], Call[T]]) -> None:
        self._describe = describe

    def _bound(self, client: Any, runner: str) -> Any:
        @wraps(self._describe)
        def method(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return getattr(client, runner)(self._describe(client, *args, **kwargs))

        return method if client is None else MethodType(method, client)


class operation(_Method[P, T]):
    @overload
    def __get__(self, client: "Client", owner: Any) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: "AsyncClient", owner: Any) -> Callable[P, Coroutine[Any, Any, T]]: ...
    @overload
    def __get__(self, client: None, owner: Any) -> Callable[..., Any]: ...
    def __get__(self, client: Any, owner: Any) -> Any:
        return self._bound(client, "_call")


class listing(_Method[P, T]):
    """Its `Call` reads one item. Pages are fetched as the caller reaches them."""

    @overload
    def __get__(self, client: "Client", owner: Any) -> Callable[P, Iterator[T]]: ...
    @overload
    def __get__(self, client: "AsyncClient", owner: Any) -> Callable[P, AsyncIterator[T]]: ...
    @overload
    def __get__(self, client: None, owner: Any) -> Callable[..., Any]: ...
    def __get__(self, client: Any, owner: Any) -> Any:
        return self._bound(client, "_items")
