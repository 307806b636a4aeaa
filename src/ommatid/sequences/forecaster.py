"""A trained forecaster: apply it, score it, save it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from ommatid.errors import InputError
from ommatid.io.model_file import ModelFile
from ommatid.io.paths import PathLike
from ommatid.network import Graph
from ommatid.sequences.signals import LAGS, Scaling, as_series, cell_inputs, last_known
from ommatid.trained import TrainedNetwork, network_from_file, network_to_file

# Scores leave out the first rows, in which the state has not settled.
WARM_UP = 20
_VALUES_AT_ONCE = 50_000
# A node that is always this many deviations from its training mean is in another unit.
_FAR = 50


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
        Each horizon's RMSE over that of persistence, on the last training rows before they were trained on.
    interval : sequence
        The training table's time step and its unit, if it came from a table.
    """

    trained: TrainedNetwork
    scaling: Scaling
    names: Sequence[str]
    held_out: Sequence[float] = ()
    interval: Sequence[Any] = ()

    @property
    def horizon(self) -> int:
        """How many steps ahead it forecasts."""
        return len(self.scaling.changes)

    @property
    def graph(self) -> Graph:
        """The nodes and their edges."""
        return cast(Graph, self.trained.network.lattice)

    def apply(self, series: np.ndarray) -> np.ndarray:
        """Forecast the steps after the last row.

        Parameters
        ----------
        series : array_like of shape (rows, nodes)
            At the training's step of time, in the order of ``names``. Gaps are NaN.

        Returns
        -------
        ndarray of shape (horizon, nodes)
            In the series' units. A node that has only gaps gets NaN.

        Raises
        ------
        InputError
            If the series has other nodes, or values in another unit.
        """
        for part in self._forecasts(as_series(series, len(self.names))):
            last = part[-1]
        return last

    def forecasts(self, series: np.ndarray) -> np.ndarray:
        """Give what `apply` would have given after each row.

        Parameters
        ----------
        series : array_like of shape (rows, nodes)
            At the training's step of time, in the order of ``names``. Gaps are NaN.

        Returns
        -------
        ndarray of shape (rows, horizon, nodes)
            In the series' units.

        Raises
        ------
        InputError
            If the series has other nodes, or values in another unit.
        """
        return np.concatenate(list(self._forecasts(as_series(series, len(self.names)))))

    def _forecasts(self, series: np.ndarray) -> Iterator[np.ndarray]:
        history, known, state = self.scaling.history(series), last_known(series), None
        for node in np.flatnonzero(np.fmin.reduce(np.abs(self.scaling.levels(series))) > _FAR).tolist():
            raise InputError(
                f"{self.names[node]} is far from its training values, which were near {self.scaling.mean[node]:.4g}; "
                "give it in the same unit, or train again"
            )
        rows = max(8, _VALUES_AT_ONCE // len(self.names))
        for first in range(0, len(series), rows):
            inputs = cell_inputs(history[None, first : first + LAGS + rows], self.graph, self.scaling)
            outputs, state = self.trained.network.resume(self.trained.weights, inputs, state)
            yield known[first : first + rows, None] + outputs[0] * self.scaling.changes[:, None] * self.scaling.unit

    def score(self, series: np.ndarray, *, rows: slice = slice(None)) -> dict[str, list[float]]:
        """Compare its forecasts with those of repeating the last value.

        Parameters
        ----------
        series : array_like of shape (rows, nodes)
            At the training's step of time, in the order of ``names``. Gaps are NaN.
        rows : slice
            Score only the forecasts that are made at these rows.

        Returns
        -------
        dict
            Lists by horizon: the ``rmse``, that of ``persistence``, and their ``ratio``.

        Raises
        ------
        InputError
            If `apply` would refuse the series, or it has no changes to score on.
        """
        series = as_series(series, len(self.names))
        return score_forecasts(self._forecasts(series), series, self.horizon, rows)

    def describe(self) -> dict[str, str]:
        """Sum the model up in words.

        Returns
        -------
        dict
            The facts that ``ommatid info`` prints, under their headings.
        """
        return {
            "Kind": "forecaster",
            "Graph": f"{len(self.names):,} nodes, {len(self.graph.edges):,} edges",
            "Horizon": f"{self.horizon} steps",
            "Weights": "shared by all nodes" if self.graph.shared else "each node's own",
            "Network": str(self.trained.network),
            "Held-out RMSE over persistence": ", ".join(f"{ratio:.3f}" for ratio in self.held_out),
        }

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
        settings = {"names": list(self.names), "held_out": list(self.held_out), "interval": list(self.interval)}
        arrays = {"mean": self.scaling.mean, "unit": self.scaling.unit, "changes": self.scaling.changes}
        ModelFile("forecaster", network.settings | settings, network.arrays | arrays).write(path)


def forecaster_from_file(file: ModelFile) -> Forecaster:
    """The inverse of `Forecaster.save`."""
    return Forecaster(
        trained=network_from_file(file),
        scaling=Scaling(file.arrays["mean"], file.arrays["unit"], file.arrays["changes"]),
        names=file.settings["names"],
        held_out=file.settings["held_out"],
        interval=file.settings["interval"],
    )


def score_forecasts(
    parts: Iterable[np.ndarray], series: np.ndarray, horizon: int, rows: slice = slice(None)
) -> dict[str, list[float]]:
    """`Forecaster.score`, for the forecasts after each row, which come in parts."""
    scored, known = np.zeros(len(series), bool), last_known(series)
    scored[rows] = True
    scored[: min(WARM_UP, len(series) // 4)] = scored[-horizon:] = False
    sums, first = np.zeros((3, horizon)), 0
    for part in parts:
        origins = first + np.flatnonzero(scored[first : first + len(part)])
        true = series[origins[:, None] + np.arange(1, horizon + 1)]
        changes = true - known[origins, None]
        sums += np.nansum([(part[origins - first] - true) ** 2, changes**2, ~np.isnan(changes)], axis=(1, 3))
        first += len(part)
    if not sums[1].all():
        raise InputError(f"the series has no changes to score forecasts of {horizon} steps on; give more rows")
    rmse, persistence = np.sqrt(sums[:2] / sums[2])
    return {"ratio": (rmse / persistence).tolist(), "rmse": rmse.tolist(), "persistence": persistence.tolist()}
