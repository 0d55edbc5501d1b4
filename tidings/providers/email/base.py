"""What the email adapters share: a checked message."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import unescape
from typing import Annotated
from urllib.parse import quote, unquote

from pydantic import Field, PlainSerializer, PlainValidator, WithJsonSchema

from tidings.model.content import Attachment
from tidings.model.event import CONTENT_ID
from tidings.model.outcomes import Reach, Refused, Unavailable
from tidings.providers.base import Message, ProviderSpec
from tidings.providers.details import clean
from tidings.providers.email.mailboxes import Mailbox, header_text, one_line, parse_mailbox

_LONGEST_SUBJECT = 998
_HEADER_NAME = re.compile(r"[!-9;-~]{1,76}")
_OUR_HEADERS = re.compile(
    r"from|to|cc|bcc|reply-to|subject|date|message-id"
    r"|mime-version|content-(type|transfer-encoding)",
    re.I,
)
_MEDIA_TYPE = re.compile(
    r"(?!multipart/|message/)[\w.+-]+/[\w.+-]+(; ?[\w-]+=([\w.+-]+|\"[\w .+-]+\"))*", re.A | re.I
)
# In an attribute or in CSS, with or without quotes.
_CID = re.compile(
    r"""(?<=[=(]["'])cid:([^"<>\n]{1,800}?)(?=["'])|(?:(?<==)|(?<=url\())cid:([^\s"'<>)]+)""", re.I
)


class EmailSpec(ProviderSpec):
    sender: Annotated[
        Mailbox,
        PlainValidator(lambda value: parse_mailbox(str(value))),
        PlainSerializer(str, return_type=str),
        WithJsonSchema({"type": "string", "examples": ["Shop <shop@example.com>"]}),
    ] = Field(alias="from")


@dataclass(frozen=True, slots=True)
class File:
    filename: str
    content_type: str
    content: bytes
    # Set if the HTML shows it inline.
    content_id: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Email:
    id: str
    sender: Mailbox
    to: Mailbox
    cc: tuple[Mailbox, ...]
    bcc: tuple[Mailbox, ...]
    reply_to: Mailbox | None
    subject: str
    text: str
    html: str | None
    # Each value is one line of ASCII.
    headers: Mapping[str, str]
    attachments: tuple[File, ...]

    @property
    def recipients(self) -> tuple[Mailbox, ...]:
        return (self.to, *self.cc, *self.bcc)

    @property
    def needs_utf8(self) -> bool:
        everyone = (self.sender, self.reply_to, *self.recipients)
        return not all(each.address.isascii() for each in everyone if each)

    def names_only_a_recipient(self, refusal: str) -> bool:
        """Whether a refusal names somebody that this goes to, and not its sender."""
        named = {word.strip("<>.,") for word in refusal.lower().split()}
        recipient = any(each.address.lower() in named for each in self.recipients)
        return recipient and self.sender.address.lower() not in named


def compose(message: Message, sender: Mailbox, *, utf8: bool = True) -> Email | Refused:
    """Check a message's addresses and headers. `utf8`: whether the provider has SMTPUTF8."""
    content = message.content
    try:
        to = parse_mailbox(message.address)
    except ValueError as error:
        return Refused(f"not an email address: {error}", bad_address=True)
    # Some providers refuse a message that names an address twice.
    seen = {to.address.lower()}
    html, files = _files(content.html or "", message.attachments)
    try:
        email = Email(
            id=message.id,
            sender=_mailbox("from", content.sender) or sender,
            to=to,
            cc=_copies("cc", content.cc, seen),
            bcc=_copies("bcc", content.bcc, seen),
            reply_to=_mailbox("reply_to", content.reply_to),
            subject=one_line(content.title)[:_LONGEST_SUBJECT],
            text=content.body,
            html=html or None,
            headers=_headers(content.headers, message.unsubscribe_url),
            attachments=files,
        )
    except ValueError as error:
        return Refused(clean(error))
    if not utf8 and email.needs_utf8:
        return Refused("this provider takes no address with non-ASCII letters before the @")
    return email


def sender_trouble(email: Email, own: Mailbox, detail: str) -> Unavailable:
    """One template's own `from` must not stop the provider for all the others."""
    if email.sender.address == own.address:
        return Unavailable(detail, account=True)
    return Unavailable(detail, reach=Reach.HOST)


def _mailbox(field: str, text: str | None) -> Mailbox | None:
    try:
        return parse_mailbox(text) if text and text.strip() else None
    except ValueError as error:
        raise ValueError(f"the template's {field} is not an address: {error}") from None


def _copies(field: str, texts: Iterable[str], seen: set[str]) -> tuple[Mailbox, ...]:
    copies = []
    for text in texts:
        if (mailbox := _mailbox(field, text)) and mailbox.address.lower() not in seen:
            seen.add(mailbox.address.lower())
            copies.append(mailbox)
    return tuple(copies)


def _headers(given: Mapping[str, str], unsubscribe_url: str | None) -> dict[str, str]:
    headers = {}
    for name, value in given.items():
        if not _HEADER_NAME.fullmatch(name) or _OUR_HEADERS.fullmatch(name):
            raise ValueError(f"the template's headers cannot set {name!r}")
        replaced = unsubscribe_url and name.lower().startswith("list-unsubscribe")
        if (line := one_line(value)) and not replaced:
            headers[name] = header_text(line)
    if unsubscribe_url:
        # Never an encoded word: mail clients would not find the link in one.
        link = quote(unsubscribe_url, safe="%/:?#[]@!$&'()*+,;=")
        if len(link) > 978:
            raise ValueError("the unsubscribe link is too long for a header")
        headers["List-Unsubscribe"] = f"<{link}>"
        headers["List-Unsubscribe-Post"] = "List-Unsubscribe=One-Click"
    return headers


def _files(html: str, attachments: Sequence[Attachment]) -> tuple[str, tuple[File, ...]]:
    """A file is shown inline if it has a content id, or the HTML names it as `cid:FILENAME`."""
    places = {each.filename: place for place, each in reversed([*enumerate(attachments)])}
    # Without HTML there is nothing to show it in.
    ids = {n: each.content_id for n, each in enumerate(attachments) if each.content_id and html}
    places |= {id: place for place, id in ids.items()}

    def refer(found: re.Match[str]) -> str:
        written = unescape(found[1] or found[2])
        name = written if written in places else unquote(written)
        if name not in places:
            return found[0]
        # A Content-ID holds no spaces and only ASCII.
        plain = name if CONTENT_ID.fullmatch(name) else f"{places[name]}.{quote(name)[-40:]}"
        return "cid:" + ids.setdefault(places[name], re.sub(r"[%/~]", "", plain))

    html = _CID.sub(refer, html) if attachments else html
    return html, tuple(_file(each, ids.get(place)) for place, each in enumerate(attachments))


def _file(given: Attachment, content_id: str | None) -> File:
    # Multipart and message types may not be base64, so they travel as plain bytes.
    media_type = given.content_type.strip()
    usable = len(media_type) < 200 and _MEDIA_TYPE.fullmatch(media_type)
    return File(
        one_line(given.filename)[-255:] or "attachment",
        media_type if usable else "application/octet-stream",
        given.content,
        content_id,
    )
