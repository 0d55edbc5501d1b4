"""The API, as commands call it."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, Self
from urllib.parse import quote

from tidings.cli.environment import credentials
from tidings.model import addresses
from tidings.model.errors import Invalid, ServiceUnavailable, TidingsError


class ApiError(TidingsError):
    """The API refused. Each of `errors` has `field` and `message`."""

    def __init__(self, status: int, detail: str, errors: list[dict[str, Any]]) -> None:
        super().__init__(detail)
        self.status, self.errors = status, errors

    def __reduce__(self) -> tuple[object, ...]:
        # It may come from a plan's second process.
        return type(self), (self.status, str(self), self.errors)


def segment(id: str) -> str:
    """An id as part of a path. Dots are escaped too, or `..` would be resolved on the way."""
    return quote(id, safe="", errors="replace").replace(".", "%2E")


def encoded(body: object) -> bytes:
    """Without spaces or escapes, which would count against the API's size limits."""
    text = json.dumps(body, separators=(",", ":"), ensure_ascii=False)
    # Half a surrogate pair goes as its JSON escape, which the server refuses clearly.
    return text.encode(errors="backslashreplace")


class Api:
    """Use it in a `with`. Any failure is a `TidingsError`."""

    def __init__(self, timeout: float = 60) -> None:
        import ssl

        import httpx

        url, key = credentials()
        self.url = addresses.shown(url)
        try:
            parts = httpx.URL(url)
            local = parts.host in ("localhost", "127.0.0.1", "::1")
        except httpx.InvalidURL as error:
            raise Invalid.at("TIDINGS_URL", str(error)) from None
        self._client = httpx.Client(
            base_url=addresses.api_root(url),
            headers={"Authorization": f"Bearer {key}", "Content-Type": "application/json"},
            timeout=httpx.Timeout(timeout, connect=5),
            # A proxy from the environment could not reach loopback.
            trust_env=not local,
            # The authorities take a while to load, and plain HTTP has no use for them.
            verify=parts.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def call(self, method: str, path: str, body: object = None, /, **query: Any) -> Any:
        """The answer's JSON. Query parameters that are None are left out."""
        import httpx

        content = None if body is None else encoded(body)
        params = {name: value for name, value in query.items() if value is not None}
        try:
            answer = self._client.request(method, path, content=content, params=params)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            cause = str(error) or type(error).__name__
            raise ServiceUnavailable(f"No answer from Tidings at {self.url}: {cause}") from None
        if answer.status_code == 204:
            return None
        with suppress(ValueError, KeyError, TypeError):
            document = answer.json()
            if answer.is_success:
                return document
            # Where an id fits several events, the choice is made with an option.
            said = re.sub(r"(?<=; name one with )`(tenant|source)`", r"--\1", document["detail"])
            raise ApiError(answer.status_code, said, document["errors"])
        detail = f"{self.url} answered {answer.status_code}, and not as Tidings does."
        raise ApiError(answer.status_code, f"{detail} Check TIDINGS_URL.", [])

    def pages(self, path: str, /, **query: Any) -> Iterator[Any]:
        yield (page := self.call("GET", path, **query))
        while page["next"]:
            yield (page := self.call("GET", path, cursor=page["next"], **query))

    def items(self, path: str, /, **query: Any) -> Iterator[Any]:
        return (item for page in self.pages(path, **query) for item in page["items"])

    def first(self, count: int, path: str, /, **query: Any) -> list[Any]:
        return list(islice(self.items(path, limit=min(count, 1000), **query), count))


@contextmanager
def unless_missing() -> Iterator[None]:
    """Around a call to a route that an older server lacks."""
    try:
        yield
    except ApiError as error:
        if error.status != 404:
            raise
