"""Scores as dictionaries of measures: their mean, and their wording."""

from collections.abc import Sequence

import numpy as np

_WORDING = {
    "f1": "F1 {:.1f}",
    "mean_f1": "mean F1 {:.1f}",
    "count_error": "count off by {:.1f}%",
    "objects": "of {:,.0f} objects",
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
    """Return each measure's mean over several images. Objects are pooled, so that each counts the same."""
    columns = {measure: np.array([image[measure] for image in scores]) for measure in scores[0]}
    if "objects" not in columns:
        return {measure: float(values.mean()) for measure, values in columns.items()}
    true, found = int(columns["objects"].sum()), int(columns["found"].sum())
    weights = columns["objects"] + columns["found"] if true + found else None
    pooled = {measure: float(np.average(columns[measure], weights=weights)) for measure in ("f1", "mean_f1")}
    miscounted = float(columns["count_error"] @ columns["objects"].clip(1))
    return pooled | {"count_error": miscounted / max(1, true), "objects": true, "found": found}
