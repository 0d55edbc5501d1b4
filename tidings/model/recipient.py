"""A recipient: the profile as users send it, and as the rules see it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from tidings.model import addresses, documents, webhooks
from tidings.model.consent import Origin
from tidings.model.consent_record import Entry, entries_for
from tidings.model.delivery import Channel
from tidings.model.fields import Id, Model, Name, ZoneName
from tidings.model.keys import Member
from tidings.model.preferences import NO_PREFERENCES, Preferences, layered
from tidings.model.tenant import NO_ACCOUNT, Account
from tidings.model.webhooks import Endpoints, WebhookAddress

ADDRESS_FIELDS = ("email", "phone", "webhook", "chat", "devices")


def _phone(text: str | None, info: ValidationInfo) -> str | None:
    return text and addresses.parse_phone(text, (info.context or {}).get("region", "US"))


def _blank_is_absent(value: object) -> object:
    return None if isinstance(value, str) and not value.strip() else value


def _as_text(value: object) -> object:
    return str(value) if type(value) is int and abs(value) < 10**20 else value


_Blank = BeforeValidator(_blank_is_absent)
OptionalZone = Annotated[ZoneName | None, _Blank]
OptionalLocale = Annotated[Annotated[str, AfterValidator(addresses.parse_locale)] | None, _Blank]
_Token = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=2048),
    BeforeValidator(_as_text),
]


class Device(Model):
    # A provider's name in the config, or its type.
    provider: Name
    # For Web Push, the subscription's endpoint.
    token: _Token
    keys: dict[str, _Token] | None = None
    # Names the installation, which outlives its tokens.
    id: Id | None = None


def _distinct_ids(devices: list[Device]) -> list[Device]:
    ids = [each.id for each in devices if each.id]
    if twice := next((id for id in ids if ids.count(id) > 1), None):
        raise ValueError(f"two devices have the id {twice!r}; keep the one with the newer token")
    return devices


class Addresses(Model):
    email: Annotated[Annotated[str, AfterValidator(addresses.parse_email)] | None, _Blank] = None
    phone: Annotated[str | None, _Blank, BeforeValidator(_as_text), AfterValidator(_phone)] = None
    webhook: WebhookAddress | None = None
    # By a provider's name in the config, or its type.
    chat: dict[Name, _Token | None] | None = None
    devices: (
        Annotated[list[Device], Field(max_length=100), AfterValidator(_distinct_ids)] | None
    ) = None

    def masked(self) -> list[tuple[str, str]]:
        """Where a URL was given as a reader sees it, which stands for the stored one."""
        urls = {("chat", name): address for name, address in (self.chat or {}).items()}
        urls["webhook", "url"] = self.webhook.url if self.webhook else None
        return [place for place, url in urls.items() if addresses.is_masked(url)]


class Profile(Addresses):
    """Validate with `region=` in the context, for phone numbers without a country code."""

    name: Annotated[str, StringConstraints(max_length=255)] | None = None
    timezone: OptionalZone = None
    locale: OptionalLocale = None
    attributes: dict[str, Any] | None = None
    webhooks: Endpoints | None = None

    def patch(self) -> dict[str, Any]:
        """The profile fields that were given, as a merge patch."""
        given = self.model_fields_set & _PROFILE_FIELDS
        patch = self.model_dump(mode="json", include=given, exclude_unset=True) if given else {}
        for name, key in self.masked() if self.chat or self.webhook else ():
            del patch[name][key]
        return patch


_PROFILE_FIELDS = frozenset(Profile.model_fields)


class InlineRecipient(Profile):
    """An entry of an event's `to`."""

    id: Id | None = None
    address: Addresses | None = None

    @model_validator(mode="after")
    def _unmasked(self) -> Self:
        endpoint = any(addresses.is_masked(each.url) for each in self.webhooks or ())
        overlay = (self.address and self.address.masked()) or (self.id is None and self.masked())
        if endpoint or overlay:
            raise ValueError("this URL is masked, so it leads nowhere; write the whole URL")
        return self


@dataclass(frozen=True, slots=True)
class Target:
    """Whom one event is for: a recipient's id, and profile fields that hold for it alone."""

    id: str | None
    overlay: Mapping[str, Any] | None = None

    def to_json(self) -> object:
        return {"id": self.id, "overlay": self.overlay} if self.overlay else self.id

    @classmethod
    def from_json(cls, stored: Any) -> "Target":
        return cls(stored) if isinstance(stored, str) else cls(stored["id"], stored["overlay"])

    @property
    def subject(self) -> str:
        """Who this is for caps, digests and dedupe: the id, else the one address."""
        if self.id is not None or not self.overlay:
            return self.id or ""
        address = next(self.overlay[name] for name in ADDRESS_FIELDS if self.overlay.get(name))
        return "\x1f" + addresses.canonical(str(address))


@dataclass(slots=True)
class Recipient:
    """As the work of one tenant, or of none, sees them."""

    id: str | None
    profile: Mapping[str, Any] = field(default_factory=dict)
    preferences: Preferences = field(default_factory=lambda: NO_PREFERENCES)
    # The part of `profile` that holds for this tenant alone.
    layer: Mapping[str, Any] = field(default_factory=dict)
    account: Account = NO_ACCOUNT

    @classmethod
    def from_json(cls, id: str, profile: Mapping[str, Any], wishes: object) -> "Recipient":
        return cls(id, profile, Preferences.model_validate(wishes) if wishes else NO_PREFERENCES)

    @classmethod
    def of(
        cls, target: Target, stored: Mapping[Member, "Recipient"], account: Account
    ) -> "Recipient":
        """The target as it is now. An unknown id is a recipient with no addresses."""
        known = stored.get(Member(account.id, target.id or "")) or cls(target.id)
        profile, layer = known.profile, known.layer
        if target.overlay:
            profile, layer = {**profile, **target.overlay}, {**layer, **target.overlay}
        elif known.account is account:
            return known
        return cls(target.id, profile, known.preferences, layer, account)

    def under(self, profile: Mapping[str, Any], wishes: object) -> "Recipient":
        """With a member's layer laid over."""
        # The secrets of one webhook must not sign for another.
        whole = {"webhook": profile["webhook"]} if profile.get("webhook") else {}
        own = Preferences.model_validate(wishes) if wishes else NO_PREFERENCES
        merged = documents.merge(self.profile, profile) | whole
        return replace(
            self, profile=merged, preferences=layered(self.preferences, own), layer=profile
        )

    def setting(self, name: str) -> str | None:
        """Their `locale` or `timezone`, or else their tenant's."""
        return self.profile.get(name) or self.account.profile.get(name)


@dataclass(slots=True)
class Stored:
    """A locked recipient or layer. Replace `profile` or `choose`; never change either in place."""

    member: Member
    profile: dict[str, Any]
    preferences: dict[str, Any]
    loaded: tuple[dict[str, Any], dict[str, Any]]
    # Whether locking it is what made the recipient.
    new: bool = False
    # Set when the application writes a layer, which puts its member in the tenant's topic `all`.
    # A person's own choices do not, or unsubscribing would bring them more.
    joins: bool = False
    # The token of a device that is being registered, even if the profile has it already.
    registers: str | None = None
    # For the consent record, which is saved with it.
    entries: Sequence[Entry] = ()

    @property
    def id(self) -> str:
        return self.member.id

    @property
    def changed(self) -> bool:
        return self.joins or bool(self.entries) or (self.profile, self.preferences) != self.loaded

    def choose(
        self, preferences: dict[str, Any], origin: Origin, written: Mapping[str, Any] | None = None
    ) -> None:
        """Replace the preferences. `written` is the part that the origin speaks of."""
        made = entries_for(self.member, self.preferences, preferences, origin, written or {})
        self.preferences, self.entries = preferences, [*self.entries, *made]


def targets_of(recipient: str | None, targets: list[Any] | None) -> list[Target]:
    """From an event's columns: `targets` is null where `recipient` says it all."""
    if targets is None:
        return [] if recipient is None else [Target(recipient)]
    return [Target.from_json(each) for each in targets]


def merged_profile(profile: Mapping[str, Any] | None, patch: Mapping[str, Any]) -> dict[str, Any]:
    merged: dict[str, Any] = documents.merge(profile, patch)
    if given := patch.get("webhooks"):
        merged["webhooks"] = webhooks.replaced((profile or {}).get("webhooks", ()), given)
    return merged


def without_secrets(profile: Mapping[str, Any], *, admin: bool = False) -> dict[str, Any]:
    """Signing secrets are never shown. Only an `admin` sees the credentials in a URL."""
    shown = dict(profile)
    if webhook := profile.get("webhook"):
        shown["webhook"] = webhooks.shown(webhook, admin=admin)
    if endpoints := profile.get("webhooks"):
        shown["webhooks"] = [webhooks.shown(each, admin=admin) for each in endpoints]
    if (chat := profile.get("chat")) and not admin:
        shown["chat"] = {
            name: addresses.masked(each, secret_path=True) if isinstance(each, str) else each
            for name, each in chat.items()
        }
    return shown


def addresses_of(profile: Mapping[str, Any]) -> Iterator[tuple[Channel, str]]:
    hooks = profile.get("webhook") or {}, *(profile.get("webhooks") or ())
    found = {
        Channel.EMAIL: [profile.get("email")],
        Channel.SMS: [profile.get("phone")],
        Channel.WHATSAPP: [profile.get("phone")],
        Channel.WEBHOOK: [each.get("url") for each in hooks],
        Channel.CHAT: list((profile.get("chat") or {}).values()),
        Channel.PUSH: [device["token"] for device in profile.get("devices") or ()],
    }
    return ((channel, each) for channel, listed in found.items() for each in listed if each)
