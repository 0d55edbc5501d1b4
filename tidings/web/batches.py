"""A batch's items, read so that one bad item spoils no other and no size is checked too late."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from starlette.requests import Request
from starlette.responses import Response

from tidings.model import documents
from tidings.model.errors import FieldError, Invalid, TooLarge
from tidings.model.event import MAX_BATCH_BYTES, MAX_BATCH_ITEMS
from tidings.model.fields import suggest
from tidings.web.asgi import headers_of
from tidings.web.bodies import read_body
from tidings.web.problems import errors_of
from tidings.web.turns import Turns

T = TypeVar("T")

_LONGEST_INTEGER = 4300
_STEP = 2**16
_SPACE, _AFTER_ITEM = re.compile(r"\s*"), re.compile(r"\s*(,|\]\s*\}\s*\Z)")
# Python's parser takes half an emoji or NaN, and says where a value ends.
_end_of = json.JSONDecoder(parse_int=len).raw_decode


async def read_batch(
    request: Request, name: str, read: Callable[[Any], T]
) -> tuple[list[Any], dict[int, T], dict[int, Invalid]]:
    """The items as given. Then, by index, what `read` made of each or why it was refused."""
    body = await read_body(request.receive, headers_of(request.scope), MAX_BATCH_BYTES)
    good, refused = {}, {}
    async with Turns(body) as turns:
        items = batch_items(body, name)
        for index, item in enumerate(items):
            await turns.give_way()
            try:
                if isinstance(item, Invalid):
                    raise item
                documents.check(item)
                good[index] = read(item)
            except Invalid as error:
                refused[index] = error
    return items, good, refused


def batch_answer(ids: Sequence[str | None], refused: Mapping[int, Invalid]) -> Response:
    results = [
        {"id": id, "status": "invalid", "errors": errors_of(refused[index])}
        if index in refused
        else {"id": id, "status": "accepted"}
        for index, id in enumerate(ids)
    ]
    answer = documents.dump({"results": results})
    return Response(answer, 207 if refused else 200, media_type="application/json")


def batch_items(body: bytes, name: str) -> list[Any]:
    """The items of `{name: […]}`. One that is not storable JSON is an `Invalid` in its place."""
    if documents.too_dense(body):
        return [_strict(item) for item in _split(body, name)]
    try:
        return _listed(documents.parse(body), name)
    except TooLarge:
        raise
    except Invalid as error:
        try:
            lenient = json.loads(body, parse_int=_integer)
            return [_strict(json.dumps(item)) for item in _listed(lenient, name)]
        except (ValueError, RecursionError):
            raise error from None


def _split(body: bytes, name: str) -> list[bytes]:
    """Find the items without ever parsing more at once than one of them may hold."""
    if not (opening := re.match(rb'(?:\xef\xbb\xbf)?\s*\{\s*"%b"\s*:\s*\[' % name.encode(), body)):
        raise _not_a_batch(name)
    items: list[bytes] = []
    start = opening.end()
    while True:
        end, marks = start, 0
        while end < len(body) and marks <= documents.MAX_PUNCTUATION:
            marks, end = marks + documents.punctuation(body[end : end + _STEP]), end + _STEP
        # Latin-1 keeps each byte in its place.
        window, place = body[start:end].decode("latin-1"), 0
        while after := _after_item(window, place):
            items.append(body[start + place : start + after.start()])
            _check_count(items, name)
            if after[1] != ",":
                if body[end:].strip():
                    raise _not_a_batch(name)
                return items
            place = after.end()
        if not place:
            field = f"{name}[{len(items)}]"
            if end < len(body):
                raise TooLarge([FieldError(field, "this is over 1 MiB, or is not valid JSON")])
            raise Invalid.at(field, "this is not valid JSON, or the batch does not end after it")
        start += place


def _after_item(window: str, place: int) -> re.Match[str] | None:
    space = _SPACE.match(window, place)
    try:
        return space and _AFTER_ITEM.match(window, _end_of(window, space.end())[1])
    except (ValueError, RecursionError):
        return None


def _listed(document: object, name: str) -> list[Any]:
    if not isinstance(document, dict):
        raise _not_a_batch(name)
    for key in document.keys() - {name}:
        raise Invalid.at(key, "unknown field" + suggest(key, [name]))
    if not isinstance(items := document.get(name), list):
        raise Invalid.at(name, "send a list")
    _check_count(items, name)
    return items


def _not_a_batch(name: str) -> Invalid:
    return Invalid.at("body", f'send an object, as {{"{name}": […]}}')


def _check_count(items: list[Any], name: str) -> None:
    if len(items) > MAX_BATCH_ITEMS:
        raise TooLarge([FieldError(name, f"a batch holds at most {MAX_BATCH_ITEMS:,}; split it")])


def _integer(digits: str) -> float:
    return int(digits) if len(digits) <= _LONGEST_INTEGER else math.inf


def _strict(text: bytes | str) -> Any:
    try:
        return documents.parse(text)
    except Invalid as error:
        return error


def id_of(item: object, field: str = "id") -> str | None:
    """The id that a refused item gave, for its result."""
    id = item.get(field) if isinstance(item, dict) else None
    return documents.storable(str(id), 255) if type(id) in (str, int) else None
