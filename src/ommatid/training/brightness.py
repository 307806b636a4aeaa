"""Choosing a model's rule for brightness, by whether its classes are objects that differ only in how bright they are.

Such a model must never standardise an image by itself, or a well of dim objects would read as one of bright ones.
"""

from collections.abc import Callable, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ommatid.images.tiles import spread_over
from ommatid.intensity.measurement import Measurement
from ommatid.intensity.standardisation import Standardisation
from ommatid.operators.targets.classes import UNLABELLED

# Only bright objects on a dark ground are judged. Faint print that shows through a page is no measurement.
_LEAST_SKEWNESS = 0.3
# Objects are looked for above each of these shares of the brightest class's height over the background.
_THRESHOLDS = (0.5, 0.25, 0.12, 0.06)
_BACKGROUND_PERCENTILE = 10
# An object's core is its pixels above this share of its peak. One with fewer pixels than this is a speck.
_CORE = 0.6
_LEAST_AREA = 12
# Two classes need so many objects each, and the dim ones must be no rare exception.
_LEAST_OBJECTS = 2
_LEAST_DIM_SHARE = 0.2
# Their areas are within this factor, and the lower quartile of one's heights is so many times the other's upper one.
_LIKE_AREA = 3.0
_CLEAR_GAP = 1.3
# So many training images are tried as the one whose background all others share.
_MOST_COMPARED = 16


class LabelledWindow(NamedTuple):
    """A part of a training image: its standardised ``planes``, and the class or `UNLABELLED` in its ``labels``."""

    planes: np.ndarray
    labels: np.ndarray


class _Object(NamedTuple):
    label: int
    area: int
    heights: np.ndarray


def with_rule(
    standardisation: Standardisation,
    measurements: Sequence[Measurement],
    wanted: str,
    cut_windows: Callable[[Standardisation], Sequence[LabelledWindow]],
) -> Standardisation:
    """Return a relative standardisation under the ``wanted`` rule, or for "auto" under one that suits the labels."""
    if wanted != "auto":
        return standardisation.under_rule(wanted, measurements)
    fixed = standardisation.under_rule("fixed", measurements)
    # Levels cannot be compared among images that were taken with other settings.
    each_alone = (
        standardisation.under_rule("fixed", [measurement]) for measurement in spread_over(measurements, _MOST_COMPARED)
    )
    are_alike = any(not any(map(one.is_contradicted_by, measurements)) for one in each_alone)
    if are_alike and level_tells_classes(cut_windows(fixed)):
        return fixed
    return standardisation.under_rule("matched", measurements)


def level_tells_classes(windows: Sequence[LabelledWindow]) -> bool:
    """Say whether two classes hold separate objects of about one size, of which those in one are clearly brighter."""
    smoothed = [ndimage.uniform_filter(window.planes, 3, axes=(1, 2)) for window in windows]
    pixels = np.hstack([planes[:, ::2, ::2].reshape(len(planes), -1) for planes in smoothed])
    brightness = pixels.mean(axis=0)
    if np.mean((brightness - brightness.mean()) ** 3) <= _LEAST_SKEWNESS * brightness.std() ** 3:
        return False
    background = np.percentile(pixels, _BACKGROUND_PERCENTILE, axis=1).astype(np.float32)[:, None, None]
    windows = [
        LabelledWindow(planes - background, window.labels) for planes, window in zip(smoothed, windows, strict=True)
    ]

    heights = np.concatenate([planes.mean(axis=0)[labels != UNLABELLED] for planes, labels in windows])
    labels = np.concatenate([labels[labels != UNLABELLED] for _, labels in windows])
    highest = max((np.median(heights[labels == label]) for label in np.unique(labels)), default=0)
    for share in _THRESHOLDS if highest > 0 else ():
        found = [one for window in windows for one in _labelled_objects(window, share * highest)]
        by_class = [[one for one in found if one.label == label] for label in {one.label for one in found}]
        if any(_are_alike_but_dimmer(*both) for both in permutations(by_class, 2)):
            return True
    return False


def _labelled_objects(window: LabelledWindow, threshold: float) -> list[_Object]:
    """Return the pieces above a threshold whose cores are labelled, each with the class that most of those have."""
    brightness = window.planes.mean(axis=0)
    pieces, _ = ndimage.label(brightness > threshold)
    is_large = np.bincount(pieces.ravel()) >= _LEAST_AREA
    found = []
    for number, box in enumerate(ndimage.find_objects(pieces), 1):
        if not is_large[number]:
            continue
        inside = pieces[box] == number
        core = inside & (brightness[box] > _CORE * brightness[box][inside].max())
        labels = window.labels[box][core]
        labels = labels[labels != UNLABELLED]
        if len(labels) and core.sum() >= _LEAST_AREA:
            heights = window.planes[:, *box][:, core].mean(axis=1)
            found.append(_Object(int(np.bincount(labels).argmax()), int(core.sum()), heights))
    return found


def _are_alike_but_dimmer(dim: Sequence[_Object], bright: Sequence[_Object]) -> bool:
    if len(bright) < _LEAST_OBJECTS or len(dim) < max(_LEAST_OBJECTS, _LEAST_DIM_SHARE * len(bright)):
        return False
    area_ratio = np.median([one.area for one in dim]) / np.median([one.area for one in bright])
    of_dim = np.percentile([one.heights for one in dim], 75, axis=0)
    of_bright = np.percentile([one.heights for one in bright], 25, axis=0)
    # In standardised planes, a difference of 1 is as large as the images' own deviation.
    is_brighter = (of_bright > _CLEAR_GAP * of_dim) & (of_bright - of_dim > 0.5)
    return bool(1 / _LIKE_AREA <= area_ratio <= _LIKE_AREA and is_brighter.any())
