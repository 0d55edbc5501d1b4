"""Draws the comparison's JSON: python -m benchmarks.peers.chart FIGURES.json docs/peers.png"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

PANELS = {
    "per_second": "Provider answers at once",
    "per_second_slow_provider": "Provider takes 100 ms",
}
NAMES = {
    "celery": "Celery",
    "procrastinate": "Procrastinate",
    "pgqueuer": "PgQueuer",
    "tidings": "Tidings",
}


def draw(figures, path):
    figure = Figure(figsize=(8, 2.4), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, (key, title) in zip(panels, PANELS.items(), strict=True):
        colours = ["#4447d6" if name == "tidings" else "#a3a7b7" for name in NAMES]
        bars = axes.barh(
            list(NAMES.values()), [figures[name][key] for name in NAMES], color=colours
        )
        axes.bar_label(bars, fmt="{:,.0f}", padding=3)
        axes.set(title=title, xlabel="deliveries a second")
        axes.margins(x=0.15)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    draw(json.loads(Path(sys.argv[1]).read_text()), sys.argv[2])
