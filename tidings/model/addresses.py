"""Addresses as people type them, read into one spelling."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from tidings.model import phones

# Nearly every address is this plain, and the full validator costs fifty times as much.
_PLAIN_EMAIL = re.compile(
    r"(?=.{,254}\Z)(?=[^@]{1,64}@)[\w%+'-]+(\.[\w%+'-]+)*"
    r"@((?=[^.]{1,63}\.)[a-z0-9]+(-[a-z0-9]+)*\.)+[a-z]{2,63}",
    re.ASCII,
)
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u202a\u202c\u202d\u2060\ufeff"))
_HAS_USER = re.compile(r"\w+://[^/?#]*@")
_LOCALE = re.compile(r"([A-Za-z]{2,3})((?:[-_][A-Za-z0-9]{2,8}){0,3})")


def parse_email(text: str) -> str:
    """The bare address, with its domain in lower case."""
    if _PLAIN_EMAIL.fullmatch(text):
        return text
    from email_validator import EmailNotValidError, validate_email

    text = text.translate(_INVISIBLE).strip().removeprefix("mailto:")
    try:
        return validate_email(
            text[:1000], check_deliverability=False, allow_display_name=True, test_environment=True
        ).normalized
    except EmailNotValidError as error:
        raise ValueError(f"write one email address, such as ada@example.com. {error}") from None


def parse_phone(text: str, region: str) -> str:
    """The number in E.164. One without a country code is read as dialled in `region`."""
    if phones.is_e164(text):
        return text
    return phones.read(text.translate(_INVISIBLE).strip().removeprefix("'"), region)


def parse_url(text: str) -> str:
    text = text.strip()
    with suppress(ValueError):
        parts = urlsplit(text)
        plain = len(text) <= 2048 and text.isprintable() and " " not in text
        if plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return text
    raise ValueError("write a full URL of up to 2,048 characters, such as https://example.com/hook")


def api_root(url: str) -> str:
    """What the API's paths are added to. People write it with their `/v1` as often as without."""
    url = url.rstrip("/")
    return url if url.endswith("://v1") else url.removesuffix("/v1")


def parse_locale(text: str) -> str:
    """A language tag as `de-AT`, from that or `de_AT.UTF-8`."""
    found = _LOCALE.fullmatch(text.strip().partition(".")[0])
    if not found:
        raise ValueError("write a language tag, such as de or de-AT")
    rest = re.split("[-_]", found[2])[1:]
    return "-".join([found[1].lower(), *(p.title() if len(p) == 4 else p.upper() for p in rest)])


def bare(mailbox: str) -> str:
    """The address in `Name <address>`, or in one that has no name."""
    return mailbox.rpartition("<")[2].strip("> ")


def canonical(address: str) -> str:
    """The form in which two spellings of one address compare equal."""
    local, at, domain = address.rpartition("@")
    if not at or "/" in address:
        # Providers still report Mexican mobiles, in a STOP too, with the 1 that they once had.
        return f"+52{address[4:]}" if len(address) == 14 and address[:4] == "+521" else address
    if not domain.isascii():
        import idna

        with suppress(idna.IDNAError):
            domain = idna.encode(domain, uts46=True).decode()
    return f"{local}@{domain}".lower()


def shown(address: str, *, secret_path: bool = False) -> str:
    """An address without the credentials that a URL may hold."""
    if "://" not in address or not (secret_path or "@" in address):
        return address
    try:
        parts = urlsplit(address)
    except ValueError:
        return "…"
    path = "/…" if secret_path else parts.path
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"


def masked(address: str, *, secret_path: bool = False) -> str:
    """As `shown`, but `is_masked` can tell when something was left out."""
    short = shown(address, secret_path=secret_path)
    if secret_path or short == address:
        return short
    return short.replace("://", "://…@", 1) if _HAS_USER.match(address) else address


def is_masked(address: str | None) -> bool:
    return address is not None and (address == "…" or address.endswith("/…") or "://…@" in address)
