"""Pictures of a registration: a pair's overlay, or a stack's mean, before and after; and the drift over time."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ommatid.io.figures import write_figure
from ommatid.registration.cleaning import to_grey
from ommatid.registration.results import Outcome, Registration

# Larger images are shown by every few pixels.
_MOST_SIDE = 1000


def draw_pair(path: Path, reference: np.ndarray, moving: np.ndarray, outcome: Outcome) -> None:
    """Draw the moving image in green, on the reference in magenta. Where they agree is grey."""
    fixed, moved = (_stretched(to_grey(image, "an image")) for image in (reference, moving))
    figure = Figure(figsize=(8.5, 4.2), layout="constrained")
    before, after = figure.subplots(1, 2)
    for view, title, motion in ((before, "Before", _still(fixed.shape)), (after, "After", outcome)):
        if isinstance(motion, Registration):
            view.imshow(_reduced(np.dstack([fixed, motion.apply(moved), fixed])))
        view.set(title=title if motion else "Failed", xticks=[], yticks=[])
    write_figure(path, figure)


def draw_stack(path: Path, picture: Callable[[int], np.ndarray], outcomes: Sequence[Outcome]) -> None:
    """Draw the mean of the good frames, which is sharp where they agree. ``picture`` gives a frame by its number."""
    good = {number: outcome for number, outcome in enumerate(outcomes) if isinstance(outcome, Registration)}
    figure = Figure(figsize=(13, 4.2), layout="constrained")
    before, after, drift = figure.subplots(1, 3)
    if good:
        means = _stretched(np.concatenate(_means(picture, good)))
        for view, mean in zip((before, after), np.split(means, 2), strict=True):
            view.imshow(mean, cmap="gray", vmin=0, vmax=1)
    before.set(title="Mean before", xticks=[], yticks=[])
    after.set(title="Mean after", xticks=[], yticks=[])
    _draw_drift(drift, good, len(outcomes))
    write_figure(path, figure)


def _means(picture: Callable[[int], np.ndarray], good: dict[int, Registration]) -> np.ndarray:
    """Return the mean before and after aligning, each over the frames that have a pixel."""
    still = _still(next(iter(good.values())).shape)
    total = count = np.zeros(1)
    for number, outcome in good.items():
        grey = np.ma.masked_invalid(to_grey(picture(number), "a frame"))
        both = np.ma.stack([_reduced(motion.apply(grey)) for motion in (still, outcome)])
        total = total + both.filled(0)
        count = count + ~np.ma.getmaskarray(both)
    return total / np.where(count > 0, count, np.nan)


def _draw_drift(view: Axes, good: dict[int, Registration], count: int) -> None:
    curves = np.full((5, count), np.nan)
    for number, outcome in good.items():
        x, y, degrees, scale = outcome.summary()
        curves[:, number] = x, y, outcome.depth_shift, degrees, 100 * (scale - 1)
    labels = ("x, pixels", "y, pixels", "z, planes", "turn, degrees", "zoom, %")
    for number, (label, curve) in enumerate(zip(labels, curves, strict=True)):
        if number < 2 or (np.abs(curve) > 1e-6).any():
            view.plot(curve, ".-", label=label)
    if failed := sorted(set(range(count)) - set(good)):
        view.plot(failed, np.zeros(len(failed)), "rx", label="failed")
    view.set(title="Drift", xlabel="frame")
    view.locator_params("x", integer=True)
    view.legend()


def _still(shape: tuple[int, ...]) -> Registration:
    return Registration(np.eye(3), 1.0, shape)


def _reduced(image: np.ndarray) -> np.ndarray:
    step = 1 + max(image.shape[:2]) // _MOST_SIDE
    return image[::step, ::step]


def _stretched(grey: np.ndarray) -> np.ndarray:
    """Return the image on a scale from 0 to 1, with black for NaN."""
    sample = _reduced(grey)
    known = sample[~np.isnan(sample)]
    low, high = np.percentile(known, [0.1, 99.5]) if known.size else (0, 1)
    return np.nan_to_num((grey - low) / (high - low or 1)).clip(0, 1)
