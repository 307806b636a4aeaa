"""Least squares: make a network's outputs match targets."""

from collections.abc import Iterator

import numpy as np

from ommatid.errors import InputError
from ommatid.network import Network
from ommatid.threads import Map
from ommatid.trainers.measurements import Measurements
from ommatid.trainers.taped import TapedProblem


class Regression(TapedProblem):
    """The mean squared error of a network's outputs, as a `Problem`.

    Parameters
    ----------
    network : Network
        Whose outputs are fitted.
    inputs, targets : array_like
        With the batch first, as `Network.run` takes and gives them. A target of NaN is left out.
    batch : int, optional
        Take this many random items at each step, not all.
    rng : numpy.random.Generator or int
        For that choice.
    parallel_map : callable
        Like `map`. It may spread the items of a batch over threads.

    Raises
    ------
    InputError
        If the shapes do not fit the network, or the arrays hold no numbers to fit.
    """

    def __init__(
        self,
        network: Network,
        inputs: np.ndarray,
        targets: np.ndarray,
        *,
        batch: int | None = None,
        rng: np.random.Generator | int = 0,
        parallel_map: Map = map,
    ) -> None:
        self._inputs = np.asarray(inputs, np.float32)
        self._targets = np.asarray(targets, np.float32)
        super().__init__(
            network, (min(batch or len(self._inputs), len(self._inputs)), *self._inputs.shape[1:]), parallel_map
        )
        self._rng = np.random.default_rng(rng)
        self._check_targets()
        self._set_batch(self._inputs[: self._streams], self._targets[: self._streams])

    def _check_targets(self) -> None:
        wanted = list(self._inputs.shape)
        planes_axis = -1 - self._network.lattice.axes
        wanted[planes_axis] = self._network.cell.outputs
        if self._targets.shape != tuple(wanted):
            raise InputError(f"targets has shape {self._targets.shape}; for these inputs give {tuple(wanted)}")
        if not np.isfinite(self._inputs).all() or np.isinf(self._targets).any() or np.isnan(self._targets).all():
            raise InputError("the inputs hold NaN or infinity, or the targets hold infinity or only NaN; give numbers")

    @property
    def batched(self) -> bool:
        return self._streams < len(self._inputs)

    def next_batch(self) -> None:
        if self.batched:
            chosen = self._rng.choice(len(self._inputs), self._streams, replace=False)
            self._set_batch(self._inputs[chosen], self._targets[chosen])

    def blocks(self, stream: int | None = None) -> Iterator[Measurements]:
        return self._batch.blocks(stream)

    def _set_batch(self, inputs: np.ndarray, targets: np.ndarray) -> None:
        self._batch = Measurements(self._network, inputs, np.nan_to_num(targets), ~np.isnan(targets))

    def _loss_and_errors(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        batch = self._batch
        residuals = (self._tape.forward(weights, batch.inputs) - batch.targets) * batch.counted
        count = max(1, batch.counted.sum())
        loss = float(np.square(residuals).sum(dtype=float) / count)
        return loss, residuals * np.float32(2 / count)
