"""Durations such as `1h30m` and rates such as `50/s`."""

import re
from dataclasses import dataclass
from datetime import timedelta

TEN_YEARS = timedelta(days=3653)

_MILLISECONDS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
_NUMBER = r"[0-9]{1,15}(?:\.[0-9]{1,6})?"
_PART = re.compile(rf"({_NUMBER}) ?(ms|d|h|m|s) ?")
_DURATION = re.compile(rf"(-?)((?:{_PART.pattern}){{1,5}})")
_RATE = re.compile(rf"({_NUMBER}) ?/ ?([0-9a-z.]{{1,20}})")


def parse_duration(text: object, *, signed: bool = False) -> timedelta:
    if isinstance(text, timedelta):
        text = format_duration(text)
    found = _DURATION.fullmatch(text.strip()) if isinstance(text, str) else None
    if not found:
        raise ValueError("write a duration with its unit, such as 500ms, 30s, 15m, 1h30m or 1d")
    if found[1] and not signed:
        raise ValueError("this duration cannot be negative")
    total = sum(float(count) * _MILLISECONDS[unit] for count, unit in _PART.findall(found[2]))
    if total > TEN_YEARS.total_seconds() * 1000:
        raise ValueError("a duration is at most ten years (3653d)")
    return timedelta(milliseconds=round(-total if found[1] else total))


def format_duration(duration: timedelta) -> str:
    left = round(abs(duration.total_seconds()) * 1000)
    parts = []
    for unit, size in _MILLISECONDS.items():
        count, left = divmod(left, size)
        if count:
            parts.append(f"{count}{unit}")
    return ("-" if duration < timedelta(0) else "") + ("".join(parts) or "0s")


@dataclass(frozen=True, slots=True)
class Rate:
    count: float
    per: timedelta

    @property
    def per_second(self) -> float:
        return self.count / self.per.total_seconds()

    def __str__(self) -> str:
        period = format_duration(self.per)
        count = f"{self.count:f}".rstrip("0").rstrip(".")
        return (
            f"{count}/{period[1:] if period[1:] in _MILLISECONDS and period[0] == '1' else period}"
        )


def parse_rate(text: object) -> Rate:
    advice = "write a rate above zero as a count per unit, such as 50/s, 600/m or 1000/h"
    found = _RATE.fullmatch(text.strip()) if isinstance(text, str) else None
    if not found:
        raise ValueError(advice)
    try:
        per = parse_duration(f"1{found[2]}" if found[2] in _MILLISECONDS else found[2])
    except ValueError:
        raise ValueError(advice) from None
    if not per or not float(found[1]):
        raise ValueError(advice)
    return Rate(float(found[1]), per)
