"""The linear path of a forecaster: each node's change from its own past and its cycles, by ridge regression."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy import signal

from ommatid.sequences.cycles import DECAYS, Profiles
from ommatid.sequences.signals import LAGS, MOST_LEVEL, Scaling, clipped_changes

# The rows over which the three running means of a node's changes fade.
_SPANS = (4, 16, 64)
_FOLDS = 4
# As shares of each input's sum of squares: on the weights that all nodes share, and on each node's departure from them.
_SHARED_PENALTIES = (1e-4, 1e-2, 0.1, 1.0)
_OWN_PENALTIES = (1e-2, 0.1, 1.0, 1e3)
_VALUES_AT_ONCE = 100_000
_MOST_VALUES, _LEAST_ROWS = 1_000_000, 1000


def input_count(cycles: int) -> int:
    """Return how many weights a node has for each horizon."""
    return 2 + LAGS + len(_SPANS) + 2 * len(DECAYS) * cycles


class Past:
    """What is known of each node at each row. ``history`` is that of `history_of`.

    The path learns nothing from the rows of the ``first_turn``, in which the cycles are not known yet.
    """

    def __init__(self, history: np.ndarray, scaling: Scaling, profiles: Sequence[Profiles]) -> None:
        self.history = history
        self.first_turn = max((profile.period for profile in profiles), default=0)
        self._scaling = scaling
        self._profiles = profiles
        changes = clipped_changes(history[None, LAGS - 1 :], scaling)[0]
        self._drifts = [running_mean(changes, span, np.zeros_like(changes[0])) for span in _SPANS]

    def _present(self, rows: np.ndarray) -> np.ndarray:
        """Return the inputs that all horizons share, as (nodes, rows, inputs)."""
        last = self.history[rows[:, None] + np.arange(LAGS + 1)]
        level = last[:, -1]
        changes = clipped_changes(last, self._scaling)
        inputs = [np.ones_like(level), level.clip(-MOST_LEVEL, MOST_LEVEL), *np.moveaxis(changes, 1, 0)]
        inputs += [drift[rows] for drift in self._drifts]
        # How far the node is from where its cycles expected it.
        inputs += [gap[:, 0] for gap in self._to_expected(rows, np.zeros(1, int))]
        return np.stack(inputs).T

    def _to_expected(self, rows: np.ndarray, ahead: np.ndarray) -> list[np.ndarray]:
        """Return, for each profile, the change that would lead to it, as (rows, ahead, nodes)."""
        level = self.history[rows + LAGS, None]
        changes: list[np.ndarray] = []
        known = np.zeros((), np.float32)
        for profiles in self._profiles:
            # A cycle that has not turned yet expects what the one before it does.
            of_cycle = profiles.expected(rows, ahead) - level
            known = np.where(np.isnan(of_cycle), known, of_cycle)
            changes.extend(known)
        return changes

    def inputs(self, rows: np.ndarray, ahead: int) -> np.ndarray:
        """Return all inputs for one horizon, as (nodes, rows, inputs)."""
        expected = [change.transpose(2, 0, 1) for change in self._to_expected(rows, np.array([ahead]))]
        return np.concatenate([self._present(rows), *expected], axis=2)

    def changes(self, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the forecast changes as (rows, horizon, nodes), for weights of shape (nodes, inputs, horizon)."""
        present = self._present(rows)
        count = present.shape[2]
        changes = np.einsum("nri,nih->rhn", present, weights[:, :count])
        ahead = np.arange(1, weights.shape[2] + 1)
        for place, expected in enumerate(self._to_expected(rows, ahead), count):
            changes += expected * weights[:, place].T
        return changes


def running_mean(values: np.ndarray, span: float, first: np.ndarray) -> np.ndarray:
    """Return an exponential mean along the rows, which starts from ``first``."""
    kept = 1 - 1 / span
    return signal.lfilter([1 - kept], [1, -kept], values, axis=0, zi=kept * first[None])[0].astype(np.float32)


def fit_linear_path(past: Past, levels: np.ndarray, stop: int, horizon: int) -> np.ndarray:
    """Return weights of shape (nodes, inputs, horizon), from the rows before ``stop``."""
    nodes = levels.shape[1]
    weights = []
    for ahead in range(1, horizon + 1):
        usable = np.arange(min(past.first_turn, stop - ahead - 2 * _FOLDS), stop - ahead)
        # Any rows that are left out are scattered, since even steps could keep to one hour of the day.
        rows = np.sort(np.random.default_rng(0).permutation(usable)[: max(_LEAST_ROWS, _MOST_VALUES // nodes)])
        folds = [_products(past, levels, fold, ahead) for fold in np.array_split(rows, _FOLDS)]
        weights.append(_cross_validated(np.array(folds)))
    return np.stack(weights, axis=2).astype(np.float32)


def _products(past: Past, levels: np.ndarray, rows: np.ndarray, ahead: int) -> np.ndarray:
    """Return, for each node, the sums of products among the inputs and, last, the true change."""
    products = np.zeros(())
    for part in np.array_split(rows, math.ceil(len(rows) * levels.shape[1] / _VALUES_AT_ONCE)):
        change = (levels[part + ahead] - past.history[part + LAGS]).T[..., None]
        columns = np.concatenate([past.inputs(part, ahead), change], axis=2, dtype=float)
        columns = np.where(np.isnan(change), 0, columns)
        products = products + columns.mT @ columns
    return products


def _cross_validated(folds: np.ndarray) -> np.ndarray:
    """Return the weights under the penalties that do best on each run of rows when it is left out."""
    whole = folds.sum(axis=0)

    def error(penalties: tuple[float, float]) -> float:
        total = 0.0
        for fold in folds:
            weights = _solve(whole - fold, *penalties)
            residual = np.append(weights, np.full((len(weights), 1), -1), axis=1)
            total += np.einsum("ni,nij,nj->", residual, fold, residual)
        return total

    return _solve(whole, *min(product(_SHARED_PENALTIES, _OWN_PENALTIES), key=error))


def _solve(products: np.ndarray, shared_penalty: float, own_penalty: float) -> np.ndarray:
    """Return weights for all nodes together, and then each node's departure from them."""
    gram, crossed = products[:, :-1, :-1], products[:, :-1, -1]
    mean_gram = gram.mean(axis=0)
    sizes = np.diag(np.diag(mean_gram) + 1e-9)
    shared = np.linalg.solve(mean_gram + shared_penalty * sizes, crossed.mean(axis=0))
    left = crossed - gram @ shared
    return shared + np.linalg.solve(gram + own_penalty * sizes, left[..., None])[..., 0]
