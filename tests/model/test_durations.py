from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidings.model.durations import TEN_YEARS, format_duration, parse_duration, parse_rate


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("500ms", 0.5), ("1h30m", 5400), (" 1h 30 m ", 5400), ("1.5d", 129_600), ("0s", 0)],
)
def test_durations_are_read(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((each, "with its unit") for each in (10, "10", "", "1M", "1,5h", "1w", "١s", None)),
        ("-1h", "cannot be negative"),
        ("3654d", "at most ten years"),
        ("9" * 15 + "d", "at most ten years"),
    ],
)
def test_a_duration_that_could_mean_something_else_is_refused(text, expected):
    with pytest.raises(ValueError, match=expected):
        parse_duration(text)


@given(st.integers(-(most := int(TEN_YEARS.total_seconds() * 1000)), most))
def test_a_duration_survives_being_written_and_read(milliseconds):
    duration = timedelta(milliseconds=milliseconds)
    assert parse_duration(format_duration(duration), signed=True) == duration
    assert parse_duration(duration, signed=True) == duration


@pytest.mark.parametrize(
    ("text", "per_second"),
    [
        ("50/s", 50),
        ("600 / m", 10),
        ("100/10s", 10),
        ("0.5/s", 0.5),
        ("1/ms", 1000),
        ("9/90s", 0.1),
    ],
)
def test_rates_are_read_and_written_back(text, per_second):
    rate = parse_rate(text)
    assert rate.per_second == per_second
    assert parse_rate(str(rate)) == rate


@pytest.mark.parametrize("text", [50, "50", "0/s", "5/0s", "-1/s", "5/week", "/s"])
def test_a_rate_must_be_a_positive_count_per_unit(text):
    with pytest.raises(ValueError, match="such as 50/s"):
        parse_rate(text)
