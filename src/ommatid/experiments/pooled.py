"""Training a network whose cells' outputs are averaged into one number for each image."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ommatid.network import Network
from ommatid.trained import TrainedNetwork
from ommatid.trainers import EKF, fit


@dataclass(frozen=True)
class _Pooled:
    """A `Problem` that is its own single `Block`."""

    network: Network
    inputs: np.ndarray
    targets: np.ndarray
    batched = False
    streams = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "layout", self.network.layout)

    def next_batch(self) -> None:
        pass

    def residuals(self, weights: np.ndarray) -> np.ndarray:
        return self.network.run(weights, self.inputs).mean(axis=(1, 2, 3)) - self.targets

    def linearise(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outputs, jacobian = self.network.jacobian(weights, self.inputs)
        return outputs.mean(axis=(1, 2, 3)) - self.targets, jacobian.mean(axis=(1, 2, 3))

    def loss(self, weights: np.ndarray) -> float:
        return float(np.mean(self.residuals(weights) ** 2))

    def blocks(self, stream: int | None = None) -> Iterator["_Pooled"]:
        yield self


def train_pooled(network: Network, inputs: np.ndarray, targets: np.ndarray, seed: int) -> TrainedNetwork:
    """A few cells must move the mean of all, so the scaling weight starts large."""
    problem = _Pooled(network, inputs, targets)
    result = fit(problem, EKF(), network.initial_weights(seed, scale=20), steps=60, tolerance=1e-4)  # type: ignore[arg-type]
    return TrainedNetwork(network, result.weights, result.losses, result.stop)
