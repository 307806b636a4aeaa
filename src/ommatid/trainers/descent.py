"""Plain gradient descent on the gradient that BPTT gives (Anderson 2013, sections 8.1 and 8.2)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ommatid.trainers.base import Trainer
from ommatid.trainers.problem import Problem


@dataclass(frozen=True, kw_only=True)
class GradientDescent(Trainer):
    """Equation (8.2), with no momentum, schedule or clipping.

    Parameters
    ----------
    rate : float
        The equation's gamma. It multiplies the gradient of the mean squared error, where (8.1) has half the sum.
    """

    rate: float = 0.05

    def steps(
        self, problem: Problem, weights: np.ndarray, budget: int | None, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, float]]:
        while True:
            problem.next_batch()
            loss, gradient = problem.loss_and_gradient(weights)
            yield weights, loss
            weights = weights - self.rate * gradient
