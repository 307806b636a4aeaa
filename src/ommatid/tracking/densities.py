"""Densities with heavy tails, and robust fits of them to few examples."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

Array = np.ndarray
_DEGREES_OF_FREEDOM = 4
# Every prior is worth so many examples.
PRIOR_EXAMPLES = 5
# No scale is smaller. Otherwise objects that seldom change would lose their tracks whenever they did.
_LEAST_SCALE = 0.03
# So large a share of all values comes from a broader density, and a larger one if the image's edge cuts the object off.
_BROAD_SHARE, _BROAD_SHARE_CUT_OFF = 0.14, 0.7
_BROAD_SCALE = 0.4


def student(squares: Array, count: int) -> Array:
    """Return the density of Student's t with the scale 1, at these squared distances in so many dimensions."""
    freedom = _DEGREES_OF_FREEDOM
    constant = math.gamma((freedom + count) / 2) / math.gamma(freedom / 2) / (freedom * math.pi) ** (count / 2)
    return constant * (1 + squares / freedom) ** (-(freedom + count) / 2)


def log_mixture(usual: Array, broad: Array, are_cut_off: Array) -> Array:
    """Return the log of a mixture of two densities."""
    share = np.where(are_cut_off, _BROAD_SHARE_CUT_OFF, _BROAD_SHARE)
    return np.log((1 - share) * usual + share * broad)


def middle_of(values: Array, prior: float) -> float:
    """Return the median, drawn towards a prior."""
    return _with_prior(float(np.median(values)), len(values), prior) if len(values) else prior


def scale_of(squares: Array, count: int, prior: float) -> float:
    """Return the scale of Student's t for these squared distances in so many dimensions, drawn towards a prior."""
    if len(squares) == 0:
        return prior
    return max(_LEAST_SCALE, _with_prior(math.sqrt(np.median(squares) / _median_square(count)), len(squares), prior))


def _with_prior(value: float, examples: int, prior: float) -> float:
    return (examples * value + PRIOR_EXAMPLES * prior) / (examples + PRIOR_EXAMPLES)


@cache
def _median_square(count: int) -> float:
    return float(count * special.fdtri(count, _DEGREES_OF_FREEDOM, 0.5))


class Spread(NamedTuple):
    """The ``middle`` and the ``scale`` of one quantity."""

    middle: float
    scale: float

    def fitted(self, values: Array) -> "Spread":
        """Return that of these values, with this one for the prior."""
        middle = middle_of(values, self.middle)
        return Spread(middle, scale_of((values - middle) ** 2, 1, self.scale))

    def log_density(self, values: Array, are_cut_off: Array) -> Array:
        """Return the log density of each value."""
        squares = (values - self.middle) ** 2
        scales = self.scale, max(_BROAD_SCALE, 2 * self.scale)
        usual, broad = (student(squares / scale**2, 1) / scale for scale in scales)
        return log_mixture(usual, broad, are_cut_off)


def fitted_odds(features: Array, outcomes: Array, prior: Array) -> Array:
    """Return the weights of a logistic regression, which a ridge draws towards the ``prior``. It is Newton's method."""
    weights = prior
    for _ in range(8):
        probabilities = special.expit(features @ weights)
        curvature = (features.T * probabilities * (1 - probabilities)) @ features + np.eye(len(prior))
        step = np.linalg.solve(curvature, features.T @ (outcomes - probabilities) - (weights - prior))
        weights = weights + step / max(1, np.abs(step).max() / 2)
    return weights
