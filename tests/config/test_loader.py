import json
from datetime import time, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from pydantic import BaseModel, model_validator

from tidings.config import schema
from tidings.config.changes import Change, changes
from tidings.config.errors import ConfigInvalid
from tidings.config.folder import is_config, read_folder
from tidings.config.loader import load
from tidings.config.nodes import Spot
from tidings.config.parsing import parse
from tidings.config.secrets import redact
from tidings.config.spec import Config
from tidings.config.variables import faults_between_keys
from tidings.model.delivery import Channel, Priority, Status

ROOT = Path(__file__).parents[2]
FULL = read_folder(Path(__file__).with_name("full"))
RULE = "rules:\n  r:\n    event: e\n    steps:\n      - {step}\ntemplates:\n  r: {{title: t}}\n"
SMTP = "providers:\n  mail: {type: smtp, url: '${URL}', from: a@example.com}\n"
BOMB = "a0: &a0 [x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


def problems(files):
    with pytest.raises(ConfigInvalid) as refusal:
        load({"c.yaml": files} if isinstance(files, str) else files)
    return [str(each) for each in refusal.value.problems]


def plain(text):
    return parse("c.yaml", text, [])[0].plain()


def test_a_config_that_uses_every_section_loads_without_an_environment():
    config = load(FULL, 7)
    rules = config.rules
    assert config.version == rules.version == 7
    assert config.warnings == ()
    assert rules.defaults.quiet_hours[0].start == time(21, 30)
    assert rules.match("login.code").priority is Priority.CRITICAL
    assert list(rules.match("parcel.sent").rules) == ["parcel"]
    assert rules.channel(Channel.EMAIL).providers == ("relay", "grid")
    assert config.providers["relay"].raw["url"] == "${RELAY_URL}"
    assert config.callbacks["backend"].statuses == {Status.FAILED, Status.DEAD}
    assert config.inbox.allowed_origins == ("https://app.example.com",)


@pytest.mark.parametrize("files", [{}, {"a.yaml": ""}, {"a.yml": "# later\n---\nrules:\n"}])
def test_nothing_is_the_empty_config(files):
    assert changes(Config(), load(files)) == []


def test_sections_merge_across_files_documents_and_formats():
    config = load(
        {
            "a.yaml": "defaults: {locale: de}\n---\ncategories:\n  one:\n",
            "b/c.JSON": '{\n\t"categories": {"two": {"title": "\\ud83d\\ude00"}},\n\t"defaults": '
            '{"region": "de"}\n}',
        }
    )
    assert list(config.rules.categories) == ["one", "two"]
    assert config.rules.categories["two"].title == "😀"
    assert (config.rules.defaults.locale, config.rules.defaults.region) == ("de", "DE")


def test_unquoted_values_read_as_they_were_typed():
    config = load(
        {
            "c.yaml": """%YAML 1.1
---
defaults: {locale: no, region: NO, quiet_hours: {start: 22:00, end: 8:00}}
categories:
  no: &base {mandatory: no, title: 1.10, ttl: 1h}
  2027: {<<: *base, mandatory: yes, description: 007}
providers:
  sms: {type: twilio, account_sid: "${A}", auth_token: "${B}", from: +15005550006,
        price: {+1: 0.10}}
"""
        }
    )
    defaults, categories = config.rules.defaults, config.rules.categories
    assert (defaults.locale, defaults.region) == ("no", "NO")
    assert (defaults.quiet_hours[0].start, defaults.quiet_hours[0].end) == (time(22), time(8))
    assert (categories["no"].mandatory, categories["no"].title) == (False, "1.10")
    assert (categories["2027"].mandatory, categories["2027"].description) == (True, "007")
    assert categories["2027"].ttl == timedelta(hours=1)
    spec = config.providers["sms"].build("sms", {"A": "AC" + "0" * 32, "B": "token"}).spec
    assert (spec.sender, spec.price) == ("+15005550006", {"+1": Decimal("0.1")})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rule: {}", "c.yaml:1: rule: unknown section; did you mean 'rules'?"),
        ("- a", "c.yaml:1: write keys and values"),
        ('{"type": "a", "to": "b"}', "move it into the events/ folder"),
        (
            "defaults:\n  timezon: UTC",
            ":2: defaults.timezon: unknown key; did you mean 'timezone'?",
        ),
        ("defaults:\n  timezone: Berlin", "did you mean Europe/Berlin?"),
        ("defaults: {cap: {max: 1, pre: 1h}}", "cap.pre: unknown key; did you mean 'per'?"),
        ("defaults: {cap: {max: 1}}", "defaults.cap.per: this key is required"),
        ("defaults: {locale:de}", "put a space after the colon"),
        ("categories:\n  a: {}\n  a: {}", "c.yaml:3: a: this is also defined at c.yaml:2"),
        ("templates: {t: {title: Hello, you}}", "text that holds a comma needs quotes"),
        ("rules: {r: {event: , category: , cancel_on: , steps: {wait: 1h}}}", "event: this key is"),
        ("categories: {a b: {}}", "a name is up to 64"),
        ("categories: {a: {priority: High}}", "write 'critical', 'normal' or 'bulk'"),
        ("categories: {a: {via: {email: x}}}", "via.email: there is no provider 'x'"),
        ("channels: {emial: {}}", "unknown channel; did you mean 'email'?"),
        ("channels: {email: {allowed_countries: US}}", "only applies to sms"),
        (SMTP + "channels: {sms: {providers: [mail]}}", "'mail' sends email, not sms"),
        (SMTP + "channels: {email: {providers: [MAIL]}}", "did you mean 'mail'?"),
        (SMTP + "channels: {email: {providers: [mail, mail]}}", "[1]: 'mail' is listed twice"),
        (SMTP + "channels: {inbox: {providers: mail}}", "the inbox takes no provider"),
        (SMTP.replace("smtp", "smpt"), "did you mean 'smtp'?"),
        (SMTP.replace("url", "uri"), "mail.uri: unknown key; did you mean 'url'?"),
        (SMTP.replace("from", "rate: fast, from"), "mail.rate: write a rate"),
        (SMTP.replace("URL", "URL:-x"), "with no default"),
        (SMTP.replace("'", ""), 'put quotes around "${NAME}"'),
        ("callbacks: {a: {url: '${U}', secret: '${S}', statuses: [faild]}}", "mean 'failed'?"),
        ("inbox: {allowed_origins: [https://example.com/app]}", "only the scheme, host and port"),
        (RULE.format(step="send: emial"), "c.yaml:5: rules.r.steps[0].send: write 'email'"),
        (RULE.format(step="wait: 10"), "rules.r.steps[0].wait: write a duration with its unit"),
        (RULE.format(step="wait: {until: data.a, ofset: 1h}"), "did you mean 'offset'?"),
        (RULE.format(step="digest: {at: 0 9 30 2 *}"), "rules.r.steps[0].digest.at: '0 9 30 2 *'"),
        (RULE.format(step="{send: inbox, wait: 1h}"), "exactly one of"),
        (RULE.format(step="{send: inbox, template: rr}"), "no template 'rr'; did you mean 'r'?"),
        (RULE.format(step="{send: inbox, when: data.a >}"), ":5: rules.r.steps[0].when: "),
        (
            RULE.format(step="{send: inbox, when: not sen}"),
            "no variable 'sen'; did you mean 'seen'",
        ),
        (RULE.format(step="{send: inbox, when: total > 1}"), "write data.total"),
        (RULE.format(step="digest: {window: 1h, by: read}"), "only a step's when"),
        ("rules: {r: {event: e, steps: {send: inbox}}}", "defaults to its rule's name"),
        ("templates:\n  t:\n    body: |\n      a\n      {{ b ! }}\n", "c.yaml:5: templates.t.body"),
        ("templates: {t: {body_file: t.md}}", "there is no file 't.md'"),
        ("templates:\n  t:\n    title: {{ data.a }}", ":3: a key must be plain text; put quotes"),
        ("templates:\n  t:\n    title: {{ data.a }} left", "put quotes around text that starts"),
        ("templates:\n  t:\n    title: Re: you", ":3: this is not valid YAML; put quotes around"),
        ("rules:\n\tr: {}", ":2: this is not valid YAML; indent with spaces"),
        (
            "defaults:\n  locale:\xa0de\n  region: DE",
            ":2: this is not valid YAML; this line has a no",
        ),
        ("```yaml\nrules: {}\n```", "remove the Markdown fence"),
        ("rules: *.created", "put quotes around text with a * first"),
        ("rules: &a [*a]", "no earlier anchor"),
        ("rules: !!python/name:os.getcwd", "tags are not read"),
        ('rules: "\\ud83d"', "half of a surrogate pair"),
        ("\nrules: a\x00", "c.yaml:2: remove the NUL"),
        ("\nrules: a\x07", "c.yaml:2: remove the control character U+0007"),
        pytest.param(BOMB, "aliases in this file expand to too much", id="bomb"),
        pytest.param("[" * 200 + "]" * 200, "nests more than 64", id="deep"),
        pytest.param("#" * 2**21 + "\n", "over 2 MiB", id="large"),
    ],
)
def test_a_mistake_gives_one_problem_that_names_the_place_and_the_fix(text, expected):
    [problem] = problems(text)
    assert expected in problem


def test_every_mistake_is_reported_at_once():
    found = problems(
        {
            "a.yaml": "categories:\n  orders:\nrules:\n  r:\n    event: e\n    category: order\n"
            "    steps:\n      - wait: soon\n      - send: fax\n",
            "b.yaml": "\ncategories: {orders: {}}\ntemplates: {t: {body_file: t.md}}",
            "t.md": "\n{% if %}",
        }
    )
    places = ["a.yaml:6", "a.yaml:8", "a.yaml:9", "a.yaml:9", "b.yaml:2", "t.md:2"]
    assert [each.partition(": ")[0] for each in found] == places
    assert "also defined at a.yaml:2" in found[4]


def test_an_unreadable_file_does_not_make_its_names_look_undefined():
    files = {"a.yaml": "rules: {r: {event: e, steps: {send: inbox}}}", "b.yaml": "templates: {r"}
    assert [each[:6] for each in problems(files)] == ["b.yaml"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (RULE.format(step="send: sms"), "can never send by sms"),
        (RULE.format(step="{send: inbox, when: false}"), "always false"),
        (RULE.format(step="{send: inbox, when: seen}"), "no earlier step sends anything"),
        (RULE.format(step="send: inbox\n      - wait: 1h"), "nothing is sent after"),
        (RULE.format(step="wait: {duration: 1m, offset: 1h}\n      - send: inbox"), "with until"),
        (RULE.format(step="wait: {duration: 1m, if_past: skip}\n      - send: inbox"), "ignored"),
        ("rules: {r: {event: e, steps: {wait: 1h}}}", "it has no send step"),
        ("templates: {t: {title: t}}", "no rule uses this template"),
        (SMTP, "nothing sends through this provider"),
        ("channels: {sms: {budget: {amount: 1, per: 1d}}}", "has a price"),
        (
            "callbacks: {a: {url: https://example.com, secret: " + "c2VjcmV0" * 4 + "}}",
            "would be stored",
        ),
        (RULE.format(step="send: inbox") + "categories: {default: {sensitive: true}}", "sensitive"),
    ],
)
def test_what_is_probably_not_meant_is_a_warning(text, expected):
    [warning] = load({"c.yaml": text}).warnings
    assert expected in warning.message


def test_a_template_for_announcements_needs_no_rule():
    assert not load({"c.yaml": "templates: {t: {title: t, inbox: {}}}"}).warnings


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("type: twilio, account_sid: '${A}', auth_token: '${B}'", ["give from"]),
        ("type: twilio, account_sid: '${A}', auth_token: '${B}', from: '${C}'", []),
        ("type: slack, url: '${A}', token: '${B}'", ["not both"]),
        ("type: slack, url: '${A}', token: ", []),
        ("type: ses, region: '${A}', from: a@example.com, access_key_id: '${B}'", ["or neither"]),
        ("type: apprise, url: '${A}', schemes: '${B}'", ["either url"]),
    ],
)
def test_keys_that_hold_variables_are_still_checked_against_each_other(keys, expected):
    warnings = load({"c.yaml": f"providers: {{p: {{{keys}}}}}"}).warnings
    faults = [each.message for each in warnings if "can never send" in each.message]
    assert all(words in fault for words, fault in zip(expected, faults, strict=True))


@pytest.mark.parametrize(
    "rule", [lambda v: v == "eu", lambda v: v.startswith("eu"), lambda v: "eu" in f"{v}"]
)
def test_a_rule_that_needs_a_variables_value_is_left_for_later(rule):
    class Spec(BaseModel):
        region: str

        @model_validator(mode="after")
        def _european(self):
            if not rule(self.region):
                raise ValueError("use eu")
            return self

    assert faults_between_keys(Spec, Spot(parse("c.yaml", "region: ${R}", [])[0])) == []


def test_changes_name_entries_and_keys_but_no_values():
    text = FULL["tidings.yaml"].replace("${RELAY_URL}", "smtp://u:hunter2@example.com")
    edited = {
        "tidings.yaml": text.replace("  retention: 14d\n", ""),
        "more.yaml": "categories: {news: }",
        "templates/parcel.html": "<p>new</p>",
    }
    assert changes(load(FULL), load(edited)) == [
        Change("defaults", "retention", "removed"),
        Change("categories", "news", "added"),
        Change("providers", "relay", "changed", ("url",)),
        Change("files", "templates/parcel.html", "changed"),
    ]
    as_json = {"t.json": json.dumps(plain(FULL["tidings.yaml"]))}
    moved = {name: text for name, text in FULL.items() if not is_config(name)} | as_json
    assert changes(load(FULL), load(moved)) == []
    assert load(FULL).providers == load(moved).providers != load(edited).providers


def loads_or_is_refused(files):
    found = None
    try:
        load(files)
    except ConfigInvalid as refusal:
        found = refusal.problems
    assert found is None or (found and all(each.file and each.message for each in found))
    assert redact(files).keys() == files.keys()


PIECES = [*"{}[]:,-?&*!|>'\"#%@`\n\t\\", ": ", "- ", "\n  ", "<<", "---\n", "&a ", "*a", "!!str "]
PIECES += ["rules", "providers", "a", "1", '"\\U', "FFFFFFFF", "%YAML 1.3\n", "%TAG ! ", "\ud83d"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text(max_size=20))
def test_arbitrary_text_loads_or_is_refused(text):
    loads_or_is_refused({"c.yaml": text})


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


DOCUMENT = plain(FULL["tidings.yaml"])
ODD = [None, True, -1, 1e300, 10**40, "", "x", "${X}", "{{", [], [None], [[]], {}, {"": {"x": 1}}]


@settings(max_examples=120)
@given(st.sampled_from([path for path in places(DOCUMENT) if path]), st.sampled_from(ODD))
def test_any_value_in_any_place_loads_or_is_refused(path, value):
    document = inner = json.loads(json.dumps({path[0]: DOCUMENT[path[0]]}))
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = value
    loads_or_is_refused({"c.json": json.dumps(document)})


def test_the_shipped_schema_is_current():
    shipped = json.loads(schema.SHIPPED.read_text())
    assert shipped == schema.schema(), "run: python -m tidings.config.schema"


@pytest.mark.parametrize(
    ("section", "entry", "key"),
    [
        ("callbacks", "url: '${U}', secret: '${S}'", "events"),
        ("callbacks", "url: '${U}', secret: '${S}'", "statuses"),
        ("sources", "url: '${U}', secret: '${S}'", "timeout"),
        ("providers", "type: expo", "exclusive"),
        ("providers", "type: expo", "per_tenant"),
    ],
)
def test_the_schema_offers_no_variable_that_the_loader_refuses(section, entry, key):
    text = f"{section}: {{x: {{{entry}, {key}: '${{V}}'}}}}"
    with pytest.raises(ConfigInvalid, match=f"{key}: write this out; it cannot be a variable"):
        load({"c.yaml": text})
    definitions = json.loads(schema.SHIPPED.read_text())["$defs"]
    model = {"callbacks": "CallbackSpec", "sources": "SourceSpec"}.get(section, "ExpoSpec")
    offered = {k for k, v in definitions[model]["properties"].items() if "Variable" in str(v)}
    assert offered
    assert key not in offered


def test_the_schema_accepts_real_configs_and_refuses_mistakes():
    validator = Draft202012Validator(json.loads(schema.SHIPPED.read_text()))
    for folder in ["tidings/dev/example", "tidings/cli/starter", "tests/config/full"]:
        for name, text in read_folder(ROOT / folder).items():
            if is_config(name):
                validator.validate(plain(text))
    for text in ["rule: {}", RULE.format(step="send: fax"), SMTP.replace("url", "uri")]:
        assert not validator.is_valid(plain(text))
