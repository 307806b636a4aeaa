"""Forecasts beside what came true, and beside repeating the last value."""

from collections.abc import Iterable

import numpy as np

from ommatid.errors import InputError
from ommatid.sequences.signals import last_known

# Scores leave out the first rows, in which the state has not settled.
WARM_UP = 20


def score_forecasts(
    parts: Iterable[np.ndarray], series: np.ndarray, horizon: int, rows: slice | np.ndarray = slice(None)
) -> dict[str, list[float]]:
    """Do as `Forecaster.score` does, for the forecasts after each row, which come in parts.

    A part has the shape (rows, horizon, nodes), or is a stack of three such: the forecasts and their bounds.
    """
    scored = np.zeros(len(series), bool)
    scored[rows] = True
    scored[: min(WARM_UP, len(series) // 4)] = False
    scored[-horizon:] = False
    known = last_known(series)

    squares, squared_changes, counts, covered = np.zeros((4, horizon))
    first = 0
    bounds: list[np.ndarray] = []
    for part in parts:
        length = part.shape[-3]
        chosen = np.flatnonzero(scored[first : first + length])
        forecasts, *bounds = part.reshape(-1, *part.shape[-3:])[:, chosen]
        origins = first + chosen
        true = series[origins[:, None] + np.arange(1, horizon + 1)]
        changes = true - known[origins, None]
        squares += np.nansum((forecasts - true) ** 2, axis=(0, 2))
        squared_changes += np.nansum(changes**2, axis=(0, 2))
        counts += np.sum(~np.isnan(changes), axis=(0, 2))
        if bounds:
            covered += np.sum((bounds[0] <= true) & (true <= bounds[1]), axis=(0, 2))
        first += length

    if not squared_changes.all():
        raise InputError(f"the series has no changes to score forecasts of {horizon} steps on; give more rows")
    rmse = np.sqrt(squares / counts)
    persistence = np.sqrt(squared_changes / counts)
    scores = {"ratio": rmse / persistence, "rmse": rmse, "persistence": persistence}
    if bounds:
        scores["coverage"] = covered / counts
    return {name: values.tolist() for name, values in scores.items()}
