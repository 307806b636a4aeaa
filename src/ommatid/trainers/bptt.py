"""Backpropagation through time, with Adam run in the gradients' eigenbasis (SOAP; Vyas et al. 2024)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ommatid.trainers.problem import Problem

_MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.98
_WARM_UP = 20


@dataclass(frozen=True, kw_only=True)
class BPTT:
    """Gradient descent that whitens each weight matrix's rows and columns, which is cheap for tiny matrices.

    Parameters
    ----------
    rate : float
        The peak step size. It rises for 20 steps, then falls linearly to zero.
    clip : float
        The largest gradient norm.
    decay : float
        Weight decay of the cell's matrix, as a share of the step size.
    """

    rate: float = 0.02
    clip: float = 1.0
    decay: float = 0.0
    max_weights: ClassVar[float] = np.inf
    default_steps: ClassVar[int] = 1000

    def steps(
        self, problem: Problem, weights: np.ndarray, budget: int, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, float]]:
        layout = problem.layout
        moments = {name: _Moments(mask) for name, mask in layout.masks.items() if mask.any()}
        for step in range(budget):
            problem.next_batch()
            loss, gradient = problem.loss_and_gradient(weights)
            yield weights, loss
            gradients = layout.split(gradient / max(1.0, float(np.linalg.norm(gradient)) / self.clip))
            direction = layout.join(gradients | {name: m.direction(gradients[name]) for name, m in moments.items()})
            if self.decay:
                direction[layout.slices["cell"]] += self.decay * weights[layout.slices["cell"]]
            weights = weights - self.rate * min((step + 1) / _WARM_UP, 1 - step / budget) * direction


class _Moments:
    """Running statistics of the gradient of one matrix, or of a stack of them."""

    def __init__(self, mask: np.ndarray) -> None:
        self.used = np.flatnonzero(mask.reshape(-1, mask.shape[-1]).any(axis=0))
        self.mean, self.square = np.zeros((2, *mask.shape[:-1], len(self.used)))
        self.row_covariance = self.mean @ self.mean.mT
        self.column_covariance = self.mean.mT @ self.mean
        self.left, self.right = np.eye(mask.shape[-2]), np.eye(len(self.used))
        self.count = 0

    def direction(self, full_gradient: np.ndarray) -> np.ndarray:
        gradient = np.ascontiguousarray(full_gradient[..., self.used])
        transposed = np.ascontiguousarray(gradient.mT)
        self.count += 1
        self.row_covariance *= _SQUARE_DECAY
        self.row_covariance += gradient @ transposed
        self.column_covariance *= _SQUARE_DECAY
        self.column_covariance += transposed @ gradient
        # The basis settles as training goes on, and finding it costs as much as a step.
        if self.count % (10 if self.count <= 100 else 40) == 0:
            self._turn()
        turned = self.left.mT @ gradient @ self.right
        self.mean += (1 - _MEAN_DECAY) * (turned - self.mean)
        self.square += (1 - _SQUARE_DECAY) * (turned**2 - self.square)
        deviation = np.sqrt(self.square / (1 - _SQUARE_DECAY**self.count))
        direction = np.zeros_like(full_gradient)
        direction[..., self.used] = self.left @ (self.mean / (deviation + 1e-10)) @ self.right.mT
        return direction / (1 - _MEAN_DECAY**self.count)

    def _turn(self) -> None:
        left = np.linalg.eigh(self.row_covariance)[1]
        right = np.linalg.eigh(self.column_covariance)[1]
        from_left, from_right = left.mT @ self.left, self.right.mT @ right
        self.mean = from_left @ self.mean @ from_right
        self.square = from_left**2 @ self.square @ from_right**2  # This takes the old coordinates as independent.
        self.left, self.right = left, right
