"""Scores as dictionaries of measures: their mean, and their wording."""

from collections.abc import Sequence

import numpy as np

_WORDING = {
    "dice": "Dice {:.1f}",
    "accuracy": "{:.2f}% of pixels right",
    "psnr": "PSNR {:.2f} dB",
    "rmse": "RMS error {:.3g}",
}


def describe_scores(scores: dict[str, float]) -> str:
    """Put scores into words.

    Examples
    --------
    >>> describe_scores({"dice": 91.23, "accuracy": 99.0})
    'Dice 91.2, 99.00% of pixels right'
    """
    return ", ".join(text.format(scores[measure]) for measure, text in _WORDING.items() if measure in scores)


def mean_scores(scores: Sequence[dict[str, float]]) -> dict[str, float]:
    """Each measure's mean over several images."""
    return {measure: float(np.mean([image[measure] for image in scores])) for measure in scores[0]}
