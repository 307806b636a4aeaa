"""A picture of what a model learned."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from ommatid.intensity import channel_count, to_planes
from ommatid.io.figures import write_figure
from ommatid.operators.codings import Classes
from ommatid.operators.examples import Pair
from ommatid.operators.model import Operator, describe_scores

_LARGEST_SIDE = 640


def draw_report(model: Operator, pair: Pair, path: Path, title: str) -> None:
    """Write the input, target, result, errors and learning curve side by side. Of a large image, the middle."""
    starts = [max(0, (side - _LARGEST_SIDE) // 128 * 64) for side in pair.input.shape[:2]]
    top, left = (
        slice(start, min(side, start + _LARGEST_SIDE)) for start, side in zip(starts, pair.input.shape, strict=False)
    )
    result = model.tile_function(pair.input, False, pair.input_name)((top, left))
    source, target = _viewable(pair.input[top, left]), pair.target[top, left]
    coding = model.coding
    if isinstance(coding, Classes):
        true = coding.labels(pair.target, pair.target_name)[top, left]
        found = coding.labels(result, "the result")
        # The last colour is for unlabelled pixels.
        shades = (
            [[0.0] * 3, [1.0] * 3]
            if coding.outputs == 2
            else colormaps["viridis"](np.linspace(0, 1, coding.outputs))[:, :3]
        )
        colours = np.vstack([shades, [0.6] * 3])
        errors = np.where(((true != found) & (true >= 0))[..., None], [0.85, 0.1, 0.1], 1.0)
        panels, scale = [source, colours[true], colours[found], errors], "Errors (red)"
    else:
        error = np.abs(to_planes(result, coding.outputs) - to_planes(target, coding.outputs)).mean(axis=0) / coding.peak
        errors = colormaps["Reds"](error / 0.2)
        panels = [source, _viewable(target), _viewable(result, like=target), errors]
        scale = "Errors (darkest: 20% of the range)"
    figure = Figure(figsize=(15, 3.6), layout="constrained")
    *views, curve = figure.subplots(1, 5)
    for view, panel, name in zip(views, panels, ("Input", "Target", "Result", scale), strict=True):
        view.imshow(panel)
        view.set(title=name, xticks=[], yticks=[])
    curve.plot(np.linspace(0, 100, len(model.losses)), model.losses)
    curve.set(title="Learning curve", xlabel="% of training", ylabel="loss", ylim=(0, None))
    held_out = f". On held-out pixels: {describe_scores(model.summary.held_out)}" if model.summary.held_out else ""
    figure.suptitle(title + held_out, parse_math=False)
    write_figure(path, figure)


def _viewable(image: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """RGB, stretched to the range of ``like``, or to its own."""

    def colours(pixels: np.ndarray) -> np.ndarray:
        return np.moveaxis(to_planes(pixels if channel_count(pixels) in (1, 3) else pixels[..., 0], 3), 0, 2)

    reference = colours(image if like is None else like)
    return ((colours(image) - reference.min()) / (np.ptp(reference) or 1)).clip(0, 1)
