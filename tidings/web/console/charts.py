"""The geometry of charts, in a box of 100 by 100 that the page stretches."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

Series = Mapping[str, Sequence[float | None]]

_GAP = 0.2
_LINES = 4


@dataclass(slots=True)
class Chart:
    # The labels of the gridlines, from the top down.
    scale: list[str]
    # An SVG path for each series that has something to show.
    paths: dict[str, str] = field(default_factory=dict)
    # For lines: the points that have no neighbour.
    dots: dict[str, str] = field(default_factory=dict)
    # For each period, its values by series, as text.
    readings: list[dict[str, str]] = field(default_factory=list)


def bars(series: Series, label: Callable[[float], str]) -> Chart:
    """Stacked, for counts."""
    columns = list(zip(*series.values(), strict=True))
    top = _top(max((sum(filter(None, column)) for column in columns), default=0), least=1)
    chart = Chart(_scale(top, label), readings=_readings(series, "{:,.0f}".format))
    for index, column in enumerate(columns):
        width, floor = 100 / len(columns), 100.0
        left, inner = (index + _GAP / 2) * width, width * (1 - _GAP)
        for name, value in zip(series, column, strict=True):
            if value:
                height = value / top * 100
                bar = f"M{left:.2f} {floor:.2f}v{-height:.2f}h{inner:.2f}v{height:.2f}z"
                chart.paths[name] = chart.paths.get(name, "") + bar
                floor -= height
    return chart


def lines(series: Series, label: Callable[[float], str]) -> Chart:
    """For seconds. A period without a value breaks the line."""
    highest = max((value or 0 for values in series.values() for value in values), default=0)
    unit = next(size for size in (86_400, 3600, 60, 1) if highest >= 4 * size or size == 1)
    top = _top(highest / unit, least=0.01) * unit
    chart = Chart(_scale(top, label), readings=_readings(series, label))
    for name, values in series.items():
        points = [
            value and f"{(index + 0.5) * 100 / len(values):.2f} {100 - value / top * 100:.2f}"
            for index, value in enumerate(values)
        ]
        if runs := [list(map(str, run)) for known, run in groupby(points, bool) if known]:
            chart.paths[name] = "".join(f"M{'L'.join(run)}" for run in runs)
            chart.dots[name] = "".join(f"M{run[0]}h0" for run in runs if len(run) == 1)
    return chart


def _top(highest: float, *, least: float) -> float:
    """Enough for the highest value, with gridlines on round numbers."""
    wanted = max(highest / _LINES, least)
    power = math.pow(10, math.floor(math.log10(wanted)))
    factors = (1, 2, 3, 5, 10) if power == least else (1, 1.5, 2, 3, 4, 5, 6, 8, 10)
    return _LINES * next(power * each for each in factors if power * each >= wanted)


def _scale(top: float, label: Callable[[float], str]) -> list[str]:
    return [label(top * line / _LINES) for line in range(_LINES, -1, -1)]


def _readings(series: Series, label: Callable[[float], str]) -> list[dict[str, str]]:
    return [
        {name: label(value) for name, value in zip(series, column, strict=True) if value}
        for column in zip(*series.values(), strict=True)
    ]
