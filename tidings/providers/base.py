"""The provider plug-in protocol. An adapter only translates; policy lives in `channels`."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import Field

from tidings.model.content import Attachment, Content, Markup
from tidings.model.delivery import Channel, Priority
from tidings.model.fields import Model, OneOrMany, Period, RateField
from tidings.model.outcomes import Outcome, Receipt


class ProviderSpec(Model):
    """The keys that every provider takes. Declare a secret key as `SecretStr`."""

    type: str
    concurrency: int = Field(default=16, ge=1, le=10_000)
    rate: RateField | None = None
    timeout: Period = timedelta(seconds=15)
    # The cost of a message (of a segment, for SMS), by the longest prefix of its address.
    price: dict[str, Annotated[Decimal, Field(ge=0)]] = Field(default_factory=dict)
    # The keys that each tenant supplies. Their values are untrusted.
    per_tenant: OneOrMany[str] = ()


class Exclusive:
    """Marks a spec that has push's `exclusive`, for those that would not load HTTP to ask."""


def has_key(spec: Mapping[str, Any], key: str) -> bool:
    """Whether a provider's config, as written, gives a key or leaves it to tenants."""
    listed = spec.get("per_tenant", ())
    return bool(spec.get(key)) or key in (listed if isinstance(listed, list | tuple) else [listed])


@dataclass(frozen=True, slots=True, kw_only=True)
class Message:
    # The delivery's id, a UUID. It is the same on every attempt: use it as the idempotency key.
    id: str
    address: str
    content: Content
    # The time of this attempt, by the database's clock.
    now: datetime
    priority: Priority = Priority.NORMAL
    expires_at: datetime | None = None
    # Email that carries this gets the one-click unsubscribe headers.
    unsubscribe_url: str | None = None
    attachments: Sequence[Attachment] = ()
    # The recipient's webhook secrets, or the keys of a Web Push subscription.
    secrets: Sequence[str] = field(default=(), repr=False)
    keys: Mapping[str, str] = field(default_factory=dict, repr=False)
    recipient: str | None = None
    event_id: str = ""
    event_type: str = ""
    event_time: datetime | None = None
    count: int = 1
    data: Any = field(default=None, repr=False)
    # False if a chat service that fetched its links would count as a click, or use one up.
    link_previews: bool = True
    tenant: str | None = None
    # For an SMTP provider with `bounces`: the signed id of this attempt's return path.
    bounce_id: str | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class WebhookRequest:
    """A request to `/v1/webhooks/{provider}`, untouched."""

    method: str
    # The public URL that the provider called, with its query exactly as sent.
    url: str
    # By lower-case name.
    headers: Mapping[str, str]
    body: bytes
    now: datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class Inquiry:
    """A delivery to ask the provider about. One in doubt has no `provider_id`."""

    delivery_id: str
    provider_id: str | None
    address: str
    started_at: datetime


class BadSignature(Exception):
    """A webhook request is not proven to come from the provider."""


SpecT = TypeVar("SpecT", bound=ProviderSpec)


class Provider(ABC, Generic[SpecT]):
    """One provider of the config, in one process. Creating it does no I/O."""

    spec_type: ClassVar[type[ProviderSpec]]
    channel: ClassVar[Channel]
    markup: ClassVar[Markup | None] = None
    # The most messages that `send_batch` takes.
    batch_size: ClassVar[int] = 1
    has_receipts: ClassVar[bool] = False
    # Whether the other end is given `Message.id`, by which it can drop a repeat.
    has_idempotency_key: ClassVar[bool] = False
    # The media type and body of the answer to a webhook request.
    receipt_answer: ClassVar[tuple[str, bytes]] = ("application/json", b"{}")
    # How long after a send `look_up` is worth calling, if no receipt came. None: never.
    look_up_after: ClassVar[timedelta | None] = None
    # The keys that `per_tenant` may list, as a config spells them.
    tenant_keys: ClassVar[tuple[str, ...]] = ()
    # Those that decide where a secret goes or what it acts on. No secret is shared beside them.
    steering_keys: ClassVar[tuple[str, ...]] = ("url", "base_url")
    # Those that a tenant must give if they are listed, although a config may leave them out.
    needed_tenant_keys: ClassVar[tuple[str, ...]] = ()

    def __init__(self, name: str, spec: SpecT, receipt_url: str | None = None) -> None:
        self.name = name
        self.spec = spec
        self.receipt_url = receipt_url

    @classmethod
    def fixed_address(cls, spec: Mapping[str, Any]) -> str | None:
        """A label, free of secrets, if this provider sends to one place whoever the recipient is.

        `spec` is the provider's config as written, with `${NAME}` unresolved.
        """
        return None

    @classmethod
    def per_tenant_faults(cls, listed: Collection[str], spec: Mapping[str, Any]) -> Iterable[str]:
        """Any reasons of its own to refuse a `per_tenant`. `spec` is the config as written."""
        return ()

    @classmethod
    def tenant_hosts(cls, spec: SpecT) -> Iterable[tuple[str, str]]:
        """Each host that a tenant chose, after its key. Read only the keys in `per_tenant`."""
        return ()

    def destination(self, address: str) -> str | None:
        """The host behind an address, where recipients choose it. Each gets its own bulkhead."""
        return None

    def connection_limit(self) -> int | None:
        """How many calls the server takes at once, if it has shown a limit of its own."""
        return None

    @abstractmethod
    async def send(self, message: Message) -> Outcome:
        """Make one attempt, and answer within `spec.timeout`. An exception counts as unknown."""

    async def send_batch(self, messages: Sequence[Message]) -> Sequence[Outcome]:
        """Make one attempt at each, answering in their order."""
        return await asyncio.gather(*map(self.send, messages))

    async def receive(self, request: WebhookRequest) -> Sequence[Receipt]:
        """Verify a webhook request on its raw bytes and translate it, or raise `BadSignature`."""
        raise BadSignature(f"{self.name} sends no receipts")

    def answer_to(self, request: WebhookRequest) -> tuple[str, bytes]:
        """For a request that `receive` has taken, where the answer depends on it."""
        return self.receipt_answer

    async def look_up(self, inquiries: Sequence[Inquiry]) -> Sequence[Receipt]:
        """Ask what became of messages. Leave out those that the provider cannot account for."""
        return ()

    async def close(self) -> None:
        """Release connections."""
