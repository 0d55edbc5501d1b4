import gc
import html
import random
import re

import pytest
from markdown_it import MarkdownIt

from tidings.templates.markdown.document import Document

URL = "https://e.com/a_b?c=1&d=2"


@pytest.fixture
def written(render):
    def written(body, value=None, markup=None):
        spec = {"body": body, "format": "markdown"}
        return render(spec, "chat" if markup else "email", {"v": value}, markup=markup)

    return written


@pytest.mark.parametrize(
    ("body", "value", "links", "text"),
    [
        ("<{{ data.v }}>", URL, [URL], URL),
        ("<{{ data.v }}/x>", "https://e.com", ["https://e.com/x"], "https://e.com/x"),
        ("<{{ data.v }}>", "a@e.com", ["mailto:a@e.com"], "a@e.com"),
        ("<https://e.com/%C3%A9>", None, ["https://e.com/%C3%A9"], "https://e.com/%C3%A9"),
        (f"See {URL}.", None, [URL], f"See {URL}."),
        (f"(**{URL}**)", None, [URL], f"({URL})"),
        ("(https://e.com/a_(b)).", None, ["https://e.com/a_(b)"], "(https://e.com/a_(b))."),
        ("请看https://e.com/a。好", None, ["https://e.com/a"], "请看https://e.com/a。好"),
        ("https://e.com/{{ data.v }}!", 'a "', ["https://e.com/a%20%22"], "https://e.com/a%20%22!"),
        (
            "[https://a.com](https://b.com)",
            None,
            ["https://b.com"],
            "https://a.com (https://b.com)",
        ),
        ("{{ data.v }}", URL, [], URL),
        ("{{ data.v }}", f"<{URL}>", [], f"<{URL}>"),
        (r"\<{{ data.v }}>", URL, [], f"<{URL}>"),
        ("<{{ data.v }}>", "b", [], "<b>"),
        ("<{{ data.v }}>", "javascript:x()", [], "javascript:x()"),
        (f"`{URL}`", None, [], URL),
    ],
)
def test_an_address_is_a_link_only_where_the_author_made_it_one(written, body, value, links, text):
    content = written(body, value)
    assert list(map(html.unescape, re.findall(r'href="([^"]*)"', content.html))) == links
    assert content.body == text


def test_a_body_may_start_with_a_code_block(written):
    assert re.search(r"<pre[^>]*>a \*b\*\nc\n</pre>", written("\n    a *b*\n    c\n\nd").html)


def test_an_images_alt_is_its_words_without_markup(written):
    content = written(r"![A **b** `c` \* &amp; [d](e) {{ data.v }}](https://e.com/i)", '"*')
    assert 'alt="A b c * &amp; d &quot;*"' in content.html


LINK = "https://e.com"


@pytest.mark.parametrize(
    ("body", "slack", "discord", "teams", "telegram"),
    [
        ("# a **b** c", "*a b c*", "**a b c**", "**a b c**", "<b>a b c</b>"),
        ("*a _b_ **c***", "_a b *c*_", "*a b **c***", "_a b **c**_", "<i>a b <b>c</b></i>"),
        ("**a\nb**", "*a*\n*b*", "**a**\n**b**", "**a**\n**b**", "<b>a</b>\n<b>b</b>"),
        ("**a `b`**", "*a `b`*", "**a `b`**", "**a b**", "<b>a</b> <code>b</code>"),
        ("a*b*c", "a\u200b_b_\u200bc", "a*b*c", "abc", "a<i>b</i>c"),
        ("a **{{ '' }}** *{{ 'b ' }}*c", "a  _b_ c", "a  *b* c", "a  _b_ c", "a  <i>b</i> c"),
        (f"[**a**]({LINK})", "*<@|a>*", "**[a](@)**", "**[a](@)**", '<b><a href="@">a</a></b>'),
        (f"[`a` *b*]({LINK})", "<@|a b>", "[a b](@)", "[a _b_](@)", '<a href="@">a <i>b</i></a>'),
        (f"[![a]({LINK}/i)]({LINK})", "<@|a>", "[a](@)", "[a](@)", '<a href="@">a</a>'),
        (f"[{LINK}/x]({LINK})", "<@|@/x>", "@/x (@)", "[@/x](@)", '<a href="@">@/x</a>'),
        (f"<{{{{ '{LINK}' }}}}>", "@", "@", "[@](@)", "@"),
        ("[a]({{ '!here' }})", "a (!here)", "a (!here)", "a (!here)", "a (!here)"),
        ("![a](cid:qr.png)", "a", "a", "a", "a"),
        ("> > a", "> a", "> a", "> a", "&gt; a"),
        (
            "- ```\n  a\n  b\n  ```",
            *("- ```a\nb```", "- ```\n  a\n  b\n  ```", "- a\n  b", "- <pre>a\nb</pre>"),
        ),
    ],
)
def test_nested_markup_is_valid_in_each_service(written, body, slack, discord, teams, telegram):
    expected = {"slack": slack, "discord": discord, "teams": teams, "telegram": telegram}
    assert {
        name: written(body, markup=name).body.replace(LINK, "@") for name in expected
    } == expected


def nested(chance, depth=0):
    shapes = ["**@**", "*@*", "_@_", "~~@~~", f"[@]({LINK})", f"![@]({LINK})", "@ ", " @"]
    return "".join(
        chance.choice(shapes).replace("@", nested(chance, depth + 1))
        if depth < 3 and chance.random() < 0.6
        else chance.choice(["a", "b c", "`d`", "e.", "{{ data.v }}"])
        for _ in range(chance.randint(1, 2))
    )


def test_any_nesting_reads_the_same_in_teams_and_telegram(written):
    def words(page):
        return html.unescape(re.sub("<[^>]*>", "", page)).split()

    chance, commonmark = random.Random(0), MarkdownIt()
    for _ in range(200):
        body = f"x {nested(chance)}"
        teams, telegram = (written(body, "*<f_", name).body for name in ("teams", "telegram"))
        assert words(commonmark.render(teams)) == words(telegram), body
        opened = []
        for closing, tag in re.findall(r"<(/?)(\w+)", telegram):
            if closing:
                assert opened.pop() == tag, body
            else:
                assert tag not in opened, body
                assert not (opened and "code" in (tag, *opened)), body
                opened.append(tag)


def test_parsing_leaves_nothing_for_the_collector():
    table = "| a | b |\n|-|-|\n" + "| **x** | [y](https://example.com) |\n" * 500
    Document().read(table)
    gc.collect()
    gc.disable()
    try:
        Document().read(table)
        assert gc.collect() < 500
    finally:
        gc.enable()
