"""A linear read-out in closed form: Fisher's discriminant, steadied by the unpainted image.

States are (nodes, pixels). A read-out is (classes, nodes + 1), and its last column is the offset.
``scripts/train_stroke_cell.py`` differentiates these formulas, so a change here needs a new cell.
"""

from collections.abc import Sequence

import numpy as np

from ommatid.operators.targets.classes import softmax

# A few strokes miss most of a class's variety. This much of the whole image's covariance stands in for it.
IMAGE_SHARE = 0.15
RIDGE = 0.02
SHARPNESS = 0.74
# People paint all classes about equally, however rare. This much of the classes' true odds is put back.
PRIOR_WEIGHT = 0.6
LEAST_SHARE = 0.001


def covariance(states: np.ndarray) -> np.ndarray:
    """Return the covariance of the nodes over the pixels."""
    centred = states - states.mean(axis=1, keepdims=True)
    return centred @ centred.T / states.shape[1]


def scatter(by_class: Sequence[np.ndarray], everywhere: np.ndarray, ridge: float = RIDGE) -> np.ndarray:
    """Return the covariance that the classes are taken to share. It is positive definite."""
    within = np.mean([covariance(states) for states in by_class], axis=0)
    shared = within + IMAGE_SHARE * covariance(everywhere)
    mean_variance = np.trace(shared) / len(shared)
    return shared + (ridge * mean_variance + 1e-12) * np.eye(len(shared))


def even_readout(by_class: Sequence[np.ndarray], everywhere: np.ndarray, ridge: float = RIDGE) -> np.ndarray:
    """Return the read-out for equally common classes, from the states under each one's strokes and over the image."""
    means = np.array([states.mean(axis=1) for states in by_class], float)
    middle = means.mean(axis=0)
    slopes = SHARPNESS * np.linalg.solve(scatter(by_class, everywhere, ridge), (means - middle).T).T
    offsets = -(slopes * (means + middle) / 2).sum(axis=1)
    return np.column_stack([slopes, offsets])


def solve_readout(by_class: Sequence[np.ndarray], everywhere: np.ndarray) -> np.ndarray:
    """Return the `even_readout`, shifted towards the classes that it finds most of."""
    readout = even_readout(by_class, everywhere)
    readout[:, -1] += PRIOR_WEIGHT * log_shares(readout, everywhere)
    return readout


def read_out(readout: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Return the outputs, as (classes, pixels)."""
    readout = readout.astype(states.dtype)
    return readout[:, :-1] @ states + readout[:, -1:]


def log_shares(readout: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Return the logarithm of each class's mean probability."""
    return np.log(softmax(read_out(readout, states), axis=0).mean(axis=1) + LEAST_SHARE)


def polarity(brightness_by_class: Sequence[float], median: float) -> float:
    """Return 1 if objects are brighter than their ground, and else -1. The ground is the class nearest the median."""
    brightness = np.asarray(brightness_by_class)
    ground = np.abs(brightness - median).argmin()
    return 1.0 if np.delete(brightness, ground).mean() >= brightness[ground] else -1.0
