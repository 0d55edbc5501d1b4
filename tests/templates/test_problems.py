import pytest
from pydantic import ValidationError

from tidings.templates.errors import TemplateError
from tidings.templates.library import Templates
from tidings.templates.spec import TemplateSpec


def library(spec, files=None):
    return Templates({"note": TemplateSpec.model_validate(spec)}, files or {})


def test_every_fault_is_reported_at_once_with_its_place_and_a_fix():
    spec = {
        "title": "{{ recipent.name }} {{ total }}",
        "body": "a\n{% if data.a %}{{ data.a | mony }}{% endif %}",
        "sms": {"body_file": "shrot.txt"},
        "email": {"html_file": "page.html", "cc": ["{{ data. }}"]},
        "locales": {"de": {"email": {"html_file": "page.html"}, "body_file": "loop.txt"}},
    }
    files = {
        "short.txt": "",
        "templates/page.html": "\n\n{% include 'gone.html' %}",
        "loop.txt": "{% include 'loop.txt' %}",
    }
    expected = [
        (("locales", "de", "email", "html_file"), "templates/page.html", 3, "no file 'gone.html'"),
        (("locales", "de", "body_file"), "loop.txt", 1, "using itself"),
        (("email", "cc", 0), None, 1, "not valid Jinja"),
        (("sms", "body_file"), None, None, "did you mean 'short.txt'?"),
        (("title",), None, 1, "did you mean 'recipient'?"),
        (("title",), None, 1, "did you mean 'data.total'?"),
        (("body",), None, 2, "did you mean 'money'?"),
    ]
    problems = library(spec, files).problems()
    for problem, (path, file, line, words) in zip(problems, expected, strict=True):
        assert (problem.path, problem.file, problem.line) == (("note", *path), file, line)
        assert words in problem.message


def test_a_partial_may_read_its_callers_variables():
    body = (
        "{% for item in data.items %}{% include 'p' %}{% endfor %}{% include 'x' ignore missing %}"
    )
    templates = library({"body": body}, {"p": "{{ item }} {{ loop.index }} {{ recipient.name }}"})
    assert templates.problems() == []
    assert {"data", "recipient"} <= templates.names("note")
    assert not {"events", "item"} & templates.names("note")


def test_an_unknown_template_gets_a_suggestion():
    templates = library({"body": "x", "locales": {"de": {}}})
    assert ("note" in templates, "nots" in templates) == (True, False)
    assert templates.locales("note") == ("de",)
    with pytest.raises(TemplateError, match="did you mean 'note'"):
        templates.locales("nots")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"body": "a", "body_file": "b"}, "body and body_file set the same thing"),
        ({"email": {"title": "a", "subject": "b"}}, "title and subject set the same thing"),
        ({"email": {"headers": {"subject": "a"}}}, "Tidings writes subject itself"),
        ({"email": {"headers": {"X A:": "a"}}}, "not a header name"),
        ({"locales": {"German": {}}}, "not a locale"),
        ({"locales": {"de-AT": {}, "de_at": {}}}, "the same locale"),
        ({"title": {"data.id": None}}, "put quotes around"),
    ],
)
def test_a_spec_refuses_what_is_ambiguous(spec, message):
    with pytest.raises(ValidationError, match=message):
        TemplateSpec.model_validate(spec)


def test_a_spec_reads_back_what_it_wrote():
    spec = TemplateSpec.model_validate(
        {"title": 404, "email": {"from": "a@e.com", "cc": "b@e.com"}}
    )
    assert TemplateSpec.model_validate_json(spec.model_dump_json()) == spec
