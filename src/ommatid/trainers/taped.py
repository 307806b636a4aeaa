"""What all problems have in common whose loss is a function of a network's outputs."""

from abc import abstractmethod

import numpy as np

from ommatid.network import Layout, Network
from ommatid.threads import Map
from ommatid.trainers.problem import Problem


class TapedProblem(Problem):
    """A network's tape gives the gradient. ``shape`` is that of a batch's inputs."""

    def __init__(self, network: Network, shape: tuple[int, ...], parallel_map: Map = map) -> None:
        self._network = network
        self._streams = shape[0]
        self._tape = network.tape(shape, parallel_map=parallel_map)

    @property
    def layout(self) -> Layout:
        return self._network.layout

    @property
    def batched(self) -> bool:
        return True

    @property
    def streams(self) -> int:
        return self._streams

    def loss(self, weights: np.ndarray) -> float:
        loss, _ = self._loss_and_errors(weights)
        return loss

    def loss_and_gradient(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, errors = self._loss_and_errors(weights)
        return loss, self._tape.backward(errors)

    @abstractmethod
    def _loss_and_errors(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """Run the tape forward. Gives the loss, and its derivative by the outputs."""
