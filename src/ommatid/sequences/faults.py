"""Readings that cannot be right: a wild one among the others, or a whole series in another unit."""

from collections.abc import Sequence

import numpy as np

from ommatid.errors import InputError
from ommatid.sequences.signals import Scaling, last_known, root_mean_square

# In training, a reading is wild if it lies so many times the width of its node's range beyond that range.
_WILD_WIDTHS = 10
# Later, it is wild so many deviations from its training mean. A node that is mostly `_FAR` is in another unit.
_WILD, _FAR = 20, 50
# So is a node that stays this many times below its least training value, or all nodes below their usual size.
_BELOW_LEAST, _BELOW_USUAL = 5, 30
_ROWS_TO_TELL = 100
# A node that is so many times larger or smaller than in training is in another unit, if it also varies as it did.
_OTHER_FACTOR = 8


def wild_in_training(series: np.ndarray) -> np.ndarray:
    """Say which readings lie far beyond the range that all but the outer hundredths of their node keep to."""
    low = np.nanquantile(series, 0.01, axis=0, method="higher")
    high = np.nanquantile(series, 0.99, axis=0, method="lower")
    reach = np.where(high > low, _WILD_WIDTHS * (high - low), np.inf)
    return (series < low - reach) | (series > high + reach)


def without_wild(series: np.ndarray, scaling: Scaling) -> tuple[np.ndarray, np.ndarray]:
    """Return the levels with gaps for wild readings, and the value that each row's forecasts start from.

    A node that stays wild has moved. Its own forecasts follow it from the second such row, and no other node's do.
    """
    levels = scaling.levels(series)
    wild = np.abs(levels) > _WILD
    latest_was_wild = last_known(np.where(np.isnan(series), np.nan, wild))[:-1] == 1
    alone = wild.copy()
    alone[1:] &= ~latest_was_wild
    return np.where(wild, np.nan, levels), last_known(np.where(alone, np.nan, series))


def check_unit(series: np.ndarray, scaling: Scaling, names: Sequence[str], longest_cycle: int) -> None:
    """Refuse a series that is far larger or smaller than in training. A node that rests at one value may be off."""
    counts = np.sum(~np.isnan(series), axis=0)
    mostly_far = np.sum(np.abs(scaling.levels(series)) > _FAR, axis=0) > counts / 2
    largest = np.fmax.reduce(np.abs(series))
    moves = np.fmax.reduce(series) > np.fmin.reduce(series)
    below_least = moves & (_BELOW_LEAST * largest < np.abs(scaling.mean) - 3 * scaling.unit)
    # Values that often come near zero may stay there for a night, but hardly for a whole cycle in all nodes.
    below_usual = _BELOW_USUAL * largest < np.hypot(scaling.mean, scaling.unit)
    is_long = len(series) >= max(_ROWS_TO_TELL, longest_cycle)
    all_small = is_long and below_usual[moves].all()

    # One node that fell silent is no other unit, so those that are merely too small must be most of them.
    too_small = moves & (all_small or below_least.sum() > moves.sum() / 2) & (below_least | below_usual)
    for node in np.flatnonzero(mostly_far | too_small | (moves & _are_rescaled(series, scaling, is_long))).tolist():
        raise InputError(
            f"{names[node]} is far from its training values, which were near {scaling.mean[node]:.4g}; "
            "give it in the same unit, or train again"
        )


def _are_rescaled(series: np.ndarray, scaling: Scaling, is_long: bool) -> np.ndarray:
    """Say which nodes look like their training values times a large or a small factor, as mere noise does not."""
    counts = np.maximum(1, np.sum(~np.isnan(series), axis=0))
    means = np.nansum(series, axis=0) / counts
    # A node that is often near zero has no steady size to compare, unless whole cycles are seen.
    is_steady = np.abs(scaling.mean) > (1 if is_long else 3) * scaling.unit
    factors = means / np.where(is_steady, scaling.mean, np.nan)
    is_other_size = (factors > _OTHER_FACTOR) | ((factors > 0) & (factors < 1 / _OTHER_FACTOR))
    return is_other_size & (root_mean_square(series - means, axis=0) < 2 * factors * scaling.unit)
