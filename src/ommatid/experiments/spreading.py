"""Random grids of walls, and the walk through them, for the maze and connectedness experiments."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ommatid.network import Network
from ommatid.trainers import BPTT, Regression, fit

_CROSS = ndimage.generate_binary_structure(2, 1)[None]


def distances(free: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """Count the steps to the goal through free cells, for a stack of grids. They are infinite where there is no way."""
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
    value could have come by then, and otherwise ``elsewhere``. What learns this can be left running on any grid.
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
        elsewhere: np.ndarray | float = 0.0,
    ) -> None:
        self._network, self._rng = network, rng
        self.layout, self.streams = network.layout, 16
        self._problems = [
            Regression(
                replace(network, iterations=count),
                inputs,
                np.where(steps < count, value(steps), elsewhere)[:, None],
                batch=self.streams,
                rng=self._rng,
            )
            for count in iterations
        ]

    def next_batch(self) -> None:
        problem = self._problems[self._rng.integers(len(self._problems))]
        problem.next_batch()
        self.loss = problem.loss
        self.loss_and_gradient = problem.loss_and_gradient
        self.blocks = problem.blocks

    def train(self) -> tuple[np.ndarray, np.ndarray]:
        """Return weights and the learning curve. Some starts lead nowhere, so the best of four short runs goes on."""
        starts = [fit(self, BPTT(rate=0.02), self._network.initial_weights(self._rng), steps=300) for _ in range(4)]
        start = min(starts, key=lambda result: result.losses[-50:].mean())
        result = fit(self, BPTT(rate=0.01), start.weights, steps=2000)
        return result.weights, np.concatenate([start.losses, result.losses])
