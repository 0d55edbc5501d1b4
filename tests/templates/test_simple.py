"""A simple source is compiled at its first use, so nothing simple may fail to compile."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.templates.test_problems import library
from tidings.templates import program, simple
from tidings.templates.expression import Expression
from tidings.templates.sandbox import Sandbox

AROUND = [
    *("(X).a", "(X)[0]", "data[X]", "X | upper", "data | default(X)", "(X) is none", "[X]"),
    *("(X) == 1", "(X) == none", "1 and (X)", "(X) or 1", "not X", "-(X)", "(X) ~ 'a'"),
    *("(X) + 1", "1 - (X)", "(X) * 'a'", "(X) / 2", "1 if data else X", "(X) if data"),
]


@pytest.fixture
def made(monkeypatch):
    """Grows by one whenever code is made."""
    calls, compile = [], program._COMPILER.compile
    monkeypatch.setattr(
        program._COMPILER, "compile", lambda *a, **k: calls.append(a) or compile(*a, **k)
    )
    return calls


@pytest.mark.parametrize("around", [*AROUND, "{% if data %}X{% endif %}"])
def test_the_deepest_source_that_waits_for_its_use_compiles(around, made):
    inner, deepest = "data", None
    loops = simple._MOST_LOOPS
    while not made:
        inner = around.replace("X", inner)
        printed = inner if "{%" in around else f"{{{{ {inner} }}}}"
        source = "{% for a in data %}" * loops + printed + "{% endfor %}" * loops
        found = program.compile_template(Sandbox(), source)
        deepest = deepest if made else found
    assert deepest.template.root_render_func
    assert len(made) == 2


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("{{ 1 < 2 < 3 < 4 }}", "split this comparison"),
        ("{% for a in data %}{% set loop = 1 %}{% endfor %}", "special loop variable"),
        ("{% for a in data %}" * 21 + "{% endfor %}" * 21, "cannot be compiled"),
        ("{{ data" + ".a" * 250 + " }}", "cannot be compiled"),
        ("{{ 0x" + "f" * 4000 + " }}", "cannot be compiled"),
        ("{% autoescape false %}{% endautoescape %}", "escaping is automatic"),
        ("{% block a %}{% endblock %}" * 2, "defined twice"),
    ],
    ids=range(7),
)
def test_what_only_compiling_finds_is_still_found_at_loading(body, words):
    [problem] = library({"body": body}).problems()
    assert words in problem.message


def test_an_expression_is_compiled_once_whichever_threads_use_it_first(made):
    expressions = [Expression(f"data.threads + {n}") for n in range(50)]
    assert not made

    def evaluate(_):
        return [each.evaluate({"data": {"threads": 1}}) for each in expressions]

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(evaluate, range(4))) == [list(range(1, 51))] * 4
    assert len(made) == 50
