"""Secrets that were written into a config instead of being left to the environment."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from pydantic import BaseModel, SecretStr

from tidings.config.comments import comments, likely_secret, safe_length
from tidings.config.errors import ConfigInvalid, Problem
from tidings.config.folder import is_config, tidy
from tidings.config.nodes import Node, Path, Spot
from tidings.config.parsing import parse
from tidings.config.reading import parts_of
from tidings.config.sections import ENDPOINTS
from tidings.config.spec import EndpointSpec
from tidings.config.variables import VARIABLE
from tidings.model.fields import path_of
from tidings.providers.registry import provider_class

MASK = "********"

# A password, or a token that stands alone before the host.
_PASSWORD = re.compile(r"(://(?:[^\s/:]{0,256}:(?=[^\s/]{1,2048}@))?)([^\s/]{1,2048})(?=@)")
_URL = re.compile(r"((?:https?|smtps?)://[^/?#\s]*/?)(\S*)", re.IGNORECASE)
# Once its password is gone, a mailbox's URL holds no secret.
_MAILBOX = re.compile(r"imaps?://[^/\s]*@[^/?@\s]+(/[^@?]*)?(\?tls=\w+)?", re.IGNORECASE)
_HARMLESS = re.compile(r"[\s/:?&=@]*|(\??tls=\w+)|whsec_")
# The origin, which may be a variable, then the path and the query.
_URL_PARTS = re.compile(r"(\w+://[^/?#\s]*/?|\$\{\w+\}/)([^?\s]*)(\S*)")
_PLAIN_PATH = re.compile(r"(?:(?:[a-z]{1,20}|v\d{1,2})(?:[/_.-]+|$))*")
_QUERY_VALUE = re.compile(r"(?<=[?&])([^=&]*=|)([^&]*)")
# For a provider whose type cannot be loaded here.
_NEVER_SECRET = ("type", "from", "concurrency", "rate", "timeout", "price", "per_tenant")
# What is no secret, within a key that holds one.
_PLAIN_WITHIN = {"bounces": ("return_path", "every")}


def redact(files: Mapping[str, str]) -> dict[str, str]:
    """The files with their literal secrets masked, and all else as it was written."""
    return {name: _redact(name, text) if is_config(name) else text for name, text in files.items()}


def masks_as_variables(files: Mapping[str, str]) -> dict[str, str]:
    """Redacted files that can be loaded, to be played without calling anybody."""

    def loadable(name: str, text: str) -> str:
        text = tidy(text)
        entries = (spot for each in _documents(name, text) or () for spot in _entries(each))
        spans = {node.span for spot in entries for node in spot.node.scalars()}
        for start, end in sorted(spans, reverse=True):
            text = text[:start] + text[start:end].replace(MASK, "${MASKED}") + text[end:]
        return text

    return {n: loadable(n, t) if is_config(n) and MASK in t else t for n, t in files.items()}


def changed(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """The keys whose values differ behind equal masks."""

    def masked(files: Mapping[str, str]) -> dict[Path, list[tuple[str, str]]]:
        found = defaultdict(list)
        for name in filter(is_config, files):
            for spot, node, mask in _masked_in(_documents(name, tidy(files[name])) or ()):
                found[spot.path].append((mask, node.typed))
        return found

    before = masked(old)
    return [
        path_of(path)
        for path, after in masked(new).items()
        if any(a[0] == b[0] and a != b for a, b in zip(after, before[path], strict=False))
    ]


def exposed(entry: Spot) -> Iterator[Spot]:
    """The keys of a provider or callback that are likely to give a secret away."""
    found = {spot.path: spot for spot, _, _ in _masked(entry, plain_paths=True)}
    yield from found.values()


def left_in_comments(files: Mapping[str, str]) -> Iterator[Problem]:
    for name in filter(is_config, files):
        text = tidy(files[name])
        # Most files are spared a second parse.
        if not likely_secret("\n".join(re.findall("#.*", text))):
            continue
        for comment in comments(text, _documents(name, text) or ()):
            if likely_secret(comment[0]):
                advice = "this comment seems to hold a secret, which would be stored; remove it"
                yield Problem(name, text.count("\n", 0, comment.start()) + 1, "", advice)


def _documents(name: str, text: str) -> list[Node] | None:
    try:
        return parse(name, text, [])
    except ConfigInvalid:
        return None


def _redact(name: str, text: str) -> str:
    tidied = tidy(text)
    if (documents := _documents(name, tidied)) is None:
        return "# Hidden: this file is not valid YAML, so its secrets cannot be found.\n"
    masks = {
        (found.start() + safe, found.end()): MASK
        for found in comments(tidied, documents)
        if (safe := safe_length(found[0])) < len(found[0])
    }
    for _, node, masked in _masked_in(documents):
        start, end = node.span
        masks = {span: mask for span, mask in masks.items() if not start <= span[0] < end}
        anchor = f"&{node.anchor} " if node.anchor else ""
        masks[start, start + len(tidied[start:end].rstrip())] = anchor + json.dumps(masked)
    for (start, end), mask in sorted(masks.items(), reverse=True):
        tidied = tidied[:start] + mask + tidied[end:]
    return tidied if masks else text


def _masked_in(documents: Iterable[Node]) -> Iterator[tuple[Spot, Node, str]]:
    for document in documents:
        for entry in _entries(document):
            yield from _masked(entry)


def _entries(document: Node) -> Iterator[Spot]:
    """Those that can hold a secret."""
    for section in ("providers", *ENDPOINTS):
        yield from Spot(document).get(section).entries().values()


def _masked(entry: Spot, *, plain_paths: bool = False) -> Iterator[tuple[Spot, Node, str]]:
    """In a provider or callback, each value that is not known to be safe: key, value and mask."""
    secrets = _keys_of(entry)
    for key, spot in entry.entries().items():
        plain = [spot.get(each).node for each in _PLAIN_WITHIN.get(key, ())]
        for node in spot.node.scalars():
            text = _without_password(node.typed)
            secret = key in secrets and not any(node is each for each in plain)
            masked = _secret_masked(text) if secret else _url_masked(text, plain_paths)
            if node.value is not None and masked != node.typed:
                yield spot, node, masked


def _keys_of(entry: Spot) -> frozenset[str]:
    if entry.path[0] in ENDPOINTS:
        return secret_keys(EndpointSpec)
    try:
        return secret_keys(provider_class(entry.get("type").text or "").spec_type)
    except ValueError:
        return frozenset(entry.entries()).difference(_NEVER_SECRET)


@cache
def secret_keys(model: type[BaseModel]) -> frozenset[str]:
    return frozenset(
        field.alias or key
        for key, field in model.model_fields.items()
        if any(map(_is_secret, parts_of(field.annotation)))
    )


def _is_secret(part: object) -> bool:
    nested = isinstance(part, type) and issubclass(part, BaseModel) and bool(secret_keys(part))
    return part is SecretStr or nested


def _url_masked(text: str, plain_paths: bool) -> str:
    """Any path may hold a token. With `plain_paths`, one of ordinary words is let pass."""
    if not (url := _URL_PARTS.fullmatch(text)):
        return text
    origin, path, query = url.groups()
    if not (plain_paths and _PLAIN_PATH.fullmatch(VARIABLE.sub("v1", path))):
        path = _literal_masked(path)
    return origin + path + _QUERY_VALUE.sub(lambda m: m[1] + _literal_masked(m[2]), query)


def _secret_masked(text: str) -> str:
    if _MAILBOX.fullmatch(text):
        return text
    url = _URL.fullmatch(text)
    # Only the host of a secret URL is known to be no secret, and an `@` after it may end one.
    if url and "@" not in url[2]:
        return url[1] + _literal_masked(url[2])
    return _literal_masked(text)


def _without_password(text: str) -> str:
    return _PASSWORD.sub(lambda found: found[1] + _literal_masked(found[2]), text)


def _literal_masked(text: str) -> str:
    return text if _HARMLESS.fullmatch(VARIABLE.sub("", text)) else MASK
