"""How forecasters do on the last rows of a series, which they have not seen, and how far to trust each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ommatid.sequences.forecast_windows import BATCH, BURN_IN, WINDOW, Windows
from ommatid.sequences.long_lags import best_shares, lag_changes
from ommatid.trained import TrainedNetwork

_MOST_WINDOWS, _MOST_VALUES = 128, 5_000_000
# The shares of the linear path's change and of the cells' that are tried, by whether the cells correct that path.
_TENTHS = np.linspace(0, 1, 11)
_SHARES = {
    True: np.array([(trust, trust * cells) for trust in _TENTHS for cells in _TENTHS]),
    False: np.array([(trust * (1 - cells), trust * cells) for trust in _TENTHS for cells in _TENTHS]),
}
_PRICE = 3.0
_WITHOUT_CELLS = np.column_stack([_TENTHS, 0 * _TENTHS])


@dataclass(frozen=True)
class Trial:
    """One network's held-out forecasts.

    Attributes
    ----------
    origins : ndarray of int, of shape (forecasts,)
        The rows that they were made at.
    changes : ndarray of shape (3, forecasts, horizon, nodes)
        Those of the linear path, those of the cells, and the true ones, which are NaN where unknown.
    """

    trained: TrainedNetwork
    windows: Windows
    origins: np.ndarray
    changes: np.ndarray

    @classmethod
    def of(cls, trained: TrainedNetwork, windows: Windows, first: int) -> "Trial":
        """Try a trained network on the rows from ``first`` on."""
        stop, nodes = windows.levels.shape
        length = WINDOW - BURN_IN
        affordable = max(4, _MOST_VALUES // (length * nodes * trained.network.cell.outputs))
        number = min(_MOST_WINDOWS, affordable, math.ceil((stop - first) / length))
        starts = np.linspace(first, stop, number, endpoint=False).astype(int) - BURN_IN

        origins, changes = [], []
        for batch in np.array_split(starts, math.ceil(number / BATCH)):
            cut = windows.cut(batch, first, stop)
            origins.append(cut.origins[:, BURN_IN:].ravel())
            parts = np.stack([cut.linear_changes, trained.run(cut.inputs), cut.true_changes])[:, :, BURN_IN:]
            changes.append(parts.reshape(3, -1, *parts.shape[3:]))
        # Windows may overlap, and the last row has nothing after it.
        rows, once = np.unique(np.concatenate(origins), return_index=True)
        return cls(trained, windows, rows[rows < stop - 1], np.concatenate(changes, axis=1)[:, once[rows < stop - 1]])

    def squared_errors(self, shares: np.ndarray, part: slice) -> np.ndarray:
        """Return, for each pair of ``shares``, each horizon's sum of squares over a part of the forecasts."""
        changes = self.changes[:, part]
        changes = np.where(np.isnan(changes[2]), 0, changes).astype(float)
        products = np.einsum("ifhn,jfhn->hij", changes, changes)
        mix = np.column_stack([shares, np.full(len(shares), -1)])
        return np.einsum("si,hij,sj->sh", mix, products, mix).clip(0)

    def errors(self, shares: np.ndarray) -> np.ndarray:
        """Return the true changes less the forecast ones, with each horizon's two ``shares``."""
        linear, cells, true = self.changes
        return true - shares[:, :1] * linear - shares[:, 1:] * cells

    def blended_errors(
        self, shares: np.ndarray, lag_weights: np.ndarray, chosen_on: slice = slice(None)
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the `errors` once the long lags have the shares that suit some forecasts, and those shares."""
        errors = self.errors(shares)
        if not lag_weights.size:
            return errors, np.zeros(errors.shape[1:], np.float32)
        changes = lag_changes(lag_weights, self.windows.past.history, self.origins)
        lag_errors = self.changes[2] - changes / self.windows.scaling.changes[:, None]
        lag_shares = best_shares(errors[chosen_on], lag_errors[chosen_on])
        return errors + lag_shares * (lag_errors - errors), lag_shares


def _choose(trials: Sequence[Trial], part: slice, shares: np.ndarray) -> tuple[Trial, np.ndarray]:
    """Return the best trial on a part of the forecasts, and for each horizon the number of its best pair of shares."""
    # On few rows any forecast may look good by chance, so trust in it has a price. Long changes overlap.
    counts = np.sum(~np.isnan(trials[0].changes[2, part]), axis=(0, 2))
    independent = np.maximum(1, counts / np.arange(1, len(counts) + 1))
    prices = _PRICE / independent * shares.sum(axis=1, keepdims=True).clip(max=1) ** 2
    errors = [trial.squared_errors(shares, part) * (1 + prices) for trial in trials]
    best = int(np.argmin([of_trial.min(axis=0).sum() for of_trial in errors]))
    return trials[best], errors[best].argmin(axis=0)


def best_of(trials: Sequence[Trial]) -> tuple[Trial, np.ndarray]:
    """Return the best trial, and the shares (horizon, 2) of its linear path and its cells that held up."""
    shares = _SHARES[trials[0].windows.correct]
    trial, choices = _choose(trials, slice(None), shares)
    return trial, shares[choices]


def held_out_ratios(trials: Sequence[Trial], lag_weights: np.ndarray, *, cells: bool) -> list[float]:
    """Return each horizon's RMSE over that of persistence. Each half of the rows is scored by the other's choices."""
    shares = _SHARES[trials[0].windows.correct] if cells else _WITHOUT_CELLS
    middle = len(trials[0].origins) // 2
    early, late = slice(middle), slice(middle, None)
    errors = []
    for chosen_on, scored_on in ((early, late), (late, early)):
        trial, choices = _choose(trials, chosen_on, shares)
        blended, _ = trial.blended_errors(shares[choices], lag_weights, chosen_on)
        errors.append(np.nansum(blended[scored_on] ** 2, axis=(0, 2)))
    persistence = trials[0].squared_errors(np.zeros((1, 2)), slice(None))[0]
    return np.sqrt((sum(errors) + 1e-12) / (persistence + 1e-12)).tolist()
