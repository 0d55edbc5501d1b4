"""One entry of the config's `templates` section."""

import re
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from tidings.model.fields import Model, OneOrMany
from tidings.templates import shapes
from tidings.templates.locales import fallbacks

_LOCALE = re.compile(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8}){0,3}")
_HEADER = re.compile(r"[!-9;-~]{1,76}")
_RESERVED_HEADER = re.compile(
    r"subject|from|sender|to|cc|bcc|reply-to|date|message-id|mime-version|content-type"
    r"|content-transfer-encoding|list-unsubscribe(-post)?",
    re.IGNORECASE,
)

# Each thing a template can set, and the keys that set it.
SPELLINGS = {
    "title": ("title", "title_file", "subject", "subject_file"),
    "body": ("body", "body_file", "text", "text_file"),
    "url": ("url",),
    "html": ("html", "html_file"),
    "layout": ("layout",),
    "from": ("sender",),
    "reply_to": ("reply_to",),
    "button": ("button",),
    "unsubscribe_label": ("unsubscribe_label",),
    "preferences_label": ("preferences_label",),
    "badge": ("badge",),
    "sound": ("sound",),
    "image": ("image",),
    "channel": ("channel",),
    "replace": ("replace",),
    "template_id": ("template_id",),
    "template": ("template",),
    "language": ("language",),
}
# The fields that are JSON.
STRUCTURED = ("data", "payload", "blocks", "actions", "variables")


def _source(value: object) -> object:
    if isinstance(value, dict):
        raise ValueError('put quotes around text that starts with "{{", or that holds ": "')
    return str(value) if type(value) is int else value


Source = Annotated[str, BeforeValidator(_source, json_schema_input_type=str | int)]


class Fields(Model):
    """What every channel shows."""

    title: Source | None = None
    title_file: str | None = None
    body: Source | None = None
    body_file: str | None = None
    url: Source | None = None
    format: Literal["text", "markdown"] | None = None

    @model_validator(mode="after")
    def _one_spelling_each(self) -> Self:
        for keys in SPELLINGS.values():
            given = [key for key in keys if vars(self).get(key) is not None]
            if len(given) > 1:
                raise ValueError(f"{given[0]} and {given[1]} set the same thing; keep one")
        return self


class EmailFields(Fields):
    model_config = ConfigDict(serialize_by_alias=True)

    subject: Source | None = None
    subject_file: str | None = None
    text: Source | None = None
    text_file: str | None = None
    html: Source | None = None
    html_file: str | None = None
    layout: str | None = None
    button: Source | None = None
    unsubscribe_label: Source | None = None
    preferences_label: Source | None = None
    sender: Source | None = Field(None, alias="from")
    reply_to: Source | None = None
    cc: OneOrMany[Source] | None = None
    bcc: OneOrMany[Source] | None = None
    headers: dict[str, Source] = Field(default_factory=dict)

    @field_validator("headers")
    @classmethod
    def _own_headers_only(cls, headers: dict[str, str]) -> dict[str, str]:
        for name in headers:
            if not _HEADER.fullmatch(name):
                raise ValueError(f"{name!r} is not a header name; write one such as X-Order-Id")
            if _RESERVED_HEADER.fullmatch(name):
                raise ValueError(
                    f"Tidings writes {name} itself; remove it, or set subject, from, reply_to, "
                    "cc or bcc beside headers"
                )
        return headers


class SmsFields(Fields):
    model_config = ConfigDict(serialize_by_alias=True)

    sender: Source | None = Field(None, alias="from")
    template_id: Source | None = None


def _by_name(value: object) -> object:
    if isinstance(value, list):
        return {str(number): each for number, each in enumerate(value, start=1)}
    if not isinstance(value, dict):
        raise ValueError('write a list such as ["{{ data.code }}"], or a mapping by name')
    return {str(name): each for name, each in value.items()}


def _in_order(variables: dict[str, str]) -> dict[str, str]:
    """Meta fills numbered variables by their position."""
    numbers = [str(number) for number in range(1, len(variables) + 1)]
    if variables.keys() == set(numbers):
        return {number: variables[number] for number in numbers}
    if odd := [name for name in variables if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)]:
        raise ValueError(f"{odd[0]!r} does not fit: give each a name, or number them 1, 2, 3…")
    return variables


_Variables = Annotated[
    dict[str, Source],
    Field(max_length=100),
    AfterValidator(_in_order),
    BeforeValidator(_by_name),
    WithJsonSchema({"type": ["array", "object"]}),
]


class WhatsAppFields(Fields):
    template: Source | None = None
    language: Source | None = None
    variables: _Variables | None = None
    button: Source | None = None


def _sound(value: object) -> object:
    return ("default" if value else "") if isinstance(value, bool) else value


class PushFields(Fields):
    data: shapes.PushData = None
    badge: Source | None = None
    sound: Annotated[Source, BeforeValidator(_sound, json_schema_input_type=str | bool)] | None = (
        None
    )
    image: Source | None = None
    replace: Source | None = None
    channel: Source | None = None


class ChatFields(Fields):
    blocks: shapes.Blocks = None


class WebhookFields(Fields):
    payload: shapes.Payload = None


class InboxFields(Fields):
    data: shapes.InboxData = None
    actions: shapes.Actions = None
    replace: Source | None = None


class Translation(Fields):
    """A template in one language, with what differs by channel."""

    email: EmailFields | None = None
    sms: SmsFields | None = None
    whatsapp: WhatsAppFields | None = None
    push: PushFields | None = None
    chat: ChatFields | None = None
    webhook: WebhookFields | None = None
    inbox: InboxFields | None = None


class TemplateSpec(Translation):
    locales: dict[str, Translation] = Field(default_factory=dict)
    track_links: bool = False
    track_opens: bool = False

    @field_validator("locales")
    @classmethod
    def _distinct_locales(cls, locales: dict[str, Translation]) -> dict[str, Translation]:
        seen: dict[str, str] = {}
        for tag in locales:
            if not _LOCALE.fullmatch(tag):
                raise ValueError(f"{tag!r} is not a locale; write one such as de or de-AT")
            if (first := seen.setdefault(fallbacks(tag)[0], tag)) != tag:
                raise ValueError(f"{first} and {tag} are the same locale; keep one")
        return locales
