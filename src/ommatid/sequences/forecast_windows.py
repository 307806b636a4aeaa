"""Runs of rows from a series, on which a forecaster's cells learn."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ommatid.network import Graph, Network
from ommatid.sequences.linear_path import Past
from ommatid.sequences.signals import LAGS, Scaling, cell_inputs
from ommatid.trainers import Regression

# A batch has 16 windows of rows. The first rows of a window only settle the state.
BATCH, WINDOW, BURN_IN = 16, 24, 6


class Cut(NamedTuple):
    """Windows as (windows, rows, ...). Changes are (..., horizon, nodes), each over its horizon's usual change."""

    origins: np.ndarray
    inputs: np.ndarray
    true_changes: np.ndarray
    linear_changes: np.ndarray


@dataclass(frozen=True)
class Windows:
    """``linear`` holds the weights of the linear path.

    Only that path knows the cycles. If there are any, the cells ``correct`` it. Otherwise they forecast by themselves.
    """

    graph: Graph
    scaling: Scaling
    past: Past
    levels: np.ndarray
    linear: np.ndarray
    correct: bool

    def cut(self, starts: np.ndarray, first: int, stop: int) -> Cut:
        """Cut windows at these starts. True changes are NaN unless they lie within rows ``first`` to ``stop``."""
        rows = (starts[:, None] + np.arange(-LAGS, WINDOW)).clip(-LAGS, stop - 1)
        origins = rows[:, LAGS:]
        history = self.past.history
        usual = self.scaling.changes[:, None].astype(np.float32)

        ends = origins[..., None] + np.arange(1, len(usual) + 1)
        true = self.levels[ends.clip(0, stop - 1)] - history[origins[..., None] + LAGS]
        true[(ends >= stop) | (origins[..., None] < first)] = np.nan
        true[:, :BURN_IN] = np.nan
        linear = self.past.changes(self.linear, origins.clip(0).ravel()).reshape(true.shape)
        inputs = cell_inputs(history[rows + LAGS], self.graph, self.scaling)
        return Cut(origins, inputs, true / usual, linear / usual)


class WindowProblem(Regression):
    """Random windows from the rows before ``stop``."""

    def __init__(self, network: Network, windows: Windows, stop: int, rng: np.random.Generator) -> None:
        self._windows = windows
        self._stop = stop
        cut = windows.cut(np.zeros(BATCH, int), 0, stop)
        super().__init__(network, cut.inputs, np.nan_to_num(cut.true_changes), rng=rng)

    @property
    def batched(self) -> bool:
        return True

    def next_batch(self) -> None:
        starts = self._rng.integers(-BURN_IN, self._stop - BURN_IN - 1, self.streams)
        cut = self._windows.cut(starts, 0, self._stop)
        self._set_batch(cut.inputs, cut.true_changes - self._windows.correct * cut.linear_changes)
