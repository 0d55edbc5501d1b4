"""A config that has been read and checked."""

import builtins
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, TypeAdapter

from tidings.config import credentials, variables
from tidings.config.edits import Edit
from tidings.config.errors import Problem
from tidings.model.addresses import parse_url
from tidings.model.delivery import PENDING, Status
from tidings.model.fields import Model, OneOrMany, Period
from tidings.model.happenings import Happening
from tidings.providers.base import Exclusive, Provider
from tidings.providers.email.bounce_spec import BounceSpec
from tidings.providers.webhook.signing import SigningSecret
from tidings.rules.ruleset import RuleSet

_FLAG: TypeAdapter[bool | None] = TypeAdapter(bool | None)


def _origin(text: str) -> str:
    """As a browser sends it."""
    if text == "*":
        return text
    parts = urlsplit(parse_url(text).lower())
    if parts.path.strip("/") or parts.query or parts.fragment or {"@", "*"} & set(parts.netloc):
        raise ValueError("write only the scheme, host and port, such as https://shop.example.com")
    usual_port = ":443" if parts.scheme == "https" else ":80"
    return f"{parts.scheme}://{parts.netloc.removesuffix(usual_port)}"


class InboxSpec(Model):
    allowed_origins: OneOrMany[Annotated[str, AfterValidator(_origin)]] = ()
    token_ttl: Period = timedelta(minutes=15)


def _reported(status: Status) -> Status:
    if status is Status.QUEUED:
        raise ValueError("queued is never reported; use scheduled or sending")
    return status


OUTCOMES = tuple(each for each in Status if each not in {*PENDING, Status.QUEUED})


LONGEST_FETCH = timedelta(minutes=1)


def _fetch_timeout(timeout: timedelta) -> timedelta:
    if timeout > LONGEST_FETCH:
        raise ValueError("a source has at most 1m to answer")
    return timeout


class EndpointSpec(Model):
    """A URL of the application's, which gets signed requests."""

    url: Annotated[str, AfterValidator(parse_url)]
    secret: SigningSecret


class SourceSpec(EndpointSpec):
    timeout: Annotated[Period, AfterValidator(_fetch_timeout)] = timedelta(seconds=5)


class CallbackSpec(EndpointSpec):
    statuses: OneOrMany[Annotated[Status, AfterValidator(_reported)]] = OUTCOMES
    events: OneOrMany[Happening] = ()


@dataclass(frozen=True, slots=True)
class ProviderEntry:
    type: str
    adapter: builtins.type[Provider[Any]]
    # As written, with `${NAME}` unresolved.
    raw: Mapping[str, Any] = field(repr=False)
    # The keys that each tenant supplies.
    per_tenant: tuple[str, ...] = ()

    @property
    def exclusive(self) -> bool | None:
        """None if it sends no pushes, or does not say."""
        if not issubclass(self.adapter.spec_type, Exclusive):
            return None
        return _FLAG.validate_python(self.raw.get("exclusive"))

    @property
    def reads_bounces(self) -> bool:
        return self.type == "smtp" and "bounces" in self.raw

    def bounces(self, name: str, environ: Mapping[str, str]) -> BounceSpec | None:
        """Or `Invalid`. It needs no other key's variables, and no tenant's credential."""
        if not self.reads_bounces:
            return None
        at = ("providers", name, "bounces")
        return variables.resolve(BounceSpec, self.raw["bounces"], environ, at)

    def build(
        self,
        name: str,
        environ: Mapping[str, str],
        receipt_url: str | None = None,
        credential: Mapping[str, Any] | None = None,
    ) -> Provider[Any]:
        """The adapter, or `Invalid` naming an unset variable or a wrong key.

        `credential` holds a tenant's values. Those that `per_tenant` does not list are ignored.
        """
        supplied = credentials.supplied(self.adapter, self.per_tenant, credential or {})
        at = ("providers", name)
        spec = variables.resolve(self.adapter.spec_type, self.raw, environ, at, supplied)
        return self.adapter(name, spec, receipt_url)

    async def check_credential(
        self, name: str, environ: Mapping[str, str], credential: Mapping[str, Any]
    ) -> None:
        """Raise `Invalid`, by bare key, if a tenant's values are not fit to store."""
        await credentials.check(self.adapter, self.raw, self.per_tenant, environ, credential)


def prices_of(entry: ProviderEntry) -> dict[str, Decimal]:
    try:
        return {prefix: Decimal(str(p)) for prefix, p in entry.raw.get("price", {}).items()}
    except (InvalidOperation, AttributeError):
        # It holds a variable.
        return {}


@dataclass(frozen=True, slots=True)
class CallbackEntry:
    name: str
    statuses: frozenset[Status]
    events: frozenset[Happening]
    raw: Mapping[str, Any] = field(repr=False)

    def resolve(self, environ: Mapping[str, str]) -> tuple[str, str]:
        """The URL and the signing secret, or `Invalid`."""
        spec = variables.resolve(CallbackSpec, self.raw, environ, ("callbacks", self.name))
        return spec.url, spec.secret.get_secret_value()


@dataclass(frozen=True, slots=True)
class SourceEntry:
    name: str
    timeout: timedelta
    raw: Mapping[str, Any] = field(repr=False)

    def resolve(self, environ: Mapping[str, str]) -> tuple[str, str]:
        """The URL and the signing secret, or `Invalid`."""
        spec = variables.resolve(SourceSpec, self.raw, environ, ("sources", self.name))
        return spec.url, spec.secret.get_secret_value()


@dataclass(frozen=True, kw_only=True)
class Config:
    version: int = 0
    rules: RuleSet = field(default_factory=RuleSet)
    providers: Mapping[str, ProviderEntry] = field(default_factory=dict)
    callbacks: Mapping[str, CallbackEntry] = field(default_factory=dict)
    sources: Mapping[str, SourceEntry] = field(default_factory=dict)
    inbox: InboxSpec = field(default_factory=InboxSpec)
    warnings: tuple[Problem, ...] = ()
    # Each section's entries as written, and the template files under `files`.
    written: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)
    # The templates again, with the nulls that a payload may hold.
    templates: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)
    edits: tuple[Edit, ...] = ()
