"""A request to a provider. httpx's own would cost a fifth of the whole call to build and read."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, cast
from urllib.parse import urlencode

import httpx

from tidings.providers.transport.body import Stream, json_body
from tidings.providers.transport.guard import parse_url

_HEADERS = {"user-agent": "Tidings", "accept-encoding": "identity"}
JSON_HEADERS = _HEADERS | {"content-type": "application/json"}
_FORM_HEADERS = _HEADERS | {"content-type": "application/x-www-form-urlencoded"}


class Request(NamedTuple):
    method: str
    # One that `parse_url` takes.
    url: str
    # By lower-case name. The pool adds Host and Content-Length.
    headers: Mapping[str, str]
    body: bytes | Stream = b""

    @property
    def host(self) -> str:
        return parse_url(self.url).host


def build_request(
    method: str,
    url: str,
    headers: Mapping[str, str],
    *,
    params: Mapping[str, str | int] | None = None,
    json: object = None,
    data: Mapping[str, str | int] | None = None,
    files: Any = None,
    content: bytes | Stream = b"",
) -> Request:
    """The body is `json`, the form `data`, multipart `files` as httpx takes them, or `content`."""
    usual = _HEADERS
    if params:
        url = str(parse_url(url).copy_with(params=params))
    if json is not None:
        usual, content = JSON_HEADERS, json_body(json)
    elif data:
        usual, content = _FORM_HEADERS, urlencode(data).encode()
    elif files:
        content = multipart = _Multipart(files)
        usual = _HEADERS | {"content-type": multipart.type}
    return Request(method, url, {**usual, **headers}, content)


class _Multipart:
    def __init__(self, files: Any) -> None:
        self._encoded = httpx.Request("POST", "", files=files)
        self.type = self._encoded.headers["content-type"]

    def __len__(self) -> int:
        return int(self._encoded.headers["content-length"])

    def __iter__(self) -> Iterator[bytes]:
        return iter(cast(Iterable[bytes], self._encoded.stream))


def for_httpx(request: Request) -> httpx.Request:
    body = request.body if isinstance(request.body, bytes) else b"".join(request.body)
    url = parse_url(request.url)
    return httpx.Request(request.method, url, headers=request.headers, content=body)
