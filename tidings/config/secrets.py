"""Secrets that were written into a config instead of being left to the environment."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import cache

from pydantic import BaseModel, SecretStr

from tidings.config.errors import ConfigInvalid
from tidings.config.folder import is_config, tidy
from tidings.config.nodes import Node, Spot
from tidings.config.parsing import parse
from tidings.config.reading import parts_of
from tidings.config.spec import CallbackSpec
from tidings.config.variables import VARIABLE
from tidings.providers.registry import provider_class

MASK = "********"

# A password, or a token that stands alone before the host.
_PASSWORD = re.compile(r"(://(?:[^\s/:]{0,256}:(?=[^\s/]{1,2048}@))?)([^\s/]{1,2048})(?=@)")
_URL = re.compile(r"((?:https?|smtps?)://[^/?#\s]*/?)(\S*)", re.IGNORECASE)
_HARMLESS = re.compile(r"[\s/:?&=@]*|(\??tls=\w+)|whsec_")
_QUERY_VALUE = re.compile(r"(?<=[?&])([^=&]*=)([^&]+)")
# For a provider whose type cannot be loaded here.
_NEVER_SECRET = ("type", "from", "concurrency", "rate", "timeout", "price")


def redact(files: Mapping[str, str]) -> dict[str, str]:
    """The files with their literal secrets masked, and all else as it was written."""
    return {name: _redact(name, text) if is_config(name) else text for name, text in files.items()}


def _redact(name: str, text: str) -> str:
    tidied = tidy(text)
    try:
        documents = parse(name, tidied, [])
    except ConfigInvalid:
        return "# Hidden: this file is not valid YAML, so its secrets cannot be found.\n"
    masks = {
        node.span: (node, masked)
        for document in documents
        for section in ("providers", "callbacks")
        for entry in Spot(document).get(section).entries().values()
        for _, node, masked in exposed(entry)
    }
    text = tidied if masks else text
    for (start, end), (node, masked) in sorted(masks.items(), reverse=True):
        anchor = f"&{node.anchor} " if node.anchor else ""
        end = start + len(text[start:end].rstrip())
        text = text[:start] + anchor + json.dumps(masked) + text[end:]
    # A comment can hold an old URL.
    return re.sub(r"(?m)(^|\s)#.*", lambda comment: _without_password(comment[0]), text)


def exposed(entry: Spot) -> Iterator[tuple[Spot, Node, str]]:
    """In a provider or callback, each value that gives a secret away: key, value and mask."""
    secret_keys = _keys_of(entry)
    for key, spot in entry.entries().items():
        for node in spot.node.scalars():
            masked = _mask(node.typed, key in secret_keys)
            if node.value is not None and masked != node.typed:
                yield spot, node, masked


def _keys_of(entry: Spot) -> frozenset[str]:
    if entry.path[0] == "callbacks":
        return _secret_keys(CallbackSpec)
    try:
        return _secret_keys(provider_class(entry.get("type").text or "").spec_type)
    except ValueError:
        return frozenset(entry.entries()).difference(_NEVER_SECRET)


@cache
def _secret_keys(model: type[BaseModel]) -> frozenset[str]:
    return frozenset(
        field.alias or key
        for key, field in model.model_fields.items()
        if any(map(_is_secret, parts_of(field.annotation)))
    )


def _is_secret(part: object) -> bool:
    nested = isinstance(part, type) and issubclass(part, BaseModel) and bool(_secret_keys(part))
    return part is SecretStr or nested


def _mask(text: str, secret: bool) -> str:
    text = _without_password(text)
    url = _URL.fullmatch(text)
    if not secret:
        return _QUERY_VALUE.sub(lambda m: m[1] + _literal_masked(m[2]), text) if url else text
    # Only the host of a secret URL is known to be no secret, and an `@` after it may end one.
    if url and "@" not in url[2]:
        return url[1] + _literal_masked(url[2])
    return _literal_masked(text)


def _without_password(text: str) -> str:
    return _PASSWORD.sub(lambda found: found[1] + _literal_masked(found[2]), text)


def _literal_masked(text: str) -> str:
    return text if _HARMLESS.fullmatch(VARIABLE.sub("", text)) else MASK
