"""Times as applications print them in an event's data, and as operators type them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from tidings.model.durations import parse_duration
from tidings.model.times import instants_of, parse_instant, zone, zone_names

EXAMPLES = "2027-01-05, 2027-01-05T09:00:00Z or 1799139600"

_LONGEST = 100
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Unix time's unit, in microseconds, by its count of digits. The gaps keep 20270105 and
# 202701050900 from passing for a day in the 1970s.
_UNITS = {9: 10**6, 10: 10**6, 13: 10**3, 16: 1, 19: 10**-3}
_UNIX = re.compile(r"([1-9]\d*)(\.\d+)?", re.ASCII)
_DAY = re.compile(r"\d{4}-(\d\d-\d\d|W\d\d-\d)", re.ASCII)
_ISO = re.compile(
    r"""(?P<day>\d{4}-\d\d-\d\d)[T ]\ *(?P<hour>\d\d?)(?P<rest>:\d\d(:\d\d([.,]\d+)?)?)\ ?
    (
        (UTC|GMT)?(?P<offset>[+-]\d\d(:?\d\d){0,2})(\ [A-Z]{3,5}|\ [+-]\d+|\[[\w/+-]+\])?
        | (?P<utc>Z|UTC|GMT)(\[[\w/+-]+\])?
        | \[?(?P<zone>[A-Z]+/[\w/+-]+)\]?
    )?""",
    re.ASCII | re.VERBOSE,
)
# As in mail and HTTP headers, and from JavaScript's `String(date)`.
_WORDED = re.compile(
    r"(?P<wall>([A-Z]{3},? )?(\d\d? [A-Z]{3}|[A-Z]{3} \d\d?) \d{4} \d\d:\d\d(:\d\d)?) "
    r"((GMT)?(?P<offset>[+-]\d{4})|GMT|UTC)( \(.*\))?",
    re.ASCII,
)
_RELATIVE = re.compile(
    r"((?P<later>in |\+)|(?P<minus>-))?(?P<duration>\d[\d. dhms]*[dhms])(?(later)|(?P<ago> ago)?)"
)


def parse_moment(value: object) -> date:
    """A day, a wall-clock time with no zone, or an instant. The error never quotes the value.

    A zone's abbreviation alone is refused: CST and IST each name several.
    """
    if isinstance(value, date):
        return value
    with suppress(ValueError, OverflowError):
        if isinstance(value, str | int | float) and len(text := str(value).strip()) <= _LONGEST:
            return _read(text.upper())
    raise ValueError(f"this is not a time; send one such as {EXAMPLES}")


def _read(text: str) -> date:
    if found := _ISO.fullmatch(text):
        hour, offset = int(found["hour"]), "Z" if found["utc"] else found["offset"] or ""
        # 24:00 is the midnight that ends the day.
        late = hour == 24 and not found["rest"].strip(":0.")
        moment = datetime.fromisoformat(
            f"{found['day']}T{0 if late else hour:02}{found['rest']}{offset}"
        ) + timedelta(days=late)
        if not found["zone"]:
            return moment
        if name := zone_names().get(found["zone"].lower()):
            return instants_of(moment, zone(name))[0]
    if _DAY.fullmatch(text):
        return date.fromisoformat(text)
    if (found := _UNIX.fullmatch(text)) and (unit := _UNITS.get(len(found[1]))):
        return _EPOCH + timedelta(microseconds=(float(text) if found[2] else int(text)) * unit)
    if found := _WORDED.fullmatch(text):
        from email.utils import parsedate_to_datetime

        moment = parsedate_to_datetime(f"{found['wall']} {found['offset'] or 'GMT'}")
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    raise ValueError


def instant_in(moment: date, tz: tzinfo) -> datetime:
    """In UTC. A day starts at midnight, and a time with no offset is on the clocks of `tz`."""
    if not 1900 <= moment.year <= 9000:
        raise ValueError("the year must be between 1900 and 9000")
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return moment.astimezone(UTC) if moment.tzinfo else instants_of(moment, tz)[0]


def parse_typed(text: str, now: datetime, *, ahead: bool = False) -> datetime:
    """An instant, or a duration from now. A bare one is ago, or with `ahead` is refused."""
    words = text.strip().lower()
    if found := _RELATIVE.fullmatch(words):
        duration = parse_duration(found["duration"])
        if ahead and not (found["later"] or found["minus"] or found["ago"]):
            raise ValueError(f'say which is meant: "in {words}" or "{words} ago"')
        return now + duration if found["later"] else now - duration
    try:
        moment = now if words == "now" else parse_moment(text)
    except ValueError:
        raise ValueError(
            "write an RFC 3339 time, such as 2027-01-05T09:00:00Z, or a duration ago, such as 1h"
        ) from None
    if not isinstance(moment, datetime):
        raise ValueError(f"a day starts at different times; write one such as {moment}T00:00Z")
    return parse_instant(moment)
