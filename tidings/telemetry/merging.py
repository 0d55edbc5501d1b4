"""Several processes' metrics as one page."""

from collections.abc import Iterable

from prometheus_client import Metric
from prometheus_client.registry import Collector
from prometheus_client.samples import Sample


class Collected(Collector):
    def __init__(self, metrics: list[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> list[Metric]:
        return self._metrics


def lasting(metrics: Iterable[Metric]) -> list[Metric]:
    """What stays true of a process that has ended: its counts."""
    return [each for each in metrics if each.type != "gauge"]


def merged(metrics: Iterable[Metric], process: int | None = None) -> list[Metric]:
    """Counters and histograms are summed. Gauges cannot be, so they get `process` as a label."""
    families: dict[str, tuple[Metric, dict[object, Sample]]] = {}
    for metric in metrics:
        family = Metric(metric.name, metric.documentation, metric.type)
        _, series = families.setdefault(metric.name, (family, {}))
        for sample in metric.samples:
            if metric.type == "gauge" and process:
                sample = sample._replace(labels={**sample.labels, "process": str(process)})
            key = sample.name, frozenset(sample.labels.items())
            if other := series.get(key):
                join = min if sample.name == f"{metric.name}_created" else sum
                sample = sample._replace(value=join((other.value, sample.value)))
            series[key] = sample
    for family, series in families.values():
        family.samples = list(series.values())
    return [family for family, _ in families.values()]
