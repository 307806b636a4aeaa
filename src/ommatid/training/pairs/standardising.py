"""Suiting a standardisation to the training images, and to what their labels say about them."""

from dataclasses import replace
from functools import partial

import numpy as np

from ommatid.images.tiles import spread_over, tiles
from ommatid.intensity.measurement import Measurement
from ommatid.intensity.standardisation import LEAST_LIMIT, WIDEST_LIMIT, Crowding, Standardisation, limit_for
from ommatid.operators.targets.classes import UNLABELLED
from ommatid.training.brightness import LabelledWindow, with_rule
from ommatid.training.pairs.dataset import Dataset

# An image is much like two levels if the means of its objects and its background differ by this many deviations.
_CLEAR_POLARITY = 1.3
# Images that are this much more crowded than any in training still get their plain mean.
_CROWDING_MARGIN = 1.2
_LEAST_REACH = 0.8
# The rule is chosen on so many windows of this size.
_MOST_WINDOWS = 12
_WINDOW = (256, 256)


def fit_standardisation(dataset: Dataset, channels: int, *, relative: bool, rule: str = "auto") -> Standardisation:
    """Return a standardisation of the dataset's inputs as so many planes. A relative one follows the ``rule``."""
    types = {pair.image.dtype.name for pair in dataset.pairs}

    def fit(limit: float) -> Standardisation:
        measurements = dataset.measurements(channels, limit)
        if relative:
            measurements = [_as_labelled(dataset, index, image) for index, image in enumerate(measurements)]
        return Standardisation.fit(measurements, types, relative=relative, limit=limit, colour=dataset.is_rgb)

    if not relative:
        return fit(LEAST_LIMIT)

    planes, (labels,) = dataset.standardised_sample(fit(WIDEST_LIMIT))
    classes = [planes[:, labels == label] for label in np.unique(labels)]
    standardisation = fit(limit_for(planes, labels))

    background = dataset.target.background_class
    if background is not None and len(classes) >= 2:
        contrast = classes[1 - background].mean(axis=1) - classes[background].mean(axis=1)
        polarity = np.sign(contrast) * (np.abs(contrast) > _CLEAR_POLARITY)
        standardisation = replace(standardisation, crowding=_crowding(dataset, standardisation, polarity))
    measurements = dataset.measurements(channels, standardisation.limit)
    return with_rule(standardisation, measurements, rule, partial(_windows, dataset))


def _windows(dataset: Dataset, standardisation: Standardisation) -> list[LabelledWindow]:
    """Return parts from all over the training images."""
    statistics = dataset.statistics(standardisation)
    masks = dataset.train_mask
    places = [(n, tile) for n, mask in enumerate(masks) for tile in tiles(mask.shape, _WINDOW) if mask[tile].any()]
    windows = []
    for index, tile in spread_over(places, _MOST_WINDOWS):
        planes = standardisation.apply(dataset.pairs[index].image[tile], statistics[index], tile)
        windows.append(LabelledWindow(planes, np.where(masks[index][tile], dataset.encoded[index][tile], UNLABELLED)))
    return windows


def _as_labelled(dataset: Dataset, index: int, measurement: Measurement) -> Measurement:
    """Measure only the picture within a canvas, if the labels bear out that it is one.

    They do if it is all background, and the picture has background of its own. Otherwise the flat
    area is part of the task, as around bright objects whose background has been subtracted.
    """
    background = dataset.target.canvas_class
    if measurement.canvas is None or measurement.picture is None or background is None:
        return measurement
    on_canvas = measurement.canvas.covers(slice(None), slice(None))
    is_background = dataset.encoded[index] == background
    if is_background[on_canvas].mean() > 0.99 and is_background[~on_canvas].mean() > 0.3:
        return Measurement(measurement.picture)
    return measurement


def _crowding(dataset: Dataset, standardisation: Standardisation, polarity: np.ndarray) -> Crowding:
    """Return the rule for crowded fields, with a reach that leaves every training image as it is."""
    reaches = []
    for measurement in dataset.measurements(standardisation.channels, standardisation.limit):
        distance = standardisation.moments(measurement).background_distance(polarity)
        reaches.append(distance / standardisation.statistics(measurement).scale.ravel())
    reach = np.maximum(_CROWDING_MARGIN * np.max(reaches, axis=0), _LEAST_REACH)
    return Crowding(polarity.tolist(), reach.tolist())
