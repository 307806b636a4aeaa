"""Random grids of walls, and the walk through them, for the maze and connectedness experiments."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ommatid.network import Network
from ommatid.trainers import Regression

_CROSS = ndimage.generate_binary_structure(2, 1)[None]


def distances(free: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """Steps to the goal through free cells, for a stack of grids. Infinite where there is no way."""
    steps, reached = np.where(goal, 0, np.inf), goal
    for count in range(1, free[0].size):
        front = ndimage.binary_dilation(reached, _CROSS) & free & ~reached
        if not front.any():
            break
        steps[front], reached = count, reached | front
    return steps


class Spreading:
    """A problem that teaches a network to spread a value one cell at each iteration.

    Each batch runs for a random number of iterations, and its target is ``value(distance)`` as far as the
    value could have come by then. A network that learns this can be left running on a grid of any size.
    """

    batched = True

    def __init__(
        self,
        network: Network,
        inputs: np.ndarray,
        steps: np.ndarray,
        value: Callable[[np.ndarray], np.ndarray],
        iterations: range,
        rng: np.random.Generator,
    ) -> None:
        self.layout, self.streams, self._rng = network.layout, 16, rng
        self._problems = [
            Regression(
                replace(network, iterations=count),
                inputs,
                np.where(steps < count, value(steps), 0)[:, None],
                batch=self.streams,
                rng=self._rng,
            )
            for count in iterations
        ]

    def next_batch(self) -> None:
        problem = self._problems[self._rng.integers(len(self._problems))]
        problem.next_batch()
        self.loss, self.loss_and_gradient, self.blocks = (problem.loss, problem.loss_and_gradient, problem.blocks)
