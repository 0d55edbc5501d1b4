"""Texts that people send back: their keywords, and what a provider's config makes of them."""

from datetime import datetime
from typing import Annotated, NamedTuple, Self
from unicodedata import combining, normalize
from uuid import UUID

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from tidings.model.consent import ALL, Scope
from tidings.model.fields import Model, Name, OneOrMany, matching
from tidings.model.keys import Tenant
from tidings.model.outcomes import ReceiptKind

STOP_WORDS = {"STOP", "STOPALL", "UNSUBSCRIBE", "CANCEL", "END", "QUIT", "REVOKE", "OPTOUT"}
START_WORDS = {"START", "UNSTOP"}
_HELP_WORDS = {"HELP", "INFO"}


def word_of(text: str) -> str:
    """A whole text as keywords are compared: without case, accents, spaces or a closing mark."""
    letters = "".join(each for each in normalize("NFKD", text) if not combining(each))
    return "".join(letters.split()).lstrip("¡").rstrip(".!").replace("-", "").upper()


def _keyword(text: str) -> str:
    if not (word := word_of(text)):
        raise ValueError("write a word, such as PARAR")
    return word


_Words = Annotated[
    OneOrMany[Annotated[str, StringConstraints(max_length=40), AfterValidator(_keyword)]],
    Field(max_length=50),
]


class Keywords(Model):
    """Words beside the usual ones."""

    stop: _Words = ()
    start: _Words = ()
    help: _Words = ()

    @model_validator(mode="after")
    def _one_meaning(self) -> Self:
        stop, start = {*self.stop, *STOP_WORDS}, {*self.start, *START_WORDS}
        for word in sorted(stop & start | (stop | start) & set(self.help)):
            raise ValueError(f"{word} would have two meanings; remove one")
        return self


class Texting(Model):
    """The keys of a provider that people can text. Its spec inherits them."""

    # The type of the event that an incoming text becomes.
    replies: (
        Annotated[
            str,
            matching(
                r"^[^\x00-\x1f*]{1,255}$", "write one event type with no *, such as sms.received"
            ),
        ]
        | None
    ) = None
    stop_scope: Scope = ALL
    keywords: Keywords = Keywords()
    # The template that answers HELP.
    help: Name | None = None


class Incoming(NamedTuple):
    """A text from a number, or the provider's word that the number has sent STOP."""

    provider: str
    # The tenant whose own provider it is, if any.
    owner: Tenant
    address: str
    # STOP or START, if the adapter takes it for one.
    kind: ReceiptKind
    text: str | None
    # The provider's id for it.
    id: str | None = None
    # Whether the provider has posted it before.
    repeat: bool = False

    def meaning(self, keywords: Keywords) -> ReceiptKind:
        word = word_of(self.text or "")
        if self.kind is not ReceiptKind.STOP and word in (*keywords.stop, *keywords.start):
            return ReceiptKind.STOP if word in keywords.stop else ReceiptKind.START
        return self.kind

    def asks_for_help(self, keywords: Keywords) -> bool:
        return word_of(self.text or "") in (*_HELP_WORDS, *keywords.help)


class Sent(NamedTuple):
    """A message that went to a number, which a reply may be about."""

    id: UUID
    at: datetime
    event_seq: int
    tenant: Tenant
    key: str | None
    recipient: str | None
    rule: str
    provider: str
    # Whether its run still waits, and whose run that is.
    waits: bool
    run_recipient: str | None
