"""Predicting each object's next step from its neighbours' steps and its own last one."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ommatid.tracking.densities import PRIOR_EXAMPLES

Array = np.ndarray
_NEIGHBOURS = 12
# A neighbour whose own step was missed by so many usual squares counts half.
_DOUBTFUL_MISS = 3
# The ridges on the neighbours' common step, and on its change from place to place.
_STEP_RIDGE, _SLOPE_RIDGE = 0.05, 0.1
# The neighbours' misses are mixed with so many usual ones.
_USUAL_MISSES = 3


class Steps(NamedTuple):
    """Some objects' ``places``, the ``steps`` that they take there, and their squared ``misses`` over the usual."""

    places: Array
    steps: Array
    misses: Array


def neighbours_steps(known: Steps | None, places: Array, size: float) -> tuple[Array, Array]:
    """Return the step that the neighbours suggest for each place, and how badly their own steps were predicted.

    The step comes from a local affine fit, which follows a colony that spreads. An object's own step never counts.
    """
    count, dimensions = places.shape
    if known is None or len(known.places) == 0 or count == 0:
        return np.zeros_like(places), np.ones(count)
    distances, nearest = KDTree(known.places).query(places, 1 + np.arange(min(_NEIGHBOURS + 1, len(known.places))))
    is_other = distances > 1e-6
    reach = distances[:, -1:] + size
    weights = is_other * np.exp(-2 * (distances / reach) ** 2) / (1 + known.misses[nearest] / _DOUBTFUL_MISS)
    offsets = np.dstack([np.ones(nearest.shape), (known.places[nearest] - places[:, None]) / reach[..., None]])
    weighted = (offsets * weights[..., None]).transpose(0, 2, 1)
    ridge = np.diag([_STEP_RIDGE, *[_SLOPE_RIDGE] * dimensions])
    steps = np.linalg.solve(weighted @ offsets + ridge, weighted @ known.steps[nearest])[:, 0]

    log_misses = (np.log1p(known.misses[nearest]) * is_other).sum(axis=1) + _USUAL_MISSES * np.log1p(1)
    return steps, np.expm1(log_misses / (is_other.sum(axis=1) + _USUAL_MISSES))


def fit_weights(hints: Array, steps: Array, prior: Array) -> Array:
    """Return the weights under which ``hints`` of shape (objects, hints, dimensions) best predict the steps.

    This is least squares, reweighted so that a few wild steps do not count.
    """
    if len(steps) == 0:
        return prior
    weights = prior
    least_miss = 0.05 * (np.median(np.linalg.norm(steps, axis=1)) + 1e-3)
    for _ in range(4):
        misses = np.linalg.norm(steps - weights @ hints, axis=1)
        trust = 1 / (misses**2 + np.median(misses) ** 2 + least_miss**2)
        products = np.einsum("n,nid,njd->ij", trust, hints, hints) + PRIOR_EXAMPLES * np.eye(len(prior))
        weights = np.linalg.solve(products, np.einsum("n,nid,nd->i", trust, hints, steps) + PRIOR_EXAMPLES * prior)
    return weights
