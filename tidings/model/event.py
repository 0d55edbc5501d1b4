"""An event: as the application sends it, and as it is stored."""

import re
from base64 import b64decode, b64encode
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    StringConstraints,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from tidings.model import documents, times
from tidings.model.actor import SHOWN, Actor
from tidings.model.delivery import Priority
from tidings.model.errors import FieldError, Invalid
from tidings.model.fields import (
    Duration,
    Id,
    Instant,
    Model,
    OneOrMany,
    RateField,
    matching,
    validate,
)
from tidings.model.keys import Tenant
from tidings.model.recipient import ADDRESS_FIELDS, InlineRecipient, Target
from tidings.model.releases import Addition, Release
from tidings.model.tenant import TenantId, is_tenant
from tidings.model.webhooks import WebhookAddress, named_in

MAX_EVENT_BYTES = 2**20
MAX_ATTACHMENT_BYTES = 10 * 2**20
MAX_BATCH_ITEMS = 1000
MAX_BATCH_BYTES = 16 * 2**20
MAX_TARGETS = 1000
MAX_TOPICS = MAX_TAGS = 20
ANY_TYPE = "application/octet-stream"
# What every email provider takes. Resend has the shortest limit.
CONTENT_ID = re.compile(r"[\w.@+-]{1,127}", re.ASCII)

# What waits until an upgrade is finished, by the field that a refusal names.
ADDITIONS = {
    "attachments": Addition("An attachment with a `file` or a `content_id`", Release.THIRD),
    "tenant": Addition("A tenant", Release.SECOND),
    "actor": Addition("An actor", Release.SECOND),
    "tags": Addition("A tag", Release.SECOND),
    "to": Addition(
        "An event for nobody, or with `webhooks` or a device's `id` in `to`,", Release.SECOND
    ),
    "topic": Addition("A list of topics, or a topic beside `to`,", Release.SECOND),
}
# Once this release's additions are allowed, no event waits.
LAST_TO_ADD = max(each.since for each in ADDITIONS.values())

_LOCAL = re.compile(r"(\d{4}-\d\d-\d\d)[Tt ](.+)")


def parse_local(text: str) -> datetime | time:
    """A `send_at_local`: a wall-clock date and time, or a time of day."""
    try:
        if dated := _LOCAL.fullmatch(text.strip()):
            day = datetime.fromisoformat(dated[1])
            if not 1900 <= day.year <= 9000:
                raise ValueError
            if dated[2].lstrip().startswith("24"):
                day += timedelta(days=1)
            return datetime.combine(day, times.parse_wall_time(dated[2]))
        return times.parse_wall_time(text)
    except ValueError:
        raise ValueError(
            "write a time without an offset, as 2027-01-05T09:00 or 09:00; "
            "for one instant everywhere, use send_at"
        ) from None


def _checked_local(text: str) -> str:
    parse_local(text)
    return text.strip()


def _send_at(text: object) -> datetime:
    return times.parse_instant(text, hint=", or use send_at_local for each recipient's own zone")


def _inline(value: object) -> object:
    return {"id": value} if type(value) in (str, int) else value


def _reachable(address: object) -> bool:
    if isinstance(address, WebhookAddress):
        return address.url is not None
    return any(address.values()) if isinstance(address, dict) else bool(address)


def _base64(text: object) -> bytes:
    """Either alphabet, wrapped or unpadded. A lenient decoder would skip what else it finds."""
    if isinstance(text, str):
        bare = "".join(text.split()).rstrip("=")
        with suppress(ValueError):
            return b64decode(bare + "=" * (-len(bare) % 4), altchars="-_", validate=True)
    raise ValueError("send the file's bytes as base64, with nothing in front")


def _identified(inline: InlineRecipient) -> InlineRecipient:
    if inline.id is None:
        held = [
            name for name in ADDRESS_FIELDS for part in (inline, inline.address)
            if _reachable(getattr(part, name, None))
        ]  # fmt: skip
        if len(held) != 1:
            raise ValueError("give an id, or exactly one address such as an email or a phone")
    return inline


def _somebody(inline: InlineRecipient) -> InlineRecipient:
    if inline.id is None and not _shown(inline):
        raise ValueError("give the actor's id, or at least a name")
    return inline


def _shown(inline: InlineRecipient) -> dict[str, Any]:
    return {name: value for name, value in inline.patch().items() if name in SHOWN and value}


SendAt = Annotated[
    datetime, PlainValidator(_send_at), WithJsonSchema({"type": "string", "format": "date-time"})
]
_To = Annotated[
    InlineRecipient,
    AfterValidator(_identified),
    BeforeValidator(_inline, json_schema_input_type=InlineRecipient | str | int),
]
_Actor = Annotated[
    InlineRecipient,
    AfterValidator(_somebody),
    BeforeValidator(_inline, json_schema_input_type=InlineRecipient | str | int),
]
_Line = Annotated[
    str,
    StringConstraints(min_length=1, max_length=255),
    matching(r"^[^\x00-\x1f]+$", "write it on one line, with no tabs or control characters"),
]


def _content_id(text: str) -> str:
    bare = text.strip().removeprefix("cid:").removeprefix("<").removesuffix(">")
    if not CONTENT_ID.fullmatch(bare):
        raise ValueError("use up to 127 ASCII letters, digits and . _ - + @, such as logo")
    return bare


Filename = _Line
MediaType = Annotated[
    str,
    StringConstraints(max_length=255),
    matching(r"^[A-Za-z0-9.+_-]+/[ -~]+$", "write a media type, such as application/pdf"),
]
_Base64 = Annotated[
    bytes,
    PlainValidator(_base64),
    PlainSerializer(lambda content: b64encode(content).decode(), return_type=str),
    WithJsonSchema({"type": "string", "format": "base64"}),
]


class AttachmentIn(Model):
    """Either `filename` and `content`, or the id of an uploaded `file`."""

    file: Id | None = None
    filename: Filename | None = Field(default=None, validate_default=True)
    content_type: MediaType = ANY_TYPE
    content: _Base64 | None = Field(default=None, validate_default=True)
    content_id: Annotated[str, AfterValidator(_content_id)] | None = Field(
        default=None, description="Shows it inline, where the HTML has `cid:` and this."
    )

    @field_validator("filename", "content")
    @classmethod
    def _unless_a_file(cls, value: object, info: ValidationInfo) -> object:
        # A `file` that is itself at fault is not among the data.
        if info.data.get("file", "") is None and value is None:
            raise ValueError("this is required, unless `file` gives the id of an uploaded file")
        if info.data.get("file") and value is not None and info.field_name == "content":
            raise ValueError("give either content or file, not both")
        return value


class EventIn(Model):
    id: Id | None = None
    type: _Line
    tenant: TenantId | None = None
    to: Annotated[OneOrMany[_To], Field(max_length=MAX_TARGETS)] | None = None
    key: Id | None = None
    data: dict[str, Any] | None = None
    actor: _Actor | None = None
    tags: Annotated[OneOrMany[Id], Field(max_length=MAX_TAGS)] | None = None
    topic: Annotated[OneOrMany[Id], Field(max_length=MAX_TOPICS)] | None = None
    exclude: Annotated[list[Id], Field(max_length=10_000)] | None = None
    rate: RateField | None = None
    spread: Duration | None = None
    send_at: SendAt | None = None
    delay: Duration | None = None
    send_at_local: Annotated[str, AfterValidator(_checked_local)] | None = None
    expires_at: Instant | None = None
    attachments: Annotated[list[AttachmentIn], Field(max_length=100)] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.topic:
            if not self.to and self.key is None:
                raise Invalid.at(
                    "to",
                    "name at least one recipient, or give a topic; "
                    "an event that only cancels or wakes others needs a key",
                )
            if not self.to and self.send_at_local is not None:
                raise Invalid.at("send_at_local", "this only applies with to or a topic")
            for name in ("exclude", "rate", "spread"):
                if self.topic is None and getattr(self, name) is not None:
                    raise Invalid.at(name, "this only applies with a topic")
        elif self.rate is not None and self.spread is not None:
            raise Invalid.at("spread", "give either rate or spread, not both")
        if (self.send_at, self.delay, self.send_at_local).count(None) < 2:
            name = "send_at" if self.send_at else "delay"
            raise Invalid.at(name, "give only one of send_at, delay and send_at_local")
        if self.attachments:
            ids = [each.content_id for each in self.attachments]
            if place := next((n for n, id in enumerate(ids) if id and id in ids[:n]), None):
                raise Invalid.at(f"attachments[{place}].content_id", "another attachment has this")
        return self

    def due_at(self, now: datetime) -> datetime:
        """When planning starts. A broadcast in local time works out each person's time then."""
        return now + self.delay if self.delay else max(self.send_at or now, now)

    def targets(self) -> list[Target]:
        """Each recipient once, in order."""
        found: dict[str, Target] = {}
        for inline in self.to or ():
            overlay = inline.patch() if inline.id is None else {}
            if inline.address:
                given = inline.address.model_dump(mode="json", exclude_none=True)
                # Without an id, an empty address must not cover the one that there is.
                overlay |= {
                    name: address
                    for name, address in given.items()
                    if inline.id or _reachable(getattr(inline.address, name))
                }
            target = Target(inline.id, documents.merge({}, overlay) if overlay else None)
            found.setdefault(target.subject + str(overlay if inline.id else ""), target)
        return list(found.values())

    def fanout(self) -> dict[str, Any] | None:
        """What makes this a broadcast, as it is stored."""
        if not (topics := list(dict.fromkeys(self.topic or ()))):
            return None if self.send_at_local is None else {"send_at_local": self.send_at_local}
        names = {"exclude", "rate", "spread", "send_at_local"}
        rest = self.model_dump(mode="json", include=names, exclude_none=True)
        return {"topic": topics if len(topics) > 1 else topics[0]} | rest

    def acted(self) -> Actor | None:
        """The profile of an actor with an id is kept with that recipient, and not here."""
        if self.actor is None:
            return None
        return Actor(self.actor.id, None if self.actor.id else _shown(self.actor))


def topics_of(fanout: Mapping[str, Any] | None) -> list[str]:
    topic = (fanout or {}).get("topic", [])
    return topic if isinstance(topic, list) else [topic]


class _Addressee(Model):
    to: _To


def read_target(entry: object, region: str) -> Target:
    """One like an entry of `to`, whose profile fields are not stored. Raises `Invalid`."""
    inline = validate(_Addressee, {"to": entry}, region=region).to
    once = inline.address.model_dump(mode="json", exclude_none=True) if inline.address else {}
    return Target(inline.id, documents.merge({}, inline.patch() | once) or None)


def addition_in(event: Mapping[str, Any]) -> str | None:
    """The field of an event, as it was sent, that the upgrade gate judges: the newest."""
    if isinstance(attached := event.get("attachments"), list) and any(map(_is_new, attached)):
        return "attachments"
    if is_tenant(event.get("tenant")):
        return "tenant"
    for name in ("actor", "tags"):
        if event.get(name) is not None:
            return name
    to, topic = event.get("to"), event.get("topic")
    if named_in(to) or any(map(_has_device_id, to if isinstance(to, list) else [to])):
        return "to"
    if topic is not None:
        return "topic" if to is not None or isinstance(topic, list) else None
    return "to" if to in (None, []) and event.get("key") is not None else None


def _is_new(attachment: object) -> bool:
    return isinstance(attachment, dict) and not {"file", "content_id"}.isdisjoint(attachment)


def _has_device_id(entry: object) -> bool:
    devices = entry.get("devices") if isinstance(entry, dict) else None
    return isinstance(devices, list) and any(isinstance(d, dict) and d.get("id") for d in devices)


def read_event(document: object, region: str) -> EventIn:
    """Check one event as parsed from JSON, or raise `Invalid`."""
    to = document.get("to") if isinstance(document, dict) else None
    if isinstance(to, list) and len(to) > MAX_TARGETS:
        raise Invalid.at("to", f"name at most {MAX_TARGETS} recipients; for more, use a topic")
    documents.check(document)
    try:
        return validate(EventIn, document, region=region)
    except Invalid as error:
        if not isinstance(document, dict):
            raise
        raise Invalid(_as_sent(each, document) for each in error.errors) from None


def _as_sent(error: FieldError, event: Mapping[str, Any]) -> FieldError:
    """One value is read as a list of one, which its field should not show."""
    name, first, rest = error.field.partition("[0]")
    listed = not first or isinstance(event.get(name, []), list)
    return error if listed else FieldError(name + rest, error.message)


@dataclass(slots=True, kw_only=True)
class Event:
    # Its place in the order of events and cancels.
    seq: int
    id: str
    type: str
    accepted_at: datetime
    due_at: datetime
    key: str | None = None
    tenant: Tenant
    actor: Actor | None = None
    tags: Sequence[str] = ()
    # For a broadcast: the ids in its `to`.
    named: Collection[str] = ()
    # Roughly the bytes of its data and targets, and whether those have been read.
    size: int = 0
    loaded: bool = True
    # None once a sensitive event's data is erased.
    data: dict[str, Any] | None = field(default_factory=dict, repr=False)
    # Loaded for planning only: sending has no use for them.
    targets: Sequence[Target] = ()
    fanout: dict[str, Any] | None = None
    # How many of its targets have had their runs started, while others are still to.
    started: int = 0
    expires_at: datetime | None = None
    priority: Priority = Priority.NORMAL
    sensitive: bool = False
    broadcast: bool = False
    paused: bool = False
    # Every rule that is paused now. It is read with events, since each stage reads those.
    paused_rules: Sequence[str] = ()
    # By its id, or in bulk. Other cancels are tombstones, which need no look unless one is later.
    cancelled: bool = False
    precedes_a_cancel: bool = False
    # Each with `filename`, `content_type`, `size` and the `digest` of its content. It may have a
    # `content_id`, the id of its uploaded `file`, and that file's `location` in S3.
    attachments: Sequence[dict[str, Any]] = ()
    traceparent: str | None = None

    def names(self, recipient: str | None) -> bool:
        """Whether one of its recipients is in its `to`, and not only in a topic."""
        return not self.broadcast or recipient is None or recipient in self.named
