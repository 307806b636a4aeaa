"""Scores that the tasks and experiments share.

Table 4.1 of Anderson (2013) names J_ measures, of a network's outputs, and IM_ measures, of the image
made from them. Both are `sse`, `mse` and `accuracy`, on different arrays.
"""

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

__all__ = [
    "Convergence",
    "accuracy",
    "confusion",
    "convergence",
    "correlation",
    "dice",
    "function_accuracy",
    "mean_curve",
    "mse",
    "psnr",
    "seconds",
    "sse",
]


def confusion(found: np.ndarray, true: np.ndarray, classes: int) -> np.ndarray:
    """Count the pixels of each true class that were taken for each class.

    Parameters
    ----------
    found, true : ndarray of int
        Class numbers from 0, of one shape.
    classes : int
        How many there are, up to 181.

    Returns
    -------
    ndarray of shape (classes, classes)
        A row for each true class, and a column for each found one.
    """
    pairs = true.astype(np.int16).ravel() * classes + found.ravel()
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def dice(counts: np.ndarray) -> np.ndarray:
    """Compute each class's Dice score, which is its F-measure.

    Parameters
    ----------
    counts : ndarray of shape (classes, classes)
        From `confusion`.

    Returns
    -------
    ndarray of shape (classes,)
        In percent. It is NaN where neither side has the class.

    Examples
    --------
    >>> dice(np.array([[6, 0], [2, 2]])).round(1)
    array([85.7, 66.7])
    """
    sizes = counts.sum(axis=0) + counts.sum(axis=1)
    return np.where(sizes > 0, 200 * counts.diagonal() / sizes.clip(1), np.nan)


def psnr(mean_square_error: float, peak: float) -> float:
    """Compute the peak signal-to-noise ratio.

    Parameters
    ----------
    mean_square_error : float
        As from `mse`.
    peak : float
        The range of the values, in the same units.

    Returns
    -------
    float
        In dB. It is capped at 100, so that a perfect result can be averaged.

    Examples
    --------
    >>> psnr(0.01, 1.0)
    20.0
    """
    return -10 * math.log10(max(mean_square_error / peak**2, 1e-10))


def sse(found: np.ndarray, true: np.ndarray) -> float:
    """Compute the summed squared error: J_SSE or IM_SSE.

    Parameters
    ----------
    found, true : array_like
        Of one shape.

    Returns
    -------
    float
        In their units, squared.
    """
    return float(np.square(np.subtract(found, true, dtype=float)).sum())


def mse(found: np.ndarray, true: np.ndarray) -> float:
    """Compute the mean squared error: J_MSE or IM_MSE.

    Parameters
    ----------
    found, true : array_like
        Of one shape.

    Returns
    -------
    float
        In their units, squared.
    """
    return sse(found, true) / np.size(true)


def accuracy(found: np.ndarray, true: np.ndarray) -> float:
    """Compute how many values are equal once rounded: IM_ACC, or the J_ACC of one output.

    Parameters
    ----------
    found, true : array_like
        Of one shape.

    Returns
    -------
    float
        In percent.

    Examples
    --------
    >>> accuracy(np.array([0.9, 2.4, 2.6, 4.0]), np.array([1, 2, 2, 4]))
    75.0
    """
    return float(100 * np.mean(np.rint(found) == np.rint(true)))


def function_accuracy(found: np.ndarray, true: np.ndarray) -> float:
    """Compute J_ACC for several outputs, such as two axes: a cell is right when all are, once rounded.

    Parameters
    ----------
    found, true : array_like of shape (outputs, cells...)
        Of one shape.

    Returns
    -------
    float
        In percent.

    Examples
    --------
    >>> function_accuracy(np.zeros((2, 4)), np.array([[0, 0, 1, 1], [0, 1, 0, 1]]))
    25.0
    """
    return float(100 * np.mean((np.rint(found) == np.rint(true)).all(axis=0)))


def correlation(found: np.ndarray, true: np.ndarray) -> float:
    """Compute IM_CR: equation (4.1), with its denominator put right.

    Parameters
    ----------
    found, true : array_like
        Of one shape.

    Returns
    -------
    float
        From -1 to 1. It is 0 for a flat image.
    """
    a, b = (np.ravel(image) - np.mean(image, dtype=float) for image in (found, true))
    return float(a @ b / (np.sqrt((a @ a) * (b @ b)) or np.inf))


def seconds(function: Callable[[], object], repeats: int = 1) -> float:
    """Time a call: T_TR, T_FC, T_R or T_B, according to what is called.

    Parameters
    ----------
    function : callable
        It takes no arguments.
    repeats : int
        How often to call it.

    Returns
    -------
    float
        The mean, in CPU-seconds of all threads.
    """
    start = time.process_time()
    for _ in range(repeats):
        function()
    return (time.process_time() - start) / repeats


def mean_curve(curves: Sequence[np.ndarray]) -> np.ndarray:
    """Average learning curves. One that stopped early stays at its last value.

    Parameters
    ----------
    curves : sequence of ndarray of shape (epochs,)
        They may differ in length.

    Returns
    -------
    ndarray
        As long as the longest.

    Examples
    --------
    >>> mean_curve([np.array([4.0, 2.0]), np.array([6.0, 4.0, 0.0])])
    array([5., 3., 1.])
    """
    longest = max(map(len, curves))
    return np.mean([np.pad(curve, (0, longest - len(curve)), "edge") for curve in curves], axis=0)


class Convergence(NamedTuple):
    """The measures of section 4.1.2.4. Epochs count from 1.

    Parameters
    ----------
    converged_at : int
        The epoch T_C, by which the error has stopped changing.
    settled_at : int
        The epoch T_S, from which it stays within 5% of its last value.
    least_error : float
        The lowest error, E_MIN.
    least_error_at : int
        Its epoch, T_EM.
    """

    converged_at: int
    settled_at: int
    least_error: float
    least_error_at: int


def convergence(errors: np.ndarray) -> Convergence:
    """Sum up a learning curve.

    The text's T_C is muddled. Here it ends the first stretch, a fifth of the run long, in which the error
    stays within 2% of its value at the stretch's start; or it is the last epoch, if there is none.

    Parameters
    ----------
    errors : ndarray of shape (epochs,)
        The error at each epoch.

    Returns
    -------
    Convergence
        Its four measures.

    Examples
    --------
    >>> convergence(np.array([9, 5, 2, 1.04, 1, 1, 1, 1, 1, 1.01]))
    Convergence(converged_at=7, settled_at=4, least_error=1.0, least_error_at=5)
    """
    span = max(1, len(errors) // 5)
    steady = (
        i for i in range(len(errors) - span) if np.allclose(errors[i : i + span + 1], errors[i], rtol=0.02, atol=0)
    )
    unsettled = np.flatnonzero(np.abs(errors - errors[-1]) > 0.05 * errors[-1])
    settled = int(unsettled[-1]) + 2 if len(unsettled) else 1
    return Convergence(
        min(next(steady, len(errors)) + span + 1, len(errors)), settled, float(errors.min()), int(errors.argmin()) + 1
    )
