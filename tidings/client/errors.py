"""The server's refusals as exceptions."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from tidings.model.errors import (
    Conflict,
    FieldError,
    Invalid,
    NotFound,
    ServiceUnavailable,
    TidingsError,
    TooLarge,
)


class Unauthorized(TidingsError):
    """The key is missing, wrong or revoked, or lacks the scope."""


class RateLimited(ServiceUnavailable):
    """The key is over its rate. `retry_after` is the seconds to wait, if the server said."""

    retry_after: float | None = None


def retry_after(response: httpx.Response) -> float | None:
    text = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0.0, float(text))
    with suppress(ValueError, TypeError):
        return max(0.0, (parsedate_to_datetime(text) - datetime.now(UTC)).total_seconds())
    return None


def refusal(response: httpx.Response) -> TidingsError:
    status, problem = response.status_code, _problem(response)
    detail = problem.get("detail") or problem.get("title") or _strange(response)
    errors = [FieldError(e.get("field", ""), e["message"]) for e in problem.get("errors", ())]
    if status in (401, 403):
        return Unauthorized(f"{detail} (check TIDINGS_API_KEY)")
    if status == 413:
        return TooLarge(errors or [FieldError("body", detail)])
    if status == 429:
        limited = RateLimited(detail)
        limited.retry_after = retry_after(response)
        return limited
    if status >= 500 or status == 408:
        return ServiceUnavailable(detail)
    # Another server's 400 or 404 says nothing of what was sent.
    if not problem:
        return TidingsError(detail)
    if status in (400, 422):
        return Invalid(errors or [FieldError("", detail)])
    return {404: NotFound, 409: Conflict}.get(status, TidingsError)(detail)


def content(response: httpx.Response) -> Any:
    """The JSON of a good answer. Any other is raised."""
    if not response.is_success:
        raise refusal(response)
    try:
        return None if response.status_code == 204 else response.json()
    except ValueError:
        raise TidingsError(_strange(response)) from None


def check_upload(response: httpx.Response) -> None:
    # S3 answers 412 when an earlier try has got through.
    if response.is_success or response.status_code == 412:
        return
    if _problem(response):
        raise refusal(response)
    code = re.search(r"<Code>(\w+)</Code>", response.text)
    said = f"{response.status_code} {code[1] if code else response.reason_phrase}"
    kind = ServiceUnavailable if response.is_server_error else TidingsError
    raise kind(f"The file store at {place(response.url)} answered {said}")


def place(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def _problem(response: httpx.Response) -> dict[str, Any]:
    if response.headers.get("Content-Type", "").startswith("application/problem+json"):
        with suppress(ValueError, TypeError):
            return dict(response.json())
    return {}


def _strange(response: httpx.Response) -> str:
    said = f"{place(response.url)} answered {response.status_code} {response.reason_phrase}"
    if response.status_code >= 500 or response.status_code in (408, 413, 429):
        return said
    return f"{said}, but not as Tidings does; check TIDINGS_URL"
