"""What `make fuzz` runs. A parser may refuse its input; any other exception is a finding.

Each of `TARGETS` opens to a function of bytes, and the examples that mutation starts from.
"""

import io
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from itertools import islice

from tests.fuzz.replies import http_replies
from tests.support.bounce_mail import DEAD, bounce, complaint, plain
from tidings.ingest.imports import rows
from tidings.ingest.imports.categories import Categories
from tidings.ingest.imports.lines import Lines
from tidings.ingest.imports.rejects import guarded, unguarded
from tidings.model import addresses, cron, documents, durations, moments, times
from tidings.model.errors import TidingsError
from tidings.model.event import parse_local
from tidings.model.keyring import Keyring
from tidings.model.keys import NO_TENANT, Member
from tidings.model.links import Links, without_tokens
from tidings.providers.email import bounces, reports
from tidings.providers.email.mailboxes import parse_mailbox
from tidings.providers.transport import guard
from tidings.templates import html_text, links

TARGETS = {"provider_replies": http_replies}
BERLIN = times.zone("Europe/Berlin")
OURS = Links("https://example.com", Keyring(b"root"))


def of_bytes(*examples):
    def add(target):
        TARGETS[target.__name__] = lambda: nullcontext((target, [e.encode() for e in examples]))
        return target

    return add


def of_text(*examples):
    def add(check):
        def target(data):
            check(data.decode(errors="ignore"))

        target.__name__ = check.__name__
        return of_bytes(*examples)(target)

    return add


def parsed(parse, *arguments, **options):
    with suppress(ValueError):
        return parse(*arguments, **options)
    return None


@of_text(
    "2027-01-05T09:00:00.5+01:00",
    "2027-01-05 09:00:00 UTC",
    "9000-12-31T24:00",
    "Tue, 05 Jan 2027 09:00:00 GMT",
    "1799139600",
    "22:00",
    "Europe/Berlin",
)
def instants(text):
    if instant := parsed(times.parse_instant, text):
        assert times.parse_instant(times.format_instant(instant)) == instant
    if moment := parsed(moments.parse_moment, text):
        parsed(moments.instant_in, moment, BERLIN)
    for parse in (times.parse_wall_time, times.parse_zone_name, parse_local):
        parsed(parse, text)


@of_text("0 9 * * SAT-SUN", "*/20 0 9 1,15,L JAN-JUN ?", "30 2 * * 0#2", "@daily")
def cron_lines(text):
    if line := parsed(cron.parse_cron, text):
        start = datetime(2027, 3, 27, tzinfo=UTC)
        slots = [start, *islice(cron.slots_after(line, BERLIN, start), 3)]
        assert slots == sorted(set(slots))


@of_text("1d2h30m15.5s", "-500ms", "3653d")
def periods(text):
    if (duration := parsed(durations.parse_duration, text, signed=True)) is not None:
        written = durations.format_duration(duration)
        assert durations.parse_duration(written, signed=True) == duration


@of_text("50/s", "0.5 / 1h30m", "1000/250ms")
def rates(text):
    if rate := parsed(durations.parse_rate, text):
        assert rate.per_second > 0
        assert durations.parse_rate(str(rate)) == rate


@of_text(
    '"Doe, Zoë" <zoe+a@straße.example.com>',
    "zoe@example.com",
    "+1 (202) 555-0143",
    "tel:0044 20 7946 0958",
    "https://user:secret@[::1]:8080/a?b#c",
    "zh_Hans_CN",
)
def any_address(text):
    if email := parsed(addresses.parse_email, text):
        assert addresses.parse_email(email) == email
    if phone := parsed(addresses.parse_phone, text, "US"):
        assert addresses.parse_phone(phone, "DE") == phone
    for parse in (addresses.parse_url, addresses.parse_locale, parse_mailbox, guard.parse_url):
        parsed(parse, text)
    guard.destination_of(text)
    addresses.canonical(text)
    addresses.shown(text, secret_path=True)


@of_bytes(
    'Title\nid;First Name;Last Name;email;categories.news.sms\n1.0;"A\n""b""";C;a@b.c;no\n',
    'uuid,email,attributes,status,chat.slack\nu,a@b.c,"{""a"": [1]}",blocklisted,="C1"\n',
    "EMAIL\tSMS\tADDED_TIME\t_BLOCKLISTED\tteam_id\na@b.c\t12025550143\t1\t['sms']\t1\n",
    "phone,reason,date,scope\n202 555 0143,stop,2025/03/01 14:30 UTC,all\n1,,1 Mar 2025 14:30\n",
    '{"id": 1, "preferences": {"categories": {"News": false}}, "name": null}\n',
)
def import_rows(data):
    for suppressing, honouring in ((False, "channel"), (False, "category:news"), (True, "channel")):
        with suppress(TidingsError):
            lines = Lines(io.BufferedReader(io.BytesIO(data)), "people.csv")
            table = rows.read(lines, Categories(["news"]), honouring, suppressing=suppressing)
            for row in table.rows:
                assert bool(row.recipient) != bool(row.reason)
                documents.dump(row.recipient)
                for cell in row.cells:
                    unguarded(guarded(cell))


@of_text(
    '<p>Hi <a class=x href="https://example.com/p?id=1&region=eu&amp;a=&#98;">you</a></p>',
    "<div style='display:none'>&zwnj;</div><ol start=3><li><img alt='A' src=cid:a></ol><!-- -->",
    " java\tscript:alert(1)",
    OURS.unsubscribe("news", "ada", "ada@example.com", NO_TENANT),
    OURS.preferences(Member(NO_TENANT, "ada")).rpartition("/")[2],
)
def any_link(text):
    if url := links.safe_url(text):
        assert not links.is_script(url)
    links.rewrite_links(text, links.tracker(lambda _: "https://example.com/l/1"))
    links.with_url(text, text[:8], "https://example.com/l/1", " ")
    html_text.text_of(text)
    without_tokens(text)
    for read in (OURS.read_unsubscribe, OURS.read_preferences, OURS.read_console):
        read(text.rpartition("/")[2])


@of_text(
    "550 5.1.1 <ada@example.com>: Recipient address rejected: User unknown",
    "552 over quota temporarily (#5.1.1)",
    "smtp; 451-4.7.1 Greylisted\n451 4.7.1 Client host [192.0.2.1] blocked",
)
def bounce_texts(text):
    bounces.bounce_kind(text)
    bounces.bounce_kind(text, called_hard=True)
    for judge in (bounces.blames_client, bounces.blames_sender, bounces.is_greylisting):
        judge(text)


@of_bytes(bounce("a@b.c", "d@e.f"), complaint("a@b.c"), plain("a@b.c", f"<d@e.f>: {DEAD}"))
def bounce_mail(data):
    reports.findings(data, one_recipient=True)
