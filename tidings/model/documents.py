"""JSON as users send it: read strictly, so that whatever is accepted can be stored and sent."""

from collections.abc import Iterator, Mapping
from math import isfinite
from typing import Any, TypeVar

from pydantic_core import from_json, to_json

from tidings.model.errors import FieldError, Invalid, TooLarge, path_of

T = TypeVar("T")

MAX_DEPTH = 64
# More than an event of the largest size can hold.
MAX_PUNCTUATION = 2 * 2**20
# For a document that grows by merging, such as a profile.
MAX_MERGED_BYTES = 2**20


def punctuation(body: bytes) -> int:
    """What parsing would cost. An attachment's base64 has none."""
    return len(body) - len(body.translate(None, b'{}[],:"'))


def too_dense(body: bytes) -> bool:
    return len(body) > MAX_PUNCTUATION and punctuation(body) > MAX_PUNCTUATION


def check_density(body: bytes) -> None:
    """Before parsing: a few megabytes of `{}` become hundreds in memory."""
    if too_dense(body):
        raise TooLarge([FieldError("body", "apart from attachments, this is at most 1 MiB")])


def parse(body: bytes | str) -> Any:
    """Read JSON text. Follow with `check` on each item that will be stored."""
    try:
        text = body.removeprefix(b"\xef\xbb\xbf") if isinstance(body, bytes) else body
        return from_json(text, allow_inf_nan=False)
    except ValueError as error:
        cause = str(error)
        if "recursion" in cause:
            raise Invalid.at("body", f"JSON may nest {MAX_DEPTH} levels at most") from None
        if "hex escape" in cause or "surrogate" in cause:
            cause += " (half of a surrogate pair, such as a cut emoji?)"
        raise Invalid.at("body", f"this is not valid UTF-8 JSON: {cause}") from None


def check(value: object, path: tuple[str | int, ...] = ()) -> None:
    """Refuse what parses but PostgreSQL or a provider cannot take, naming where it is."""
    if isinstance(value, dict):
        if "\x00" in "".join(value):
            raise Invalid.at(path_of(path) or "body", "remove the NUL character from this key")
        children: Any = value.items()
    elif isinstance(value, list):
        children = enumerate(value)
    else:
        return
    if len(path) >= MAX_DEPTH:
        raise Invalid.at(path_of(path[:3]), f"JSON may nest {MAX_DEPTH} levels at most")
    for key, child in children:
        kind = type(child)
        if kind is str:
            if "\x00" in child:
                raise Invalid.at(path_of((*path, key)), "remove the NUL character (\\u0000)")
        elif kind is float:
            if not isfinite(child):
                raise Invalid.at(path_of((*path, key)), "this number is too large; send it as text")
        elif (kind is dict or kind is list) and (child or len(path) + 1 >= MAX_DEPTH):
            check(child, (*path, key))


def dump(value: object) -> str:
    return to_json(value).decode()


def leaves(value: object, kind: type[T]) -> Iterator[T]:
    """The values of that kind, at any depth."""
    if isinstance(value, kind):
        yield value
    elif isinstance(value, Mapping | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(each, kind)


def merge(stored: Any, patch: Any) -> Any:
    """Objects merge, lists replace, and null removes (RFC 7396)."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(stored) if isinstance(stored, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge(merged.get(key), value)
    return merged


def bounded(before: object, after: dict[str, Any], field: str) -> dict[str, Any]:
    """`after`, unless it has grown past the limit. One that is past it already may still shrink."""
    if (size := len(to_json(after))) > MAX_MERGED_BYTES and size > len(to_json(before)):
        advice = "with what is stored this would pass 1 MiB; set to null what you no longer need"
        raise TooLarge([FieldError(field, advice)])
    return after


def storable(text: str, limit: int = 500) -> str:
    """Text from outside, cut short and made safe to store."""
    clean = text[:limit].encode(errors="replace").decode().replace("\x00", "")
    return clean + "…" if len(text) > limit else clean
