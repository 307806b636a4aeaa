"""What a forecasting cell sees and is asked for. A series is (rows, nodes), with NaN for gaps."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ommatid.network import Graph

# A cell sees this many of its own last changes.
LAGS = 3
# Nodes whose sizes differ by less than this are taken to share a unit.
_ONE_UNIT = 3.0
# A jump of more than this many usual changes is a fault or a switch, not a trend to carry on.
_JUMP = 4.0
# Levels enter clipped to this many deviations, so that one node cannot drive the others far.
MOST_LEVEL = 8.0


def last_known(series: np.ndarray) -> np.ndarray:
    """Fill each gap with the value before it. Gaps at the start stay."""
    rows = np.where(np.isnan(series), 0, np.arange(len(series))[:, None])
    return np.take_along_axis(series, np.maximum.accumulate(rows), axis=0)


def root_mean_square(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    """Over what is not NaN; 0 if nothing is."""
    return np.sqrt(np.nansum(values**2, axis) / np.maximum(1, np.sum(~np.isnan(values), axis)))


@dataclass(frozen=True, eq=False)
class Scaling:
    """Levels are values less each node's ``mean``, over its ``unit``. ``changes`` is their size over each horizon."""

    mean: np.ndarray
    unit: np.ndarray
    changes: np.ndarray

    @classmethod
    def of(cls, series: np.ndarray, horizon: int) -> "Scaling":
        mean = np.nanmean(series, axis=0)
        spreads = root_mean_square(series - mean, axis=0) * (np.nanmin(series, axis=0) < np.nanmax(series, axis=0))
        usual = float(np.median(spreads[spreads > 0])) if spreads.any() else 1.0
        unit = np.where((spreads > usual * _ONE_UNIT) | ((spreads > 0) & (spreads < usual / _ONE_UNIT)), spreads, usual)
        known, steps = last_known(series), range(1, horizon + 1)
        changes = np.array([root_mean_square((series[step:] - known[:-step]) / unit) for step in steps])
        return cls(mean, unit, changes.clip(1e-6))

    def levels(self, series: np.ndarray) -> np.ndarray:
        return ((series - self.mean) / self.unit).astype(np.float32)


def history_of(levels: np.ndarray) -> np.ndarray:
    """Return the last known levels, after `LAGS` copies of the first row. A node not yet seen is at its mean."""
    return np.pad(np.nan_to_num(last_known(levels)), [(LAGS, 0), (0, 0)], "edge")


def clipped_changes(history: np.ndarray, scaling: Scaling) -> np.ndarray:
    """Return the changes along the second axis, in usual ones."""
    return (np.diff(history, axis=1) / np.float32(scaling.changes[0])).clip(-_JUMP, _JUMP)


def input_planes(graph: Graph) -> int:
    return 1 + LAGS + 2 * graph.neighbours + 2


@lru_cache(maxsize=4)
def _neighbours(graph: Graph) -> Any:
    links = graph.links(graph.fixed_shape)
    places = (links.slot * graph.cells + links.target, links.source)
    return csr_array((links.weight.astype(np.float32), places), (graph.neighbours * graph.cells, graph.cells))


def cell_inputs(history: np.ndarray, graph: Graph, scaling: Scaling) -> np.ndarray:
    """Turn a history of (batch, LAGS + times, nodes) into the cells' inputs, as (batch, times, planes, nodes).

    The planes: a node's level and last changes; the level and change of each neighbour; and their means over all nodes.
    """
    changes = clipped_changes(history, scaling)
    levels = history[:, LAGS:].clip(-MOST_LEVEL, MOST_LEVEL)
    times = history.shape[1] - LAGS
    of_node = np.stack([levels, *(changes[:, LAGS - 1 - lag :][:, :times] for lag in range(LAGS))], axis=2)
    around = (_neighbours(graph) @ of_node[:, :, :2].reshape(-1, graph.cells).T).T.reshape(
        *of_node.shape[:2], -1, graph.cells
    )
    overall = of_node[:, :, :2].mean(axis=3, keepdims=True).repeat(graph.cells, axis=3)
    return np.concatenate([of_node, around, overall], axis=2)
