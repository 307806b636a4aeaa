"""A trained forecaster: apply it, score it, save it."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from ommatid.errors import InputError
from ommatid.io.model_file import ModelFile
from ommatid.io.paths import PathLike
from ommatid.io.tables.timeline import Step
from ommatid.network import Graph
from ommatid.sequences.cycles import DECAYS, Cycles
from ommatid.sequences.faults import check_unit, without_wild
from ommatid.sequences.forecast_scores import score_forecasts
from ommatid.sequences.intervals import Intervals, unrest
from ommatid.sequences.linear_path import Past, input_count
from ommatid.sequences.long_lags import LongLags
from ommatid.sequences.observations import Observations, observe
from ommatid.sequences.signals import LAGS, Scaling, cell_inputs, history_of
from ommatid.trained import TrainedNetwork, network_from_file, network_to_file

_VALUES_AT_ONCE = 50_000


@dataclass(frozen=True, eq=False)
class Baseline:
    """All that a forecaster has beside its cells.

    Attributes
    ----------
    weights : ndarray of shape (nodes, inputs, horizon)
        Those of the linear path.
    never_negative : ndarray of bool, of shape (nodes,)
        In training.
    held_out : sequence of float
        Each horizon's held-out RMSE over that of persistence, for the linear path alone.
    """

    weights: np.ndarray
    cycles: Cycles
    intervals: Intervals
    long_lags: LongLags
    never_negative: np.ndarray
    held_out: Sequence[float]


@dataclass(frozen=True, eq=False)
class Forecaster:
    """A model that forecasts on a graph. `ommatid.train_forecaster` makes one, and `ommatid.load` opens it.

    Parameters
    ----------
    trained : ommatid.TrainedNetwork
        A cell for each node.
    scaling : Scaling
        Each node's mean and unit, and the usual change over each horizon.
    names : sequence of str
        The nodes, in the order of a series' columns.
    held_out : sequence of float
        Each horizon's RMSE over that of persistence, on the last training rows, with nothing fitted to them.
    interval : sequence
        The training series' time step and its unit, if it had times.
    baseline : Baseline
        The linear path, the cycles, and the sizes of the errors.
    """

    trained: TrainedNetwork
    scaling: Scaling
    names: Sequence[str]
    held_out: Sequence[float]
    interval: Sequence[Any]
    baseline: Baseline

    @property
    def step(self) -> Step | None:
        """The time from row to row that it expects, if it learned from a series with times."""
        return Step(*self.interval) if self.interval else None

    @property
    def cycles(self) -> dict[str, int]:
        """The steps of each cycle that it follows, by name."""
        return dict(self.baseline.cycles.periods)

    @property
    def horizon(self) -> int:
        """How many steps ahead it forecasts."""
        return len(self.scaling.changes)

    @property
    def graph(self) -> Graph:
        """The nodes and their edges."""
        return cast(Graph, self.trained.network.lattice)

    def apply(self, series: Any) -> np.ndarray:
        """Forecast the steps after the last row.

        Parameters
        ----------
        series : array_like of shape (rows, nodes), or DataFrame
            At the training's step of time. Gaps are NaN or masked. A DataFrame's columns are matched by name.

        Returns
        -------
        ndarray of shape (horizon, nodes)
            In the series' units. A node that has only gaps gets NaN.

        Raises
        ------
        InputError
            If the series has other nodes, or values in another unit.
        """
        return self._last(series)[0]

    def bounds(self, series: Any) -> np.ndarray:
        """Give the 80% interval of each forecast that `apply` gives.

        Parameters
        ----------
        series : array_like of shape (rows, nodes), or DataFrame
            At the training's step of time. Gaps are NaN or masked. A DataFrame's columns are matched by name.

        Returns
        -------
        ndarray of shape (2, horizon, nodes)
            The lower bounds, and the upper.

        Raises
        ------
        InputError
            If `apply` would refuse the series, or the model has not learned its intervals.
        """
        if not self.baseline.intervals.are_known:
            raise InputError("the model has not learned any intervals; train it again")
        return self._last(series)[1:]

    def forecasts(self, series: Any) -> np.ndarray:
        """Give what `apply` would have given after each row.

        Parameters
        ----------
        series : array_like of shape (rows, nodes), or DataFrame
            At the training's step of time. Gaps are NaN or masked. A DataFrame's columns are matched by name.

        Returns
        -------
        ndarray of shape (rows, horizon, nodes)
            In the series' units.

        Raises
        ------
        InputError
            If the series has other nodes, or values in another unit.
        """
        observed = observe(series, self.names, self.step)
        return np.concatenate([part[0].copy() for part in self._parts(observed)])[observed.given]

    def _last(self, series: Any) -> np.ndarray:
        (part,) = deque(self._parts(observe(series, self.names, self.step)), maxlen=1)
        return part[:, -1]

    def _parts(self, observed: Observations) -> Iterator[np.ndarray]:
        """Yield a stack of the forecasts and their two bounds for each run of rows, each as (rows, horizon, nodes)."""
        series, scaling, baseline = observed.values, self.scaling, self.baseline
        check_unit(series, scaling, self.names, max(self.cycles.values(), default=0))
        levels, anchors = without_wild(series, scaling)
        history = history_of(levels)
        past = Past(history, scaling, baseline.cycles.profiles(levels, observed.ticks(), self._start(observed)))
        unrests = unrest(levels, baseline.intervals.usual)
        stays_positive = baseline.never_negative & ~np.logical_or.accumulate(anchors < 0)

        state = None
        count = max(8, _VALUES_AT_ONCE // len(self.names) // (1 + self.horizon // 8))
        for first in range(0, len(series), count):
            rows = np.arange(first, min(first + count, len(series)))
            inputs = cell_inputs(history[None, first : first + LAGS + count], self.graph, scaling)
            outputs, state = self.trained.network.resume(self.trained.weights, inputs, state)
            changes = outputs * scaling.changes[:, None]
            changes += past.changes(baseline.weights, rows)
            changes = baseline.long_lags.blend(changes[0], history, rows)[None]
            bounds = changes + baseline.intervals.reach[:, None] * unrests[rows, None]
            values = anchors[rows, None] + np.concatenate([changes, bounds]) * scaling.unit
            yield np.where(stays_positive[rows, None], values.clip(0), values)

    def _start(self, observed: Observations) -> float | None:
        """Return the first row's time, if it is counted as the training's times were."""
        timeline = observed.timeline
        return timeline.start if timeline and self.step and timeline.step.unit == self.step.unit else None

    def score(self, series: Any, *, rows: slice = slice(None)) -> dict[str, list[float]]:
        """Compare its forecasts with those of repeating the last value.

        Parameters
        ----------
        series : array_like of shape (rows, nodes), or DataFrame
            At the training's step of time. Gaps are NaN or masked. A DataFrame's columns are matched by name.
        rows : slice
            Score only the forecasts that are made at these rows.

        Returns
        -------
        dict
            Lists by horizon: the ``rmse``, that of ``persistence``, their ``ratio``, and the
            ``coverage``, which is the share of true values within their intervals.

        Raises
        ------
        InputError
            If `apply` would refuse the series, or it has no changes to score on.
        """
        observed = observe(series, self.names, self.step)
        parts = self._parts(observed)
        if not self.baseline.intervals.are_known:
            parts = (part[:1] for part in parts)
        return score_forecasts(parts, observed.values, self.horizon, observed.given[rows])

    def describe(self) -> dict[str, str]:
        """Sum the model up in words.

        Returns
        -------
        dict
            The facts that ``ommatid info`` prints, under their headings.
        """
        facts = {
            "Kind": "forecaster",
            "Graph": f"{len(self.names):,} nodes, {len(self.graph.edges):,} edges",
            "Horizon": f"{self.horizon} steps",
            "Weights": "shared by all nodes" if self.graph.shared else "each node's own",
            "Network": str(self.trained.network),
            "Held-out RMSE over persistence": ", ".join(f"{ratio:.3f}" for ratio in self.held_out),
        }
        if self.baseline.held_out:
            facts["The same without the cells"] = ", ".join(f"{ratio:.3f}" for ratio in self.baseline.held_out)
            facts["Cycles"] = str(self.baseline.cycles) or "none"
        return facts

    def save(self, path: PathLike) -> None:
        """Write the model as one safetensors file, which `ommatid.load` opens.

        Parameters
        ----------
        path : str or path-like
            Any name. The file appears whole or not at all.

        Raises
        ------
        InputError
            If the file cannot be written.
        """
        network = network_to_file(self.trained)
        settings: dict[str, Any] = {
            "names": list(self.names),
            "held_out": list(self.held_out),
            "interval": list(self.interval),
            "baseline": _baseline_settings(self.baseline),
        }
        arrays = {"mean": self.scaling.mean, "unit": self.scaling.unit, "changes": self.scaling.changes}
        arrays |= _baseline_arrays(self.baseline)
        ModelFile("forecaster", network.settings | settings, network.arrays | arrays).write(path)


def _baseline_settings(baseline: Baseline) -> dict[str, Any]:
    cycles = baseline.cycles
    return {"cycles": list(cycles.periods.items()), "span": list(cycles.span), "held_out": list(baseline.held_out)}


def _baseline_arrays(baseline: Baseline) -> dict[str, np.ndarray]:
    arrays = {
        "linear": baseline.weights,
        "never_negative": baseline.never_negative,
        "unrest": baseline.intervals.usual,
        "reach": baseline.intervals.reach,
        "lags": baseline.long_lags.weights,
        "lag_shares": baseline.long_lags.shares,
    }
    return arrays | {f"profiles{number}": memory for number, memory in enumerate(baseline.cycles.memories)}


def forecaster_from_file(file: ModelFile) -> Forecaster:
    """Make a forecaster from the file that `Forecaster.save` has written."""
    trained = network_from_file(file)
    nodes = cast(Graph, trained.network.lattice).cells
    horizon = trained.network.cell.outputs
    if len(file.settings["names"]) != nodes:
        raise ValueError("there is not one name for each node")
    return Forecaster(
        trained=trained,
        scaling=Scaling(file.array("mean", nodes), file.array("unit", nodes), file.array("changes", horizon)),
        names=file.settings["names"],
        held_out=file.settings["held_out"],
        interval=file.settings["interval"],
        baseline=_baseline_from_file(file, nodes, horizon),
    )


def _baseline_from_file(file: ModelFile, nodes: int, horizon: int) -> Baseline:
    settings = file.settings["baseline"]
    periods = dict(settings["cycles"])
    memories = []
    for number, period in enumerate(periods.values() if settings["span"] else ()):
        memories.append(file.array(f"profiles{number}", len(DECAYS), 2, period, nodes))
    return Baseline(
        weights=file.array("linear", nodes, input_count(len(periods)), horizon),
        cycles=Cycles(periods, memories, settings["span"]),
        intervals=Intervals(file.array("unrest", nodes), file.array("reach", 2, horizon, nodes)),
        long_lags=LongLags(
            file.array("lags", nodes, file.arrays["lags"].shape[1], horizon), file.array("lag_shares", horizon, nodes)
        ),
        never_negative=file.array("never_negative", nodes),
        held_out=settings["held_out"],
    )
