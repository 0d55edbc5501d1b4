"""When to try a call again, and after how long."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx
from tenacity import RetryCallState, wait_exponential, wait_random

from tidings.client.errors import place, retry_after
from tidings.model.errors import ServiceUnavailable

# Asked to wait longer than this, a caller would rather hear of it than hang.
_LONGEST_WAIT = 60.0
_BACKOFF = wait_exponential(multiplier=0.25, max=8) + wait_random(0, 0.25)
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


_IN_DOUBT = "tidings_in_doubt"


def policy(retries: int, *, repeatable: bool) -> dict[str, Any]:
    """Arguments for tenacity, sync or async. The last try's answer or error is the call's."""

    def again(state: RetryCallState) -> bool:
        assert state.outcome
        if error := state.outcome.exception():
            return isinstance(error, httpx.TransportError if repeatable else _NEVER_SENT)
        status = state.outcome.result().status_code
        passing = status == 429 or (repeatable and status in (408, 500, 502, 503, 504))
        return passing and _asked(state) <= _LONGEST_WAIT

    return {
        "retry": again,
        "before_sleep": _note_doubt,
        "wait": lambda state: max(_asked(state), _BACKOFF(state)),
        "stop": lambda state: state.attempt_number > retries,
        "retry_error_callback": lambda state: state.outcome.result(),
    }


def _note_doubt(state: RetryCallState) -> None:
    assert state.outcome
    error = state.outcome.exception()
    if not (isinstance(error, _NEVER_SENT) if error else state.outcome.result().status_code == 429):
        state.args[0].extensions[_IN_DOUBT] = True


def already_deleted(request: httpx.Request, answer: httpx.Response) -> bool:
    """Whether a DELETE found nothing after an earlier try that may have taken effect."""
    doubted = _IN_DOUBT in request.extensions
    return doubted and request.method == "DELETE" and answer.status_code == 404


def _asked(state: RetryCallState) -> float:
    assert state.outcome
    return 0.0 if state.outcome.failed else retry_after(state.outcome.result()) or 0.0


@contextmanager
def reaching(url: httpx.URL, whom: str = "Tidings") -> Iterator[None]:
    try:
        yield
    except httpx.RequestError as error:
        cause = str(error) or type(error).__name__
        raise ServiceUnavailable(f"No answer from {whom} at {place(url)}: {cause}") from error
