"""A few beads or stars on a ground of pure noise. Evening out the contrast would let that noise outvote them."""

import numpy as np

from ommatid.compiled.imaging import blur
from ommatid.registration.cleaning import around_zero, without_outliers

# Spots are sought between these two blurs, in pixels.
_FINE = 1.5
_COARSE = 6.0
# What that leaves of white noise's deviation. The ground may have a little more.
_WHITE_SHARE = 0.172
_MOST_EXCESS = 1.4
# The ground stays within the first number of deviations, and a spot goes beyond the second.
_GROUND = 4.0
_SURELY_A_SPOT = 5.5
_MOST_COVER = 0.04
_DEVIATIONS_A_MEDIAN = 1.4826
# A faint scene is sought in the means of blocks of this side. The spare blocks allow for chance where there are few.
_BLOCK = 24
_SPARE_BLOCKS = 10


def has_only_spots(grey: np.ndarray) -> bool:
    """Say whether a few spots stand out, and nothing else does."""
    cleaned, known = _cleaned(grey)
    detail, ground = _detail(cleaned, known)
    cover = np.mean(np.abs(detail) > _SURELY_A_SPOT * ground)
    noise = _deviation(np.diff(cleaned)[known[:, 1:]]) / 2**0.5
    if not (0 < cover < _MOST_COVER and 0 < ground < _MOST_EXCESS * _WHITE_SHARE * noise):
        return False
    is_ground = known & (np.abs(detail) < _GROUND * ground)
    return not _has_coarse_detail(np.where(is_ground, cleaned, np.float32(np.nan)), noise)


def only_spots(grey: np.ndarray) -> np.ndarray:
    """Return only the spots that stand out from the ground.

    They fade out, since a mask's edge would tie them to whole pixels.
    """
    cleaned, known = _cleaned(grey)
    detail, ground = _detail(cleaned, known)
    excess = detail - detail.clip(-_GROUND * ground, _GROUND * ground)
    return np.where(known, excess, np.float32(np.nan))


def _has_coarse_detail(ground: np.ndarray, noise: float) -> bool:
    """Say whether the ground, which is NaN at the spots, varies more from block to block than its noise would.

    Noise hides a dim or enlarged scene at the size of a spot, but averages out in a block.
    """
    rows, columns = (side // _BLOCK for side in ground.shape)
    means = ground[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK).mean(axis=(1, 3))
    # Second differences along both axes drop uneven light and a camera's stripes. They multiply white noise by 6.
    differences = np.diff(np.diff(means, 2, axis=0), 2, axis=1) / 6
    differences = differences[~np.isnan(differences)]
    most_variance = (_MOST_EXCESS * noise / _BLOCK) ** 2
    return bool(np.sum(differences**2) > most_variance * (differences.size + _SPARE_BLOCKS))


def _cleaned(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return without_outliers(around_zero(grey)), ~np.isnan(grey)


def _detail(grey: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the detail that is of a spot's size, and its standard deviation on the ground."""
    # At a border, the blur has fewer pixels to average the noise over.
    detail = (_mean(grey, known, _FINE) - _mean(grey, known, _COARSE)) * blur(known, _FINE) * known
    return detail, _deviation(detail[known])


def _mean(grey: np.ndarray, known: np.ndarray, sigma: float) -> np.ndarray:
    return blur(grey * known, sigma) / (blur(known, sigma) + 1e-9)


def _deviation(values: np.ndarray) -> float:
    """Return the standard deviation of values around zero, unswayed by a few large ones."""
    return _DEVIATIONS_A_MEDIAN * float(np.median(np.abs(values))) if values.size else 0.0
