"""The example shop's demo: emit its events, and show what becomes of them."""

import asyncio
import json
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx

from tidings.dev.api import call
from tidings.model.errors import TidingsError

EXAMPLE = Path(__file__).with_name("example")

_PAUSE = 0.5


def _demo() -> dict[str, list[dict[str, Any]]]:
    demo: dict[str, list[dict[str, Any]]] = json.loads((EXAMPLE / "demo.json").read_bytes())
    return demo


async def play(api: httpx.AsyncClient) -> None:
    """Emit the demo's events, then show deliveries until cancelled."""
    print("Emitting the example shop's events:")
    await _emit(api)
    print("\nDeliveries:", flush=True)
    await _Feed(api).follow()


async def _emit(api: httpx.AsyncClient) -> None:
    demo = _demo()
    await call(api, "POST", "/v1/recipients/batch", {"recipients": demo["recipients"]})
    answer = await call(api, "POST", "/v1/events/batch", {"events": demo["events"]})
    for event, result in zip(demo["events"], answer["results"], strict=True):
        status = (
            "accepted by an earlier run" if result["status"] == "duplicate" else result["status"]
        )
        print(f"  {event['type']}: {status}", *result.get("errors") or ())


def curl_line(variables: Mapping[str, str], *, example: bool) -> str:
    event: dict[str, Any] = {"type": "your.event", "to": {"email": "ada@example.com"}, "data": {}}
    if example:
        # Without its id, so that each paste is a new event.
        event = {key: value for key, value in _demo()["events"][0].items() if key != "id"}
    return shlex.join(
        [
            *("curl", f"{variables['TIDINGS_URL']}/v1/events"),
            *("-H", f"Authorization: Bearer {variables['TIDINGS_API_KEY']}"),
            *("-H", "Content-Type: application/json"),
            *("-d", json.dumps(event)),
        ]
    )


class _Feed:
    """Prints a line whenever one of the latest deliveries comes to rest."""

    def __init__(self, api: httpx.AsyncClient) -> None:
        self._api = api
        self._shown: set[tuple[str, str]] = set()

    async def _news(self) -> list[str]:
        page = await call(self._api, "GET", "/v1/deliveries")
        lines = [(each["id"], _line(each)) for each in reversed(page["items"]) if _at_rest(each)]
        fresh = [line for id, line in lines if (id, line) not in self._shown]
        self._shown = set(lines)
        return fresh

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(_PAUSE)
            # The server reports its own outages.
            with suppress(TidingsError):
                for line in await self._news():
                    print(line, flush=True)


def _at_rest(delivery: Mapping[str, Any]) -> bool:
    waiting = delivery["status"] in ("scheduled", "queued", "sending")
    return bool(delivery["reason"]) or not waiting


def _line(delivery: Mapping[str, Any]) -> str:
    why = f" ({delivery['reason']})" if delivery["reason"] else ""
    to = delivery["recipient"] or delivery["address"]
    line = f"  {delivery['status']:<10} {delivery['channel']:<8} {delivery['rule']} to {to}{why}"
    # A recipient's id must not steer the terminal.
    return "".join(each if each.isprintable() else "?" for each in f"{line}  {delivery['id']}")
