"""Kalman filters whose state is the weights (Anderson 2013, sections 8.3, 8.4 and 8.6).

The text inverts a matrix with a row for each output. Here the same update comes from one with a row for
each weight, summed block by block, so that memory does not grow with the images. With a covariance
``P = Z Z'``, and ``D`` the change of the residuals ``e`` along each column of ``Z``::

    A = I + D'D / R,    step = -Z A^-1 D'e / R,    new P = Z A^-1 Z'
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import linalg

from ommatid.network import Layout
from ommatid.trainers.problem import Block, Problem


class Evidence(NamedTuple):
    """``Z``, ``D'D``, ``D'e`` and ``e'e``."""

    root: np.ndarray
    gram: np.ndarray
    projection: np.ndarray
    squared_error: float


def _gather(pieces: Iterable[tuple[np.ndarray, np.ndarray]], columns: int) -> tuple[np.ndarray, np.ndarray, float]:
    gram, projection, squared_error = np.zeros((columns, columns)), np.zeros(columns), 0.0
    for residuals, changes in pieces:
        residuals, changes = np.asarray(residuals, float), np.asarray(changes, float)
        gram += changes.T @ changes
        projection += residuals @ changes
        squared_error += residuals @ residuals
    return gram, projection, squared_error


@dataclass(frozen=True, kw_only=True)
class EKF:
    """The extended Kalman filter, equations (8.5) to (8.8), with the true Jacobian.

    Parameters
    ----------
    sequential : bool
        Update after each stream (image) in turn. Otherwise all streams make one update.
    initial_variance : float
        Of each weight.
    process_noise : float
        Q, added to each weight's variance at each step.
    relative_noise, least_noise : float
        The measurement noise R is this share of the summed squared error, so that it anneals
        whatever the targets' units, but at least ``least_noise``.
    """

    sequential: bool = False
    initial_variance: float = 1e-2
    process_noise: float = 1e-3
    relative_noise: float = 0.003
    least_noise: float = 1e-12
    max_weights: ClassVar[float] = 1500
    default_steps: ClassVar[int] = 50

    def steps(
        self, problem: Problem, weights: np.ndarray, budget: int, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, float]]:
        covariance = self.initial_variance * np.eye(len(weights))
        while True:
            problem.next_batch()
            yield weights, problem.loss(weights)
            streams = rng.permutation(problem.streams).tolist() if self.sequential else [None]
            for stream in streams:
                weights, covariance = self.update(problem, stream, weights, covariance)
                covariance += self.process_noise / len(streams) * np.eye(len(weights))

    def update(
        self, problem: Problem, stream: int | None, weights: np.ndarray, covariance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The weights and their covariance after one measurement, before the process noise."""
        evidence = self._observe(problem.blocks(stream), weights, np.linalg.cholesky(covariance))
        # A single stream counts as much as it would among all, or each would be fitted at the others' cost.
        step, shrunk = self._solve(
            evidence, self._noise(evidence.squared_error * (1 if stream is None else problem.streams))
        )
        return weights + evidence.root @ step, _between(evidence.root, shrunk)

    def _noise(self, squared_error: float) -> float:
        return max(self.least_noise, self.relative_noise * squared_error)

    def _observe(self, blocks: Iterable[Block], weights: np.ndarray, root: np.ndarray) -> Evidence:
        gram, projection, squared_error = _gather((block.linearise(weights) for block in blocks), len(weights))
        return Evidence(root, root.T @ gram @ root, projection @ root, squared_error)

    @staticmethod
    def _solve(evidence: Evidence, noise: float) -> tuple[np.ndarray, np.ndarray]:
        """The step and the covariance, in the coordinates of the root's columns."""
        identity = np.eye(len(evidence.gram))
        factor = linalg.cho_factor(identity + evidence.gram / noise, check_finite=False)
        solved = linalg.cho_solve(factor, np.column_stack([evidence.projection / -noise, identity]), check_finite=False)
        return solved[:, 0], solved[:, 1:]


def _between(root: np.ndarray, middle: np.ndarray) -> np.ndarray:
    product = root @ middle @ root.T
    return (product + product.T) / 2


@dataclass(frozen=True, kw_only=True)
class GroupEKF(EKF):
    """The EKF decoupled by weight groups, equations (8.14) to (8.17). Each node's weights are a group.

    Those equations amount to a full update after which covariances between groups are dropped.
    """

    process_noise: float = 1e-4

    def update(
        self, problem: Problem, stream: int | None, weights: np.ndarray, covariance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        weights, covariance = super().update(problem, stream, weights, covariance)
        groups = weight_groups(problem.layout)
        return weights, covariance * (groups == groups[:, None])


def weight_groups(layout: Layout) -> np.ndarray:
    """A number for each weight: one for each node, and a negative one for each output of the read-out."""
    rows = {
        name: np.arange(mask[..., 0].size).reshape(*mask.shape[:-1], 1) + 0 * mask
        for name, mask in layout.masks.items()
    }
    return layout.join({name: ~row if name == "readout" else row for name, row in rows.items()})


@dataclass(frozen=True, kw_only=True)
class InputEKF(EKF):
    """The EKF decoupled by inputs, equations (8.18) to (8.21): each stream corrects from one shared covariance.

    As written, the corrections are summed. Streams that agree then overshoot by their number, and take
    more from the covariance than it has. The ``safeguard`` shortens the step to the best length under
    the linearised model, and scales the subtraction so that the covariance stays positive definite.
    """

    safeguard: bool = True

    def update(
        self, problem: Problem, stream: int | None, weights: np.ndarray, covariance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        root, identity = np.linalg.cholesky(covariance), np.eye(len(weights))
        streams = range(problem.streams) if stream is None else [stream]
        seen = [self._observe(problem.blocks(own), weights, root) for own in streams]
        noise = self._noise(sum(evidence.squared_error for evidence in seen))
        solved = [self._solve(evidence, noise) for evidence in seen]
        step = np.sum([own for own, _ in solved], axis=0)
        taken = np.sum([identity - kept for _, kept in solved], axis=0)
        if self.safeguard and step.any():
            gain = -sum(evidence.projection for evidence in seen) @ step
            curvature = sum(step @ evidence.gram @ step for evidence in seen) + noise * step @ step
            step *= np.clip(gain / curvature, 0, 1)
            taken *= np.clip(0.9 / np.linalg.eigvalsh(taken)[-1], 1 / len(seen), 1)
        return weights + root @ step, _between(root, identity - taken)


@dataclass(frozen=True, kw_only=True)
class UKF(EKF):
    """The unscented Kalman filter, equations (8.37) to (8.46). It needs no derivatives.

    ``spread``, ``prior_shape`` and ``kappa`` are alpha, beta and k of (8.28) and (8.30).
    The other settings are the `EKF`'s.
    """

    spread: float = 0.02
    prior_shape: float = 2.0
    kappa: float = 0.0
    initial_variance: float = 1e-3
    process_noise: float = 1e-4
    relative_noise: float = 5e-4
    max_weights: ClassVar[float] = 500

    def _observe(self, blocks: Iterable[Block], weights: np.ndarray, root: np.ndarray) -> Evidence:
        """Measured from the central point, (8.42) is a sum of squares with positive weights, as `_solve` needs."""
        reach = self.spread * (len(weights) + self.kappa) ** 0.5
        offsets, share = reach * np.hstack([root, -root]), 1 / (2 * reach**2)

        def probe(block: Block) -> tuple[np.ndarray, np.ndarray]:
            centre = block.residuals(weights).astype(float)
            changes = np.column_stack([block.residuals(weights + offset) - centre for offset in offsets.T])
            shift = share * changes.sum(axis=1)
            return centre + shift, np.column_stack(
                [share**0.5 * changes, (self.prior_shape - self.spread**2) ** 0.5 * shift]
            )

        wide_root = np.column_stack([share**0.5 * offsets, np.zeros(len(weights))])
        return Evidence(wide_root, *_gather(map(probe, blocks), wide_root.shape[1]))
