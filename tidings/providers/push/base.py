"""What the push adapters share: the data that an app gets, and fitting a payload."""

import re
from collections.abc import Callable
from hashlib import sha256
from typing import Any

from pydantic_core import to_json

from tidings.model.delivery import Priority
from tidings.model.keys import Tenant, fold
from tidings.model.outcomes import Refused
from tidings.providers.base import Exclusive, Message
from tidings.providers.cutting import cut
from tidings.providers.transport.http import HttpSpec

Payload = dict[str, Any]

_FOUR_WEEKS = 28 * 86_400
_LONG_TITLE = 256


def app_data(message: Message) -> Payload:
    return {**message.content.data, "delivery_id": message.id, **given(url=message.content.url)}


def given(**fields: object) -> Payload:
    return {name: value for name, value in fields.items() if value is not None}


class PushSpec(HttpSpec, Exclusive):
    # Whether registering a token takes it from any other recipient.
    exclusive: bool | None = None


def sound(message: Message) -> dict[str, str]:
    """An iPhone stays silent unless the push names a sound."""
    if (name := message.content.sound) is None and message.priority is not Priority.BULK:
        name = "default"
    return {"sound": name} if name else {}


def aps_options(message: Message) -> Payload:
    """Apple shows a picture only if the app's extension may change the push, to fetch it."""
    mutable = {"mutable-content": 1} if message.content.image else {}
    return sound(message) | given(badge=message.content.badge) | mutable


def replaces(message: Message) -> str | None:
    """The template's `replace`, apart for each tenant, within what `apns-collapse-id` takes."""
    if not (value := message.content.replace):
        return None
    value = fold(value, Tenant(message.tenant or ""))
    return value if re.fullmatch(r"[!-~]{1,64}", value) else digest(value)


def digest(text: str) -> str:
    """Short enough for any service's header."""
    return sha256(text.encode(errors="replace")).hexdigest()[:32]


def time_to_live(message: Message) -> int:
    """The seconds for which the service may hold it for a device that is offline."""
    if message.expires_at is None:
        return _FOUR_WEEKS
    return min(max(int((message.expires_at - message.now).total_seconds()), 0), _FOUR_WEEKS)


def fit(message: Message, limit: int, build: Callable[[str, str], Payload]) -> Payload | Refused:
    """`build(title, body)` within `limit` bytes of JSON. The text is cut, and nothing else."""

    def fits(title: str, body: str) -> bool:
        return len(to_json(build(title, body))) <= limit

    title, body = message.content.title, message.content.body
    try:
        if not fits(title, body):
            title = cut(title, lambda text: len(text) <= _LONG_TITLE and fits(text, "…"))
            body = cut(body, lambda text: fits(title, text))
            if not (title or body):
                large = "the url and data leave" if message.content.data else "the url leaves"
                return Refused(f"{large} no room for text in a push of {limit} bytes")
    except ValueError:
        return Refused("the message holds text that cannot be encoded")
    return build(title, body)
