"""What a run prints."""

from collections import Counter
from collections.abc import Sequence

from chaos.checker import Verdict
from chaos.events import HEAVY
from chaos.evidence import Evidence
from chaos.recovery import Recovery
from chaos.rules import UNTIL_DELIVERED, Kind
from chaos.tenants import tenant_of

_EXAMPLES = 5
HEADING = f"{'resumed':>9}{'caught up':>11}  after"


def episode(recovery: Recovery) -> str:
    resumed, caught_up = _seconds(recovery.resumed), _seconds(recovery.caught_up)
    return f"{resumed:>9}{caught_up:>11}  {' + '.join(recovery.faults)}"


def summary(evidence: Evidence, recoveries: Sequence[Recovery], verdict: Verdict) -> str:
    deliveries = [each for some in evidence.deliveries.values() for each in some]
    ends = Counter(d["reason"] if d["status"] == "skipped" else d["status"] for d in deliveries)
    calls = [each for some in evidence.calls.values() for each in some]
    made = Counter((evidence.kind(each), each.channel) for each in evidence.deliveries)

    def short_of(kind: Kind) -> str:
        """How many webhooks it did not make, of all that it could have."""
        most = sum(len(each.recipients) for each in evidence.accepted(kind).values())
        sent = sum(evidence.kind(each) is kind for each in evidence.calls)
        return f"{most - sent}/{most}"

    allowed = recoveries[0].allowed
    falls = "/".join(str(made[Kind.UNCONFIRMED, each]) for each in UNTIL_DELIVERED)
    rows: list[tuple[str, object]] = [
        ("failovers" if evidence.inbox else "faults", sum(len(each.faults) for each in recoveries)),
        ("events accepted", sum(each.accepted for each in evidence.emitted.values())),
        ("  of a tenant", sum(e.accepted for id, e in evidence.emitted.items() if tenant_of(id))),
        ("deliveries", len(deliveries)),
        *((f"  {end}", count) for end, count in ends.most_common()),
        ("calls on a tenant's own credential", sum(bool(call.owner) for call in calls)),
        ("receipts from another tenant's provider", len(evidence.strays)),
        ("heavy events", sum(each.kind in HEAVY for each in evidence.emitted.values())),
        ("waits that timed out", short_of(Kind.AWAITING)),
        ("fetches that failed", short_of(Kind.FETCHING)),
        ("pages that a cancel spared", short_of(Kind.ESCALATING)),
        (f"events stopped by {len(evidence.recalls)} bulk cancels", short_of(Kind.RECALLED)),
        ("texts that await a receipt/fell back/did so again", falls),
        ("consents replayed", sum(len(each["consents"]) for each in evidence.exports.values())),
        ("addresses suppressed", len(evidence.suppressions)),
        ("histories read", sum("history" in each for each in deliveries)),
        ("recorded repeats", verdict.recorded_repeats),
        (f"slowest to resume (of {allowed:g} s)", _slowest([r.resumed for r in recoveries])),
        ("slowest to catch up", _slowest([r.caught_up for r in recoveries])),
    ]
    lines = [f"{name:<50}{value!s:>8}" for name, value in rows]
    lines.append("")
    for breach, found in verdict.breaches.items():
        guarantee, name = breach.value
        lines.append(f"{f'{guarantee}. {name}':<50}{len(found):>8}")
        lines += [f"     {each}" for each in found[:_EXAMPLES]]
    return "\n".join(lines)


def _slowest(times: Sequence[float | None]) -> str:
    return _seconds(None if None in times else max(each or 0 for each in times))


def _seconds(seconds: float | None) -> str:
    return "never" if seconds is None else f"{seconds:.1f} s"
