"""Phone numbers, read by libphonenumber. It is slow to import, so that waits for the first use."""

import re
from contextlib import suppress
from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from phonenumbers import PhoneNumber

_E164 = re.compile(r"\+[1-9][0-9]{6,14}")
_SPREADSHEET_NUMBER = re.compile(r"\+?\d+([.,]\d+)?[eE][+-]?\d+")
# Former national numbers that have one successor, which the library no longer reads. Mexico
# dropped its prefixes in 2019, and Benin put 01 before every number in 2024.
_FORMER = {52: (r"(?:1|0[12]|04[45])(\d{10})", r"\1"), 229: (r"(\d{8})", r"01\1")}
_ADVICE = "write it with its country code, such as +12025550143"


def is_e164(text: str) -> bool:
    """Whether the library would give `text` back as it is. Asking it would slow imports."""
    if _E164.fullmatch(text):
        for end in (2, 3, 4):
            if plan := _numbering_plan(int(text[1:end])):
                lengths, trunk_prefix = plan
                return len(text) - end in lengths and not trunk_prefix.match(text[end:])
    return False


@cache
def _numbering_plan(country_code: int) -> tuple[set[int], re.Pattern[str]] | None:
    import phonenumbers

    region = phonenumbers.region_code_for_country_code(country_code)
    plan = phonenumbers.PhoneMetadata.metadata_for_region(region)
    if not (plan and plan.general_desc):
        return None
    sizes = plan.general_desc
    lengths = set(sizes.possible_length) - set(sizes.possible_length_local_only)
    return lengths, re.compile(f"0|{plan.national_prefix_for_parsing or 0}")


# One delivery asks at each of its stages, and several times in some.
@lru_cache(maxsize=4096)
def country_of(e164: str | None) -> str | None:
    """Its ISO 3166 code. A satellite or an international freephone number has none."""
    import phonenumbers

    number = _parsed(e164, "ZZ") if e164 else None
    country = phonenumbers.region_code_for_number(number) if number else None
    return country if country in phonenumbers.SUPPORTED_REGIONS else None


@lru_cache(maxsize=4096)
def zones_of(e164: str | None) -> tuple[str, ...]:
    """The IANA names of the zones in which its owner may live."""
    from phonenumbers.timezone import UNKNOWN_TIMEZONE, time_zones_for_number

    number = _parsed(e164, "ZZ") if e164 else None
    names = time_zones_for_number(number) if number else ()
    return tuple(name for name in names if name != UNKNOWN_TIMEZONE)


def read(text: str, region: str) -> str:
    import phonenumbers

    if _SPREADSHEET_NUMBER.fullmatch(text):
        raise ValueError(
            "a spreadsheet has rounded this phone number; format its column as text and enter it "
            "again"
        )
    text = text.removeprefix("tel:")
    # The library would dial letters as keypad digits.
    if not any(map(str.isalpha, text)):
        coded = "+" in text or "＋" in text
        number = _parsed(text, region) if coded else _without_plus(text, region)
        if number and _possible(number):
            stored = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
            # The library drops one trunk prefix at each reading. With a second left in it, the
            # number would not match its own suppression.
            if is_e164(stored) or _same(_parsed(stored, region), stored):
                return stored
            raise ValueError(f"this number has a dialling prefix too many; {_ADVICE}")
        if number and coded:
            raise ValueError(
                f"this has too many or too few digits for country code +{number.country_code}; "
                "if that country has changed its numbers, write the one that is dialled today"
            )
    raise ValueError(f"this is not a phone number in region {region}; {_ADVICE}")


def _without_plus(text: str, region: str) -> "PhoneNumber | None":
    """The digits may be dialled in `region`, or start with 00, or have lost their plus."""
    import phonenumbers

    local = _parsed(text, region)
    digits = phonenumbers.normalize_digits_only(text)
    if local and phonenumbers.is_valid_number(local):
        # German numbers vary so much in length that 49 and a mobile also make a landline.
        if digits.startswith(str(local.country_code)) and not _mobile(local):
            abroad = _parsed(f"+{digits}", region)
            if abroad and _mobile(abroad):
                return abroad
        return local
    abroad = _parsed(f"+{digits.removeprefix('00')}", region)
    if abroad and abroad != local:
        if digits.startswith("00") and _possible(abroad):
            return abroad
        if phonenumbers.is_valid_number(abroad):
            raise ValueError(
                f"this is no number in region {region}, but with a + in front it is one in "
                f"{phonenumbers.region_code_for_number(abroad)}; {_ADVICE}"
            )
    # A range may be newer than the library's tables, but it fits the country's overall pattern.
    return local if local and _fits_plan(local) else None


def _parsed(text: str, region: str) -> "PhoneNumber | None":
    import phonenumbers

    with suppress(phonenumbers.NumberParseException):
        number = phonenumbers.parse(text, region)
        if (former := _FORMER.get(number.country_code or 0)) and not _possible(number):
            found = re.fullmatch(former[0], phonenumbers.national_significant_number(number))
            if found:
                return phonenumbers.parse(f"+{number.country_code}{found.expand(former[1])}")
        return number
    return None


def _same(number: "PhoneNumber | None", e164: str) -> bool:
    from phonenumbers import PhoneNumberFormat, format_number

    return number is not None and format_number(number, PhoneNumberFormat.E164) == e164


def _possible(number: "PhoneNumber") -> bool:
    from phonenumbers import ValidationResult, is_possible_number_with_reason

    return is_possible_number_with_reason(number) == ValidationResult.IS_POSSIBLE


def _mobile(number: "PhoneNumber") -> bool:
    from phonenumbers import PhoneNumberType, number_type

    return number_type(number) == PhoneNumberType.MOBILE


def _fits_plan(number: "PhoneNumber") -> bool:
    import phonenumbers

    code = number.country_code or 0
    region = phonenumbers.region_code_for_country_code(code)
    plan = phonenumbers.PhoneMetadata.metadata_for_region_or_calling_code(code, region)
    pattern = plan and plan.general_desc and plan.general_desc.national_number_pattern
    return bool(re.fullmatch(pattern or "", phonenumbers.national_significant_number(number)))
