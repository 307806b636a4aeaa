"""Scores that the tasks and experiments share."""

import math

import numpy as np


def confusion(found: np.ndarray, true: np.ndarray, classes: int) -> np.ndarray:
    """Pixel counts, with a row for each true class and a column for each found one."""
    pairs = true.astype(np.int16).ravel() * classes + found.ravel()
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def dice(counts: np.ndarray) -> np.ndarray:
    """Each class's Dice score (F-measure) in percent, from `confusion`. NaN where neither side has the class.

    >>> dice(np.array([[6, 0], [2, 2]])).round(1)
    array([85.7, 66.7])
    """
    sizes = counts.sum(axis=0) + counts.sum(axis=1)
    return np.where(sizes > 0, 200 * counts.diagonal() / sizes.clip(1), np.nan)


def psnr(mean_square_error: float, peak: float) -> float:
    """The peak signal-to-noise ratio in dB. It is capped at 100, so that a perfect result can be averaged.

    >>> psnr(0.01, 1.0)
    20.0
    """
    return -10 * math.log10(max(mean_square_error / peak**2, 1e-10))
