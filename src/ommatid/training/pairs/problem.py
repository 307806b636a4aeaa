"""A sampler, a target and a network, as the problem that a trainer sees."""

from collections.abc import Iterator

import numpy as np

from ommatid.operators.model import Operator
from ommatid.operators.targets import Batch
from ommatid.threads import Map
from ommatid.trainers.measurements import Measurements
from ommatid.trainers.taped import TapedProblem
from ommatid.training.pairs.sampler import CropSampler


class CropProblem(TapedProblem):
    """The loss of a model's network on one batch of crops after another. ``batch`` is the current one."""

    batch: Batch

    def __init__(self, sampler: CropSampler, model: Operator, parallel_map: Map = map) -> None:
        super().__init__(model.network, sampler.shape, parallel_map)
        self._sampler = sampler
        self._target = model.target

    def next_batch(self) -> None:
        self.batch = self._sampler.draw()

    def _loss_and_errors(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        outputs = self._tape.forward(weights, self.batch.planes)
        return self._target.loss(outputs, self.batch)

    def blocks(self, stream: int | None = None) -> Iterator[Measurements]:
        """Yield the crops for the Kalman filters, which fit by least squares whatever the target's own loss is."""
        ideal = self._target.ideal_outputs(self.batch)
        counted = np.broadcast_to(self.batch.counted, ideal.shape)
        return Measurements(self._network, self.batch.planes, ideal, counted).blocks(stream)
