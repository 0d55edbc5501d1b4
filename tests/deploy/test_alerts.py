import json
import subprocess
from pathlib import Path

import pytest

ALERTS = Path(__file__).parents[2] / "deploy/alerts.yml"
UP = {"tidings_database_up": "1+0x30"}
LATE = {'tidings_oldest_due_seconds{lane="email.normal"}': "600+0x30"}
FAILING = {'tidings_deliveries_total{channel="email",status="failed"}': "0+5x30"}
SENDING = 'tidings_deliveries_total{channel="email",status="sending"}'
FULL = 'tidings_transactions_failed_total{cause="disk_full"}'


def receipts(prompt, slow, kind="delivered"):
    """So many come each minute within five minutes, and so many more within an hour."""
    labels, both = f'provider="mail",kind="{kind}"', f"0+{prompt + slow}x30"
    counts = {"300.0": f"0+{prompt}x30", "3600.0": both, "+Inf": both}
    buckets = {
        f'tidings_receipt_seconds_bucket{{{labels},le="{le}"}}': n for le, n in counts.items()
    }
    return UP | buckets | {f"tidings_receipt_seconds_count{{{labels}}}": both}


CASES = [
    ({}, ["TidingsDown"]),
    (UP, []),
    (UP | {FULL: "0+9x30"}, ["TidingsDatabaseRefusesWrites"]),
    (UP | {FULL: "0+9x5 45+0x25"}, []),
    (UP | {"tidings_dead_work": "0+0x9 1+0x20"}, ["TidingsDeadWork"]),
    (UP | {"tidings_dead_work": "1+0x9 0+0x20"}, []),
    (UP | {'tidings_bounce_mailbox_up{provider="mail"}': "0+0x30"}, ["TidingsBounceMailboxDown"]),
    (UP | LATE, ["TidingsWorkLate"]),
    (UP | LATE | {'tidings_lane_held{lane="email.normal"}': "1+0x30"}, []),
    (UP | {'tidings_oldest_due_seconds{lane="email.bulk"}': "600+0x30"}, []),
    (
        UP | {'tidings_oldest_due_seconds{lane="sms.critical.twilio"}': "40+0x30"},
        ["TidingsCriticalWorkLate"],
    ),
    (UP | FAILING | {SENDING: "0+50x30"}, ["TidingsManyFailures"]),
    (UP | FAILING | {SENDING: "0+500x30"}, []),
    (receipts(10, 40), ["TidingsReceiptsSlow"]),
    (receipts(40, 10), []),
    (receipts(0, 0.5), []),
    (receipts(10, 40, "soft_bounce"), []),
]


@pytest.fixture
def promtool(program):
    def run(*arguments):
        command = [program("promtool", "prometheus"), *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def test_the_rules_pass_promtool(promtool):
    promtool("check", "rules", ALERTS)


@pytest.mark.parametrize(("series", "firing"), CASES)
def test_an_alert_fires_only_on_trouble(promtool, tmp_path, series, firing):
    check = {
        "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "25m",
        "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing],
    }
    given = [{"series": name, "values": values} for name, values in series.items()]
    test = {"interval": "1m", "input_series": given, "promql_expr_test": [check]}
    (tmp_path / "case.yml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [test]}))
    promtool("test", "rules", tmp_path / "case.yml")
