"""What `check` and the upgrade gate say of fallbacks, routes, caps, reserves and closed hours."""

import pytest

from tidings.config.additions import additions
from tidings.config.errors import ConfigInvalid
from tidings.config.loader import load
from tidings.model.releases import Release

TWILIO = "{type: twilio, account_sid: '${S}', auth_token: '${T}', from: Shop, price: {default: 1}}"
INDIA = "{countries: IN, providers: a}"
BUDGET = "providers: [a, b], budget: {amount: 5, per: 1d%s}"
CODES = """
categories: {codes: {priority: critical}}
rules:
  code: {event: code, category: codes, steps: {if: data.code, then: {send: sms, template: r}}}
"""


def files(step="send: sms", sms="providers: [a, b]", more=""):
    return {
        "c.yaml": f"""
providers:
  a: {TWILIO}
  b: {TWILIO}
  mail: {{type: smtp, url: '${{U}}', from: a@example.com}}
channels:
  sms: {{{sms}}}
  email: {{providers: mail}}
rules:
  r: {{event: e, steps: {{{step}}}}}
templates:
  r: {{title: Hi}}
""",
        "more.yaml": more,
    }


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"step": "send: sms, until: delivered"}, "only applies to send_first"),
        ({"step": "send_first: [sms, email], until: read"}, "delivered"),
        ({"step": "send: [sms, sms]"}, "listed twice"),
        ({"step": "send_first: [inbox, inbox]"}, "listed twice"),
        ({"sms": "routes: {countries: UK, providers: a}"}, "'UK' is not a country code"),
        ({"sms": "routes: {countries: IN, providers: c}"}, "there is no provider 'c'"),
        ({"sms": "routes: {countries: IN, providers: mail}"}, "sends email, not sms"),
        ({"sms": "routes: {countries: IN}"}, "providers: this key is required"),
        ({"more": "channels: {chat: {routes: {countries: IN, providers: a}}}"}, "chat has none"),
        ({"sms": "providers: a, weights: {b: 1}"}, "'b', which is not in providers"),
        ({"sms": "providers: a, weights: {a: 0}"}, "all weights are 0"),
        ({"sms": "providers: a, weights: {a: -1}"}, "weights.a"),
        ({"sms": "providers: a, budget: {amount: 1, per: 1d, reserve: 2}"}, "cannot be larger"),
        ({"more": "defaults: {cap: [{max: 1, per: 1h, by: number}]}"}, r"cap\[0\].by"),
        ({"more": "categories: {c: {closed_hours: {start: '21:00'}}}"}, "end: this key is req"),
    ],
)
def test_a_mistake_is_refused(given, expected):
    with pytest.raises(ConfigInvalid, match=expected):
        load(files(**given))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"step": "send_first: [sms, sms, email], until: delivered"}, None),
        ({"step": "send_first: [sms, sms, sms]"}, "sms has only 2"),
        ({"step": "send_first: [email, sms], until: delivered"}, "mail sends no receipts"),
        ({"sms": f"routes: [{INDIA}, {{countries: US, providers: b}}]"}, None),
        ({"sms": f"providers: b, routes: [{INDIA}, {INDIA}]"}, "an earlier route takes IN"),
        ({"sms": BUDGET % ""}, None),
        ({"sms": BUDGET % "", "more": CODES}, "default could spend all of this"),
        ({"sms": BUDGET % ", reserve: 0", "more": CODES}, None),
    ],
)
def test_what_is_probably_not_meant_gets_a_warning(given, expected):
    warnings = [each.message for each in load(files(**given)).warnings]
    assert [expected in each for each in warnings] == ([True] if expected else [])


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"step": "send_first: [sms, email]"}, None),
        ({"step": "send_first: [sms, sms]"}, "A channel named twice"),
        ({"step": "send_first: [sms, email], until: delivered"}, "until"),
        ({"sms": f"providers: b, routes: {INDIA}"}, "routes"),
        ({"sms": BUDGET % ", reserve: 1"}, "reserve"),
        ({"more": "defaults: {cap: {max: 1, per: 1h}}"}, None),
        ({"more": "defaults: {cap: [{max: 1, per: 1h}]}"}, "A list for"),
    ],
)
def test_the_previous_release_is_not_given_what_it_could_not_read(given, expected):
    found = list(additions(files(**given), load(files(**given)), Release.FIRST))
    assert [expected in each for each in found] == ([True] if expected else [])
