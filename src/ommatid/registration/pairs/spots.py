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


def has_only_spots(grey: np.ndarray) -> bool:
    """Say whether a few spots stand out, and nothing else does."""
    cleaned, known = _cleaned(grey)
    detail, ground = _detail(cleaned, known)
    cover = np.mean(np.abs(detail) > _SURELY_A_SPOT * ground)
    noise = _deviation(np.diff(cleaned)[known[:, 1:]]) / 2**0.5
    return bool(0 < cover < _MOST_COVER and 0 < ground < _MOST_EXCESS * _WHITE_SHARE * noise)


def only_spots(grey: np.ndarray) -> np.ndarray:
    """Return only the spots that stand out from the ground.

    They fade out, since a mask's edge would tie them to whole pixels.
    """
    cleaned, known = _cleaned(grey)
    detail, ground = _detail(cleaned, known)
    excess = detail - detail.clip(-_GROUND * ground, _GROUND * ground)
    return np.where(known, excess, np.float32(np.nan))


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
