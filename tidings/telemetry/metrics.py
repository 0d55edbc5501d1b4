"""What this process counts for Prometheus. Every label comes from a closed set or the config."""

from bisect import bisect_left
from collections import Counter as Tally
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from itertools import accumulate

from prometheus_client import REGISTRY, Counter, Metric, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from tidings.model.delivery import Channel, Reason, Status
from tidings.telemetry.outcomes import Entered

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0)


class Own(Collector):
    """The registry without what the library puts in it, whose names lack our prefix."""

    def __init__(self, config_version: Callable[[], int]) -> None:
        self._config_version = config_version
        self._process = ProcessCollector(namespace="tidings", registry=None)

    def collect(self) -> Iterator[Metric]:
        yield from (each for each in REGISTRY.collect() if each.name.startswith("tidings_"))
        yield from self._process.collect()
        version = self._config_version()
        yield GaugeMetricFamily("tidings_config_version", "The config in use here", value=version)


class Durations(Collector):
    """A histogram without the library's locks, which an event loop does not need."""

    def __init__(self, name: str, about: str, labels: list[str], bounds: Sequence[float]) -> None:
        self._name, self._about, self._labels, self._bounds = name, about, labels, bounds
        # For each series: the count of each bucket, that of +Inf, and the sum.
        self._series: dict[tuple[str, ...], list[float]] = {}
        REGISTRY.register(self)

    def observe(self, labels: tuple[str, ...], seconds: float) -> None:
        if (series := self._series.get(labels)) is None:
            series = self._series[labels] = [0.0] * (len(self._bounds) + 2)
        series[bisect_left(self._bounds, seconds)] += 1
        series[-1] += seconds

    def collect(self) -> Iterator[HistogramMetricFamily]:
        family = HistogramMetricFamily(self._name, self._about, labels=self._labels)
        bounds = [*map(str, self._bounds), "+Inf"]
        for labels, (*counts, total) in self._series.items():
            family.add_metric(labels, list(zip(bounds, accumulate(counts), strict=True)), total)
        yield family


EVENTS = Counter("tidings_events", "Valid events offered, by the answer", ["status"])
RATE_LIMITED = Counter("tidings_requests_rate_limited", "Requests refused for a key's rate")
TRANSACTIONS_FAILED = Counter(
    "tidings_transactions_failed", "Transactions that the database could not finish", ["cause"]
)
DELIVERIES = Counter(
    "tidings_deliveries", "Statuses that deliveries entered", ["channel", "status", "reason"]
)
LATENESS = Durations(
    "tidings_lateness_seconds",
    "From a delivery's due time to the start of its attempt",
    ["channel", "priority"],
    (*_SECONDS, 300.0, 1800.0),
)
CALLS = Durations(
    "tidings_provider_call_seconds", "Calls to providers", ["provider", "outcome"], _SECONDS
)
RECEIPTS = Durations(
    "tidings_receipt_seconds",
    "From the start of an attempt to the first receipt that says how it ended",
    ["provider", "kind"],
    (1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 900.0, 3600.0, 21600.0, 86400.0),
)

# Prometheus sees no increase in a series' first value, so those that alerts watch start at zero.
for _channel in Channel:
    DELIVERIES.labels(_channel, Status.UNKNOWN, Reason.NO_ANSWER)
    DELIVERIES.labels(_channel, Status.SKIPPED, Reason.BUDGET)
    DELIVERIES.labels(_channel, Status.EXPIRED, "")
    for _reason in (Reason.ATTEMPTS_EXHAUSTED, Reason.GAVE_UP, Reason.TEMPLATE_ERROR):
        DELIVERIES.labels(_channel, Status.DEAD, _reason)


def observe(_: datetime, entered: Sequence[Entered]) -> None:
    counts = Tally([(each.channel, each.status, each.reason) for each in entered])
    for (channel, status, reason), count in counts.items():
        DELIVERIES.labels(channel, status, reason or "").inc(count)
    for each in entered:
        if each.lateness is not None:
            LATENESS.observe((each.channel, each.priority), each.lateness)


def count_events(statuses: Sequence[str]) -> None:
    for status, count in Tally(statuses).items():
        EVENTS.labels(status).inc(count)
