import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tidings.model import documents
from tidings.model.errors import Invalid
from tidings.model.event import EventIn, read_event
from tidings.model.preferences import Preferences, clean_preferences
from tidings.model.recipient import InlineRecipient, Target

NOW = datetime(2027, 1, 4, tzinfo=UTC)


def read(text):
    return read_event(documents.parse(text.encode()), "US")


def event(**fields):
    return json.dumps({"type": "t", "to": "ada"} | fields)


def test_data_comes_back_exactly_and_integer_ids_mean_their_digits():
    data = {"n": 10**30, "x": 1.0, "s": "é\u2028😀", "items": [None]}
    given = read("\ufeff" + event(id=7, to=[1, "1", {"id": 1}], data=data))
    assert (given.id, given.targets()) == ("7", [Target("1")])
    assert repr(json.loads(documents.dump(given.data))) == repr(data)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (event(data={"a": ["x\x00"]}), r"data.a\[0\]: remove the NUL"),
        (event(data={"a\x00": 1}), "data: remove the NUL"),
        (event(data={"a": "\ud83d"}), "surrogate"),
        (event(data={"a": float("nan")}), "not valid"),
        (event(data={"a": 1}).replace("1}", "1e999}"), "data.a: this number is too large"),
        pytest.param(event(data={"a": 1}).replace("1", "1" * 5000), "not valid", id="digits"),
        pytest.param("[" * 2000 + "]" * 2000, "64 levels", id="very-deep"),
        pytest.param("[" * 65 + "]" * 65, "64 levels", id="deep"),
        ("[]", "send a JSON object"),
        (event(sendAt="x"), "did you mean 'send_at'"),
        (event(to=[]), "to: name at least one"),
        (event(to=True), "to: "),
        (event(to={"email": "ann"}), "to.email: write one email address"),
        (event(to={"name": "Ann"}), "exactly one address"),
        (event(to={"email": "a@example.com", "phone": "+12025550143"}), "exactly one address"),
        (event(to={"id": "a", "webhook": {"secrets": ["my pass!"]}}), "webhook.secrets.*base64"),
        (event(to={"webhook": {}}), "exactly one address"),
        (event(to={"webhook": {"secrets": "a2V5"}}), "exactly one address"),
        (event(to={"chat": {"slack": None}}), "exactly one address"),
        (event(rate="5/s"), "only applies with a topic"),
        (event(delay="1h", send_at_local="09:00"), "only one of"),
        (event(send_at="2027-01-05T09:00"), "use send_at_local"),
        (event(send_at_local="2027-01-05T09:00Z"), "use send_at"),
        (event(attachments=[{"filename": "a", "content": "not base64!"}]), "content"),
        (event(attachments=[{"filename": "a\nb", "content": "aGk="}]), "filename: .*one line"),
        (
            event(attachments=[{"filename": "a", "content": "aGk=", "content_type": "pdf"}]),
            "content_type: write a media type",
        ),
        (
            event(attachments=[{"filename": "a", "content": "data:text/plain;base64,aGk="}]),
            "content",
        ),
    ],
)
def test_an_event_that_cannot_be_stored_or_sent_is_refused(text, expected):
    with pytest.raises(Invalid, match=expected):
        read(text)


@pytest.mark.parametrize("content", ["+/8gaGk=", "+/8g\r\naGk=\n", "+/8gaGk", "-_8gaGk"])
def test_an_attachment_is_read_from_any_common_base64(content):
    [attachment] = read(event(attachments=[{"filename": "a", "content": content}])).attachments
    assert attachment.content == b"\xfb\xff hi"


def test_an_address_for_one_event_stays_out_of_the_profile():
    given = read(event(to={"id": "ada", "name": "Ada", "address": {"email": "old@example.com"}}))
    assert given.to[0].patch() == {"name": "Ada"}
    assert given.targets() == [Target("ada", {"email": "old@example.com"})]


def test_an_empty_address_does_not_hide_the_only_one():
    given = read(event(to={"chat": {"slack": "C1"}, "address": {"chat": {}}}))
    assert given.targets() == [Target(None, {"chat": {"slack": "C1"}})]


def test_one_address_spelt_two_ways_is_one_recipient():
    assert (
        len(read(event(to=[{"email": "A@example.com"}, {"email": "a@EXAMPLE.com"}])).targets()) == 1
    )


def test_a_patch_merges_objects_replaces_lists_and_removes_nulls():
    stored = {"a": {"b": 1, "c": 2}, "list": [1], "gone": 1}
    patch = {"a": {"c": None, "d": {"e": None}}, "list": [2], "gone": None}
    assert documents.merge(stored, patch) == {"a": {"b": 1, "d": {}}, "list": [2]}
    assert stored["a"] == {"b": 1, "c": 2}


KEYS = {*EventIn.model_fields, *InlineRecipient.model_fields, *Preferences.model_fields}
KEYS = sorted(KEYS | {"url", "secrets", "provider", "token", "start", "end", "days", "slack"})
WORDS = ["", " ", "ada", "a@example.com", "+12025550143", "1h", "5/s", "09:00", "mon", "UTC"]
WORDS += ["https://example.com", "2027-01-05T09:00:00Z", "0000-01-01T09:00", "9" * 30]
VALUES = st.recursive(
    st.sampled_from([None, True, 0, -1, 1.5, 10**300, *WORDS]) | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=2)
    ),
    max_leaves=4,
)


def fields_of(model):
    return st.dictionaries(st.sampled_from(sorted(model.model_fields)), VALUES, max_size=2)


@settings(max_examples=200)
@given(fields_of(EventIn) | st.builds(dict, to=fields_of(InlineRecipient)))
def test_any_event_is_usable_or_refused_clearly(fields):
    try:
        given = read(event(**fields))
    except Invalid as refusal:
        errors = refusal.errors
    else:
        assert given.due_at(NOW) >= NOW
        assert all(target.subject for target in given.targets())
        return
    assert all(each.field and each.message for each in errors)


@settings(max_examples=150)
@given(fields_of(Preferences))
def test_any_preferences_are_stored_stably_or_refused(document):
    try:
        stored = clean_preferences(document)
    except Invalid:
        return
    assert clean_preferences(json.loads(documents.dump(stored))) == stored
