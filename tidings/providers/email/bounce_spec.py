"""An SMTP provider's `bounces`: where its mail comes back to."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated
from urllib.parse import unquote

from pydantic import AfterValidator, SecretStr

from tidings.model.bounce_mail import ID_LENGTH
from tidings.model.fields import Model, Period
from tidings.providers.email.mailboxes import parse_mailbox
from tidings.providers.email.smtp_url import AUTHORITY, OPTION, Server

_URL = re.compile(rf"imap(?P<secure>s)?://{AUTHORITY}(?:/(?P<folder>[^?@]*))?{OPTION}", re.I)
_RETURN_PATH = re.compile(r"([\w.+=-]*[.+=_-])?\{id\}([.+=_-][\w.+=-]*)?@[^@<>{}]+", re.ASCII)
_LONGEST_LOCAL_PART = 64


@dataclass(frozen=True, slots=True)
class Folder:
    server: Server
    name: str

    @classmethod
    def parse(cls, url: str) -> "Folder":
        found = _URL.fullmatch(url.strip())
        server = found and Server.of(found, "imap", 993, 143)
        if not (found and server and server.user and server.password):
            raise ValueError(
                "write imaps://user:password@host/INBOX, or imap:// for STARTTLS; "
                "the only option is ?tls=off or ?tls=on"
            )
        return cls(server, unquote((found["folder"] or "").rstrip("/")) or "INBOX")


def _mailbox(url: SecretStr) -> SecretStr:
    Folder.parse(url.get_secret_value())
    return url


def _return_path(text: str) -> str:
    if not _RETURN_PATH.fullmatch(text := text.strip()):
        raise ValueError(
            'write an address with {id} after a + or another sign, as "bounces+{id}@example.com"'
        )
    local = text.partition("@")[0]
    if len(local.replace("{id}", "")) > (room := _LONGEST_LOCAL_PART - ID_LENGTH):
        raise ValueError(f"only {room} characters fit beside {{id}} before the @; shorten it")
    return parse_mailbox(text).address


def _every(period: timedelta) -> timedelta:
    if period > timedelta(minutes=10):
        raise ValueError("write at most 10m")
    return period


class BounceSpec(Model):
    mailbox: Annotated[SecretStr, AfterValidator(_mailbox)]
    return_path: Annotated[str, AfterValidator(_return_path)]
    every: Annotated[Period, AfterValidator(_every)] = timedelta(seconds=15)

    def sender(self, bounce_id: str | None) -> str:
        """A test message has no id, but shows all the same whether the server takes the path."""
        return self.return_path.replace("{id}", bounce_id or "test")
