"""Calls from `tidings dev` to the API that it serves."""

import asyncio
from contextlib import suppress
from typing import Any

import httpx

from tidings.model.errors import ServiceUnavailable, TidingsError

_LONGEST_START = 60


def connect(url: str, key: str) -> httpx.AsyncClient:
    # A proxy from the environment could not reach loopback.
    return httpx.AsyncClient(
        base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=30, trust_env=False
    )


async def call(api: httpx.AsyncClient, method: str, path: str, body: object = None) -> Any:
    try:
        answer = await api.request(method, path, json=body)
    except httpx.TransportError as error:
        raise ServiceUnavailable(f"{method} {path} got no answer: {error!r}") from error
    if answer.is_error:
        kind = ServiceUnavailable if answer.is_server_error else TidingsError
        raise kind(f"{method} {path} answered {answer.status_code}: {answer.text}")
    return answer.json()


async def await_health(api: httpx.AsyncClient, path: str) -> None:
    deadline = asyncio.get_running_loop().time() + _LONGEST_START
    while asyncio.get_running_loop().time() < deadline:
        with suppress(httpx.TransportError):
            if (await api.get(path)).is_success:
                return
        await asyncio.sleep(0.05)
    raise ServiceUnavailable(f"{path} was still failing after {_LONGEST_START} s.")
