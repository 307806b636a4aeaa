"""A picture of a registration: the overlay before and after, and the drift over time."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ommatid.io.figures import write_figure
from ommatid.registration.results import Outcome, Registration


def draw_registration(
    path: Path, reference: np.ndarray, frames: Sequence[np.ndarray], outcomes: Sequence[Outcome]
) -> None:
    """The overlays show the frame that moved most, in green, on the reference, in magenta. Where they agree is grey."""
    good = {index: outcome for index, outcome in enumerate(outcomes) if isinstance(outcome, Registration)}
    figure = Figure(figsize=(13 if len(frames) > 1 else 8.5, 4.2), layout="constrained")
    views = figure.subplots(1, 3 if len(frames) > 1 else 2)
    index = max(good, key=lambda index: np.abs(good[index].matrix - np.eye(3)).sum(), default=0)
    fixed = _stretched(reference)
    moving = _stretched(frames[index])
    step = 1 + max(reference.shape) // 1000
    for view, title, outcome in (
        (views[0], "Before", Registration(np.eye(3), 1, fixed.shape)),
        (views[1], "After", good.get(index)),
    ):
        if outcome:
            view.imshow(np.dstack([fixed, outcome.apply(moving), fixed])[::step, ::step])
        view.set(
            title=f"{title}{f': frame {index}' if len(frames) > 1 else ''}" if outcome else "Failed",
            xticks=[],
            yticks=[],
        )
    if len(frames) > 1:
        summaries = np.array([good[i].summary() if i in good else [np.nan] * 4 for i in range(len(frames))])
        views[2].plot(summaries[:, :3], ".-", label=["x, pixels", "y, pixels", "turn, degrees"])
        if failed := sorted(set(range(len(frames))) - set(good)):
            views[2].plot(failed, np.zeros(len(failed)), "rx", label="failed")
        views[2].set(title="Drift", xlabel="frame")
        views[2].legend()
    write_figure(path, figure)


def _stretched(picture: np.ndarray) -> np.ndarray:
    grey = np.atleast_3d(picture).mean(axis=2, dtype=np.float32)
    low, high = np.percentile(grey[:: 1 + len(grey) // 500], [0.1, 99.9])
    return ((grey - low) / (high - low or 1)).clip(0, 1)
