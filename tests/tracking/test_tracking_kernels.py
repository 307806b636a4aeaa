"""Tracking's fast parts against slow, obvious twins."""

import numpy as np
import pytest
from scenes import balls, discs
from scipy import optimize

from ommatid import Objects
from ommatid.tracking.detections import detect, shares_covered
from ommatid.tracking.packing import best_packing

PLANE = discs(0, (90, 110), 9, 9)
VOLUME = balls([(8, 12, 12), (10, 20, 36), (1, 36, 20)], (18, 48, 48), aspect=2)


def detections_of(labels, **options):
    return detect(Objects.from_labels(labels, relabel=False, **options).frames[0])


@pytest.mark.parametrize(
    ("labels", "sides", "options"), [(PLANE, (1, 1), {}), (VOLUME, (2, 1, 1), {"axes": "ZYX", "spacing": (4, 2, 2)})]
)
def test_moments_are_those_of_the_pixels(labels, sides, options):
    moments = detections_of(labels, **options).moments
    places = [np.argwhere(labels == label) for label in np.unique(labels)[1:]]
    for row, own in enumerate(places):
        points = (own + 0.5) * sides
        assert moments.areas[row] == len(points) * np.prod(sides)
        np.testing.assert_allclose(moments.centres[row], points.mean(axis=0))
        expected = np.cov(points.T, bias=True) + np.diag(np.square(sides)) / 12
        np.testing.assert_allclose(moments.covariances[row], expected, atol=1e-9)
        assert moments.are_cut_off[row] == ((own == 0) | (own + 1 == labels.shape)).any()

    together = detections_of(np.isin(labels, (1, 2)).astype(int), **options).moments
    pooled = moments.pooled(np.array([0]), np.array([1]))
    np.testing.assert_allclose(pooled.covariances, together.covariances, atol=1e-9)


@pytest.mark.parametrize("shift", [(0, 0), (3, -7), (-12, 5)])
def test_overlaps_of_coarse_masks_are_near_those_of_the_pixels(shift):
    later = discs(1, PLANE.shape, 12, 12)
    first, second = detections_of(PLANE), detections_of(later)
    ones, others = np.indices((len(first), len(second))).reshape(2, -1)
    found = shares_covered(first, ones, np.tile(shift, (len(ones), 1)).astype(float), second, others)

    padded, expected = np.pad(later, 20), []
    for label in np.unique(PLANE)[1:]:
        under = padded[tuple((np.argwhere(label == PLANE) + shift + 20).T)]
        expected += [np.mean(under == other) for other in np.unique(later)[1:]]
    assert max(expected) > 0.5
    np.testing.assert_allclose(found, expected, atol=0.09)


@pytest.mark.parametrize("seed", range(5))
def test_the_packing_uses_no_object_twice_and_gains_nearly_as_much_as_the_exact_one(seed):
    rng = np.random.default_rng(seed)
    sources = rng.integers(0, 40, 200)
    targets = 40 + (sources + rng.integers(0, 4, 200)) % 40
    seconds = np.where(rng.random(200) < 0.3, 40 + (targets + rng.integers(1, 3, 200)) % 40, -1)
    members, gains = np.column_stack([sources, targets, seconds]), rng.uniform(0, 15, 200)
    uses = (members[None] == np.arange(80)[:, None, None]).any(axis=2)
    exact = optimize.milp(-gains, constraints=optimize.LinearConstraint(uses, ub=1), integrality=1, bounds=(0, 1))

    chosen = best_packing(members, gains)
    assert uses[:, chosen].sum(axis=1).max() == 1
    assert gains[chosen].sum() >= -0.98 * exact.fun
