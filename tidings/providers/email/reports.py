"""What a mail in the bounce mailbox reports: a failure (RFC 3464), a complaint (RFC 5965), or
the notice in plain words that older servers write. Anything else reports nothing."""

import re
from collections.abc import Iterator
from dataclasses import replace
from email import message_from_bytes
from email.message import Message
from typing import cast

from tidings.model.bounce_mail import Finding
from tidings.model.outcomes import ReceiptKind
from tidings.providers.details import clean
from tidings.providers.email.bounces import bounce_kind

_MOST_FINDINGS, _LONGEST_NOTICE = 100, 8000
_STATUS_TYPES = ("message/delivery-status", "message/global-delivery-status")
_FIELD = re.compile(r"^([A-Za-z][\w-]{1,40}) ?:[ \t]*(.*(?:\n(?![A-Z][\w-]{1,40} ?:).+)*)", re.M)
_LOCAL = r"[\w.+=%&'/!#$*?^{}~-]"
_ADDRESS = re.compile(
    rf'((?<!{_LOCAL}){_LOCAL}{{1,128}}|"[^"@\n]{{1,64}}")@[\w-]{{1,63}}(\.[\w-]{{1,63}}){{1,10}}'
)
_ESCAPED = re.compile(r"\\x\{([0-9A-Fa-f]{2,5})\}")
_ENDED = ("fail", "expired")
_COMPLAINTS = ("abuse", "fraud", "virus")
_DAEMON = re.compile(r"mailer.?daemon|post.?master|mail delivery (sub)?system|^\s*<>", re.I)
# Where a notice ends, and the mail that it returns begins.
_RETURNED = re.compile(
    r"^[ >|]*(received|return-path|dkim-signature|message-id|mime-version):"
    r"|^\W*(original (message|mail)( follows| headers)?|(below this line|this) is a copy of.*"
    r"|(unsent |returned )?message (headers? )?follows)\W*$",
    re.I | re.M,
)
_FAILED = re.compile(
    r"undeliver|(not|n't|unable to|not able to|failed to) (be |been )?deliver|permanent"
    r"|deliver\w* (\S+ ){0,6}\(?(fail|error)|failure notice|returned mail|mail failed"
    r"|did not reach|\b5\d\d[ -]",
    re.I,
)
_STILL_TRYING = re.compile(
    r"warning( message)? only|only a (temporary failure report|warning)|not yet been delivered"
    r"|(not|no) need to re-?send|will (be )?(retr|continue|keep trying)|still (being )?(re)?tr"
    r"|^warning: |notification: warning|\(delay\)|(has been|is|delivery) delayed|delayed mail",
    re.I,
)
# A server that has taken the recipient, and calls it unknown only after reading the mail, is
# filtering. Sending directly, we keep such an address too.
_FILTERED = re.compile(
    r"(reply to|after|like our|smtp command) (end of |final )?data\b|recipient preferences", re.I
)
_AWAY = re.compile(r"out of (the )?office|auto(matic)?[ -]?re(ply|sponse)|vacation|^\s*re:", re.I)


def findings(mail: bytes, *, one_recipient: bool) -> list[Finding]:
    """Plain words do not say which reason is whose, so they count only for `one_recipient`."""
    message = message_from_bytes(mail.replace(b"\r\n", b"\n"))
    parts = list(_own_parts(message))
    for part in parts:
        if part.get_content_type() == "message/feedback-report":
            return _complaint(_fields(_text(part)))
    notice = next((_text(p) for p in parts if p.get_content_type() == "text/plain"), "")
    notice = _RETURNED.split(notice[:_LONGEST_NOTICE], maxsplit=1)[0]
    status = "\n\n".join(_text(p) for p in parts if p.get_content_type() in _STATUS_TYPES)
    from_daemon = _DAEMON.search(_header(message, "from")) or "x-failed-recipients" in message
    # Some servers put the same fields in their text.
    if blocks := _recipients(status or (notice if from_daemon else "")):
        found = [_failure(each) for each in blocks if each["action"].lower().startswith(_ENDED)]
    else:
        found = _plain(message, notice) if from_daemon and one_recipient else []
    if _FILTERED.search(" ".join(f"{notice} {status}".split())):
        return [replace(each, kind=ReceiptKind.SOFT_BOUNCE) for each in found]
    return found


def _complaint(fields: dict[str, str]) -> list[Finding]:
    if (kind := fields.get("feedback-type", "").lower()) not in _COMPLAINTS:
        return []
    address = _address(fields.get("original-rcpt-to", ""))
    return [Finding(ReceiptKind.COMPLAINT, address, f"The recipient reported it as {kind}.")]


def _recipients(status: str) -> list[dict[str, str]]:
    blocks = map(_fields, re.split(r"\n[ \t]*\n", status)[:_MOST_FINDINGS])
    return [each for each in blocks if "action" in each]


def _failure(fields: dict[str, str]) -> Finding:
    status = fields.get("status", "")
    said = re.sub(r"^[\w-]+ ?; ?", "", fields.get("diagnostic-code", ""))
    # The status is the reporting server's guess: some call every refusal 5.1.1.
    kind = ReceiptKind.SOFT_BOUNCE if status.startswith("4") else bounce_kind(said or status)
    original = _address(fields.get("original-recipient", ""))
    address = _address(fields["final-recipient"]) if "final-recipient" in fields else original
    return Finding(kind, address, clean(said or f"Status {status or 'unknown'}"), original)


def _plain(message: Message, notice: str) -> list[Finding]:
    subject = _header(message, "subject")
    words = f"{subject} {' '.join(notice.split())}"
    if _AWAY.search(subject) or _STILL_TRYING.search(words) or not _FAILED.search(words):
        return []
    ours = _address(_header(message, "to"))
    named = (m for m in _ADDRESS.finditer(notice) if m[0] != ours and not _DAEMON.search(m[0]))
    first = next(named, None)
    address = first[0] if first else _address(_header(message, "x-failed-recipients"))
    # What follows a second address is about that one, to which the first may forward.
    end = next((m.start() for m in named if first and m[0].lower() != first[0].lower()), None)
    dead = all(bounce_kind(each) is ReceiptKind.HARD_BOUNCE for each in (notice, notice[:end]))
    # The reason follows the address, after a greeting that says nothing.
    detail = clean(notice[first.start() if first else 0 :]) or "The mail came back."
    return [Finding(ReceiptKind.HARD_BOUNCE if dead else ReceiptKind.SOFT_BOUNCE, address, detail)]


def _own_parts(part: Message) -> Iterator[Message]:
    """Not those of an enclosed message, which may itself be somebody's report."""
    if part.get_content_maintype() == "multipart" and part.is_multipart():
        for each in _children(part):
            yield from _own_parts(each)
    else:
        yield part


def _children(part: Message) -> list[Message]:
    return cast(list[Message], part.get_payload())


def _text(part: Message) -> str:
    if not part.is_multipart():
        payload = part.get_payload(decode=True)
        return payload.decode(errors="replace") if isinstance(payload, bytes) else ""
    # The parser takes any `message/*` for headers and a body.
    return "\n\n".join(
        "".join(f"{name}: {_decoded(value)}\n" for name, value in each.raw_items())
        + ("" if each.defects else "\n")
        + _text(each)
        for each in _children(part)
    )


def _header(message: Message, name: str) -> str:
    return next((_decoded(v) for key, v in message.raw_items() if key.lower() == name), "")


def _decoded(value: str) -> str:
    return value.encode(errors="surrogateescape").decode(errors="replace")


def _fields(block: str) -> dict[str, str]:
    found = _FIELD.findall(block[:_LONGEST_NOTICE])
    return {name.lower(): " ".join(value.split()) for name, value in reversed(found)}


def _address(text: str) -> str | None:
    """From a field such as `rfc822; <ada@example.com>`. RFC 6533 escapes other letters."""
    found = _ADDRESS.search(_ESCAPED.sub(lambda m: chr(int(m[1], 16)), text[:1000]))
    return found[0] if found else None
