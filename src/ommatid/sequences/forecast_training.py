"""Learning to forecast. Shared and per-node weights compete on the last rows; the winner then learns from all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, cast

import numpy as np

from ommatid.errors import InputError, check_at_least
from ommatid.network import Cell, Graph, Network
from ommatid.sequences.forecaster import Forecaster
from ommatid.sequences.signals import LAGS, Scaling, as_series, cell_inputs, input_planes
from ommatid.threads import Progress
from ommatid.trained import TrainedNetwork
from ommatid.trainers import BPTT, EKF, UKF, Regression, Trainer, check_size, find_trainer, fit

MAX_HORIZON = 100
_NODES, _CONNECTORS, _MOST_SLOTS = 8, 2, 5
# A batch has 16 windows of rows. The first rows of a window only settle the state.
_BATCH, _WINDOW, _BURN_IN = 16, 24, 6
_TRAINED_SHARE, _HELD_OUT_WINDOWS = 0.8, 64


@dataclass(frozen=True)
class Windows:
    """Runs of rows from one series, as a network's inputs and targets."""

    graph: Graph
    scaling: Scaling
    history: np.ndarray
    levels: np.ndarray

    def cut(self, starts: np.ndarray, first: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """Targets are the changes over each horizon, where they start and end within rows ``first`` to ``stop``."""
        rows = (starts[:, None] + np.arange(-LAGS, _WINDOW)).clip(-LAGS, stop - 1)
        origins = rows[:, LAGS:, None]
        ends = origins + np.arange(1, len(self.scaling.changes) + 1)
        targets = self.levels[ends.clip(max=stop - 1)] - self.history[origins + LAGS]
        targets[(ends >= stop) | (origins < first)] = targets[:, :_BURN_IN] = np.nan
        inputs = cell_inputs(self.history[rows + LAGS], self.graph, self.scaling)
        return inputs, targets / self.scaling.changes[:, None].astype(np.float32)


class _WindowProblem(Regression):
    """Random windows from the rows before ``stop``."""

    def __init__(self, network: Network, windows: Windows, stop: int, rng: np.random.Generator) -> None:
        self._windows, self._stop = windows, stop
        inputs, targets = windows.cut(np.zeros(_BATCH, int), 0, stop)
        super().__init__(network, inputs, np.nan_to_num(targets), rng=rng)

    @property
    def batched(self) -> bool:
        return True

    def next_batch(self) -> None:
        starts = self._rng.integers(-_BURN_IN, self._stop - _BURN_IN - 1, self.streams)
        self._set_batch(*self._windows.cut(starts, 0, self._stop))


def _networks(graph: Graph, horizon: int) -> list[Network]:
    """With shared weights a cell sees its neighbours' mean; with its own it tells them apart."""
    degree = np.bincount(np.array(graph.edges, int).ravel(), minlength=1).max()
    graphs = [graph, replace(graph, neighbours=int(np.clip(degree, 1, _MOST_SLOTS)), shared=False)]
    cell = Cell(
        externals=1,
        core="elman",
        nodes=_NODES,
        connectors=_CONNECTORS,
        outputs=horizon,
        readout="linear",
        shortcut=True,
    )
    return [Network(replace(cell, externals=input_planes(own)), own, 1) for own in graphs[: 1 + (graph.cells > 1)]]


def _schedule(trainer: str | Trainer) -> tuple[Trainer, int]:
    """The trainer, and its steps for one candidate."""
    method = BPTT(rate=0.015, decay=0.8) if trainer == "bptt" else find_trainer(trainer)
    return method, 6 if isinstance(method, UKF) else 30 if isinstance(method, EKF) else 400


def _checked(series: Any, horizon: int, names: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    series = as_series(series)
    names = list(map(str, names)) or [f"node {number}" for number in range(series.shape[1])]
    if len(set(names)) != len(names) or len(names) != series.shape[1]:
        raise InputError(f"the series has {series.shape[1]} columns; give each a name of its own")
    if not 1 <= horizon <= MAX_HORIZON:
        raise InputError(f"horizon is {horizon}; it must be from 1 to {MAX_HORIZON}")
    if len(series) < (least := max(30, 6 * horizon)):
        raise InputError(f"the series has {len(series)} rows; a horizon of {horizon} needs at least {least}")
    if (empty := np.isnan(series).all(axis=0)).any():
        raise InputError(f"{names[empty.argmax()]} has only gaps; remove it, or give its values")
    if (np.nanmin(series, axis=0) == np.nanmax(series, axis=0)).all():
        raise InputError("the series never changes, so there is nothing to learn; give other rows")
    return series, names


@dataclass(frozen=True)
class _Candidate:
    """``trust`` is the share of each horizon's forecast change that held up on the held-out rows."""

    trained: TrainedNetwork
    windows: Windows
    trust: np.ndarray
    ratios: np.ndarray

    @classmethod
    def judged(cls, trained: TrainedNetwork, windows: Windows, first: int) -> "_Candidate":
        stop, sums = len(windows.levels), np.full((3, trained.network.cell.outputs), 1e-12)
        number = min(_HELD_OUT_WINDOWS, math.ceil((stop - first) / (_WINDOW - _BURN_IN)))
        starts = np.linspace(first, stop, number, endpoint=False).astype(int) - _BURN_IN
        for batch in np.array_split(starts, math.ceil(number / _BATCH)):
            inputs, targets = windows.cut(batch, first, stop)
            outputs = np.where(np.isnan(targets), np.nan, trained.run(inputs))
            sums += np.nansum([outputs**2, outputs * targets, targets**2], axis=(1, 2, 4), dtype=float)
        own, crossed, true = sums
        trust = (crossed / own).clip(0, 1)
        return cls(trained, windows, trust, np.sqrt((trust**2 * own - 2 * trust * crossed + true).clip(0) / true))


def train_forecaster(
    series: np.ndarray,
    edges: Any,
    *,
    horizon: int = 5,
    names: Sequence[str] = (),
    trainer: str | Trainer = "bptt",
    seed: int = 0,
    progress: Progress | None = None,
) -> Forecaster:
    """Learn to forecast each node of a graph from its own past and its neighbours'.

    Parameters
    ----------
    series : array_like of shape (rows, nodes)
        At even steps of time. Gaps are NaN.
    edges : array_like of shape (edges, 2)
        Pairs of column numbers. They count both ways.
    horizon : int
        How many steps ahead to forecast.
    names : sequence of str, optional
        The nodes' names.
    trainer : str or ommatid.trainers.Trainer
        See `ommatid.trainers.TRAINERS`. Per-node weights compete only if the trainer can handle so many.
    seed : int
        The same data and seed give the same model.
    progress : callable, optional
        Called after each step, with the steps done and the steps in all.

    Returns
    -------
    Forecaster
        With shared weights or each node's own, whichever did better on the last rows.

    Raises
    ------
    InputError
        If the series is too short for the horizon, never changes or has an empty column, or an edge is unknown.

    Examples
    --------
    >>> waves = np.sin(np.arange(300)[:, None] / 5 + [0, 1])
    >>> model = train_forecaster(waves, [(0, 1)], horizon=3)
    >>> model.apply(waves).shape, model.score(waves)["ratio"][2] < 0.1
    ((3, 2), True)
    """
    horizon = int(horizon)
    series, names = _checked(series, horizon, names)
    check_at_least("seed", seed, 0)
    (method, steps), scaling = _schedule(trainer), Scaling.of(series, horizon)
    networks = _networks(Graph(series.shape[1], edges), horizon)
    check_size(method, networks[0].layout.size, "use a shorter horizon")
    networks = [network for network in networks if network.layout.size <= method.max_weights]
    history = scaling.history(series)
    levels = scaling.levels(series)
    rng = np.random.default_rng(seed)
    done = count(1)

    def advance(weights: np.ndarray) -> None:
        if progress:
            progress(next(done), len(networks) * steps + steps // 2)

    def train(start: TrainedNetwork, windows: Windows, stop: int, budget: int) -> TrainedNetwork:
        problem = _WindowProblem(start.network, windows, stop, rng)
        result = fit(problem, method, start.weights, steps=budget, rng=rng, on_step=advance)
        if result.stop == "interrupted":
            raise KeyboardInterrupt
        return TrainedNetwork(start.network, result.weights, np.append(start.losses, result.losses), result.stop)

    candidates, split = [], int(_TRAINED_SHARE * len(series))
    for network in networks:
        windows = Windows(cast(Graph, network.lattice), scaling, history, levels)
        trained = train(TrainedNetwork(network, network.initial_weights(rng, scale=0.1)), windows, split, steps)
        candidates.append(_Candidate.judged(trained, windows, split))
    best = min(candidates, key=lambda candidate: candidate.ratios.mean())
    final = train(best.trained, best.windows, len(series), steps // 2)
    matrices = final.network.layout.split(final.weights)
    matrices["readout"] *= best.trust[:, None]
    final = replace(final, weights=final.network.layout.join(matrices).astype(np.float32))
    return Forecaster(final, scaling, names, best.ratios.tolist())
