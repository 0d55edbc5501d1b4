"""The API, as commands call it."""

import json
import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from tidings.model import addresses
from tidings.model.errors import Invalid, ServiceUnavailable, TidingsError

_DEV_ENV = Path(".tidings/env")


class ApiError(TidingsError):
    """The API refused. Each of `errors` has `field` and `message`."""

    def __init__(self, status: int, detail: str, errors: list[dict[str, Any]]) -> None:
        super().__init__(detail)
        self.status, self.errors = status, errors


def segment(id: str) -> str:
    """An id as part of a path. Dots are escaped too, or `..` would be resolved on the way."""
    return quote(id, safe="", errors="replace").replace(".", "%2E")


def dev_environment() -> dict[str, str]:
    """The variables of a `tidings dev` that runs in this folder, if there is one."""
    with suppress(OSError, ValueError):
        pairs = (word.partition("=") for word in shlex.split(_DEV_ENV.read_text()))
        return {name: value for name, _, value in pairs}
    return {}


def credentials() -> tuple[str, str]:
    url, key = (os.environ.get(f"TIDINGS_{name}", "").strip() for name in ("URL", "API_KEY"))
    dev = {} if url and key else dev_environment()
    # The development key goes to the development server only, and no other key goes there.
    if not key and url.rstrip("/") in ("", dev.get("TIDINGS_URL")):
        url, key = dev.get("TIDINGS_URL", ""), dev.get("TIDINGS_API_KEY", "")
    url = url or dev.get("TIDINGS_URL", "")
    if not url:
        raise Invalid.at("TIDINGS_URL", "set it to the API's URL, or run `tidings dev` here")
    if not (key and key.isascii() and key.isprintable()):
        raise Invalid.at("TIDINGS_API_KEY", "set it to a key from `tidings keys create`")
    try:
        return addresses.parse_url(url), key
    except ValueError:
        raise Invalid.at("TIDINGS_URL", "write a full URL, such as http://localhost:8000") from None


class Api:
    """Use it in a `with`. Any failure is a `TidingsError`."""

    def __init__(self, timeout: float = 60) -> None:
        import httpx

        url, key = credentials()
        self.url = addresses.shown(url)
        try:
            local = httpx.URL(url).host in ("localhost", "127.0.0.1", "::1")
        except httpx.InvalidURL as error:
            raise Invalid.at("TIDINGS_URL", str(error)) from None
        self._client = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {key}", "Content-Type": "application/json"},
            timeout=httpx.Timeout(timeout, connect=5),
            # A proxy from the environment could not reach loopback.
            trust_env=not local,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def call(self, method: str, path: str, body: object = None, /, **query: Any) -> Any:
        """The answer's JSON. Query parameters that are None are left out."""
        import httpx

        content = None if body is None else json.dumps(body)
        params = {name: value for name, value in query.items() if value is not None}
        try:
            answer = self._client.request(method, path, content=content, params=params)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            cause = str(error) or type(error).__name__
            raise ServiceUnavailable(f"No answer from Tidings at {self.url}: {cause}") from None
        with suppress(ValueError, KeyError, TypeError):
            document = answer.json() if answer.status_code != 204 else None
            if answer.is_success:
                return document
            assert document is not None
            raise ApiError(answer.status_code, document["detail"], document["errors"])
        detail = f"{self.url} answered {answer.status_code}, and not as Tidings does."
        raise ApiError(answer.status_code, f"{detail} Check TIDINGS_URL.", [])

    def items(self, path: str, /, **query: Any) -> Iterator[Any]:
        """Every item of a list, page by page."""
        cursor = None
        while True:
            page = self.call("GET", path, cursor=cursor, **query)
            yield from page["items"]
            if not (cursor := page["next"]):
                return
