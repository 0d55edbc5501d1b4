"""The two ways to make a call: waiting for it, or awaiting it."""

from collections.abc import AsyncIterator, Iterator
from functools import cached_property
from typing import Any, Self, TypeVar

import httpx
from tenacity import AsyncRetrying, Retrying

from tidings.client.api import Api
from tidings.client.calls import Call
from tidings.client.errors import check_upload, content
from tidings.client.retrying import already_deleted, policy, reaching
from tidings.model.addresses import api_root
from tidings.model.environment import setting
from tidings.model.errors import Invalid

T = TypeVar("T")


class _Configured(Api):
    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 30.0,
        retries: int = 4,
    ) -> None:
        """`url` and `api_key` default to TIDINGS_URL and TIDINGS_API_KEY."""
        self._url = _base_url(url or setting("TIDINGS_URL") or "http://localhost:8000")
        key = (api_key or setting("TIDINGS_API_KEY")).strip()
        if not (key.isascii() and key.isprintable()):
            raise Invalid.at("TIDINGS_API_KEY", "this is not a key; copy it again")
        self._headers = {"Content-Type": "application/json", "User-Agent": "tidings-python"}
        if key:
            self._headers["Authorization"] = f"Bearer {key}"
        self._retries = retries
        # A proxy from the environment could not reach loopback.
        local = self._url.host in ("localhost", "127.0.0.1", "::1")
        direct = {f"all://{self._url.netloc.decode()}": None} if local else None
        self._options: dict[str, Any] = {"timeout": timeout, "mounts": direct}

    def _request(self, call: Call[Any]) -> httpx.Request:
        return httpx.Request(
            call.method,
            str(self._url).rstrip("/") + call.path,
            params=call.query or None,
            headers=self._headers,
            content=call.body,
            extensions=self._extensions(),
        )

    def _upload(self, answer: httpx.Response, bytes_: bytes) -> httpx.Request:
        """It may go to another host, so it carries no key."""
        to = content(answer)["upload"]
        return httpx.Request(
            to["method"],
            to["url"],
            headers=to["headers"],
            content=bytes_,
            extensions=self._extensions(),
        )

    def _extensions(self) -> dict[str, Any]:
        return {"timeout": httpx.Timeout(self._options["timeout"]).as_dict()}


class Client(_Configured):
    """Safe to share between threads. Make one and keep it."""

    @cached_property
    def _http(self) -> httpx.Client:
        return httpx.Client(**self._options)

    def _send(self, request: httpx.Request) -> httpx.Response:
        return self._http.send(request)

    def _call(self, call: Call[T]) -> T:
        trying = Retrying(**policy(self._retries, repeatable=call.repeatable))
        with reaching(self._url):
            answer = trying(self._send, request := self._request(call))
        if call.upload is not None:
            with reaching((upload := self._upload(answer, call.upload)).url, "the file store"):
                check_upload(trying(self._send, upload))
        return call.read(None if already_deleted(request, answer) else content(answer))

    def _items(self, call: Call[T]) -> Iterator[T]:
        cursor = None
        while True:
            items, cursor = self._call(call.page(cursor))
            yield from items
            if cursor is None:
                return

    def close(self) -> None:
        if http := self.__dict__.pop("_http", None):
            http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Configured):
    """`Client`'s methods, to `await` or to `async for` over."""

    @cached_property
    def _http(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(**self._options)

    async def _send(self, request: httpx.Request) -> httpx.Response:
        return await self._http.send(request)

    async def _call(self, call: Call[T]) -> T:
        trying = AsyncRetrying(**policy(self._retries, repeatable=call.repeatable))
        with reaching(self._url):
            request = self._request(call)
            answer: httpx.Response = await trying(self._send, request)
        if call.upload is not None:
            with reaching((upload := self._upload(answer, call.upload)).url, "the file store"):
                check_upload(await trying(self._send, upload))
        return call.read(None if already_deleted(request, answer) else content(answer))

    async def _items(self, call: Call[T]) -> AsyncIterator[T]:
        cursor = None
        while True:
            items, cursor = await self._call(call.page(cursor))
            for item in items:
                yield item
            if cursor is None:
                return

    async def close(self) -> None:
        if http := self.__dict__.pop("_http", None):
            await http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _base_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.query or url.userinfo:
        raise Invalid.at("TIDINGS_URL", "write the server's URL, such as http://localhost:8000")
    return httpx.URL(api_root(str(url.copy_with(fragment=None))))
