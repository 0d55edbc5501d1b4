"""What a template renders for one delivery."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, Literal

# How a chat provider marks up text: Slack mrkdwn, Discord Markdown, Adaptive Card Markdown,
# or Telegram HTML.
Markup = Literal["slack", "discord", "teams", "telegram"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Content:
    """A rendered message.

    For email, `title` is the subject and `body` the whole text part. For SMS, `body` is the
    whole text. For chat, `title` and `body` are already escaped in the provider's markup.
    """

    title: str = ""
    body: str = ""
    url: str | None = None
    html: str | None = None
    sender: str | None = None
    reply_to: str | None = None
    cc: tuple[str, ...] = ()
    bcc: tuple[str, ...] = ()
    headers: Mapping[str, str] = field(default_factory=dict)
    # For the app that gets a push, or that shows the inbox.
    data: Mapping[str, Any] = field(default_factory=dict)
    badge: int | None = None
    # None leaves it to the priority, and "" is silence.
    sound: str | None = None
    image: str | None = None
    # Android's notification channel.
    channel: str | None = None
    # Slack's Block Kit.
    blocks: tuple[Mapping[str, Any], ...] = ()
    # A webhook's whole body, in place of the envelope.
    payload: Any = None
    # An inbox item's, each with a `label` and a `url`.
    actions: tuple[Mapping[str, str], ...] = ()
    # It takes the place of an earlier message with the same value.
    replace: str | None = None
    # What India's DLT registry knows the wording of an SMS by.
    template_id: str | None = None
    # An approved WhatsApp template, sent in place of `body`. Variables go by name or by number.
    template: str | None = None
    language: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    button: str | None = None

    def structured(self) -> dict[str, Any]:
        """Those of the fields for apps and machines that it has, as JSON."""
        if _structured_of(self) == _UNSTRUCTURED:
            return {}
        given = {
            "data": self.data or None,
            "badge": self.badge,
            "sound": self.sound,
            "image": self.image,
            "channel": self.channel,
            "blocks": list(self.blocks) or None,
            "payload": self.payload,
            "actions": list(self.actions) or None,
            "replace": self.replace,
            "template_id": self.template_id,
            "template": self.template,
            "language": self.language,
            "variables": dict(self.variables) or None,
            "button": self.button,
        }
        return {name: value for name, value in given.items() if value is not None}

    def size(self) -> int:
        """Roughly the bytes that it holds."""
        more = self.structured()
        return len(self.body) + len(self.html or "") + (len(str(more)) if more else 0)

    def to_json(self) -> dict[str, Any]:
        email = {
            "html": self.html,
            "from": self.sender,
            "reply_to": self.reply_to,
            "cc": list(self.cc),
            "bcc": list(self.bcc),
            "headers": dict(self.headers),
        }
        common = {"title": self.title, "body": self.body, "url": self.url}
        return common | {name: value for name, value in email.items() if value} | self.structured()


# They are the last fields, from `data` on.
_FIELDS = [each.name for each in fields(Content)]
_structured_of = attrgetter(*_FIELDS[_FIELDS.index("data") :])
_UNSTRUCTURED = _structured_of(Content())


@dataclass(frozen=True, slots=True, weakref_slot=True)
class Attachment:
    filename: str
    content_type: str
    content: bytes
    # What the HTML may call it, after `cid:`.
    content_id: str | None = None
