"""A plain ridge regression of each node's change on many of its own last values, which competes with the rest.

Unlike the linear path and the cells, it clips nothing and shares nothing among nodes. That suits a sensor that holds
one value for days and then moves.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ommatid.sequences.signals import LAGS

# This is a week of hours.
MOST_LAGS = 168
_LEAST_LAGS = 12
_ROWS_A_LAG = 10
_MOST_VALUES = 400_000
_INPUTS_AT_ONCE = 200_000
# As shares of the inputs' mean sum of squares.
_PENALTIES = np.geomspace(1e-6, 10, 15)
_FITTED_SHARE = 0.8
# A node's share of the forecast is drawn towards that of all nodes, as if by this part of a usual node's evidence.
_POOLING = 0.5


@dataclass(frozen=True, eq=False)
class LongLags:
    """The regression, and how far it is trusted.

    Attributes
    ----------
    weights : ndarray of shape (nodes, lags, horizon)
        On each earlier level less the last one, from the oldest on. The last place holds the constant.
    shares : ndarray of shape (horizon, nodes)
        Its share of each forecast.
    """

    weights: np.ndarray
    shares: np.ndarray

    def blend(self, changes: np.ndarray, history: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Mix its forecasts at these rows into other ``changes``. Rows with too short a past are left as they are."""
        if not self.shares.any():
            return changes
        shares = self.shares * (rows >= self.weights.shape[1] - 1)[:, None, None]
        return changes + shares * (lag_changes(self.weights, history, rows) - changes)


def _inputs(levels: np.ndarray, rows: np.ndarray, lags: int) -> np.ndarray:
    """Return the inputs at these rows as (nodes, rows, lags), from ``levels`` of shape (nodes, all rows)."""
    first = max(0, rows.min() - lags + 1)
    padded = np.pad(levels[:, first : rows.max() + 1], ((0, 0), (lags - 1, 0)), "edge")
    inputs = sliding_window_view(padded, lags, axis=1)[:, rows - first] - levels[:, rows, None]
    inputs[..., -1] = 1
    return inputs


def lag_changes(weights: np.ndarray, history: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the forecast changes of level as (rows, horizon, nodes). ``history`` is that of `history_of`."""
    nodes, lags, horizon = weights.shape
    if not lags:
        return np.zeros((len(rows), horizon, nodes), np.float32)

    # A large graph is forecast a few rows at a time, so a loop over single nodes would take quadratic time.
    count = max(1, _INPUTS_AT_ONCE // (len(rows) * lags))
    groups = [slice(first, first + count) for first in range(0, nodes, count)]
    levels = history[LAGS:].T
    changes = np.concatenate([_inputs(levels[group], rows, lags) @ weights[group] for group in groups])
    return changes.transpose(1, 2, 0)


def lag_count(rows: int, nodes: int) -> int:
    """Return how many lags so many rows can teach, or 0 if those would be too few to add anything."""
    lags = min(MOST_LAGS, min(rows, _MOST_VALUES // nodes) // _ROWS_A_LAG)
    return lags if lags >= _LEAST_LAGS else 0


def fit_long_lags(history: np.ndarray, levels: np.ndarray, stop: int, horizon: int, lags: int) -> np.ndarray:
    """Return the weights from the rows before ``stop``. The last of those choose each node's penalty."""
    nodes = levels.shape[1]
    weights = np.zeros((nodes, lags, horizon), np.float32)
    usable = np.arange(lags - 1, stop - horizon)
    rows = np.sort(np.random.default_rng(0).permutation(usable)[: _MOST_VALUES // nodes])
    for node in range(nodes if lags else 0):
        # Gaps are filled with the last value, as they are among the inputs.
        known = history[LAGS:, node].astype(float)
        seen = rows[~np.isnan(levels[rows + 1, node])]
        if len(seen) > lags:
            changes = known[seen[:, None] + np.arange(1, horizon + 1)] - known[seen, None]
            weights[node] = _ridge(_inputs(known[None], seen, lags)[0], changes)
    return weights


def _ridge(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    split = int(_FITTED_SHARE * len(inputs))
    early, late = inputs[:split], inputs[split:]
    gram, late_gram = early.T @ early, late.T @ late
    crossed, late_crossed = early.T @ targets[:split], late.T @ targets[split:]
    penalties = _PENALTIES * (gram + late_gram).diagonal().mean()
    eigenvalues, vectors = np.linalg.eigh(gram)

    def late_error(penalty: float) -> float:
        weights = vectors @ (vectors.T @ crossed / (eigenvalues + penalty)[:, None])
        return float(np.sum(weights * (late_gram @ weights - 2 * late_crossed)))

    penalty = min(penalties, key=late_error)
    return np.linalg.solve(gram + late_gram + penalty * np.eye(len(gram)), crossed + late_crossed)


def best_shares(errors: np.ndarray, lag_errors: np.ndarray) -> np.ndarray:
    """Return the shares that give the least squared error, for held-out errors of shape (rows, horizon, nodes)."""
    differences = np.nan_to_num(errors - lag_errors).astype(float)
    gains = np.sum(np.nan_to_num(errors) * differences, axis=0)
    evidence = np.sum(differences**2, axis=0) + 1e-12
    pooled = (gains.sum(axis=1) / evidence.sum(axis=1)).clip(0, 1)[:, None]
    prior = _POOLING * np.median(evidence, axis=1, keepdims=True)
    return ((gains + prior * pooled) / (evidence + prior)).clip(0, 1).astype(np.float32)
