"""The picture of a forecast."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ommatid.io.figures import write_figure
from ommatid.sequences.signals import last_known

_MOST_NODES = 16


def draw_forecast(
    path: Path, series: np.ndarray, forecast: np.ndarray, bounds: np.ndarray | None, names: Sequence[str]
) -> None:
    """Draw the last rows and their forecast with any bounds, for the nodes that are forecast to move most."""
    from matplotlib.figure import Figure

    past, latest = series[-max(40, 4 * len(forecast)) :], last_known(series)[-1]
    shown = np.sort(np.argsort(-np.abs(forecast[-1] - latest))[:_MOST_NODES])
    columns = min(4, len(shown))
    rows = math.ceil(len(shown) / columns)
    figure = Figure(figsize=(3 * columns + 0.5, 1.9 * rows + 0.7), layout="constrained")
    for place, node in enumerate(shown, 1):
        view = figure.add_subplot(rows, columns, place)
        view.plot(np.arange(1 - len(past), 1), past[:, node], color="0.3", label="measured")
        view.plot([latest[node], *forecast[:, node]], ".-", color="#D55E00", label="forecast")
        if bounds is not None:
            low, high = ([latest[node], *bound[:, node]] for bound in bounds)
            view.fill_between(range(len(low)), low, high, color="#D55E00", alpha=0.2, lw=0, label="80% interval")
        view.set_title(names[node], fontsize=10, parse_math=False)
    figure.axes[0].legend(fontsize=8)
    some = f" (the {len(shown)} of {len(names):,} nodes that move most)" * (len(shown) < len(names))
    figure.supxlabel(f"steps after the last row{some}")
    write_figure(path, figure)
