import json

import pytest

from tests.surface import changes, record

ADVICE = "This would break users. If it has never been released, run `make surface`."
TEXT, NULLABLE = {"type": "string"}, {"anyOf": [{"type": "string"}, {"type": "null"}]}


def test_the_http_api_keeps_its_promises():
    promised = json.loads(record.OPENAPI.read_bytes())
    assert "/v1/events" in promised["paths"]
    assert list(changes.in_openapi(promised, record.openapi())) == [], ADVICE


def test_the_python_names_and_the_commands_keep_theirs():
    promised = json.loads(record.NAMES.read_bytes())
    assert {"tidings serve", "tidings.client.Client.emit"} <= promised.keys()
    assert list(changes.in_names(promised, record.names())) == [], ADVICE


@pytest.mark.parametrize(
    ("now", "breaks"),
    [
        ({"f": "a b= c= * k= l=", "g": ""}, False),
        ({"f": "a= b= k= *"}, False),
        ({}, True),
        ({"f": ""}, True),
        ({"f": "a b= *"}, True),
        ({"f": "a c= b= * k="}, True),
        ({"f": "a b * k="}, True),
        ({"f": "a * b= k="}, True),
        ({"f": "a b= * k= l"}, True),
    ],
)
def test_a_signature_may_only_grow(now, breaks):
    assert any(changes.in_names({"f": "a b= * k="}, now)) is breaks


def thing(required=(), **fields):
    return {"type": "object", "properties": fields, "required": required}


def document(schema, sent):
    content = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/A"}}}}
    operation = {"requestBody": content, "responses": {}} if sent else {"responses": {200: content}}
    return {"paths": {"/a": {"post": operation}}, "components": {"schemas": {"A": schema}}}


@pytest.mark.parametrize(
    ("old", "new", "breaks_requests", "breaks_answers"),
    [
        (thing(a=TEXT), thing(a=TEXT, b=TEXT), False, False),
        (thing(a=TEXT), thing(b=TEXT), True, True),
        (thing(a=TEXT), thing(["a"], a=TEXT), True, False),
        (thing(["a"], a=TEXT), thing(a=TEXT), False, True),
        (thing(a=TEXT), thing(a=NULLABLE), False, True),
        (thing(a=NULLABLE), thing(a=TEXT), True, False),
        ({"items": TEXT}, {"items": {"type": "integer"}}, True, True),
        ({"enum": ["a"]}, {"enum": ["a", "b"]}, False, False),
        ({"enum": ["a", "b"]}, {"enum": ["a"]}, True, True),
        (TEXT, TEXT | {"enum": ["a"]}, True, False),
        ({"maxLength": 9}, {"maxLength": 8}, True, False),
        ({"maxLength": 9}, {"maxLength": 10}, False, False),
    ],
)
def test_a_schema_may_only_change_in_the_users_favour(old, new, breaks_requests, breaks_answers):
    for sent, breaks in [(True, breaks_requests), (False, breaks_answers)]:
        assert any(changes.in_openapi(document(old, sent), document(new, sent))) is breaks


def test_a_route_may_not_go():
    assert list(changes.in_openapi(document(TEXT, True), {"paths": {}})) == ["POST /a is gone"]
