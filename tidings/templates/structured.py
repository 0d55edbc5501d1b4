"""Fields that are JSON. Each string is rendered by itself, so no value can change the structure."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from jinja2 import Undefined

from tidings.model.content import Content
from tidings.model.fields import path_of
from tidings.templates import shapes
from tidings.templates.draft import Draft, common, placed
from tidings.templates.errors import TemplateError
from tidings.templates.escaping import CHAT, one_line
from tidings.templates.links import safe_url
from tidings.templates.scope import Escape
from tidings.templates.values import as_json, as_text, escaped, missing
from tidings.templates.variants import Source

MAX_INBOX_DATA = 16 * 1024
_MAX_BADGE = 2**31 - 1
# How values are escaped in the `text` of an object, by that object's `type`.
Escapes = Mapping[str, Escape]
_SLACK: Escapes = {
    "mrkdwn": CHAT["slack"],
    "markdown": lambda text: CHAT["teams"](CHAT["slack"](text)),
}


def webhook(draft: Draft) -> Content:
    payload = _field(draft, "payload", shapes.payload)
    if payload is None and "payload" in draft.variant.trees:
        raise _fault(draft, "payload", "this gave null; it must be an object or a list")
    return Content(**common(draft), payload=payload)


def push(draft: Draft) -> Content:
    return Content(
        **common(draft),
        data=_field(draft, "data", shapes.push_data) or {},
        badge=_badge(draft),
        sound=draft.line("sound") if "sound" in draft.variant.fields else None,
        image=_image(draft),
        replace=draft.line("replace") or None,
        channel=draft.line("channel") or None,
    )


def inbox(draft: Draft) -> Content:
    data = _field(draft, "data", shapes.an_object) or {}
    if data and len(as_json(data).encode(errors="replace")) > MAX_INBOX_DATA:
        raise _fault(draft, "data", "this is over 16 KiB; send ids, and let the app fetch the rest")
    actions = []
    for each in filter(None, _field(draft, "actions", shapes.actions) or ()):
        label, url = one_line(as_text(each["label"])), safe_url(as_text(each["url"]))
        if label and url:
            actions.append({"label": label, "url": draft.track(url) if draft.track else url})
    return Content(
        **common(draft), data=data, actions=tuple(actions), replace=draft.line("replace") or None
    )


def with_blocks(draft: Draft, content: Content) -> Content:
    blocks = _field(draft, "blocks", shapes.blocks, _SLACK)
    return replace(content, blocks=tuple(filter(None, blocks))) if blocks else content


def _badge(draft: Draft) -> int | None:
    if (source := draft.variant.fields.get("badge")) is None:
        return None
    if not (text := as_text(_value(draft, source, {}, None)).strip().removesuffix(".0")):
        return None
    if not (text.isascii() and text.isdigit() and len(text) < 11 and int(text) <= _MAX_BADGE):
        raise _fault(draft, "badge", "this must be a whole number, 0 or more")
    return int(text)


def _image(draft: Draft) -> str | None:
    """A push is worth more than its picture, and FCM refuses one whose picture is no URL."""
    source = draft.variant.fields.get("image")
    url = source and safe_url(as_text(_value(draft, source, {}, None)))
    return url if url and url.lower().startswith(("https://", "http://")) else None


def _field(
    draft: Draft, name: str, shape: Callable[[object], object], escapes: Escapes | None = None
) -> Any:
    if (tree := draft.variant.trees.get(name)) is None:
        return None
    if (value := _value(draft, tree.value, escapes or {}, None)) is not None:
        try:
            shape(value)
        except ValueError as error:
            raise _fault(draft, name, str(error)) from None
    return value


def _value(draft: Draft, node: Any, escapes: Escapes, escape: Escape | None) -> Any:
    """`node` is part of a field as written, or of a value that a whole `{{ … }}` gave."""
    if isinstance(node, Source):
        return _of_source(draft, node, escapes, escape)
    if isinstance(node, list):
        return [_value(draft, each, escapes, None) for each in node]
    if isinstance(node, dict):
        kind = _value(draft, node.get("type"), {}, None) if escapes else None
        in_text = escapes.get(kind) if isinstance(kind, str) else None
        return {
            key: _value(draft, each, escapes, in_text if key == "text" else None)
            for key, each in node.items()
        }
    return escape(as_text(node)) if escape else node


def _of_source(draft: Draft, source: Source, escapes: Escapes, escape: Escape | None) -> Any:
    draft.enter(source, escape)
    try:
        if whole := draft.folder.whole(source):
            value = whole.program.evaluate(draft.variables)
            if isinstance(value, Undefined) and not draft.scope.blank:
                raise missing(whole.label)
            if isinstance(value, str):
                return _as_plain_json(escaped(value))
            value = _as_plain_json(value)
            return _value(draft, value, escapes, escape) if escapes else value
    except TemplateError as error:
        raise placed(error, source) from None
    return draft.unstripped(source, escape)


def _as_plain_json(value: object) -> Any:
    def refuse(_: str) -> None:
        raise ValueError

    try:
        return json.loads(as_json(value), parse_constant=refuse)
    except (TypeError, ValueError):
        raise TemplateError("JSON cannot hold this value; convert it with | string") from None


def _fault(draft: Draft, name: str, message: str) -> TemplateError:
    path = (draft.variant.trees.get(name) or draft.variant.fields[name]).path
    return TemplateError(f"{path_of(('templates', *path))}: {message}")
