import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tidings.providers.cutting import cut


@pytest.mark.parametrize(
    ("text", "limit", "markup", "result"),
    [
        ("short", 5, None, "short"),
        ("longer", 5, None, "long…"),
        ("longer", 0, None, ""),
        ("cafe\u0301s!", 5, None, "caf…"),
        ("a👩‍👩‍👧bc", 6, None, "a…"),
        ("a👍🏽bc", 3, None, "a…"),
        ("🇩🇪🇫🇷🇮🇹", 4, None, "🇩🇪…"),
        ("a &amp; b", 6, "slack", "a …"),
        ("see <https://example.com|this>", 20, "slack", "see …"),
        (r"ab\*cd", 4, "discord", "ab…"),
        (r"ab\\cd", 5, "discord", "ab\\\\…"),
        ("see [this](https://example.com)", 20, "discord", "see …"),
        ("see [this](https://example.com)", 20, "teams", "see …"),
        ("<b>a <i>bcdefgh</i></b>", 19, "telegram", "<b>a <i>bc…</i></b>"),
        ('x <a href="https://example.com">y</a>', 20, "telegram", "x …"),
    ],
)
def test_a_cut_never_falls_inside_a_character_escape_or_tag(text, limit, markup, result):
    assert cut(text, lambda each: len(each) <= limit, markup) == result


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*"a é🎉\u200d\u0301\\<&[", "<b>", "</b>", "&lt;", "🇩"])).map("".join),
    st.integers(0, 40),
    st.sampled_from([None, "slack", "discord", "teams", "telegram"]),
)
def test_what_is_cut_fits_and_is_a_start_of_the_text(text, limit, markup):
    result = cut(text, lambda each: len(each.encode()) <= limit, markup)
    assert len(result.encode()) <= limit
    assert text.startswith(result.partition("…")[0])
