"""An experiment's figures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ommatid.experiments.records import RunRecord


def images_figure(rows: Mapping[str, Sequence[np.ndarray] | np.ndarray], titles: Sequence[str], inches: float) -> Any:
    """Labelled rows of images in 0..1."""
    from matplotlib.figure import Figure

    columns = max(map(len, rows.values()))
    figure = Figure(figsize=(inches * columns + 0.4, inches * len(rows) + 0.3), layout="constrained")
    views = figure.subplots(len(rows), columns, squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for line, (label, images) in zip(views, rows.items(), strict=True):
        line[0].set_ylabel(label, fontsize=9)
        for view, image in zip(line, images, strict=False):
            view.imshow(image, cmap="gray", vmin=0, vmax=1, interpolation="nearest" if len(image) < 150 else None)
    for view, title in zip(views[0], titles, strict=False):
        view.set_title(title, fontsize=9)
    return figure


def curves_figure(name: str, records: Sequence[RunRecord]) -> Any:
    """Draw each learning curve's median over the runs, in a band from the least to the greatest."""
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4), layout="constrained")
    title = name if len(records) == 1 else f"{name}: median and range of {len(records)} runs"
    view = figure.subplots(subplot_kw={"xlabel": "epoch", "ylabel": records[0].error_unit, "title": title})
    for number, label in enumerate(records[0].curves):
        curves = [record.curves[label] for record in records if record.curves.get(label)]
        if not curves:
            continue
        # A run that stopped early stays at its last error.
        longest = max(map(len, curves))
        errors = [np.pad(curve, (0, longest - len(curve)), "edge") for curve in curves]
        least, median, greatest = np.percentile(errors, [0, 50, 100], axis=0)
        epochs = np.arange(1, longest + 1)
        colour = colormaps["tab10"](number % 10)
        view.loglog(epochs, median, "-" if number < 10 else "--", color=colour, label=label)
        view.fill_between(epochs, least, greatest, color=colour, alpha=0.2, lw=0)
    figure.legend(fontsize=8, loc="outside right upper")
    return figure
