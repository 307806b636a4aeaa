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

from ommatid.errors import InputError, check_choice
from ommatid.network import Layout
from ommatid.trainers.base import Trainer
from ommatid.trainers.measurements import Measurements
from ommatid.trainers.problem import Block, Problem

JACOBIANS = ("true", "by-cell", "summed")


class _Evidence(NamedTuple):
    """What a measurement tells: ``Z``, ``D'D``, ``D'e`` and ``e'e``."""

    root: np.ndarray
    gram: np.ndarray
    projection: np.ndarray
    squared_error: float


def _sum_products(
    blocks: Iterable[tuple[np.ndarray, np.ndarray]], columns: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return ``D'D``, ``D'e`` and ``e'e`` in double precision, from each block's ``e`` and ``D``."""
    gram = np.zeros((columns, columns))
    projection = np.zeros(columns)
    squared_error = 0.0
    for residuals, changes in blocks:
        residuals = np.asarray(residuals, float)
        changes = np.asarray(changes, float)
        gram += changes.T @ changes
        projection += residuals @ changes
        squared_error += residuals @ residuals
    return gram, projection, squared_error


def _solve(evidence: _Evidence, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the step and the new covariance, in the coordinates of the root's columns."""
    identity = np.eye(len(evidence.gram))
    factor = linalg.cho_factor(identity + evidence.gram / noise, check_finite=False)
    right_sides = np.column_stack([evidence.projection / -noise, identity])
    solved = linalg.cho_solve(factor, right_sides, check_finite=False)
    return solved[:, 0], solved[:, 1:]


def _in_weight_space(root: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Turn a covariance in the coordinates of the root's columns into one of the weights."""
    product = root @ covariance @ root.T
    # Rounding would let it drift away from symmetry.
    return (product + product.T) / 2


@dataclass(frozen=True, kw_only=True)
class EKF(Trainer):
    """The extended Kalman filter, equations (8.5) to (8.8).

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
    jacobian : {"true", "by-cell", "summed"}
        The true one has each output's own derivatives. Section 8.3.2.1 takes one backward pass in which every
        output's error is 1, which gives the sum of those rows. "summed" is that one row for each image, against
        the sum of its errors. "by-cell" keeps each cell's share of the sum as that cell's row.

    Raises
    ------
    InputError
        If the Jacobian is unknown.
    """

    sequential: bool = False
    initial_variance: float = 1e-2
    process_noise: float = 1e-3
    relative_noise: float = 0.003
    least_noise: float = 1e-12
    jacobian: str = "true"
    max_weights: ClassVar[float] = 1500
    default_steps: ClassVar[int] = 50

    def __post_init__(self) -> None:
        check_choice("jacobian", self.jacobian, JACOBIANS)

    def steps(
        self, problem: Problem, weights: np.ndarray, budget: int | None, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, float]]:
        identity = np.eye(len(weights))
        covariance = self.initial_variance * identity
        while True:
            problem.next_batch()
            yield weights, problem.loss(weights)
            streams = rng.permutation(problem.streams).tolist() if self.sequential else [None]
            for stream in streams:
                weights, covariance = self.update(problem, stream, weights, covariance)
                covariance += self.process_noise / len(streams) * identity

    def update(
        self, problem: Problem, stream: int | None, weights: np.ndarray, covariance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Correct the weights by one measurement.

        Parameters
        ----------
        problem : Problem
            Its current batch is measured.
        stream : int or None
            One item of that batch, or all.
        weights : ndarray of shape (weights,)
            The estimate so far.
        covariance : ndarray of shape (weights, weights)
            Its uncertainty.

        Returns
        -------
        weights : ndarray of shape (weights,)
            The new estimate.
        covariance : ndarray of shape (weights, weights)
            Its uncertainty, before the process noise.

        Raises
        ------
        numpy.linalg.LinAlgError
            If the covariance is no longer positive definite.
        """
        evidence = self._observe(problem, stream, weights, np.linalg.cholesky(covariance))
        # A single stream counts as much as it would among all, or each would be fitted at the others' cost.
        streams_like_it = 1 if stream is None else problem.streams
        noise = self._measurement_noise(evidence.squared_error * streams_like_it)
        step, remaining = _solve(evidence, noise)
        return weights + evidence.root @ step, _in_weight_space(evidence.root, remaining)

    def _measurement_noise(self, squared_error: float) -> float:
        return max(self.least_noise, self.relative_noise * squared_error)

    def _observe(self, problem: Problem, stream: int | None, weights: np.ndarray, root: np.ndarray) -> _Evidence:
        """Sum the products. ``D`` is the Jacobian times the root, which is cheaper to multiply in after the sums."""
        linearised = self._linearised(problem, stream, weights)
        gram, projection, squared_error = _sum_products(linearised, len(weights))
        return _Evidence(root, root.T @ gram @ root, projection @ root, squared_error)

    def _linearised(
        self, problem: Problem, stream: int | None, weights: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield residuals and their rows of the Jacobian, in parts."""
        if self.jacobian == "summed":
            for number in range(problem.streams) if stream is None else [stream]:
                parts = [block.linearise(weights) for block in problem.blocks(number)]
                error = sum(residuals.sum(dtype=float) for residuals, _ in parts)
                yield np.array([error]), np.array([sum(rows.sum(axis=0, dtype=float) for _, rows in parts)])
            return
        for block in problem.blocks(stream):
            if self.jacobian == "true":
                yield block.linearise(weights)
            elif isinstance(block, Measurements):
                yield block.linearise_by_cell(weights)
            else:
                raise InputError("the Jacobian by cell needs a target for each cell; use the true one")


@dataclass(frozen=True, kw_only=True)
class GroupEKF(EKF):
    """The EKF decoupled by weight groups, equations (8.14) to (8.17). Each node's weights are a group.

    Those equations amount to a full update after which covariances between groups are dropped.

    Parameters
    ----------
    sequential : bool
        As for the `EKF`.
    initial_variance, process_noise, relative_noise, least_noise : float
        As for the `EKF`.
    jacobian : str
        As for the `EKF`.
    """

    process_noise: float = 1e-4

    def update(
        self, problem: Problem, stream: int | None, weights: np.ndarray, covariance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        weights, covariance = super().update(problem, stream, weights, covariance)
        groups = _weight_groups(problem.layout)
        same_group = groups == groups[:, None]
        return weights, covariance * same_group


def _weight_groups(layout: Layout) -> np.ndarray:
    """Return a number for each weight: one for each node, and a negative one for each output of the read-out."""
    groups = {}
    for name, mask in layout.masks.items():
        rows = np.arange(mask[..., 0].size).reshape(*mask.shape[:-1], 1)
        numbers = -1 - rows if name == "readout" else rows
        groups[name] = np.broadcast_to(numbers, mask.shape)
    return layout.join(groups)


@dataclass(frozen=True, kw_only=True)
class InputEKF(EKF):
    """The EKF decoupled by inputs, equations (8.18) to (8.21): each stream corrects from one shared covariance.

    As written, the corrections are summed. Streams that agree then overshoot by their number, and take
    more from the covariance than it has.

    Parameters
    ----------
    sequential : bool
        As for the `EKF`.
    initial_variance, process_noise, relative_noise, least_noise : float
        As for the `EKF`.
    jacobian : str
        As for the `EKF`.
    safeguard : bool
        Shorten the step to the best length under the linearised model, and scale the subtraction
        so that the covariance stays positive definite.
    """

    safeguard: bool = True

    def update(
        self, problem: Problem, stream: int | None, weights: np.ndarray, covariance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        root = np.linalg.cholesky(covariance)
        identity = np.eye(len(weights))
        streams = range(problem.streams) if stream is None else [stream]
        observed = [self._observe(problem, number, weights, root) for number in streams]
        noise = self._measurement_noise(sum(evidence.squared_error for evidence in observed))

        step = np.zeros(len(weights))
        subtracted = np.zeros_like(identity)
        for evidence in observed:
            correction, remaining = _solve(evidence, noise)
            step += correction
            subtracted += identity - remaining

        if self.safeguard and step.any():
            descent = -sum(evidence.projection for evidence in observed) @ step
            curvature = sum(step @ evidence.gram @ step for evidence in observed) + noise * step @ step
            step *= np.clip(descent / curvature, 0, 1)
            largest_eigenvalue = np.linalg.eigvalsh(subtracted)[-1]
            subtracted *= np.clip(0.9 / largest_eigenvalue, 1 / len(observed), 1)
        return weights + root @ step, _in_weight_space(root, identity - subtracted)


@dataclass(frozen=True, kw_only=True)
class UKF(EKF):
    """The unscented Kalman filter, equations (8.37) to (8.46). It needs no derivatives.

    Parameters
    ----------
    sequential : bool
        Update after each image, as Algorithm 8.4 does.
    initial_variance, process_noise, relative_noise, least_noise : float
        As for the `EKF`.
    jacobian : str
        It is not used.
    spread, prior_shape, kappa : float
        The alpha, beta and k of (8.28) and (8.30).
    """

    spread: float = 0.02
    prior_shape: float = 2.0
    kappa: float = 0.0
    initial_variance: float = 1e-3
    process_noise: float = 1e-4
    relative_noise: float = 5e-4
    max_weights: ClassVar[float] = 500

    def _observe(self, problem: Problem, stream: int | None, weights: np.ndarray, root: np.ndarray) -> _Evidence:
        """Measured from the central point, (8.42) is a sum of squares with positive weights, as `_solve` needs."""
        reach = self.spread * (len(weights) + self.kappa) ** 0.5
        offsets = reach * np.hstack([root, -root])
        points = np.vstack([weights, weights + offsets.T])
        point_weight = 1 / (2 * reach**2)
        shift_weight = self.prior_shape - self.spread**2

        def probe(block: Block) -> tuple[np.ndarray, np.ndarray]:
            """Return the mean residuals over the sigma points, and ``D``."""
            residuals = _residuals_for_each(block, points).astype(float)
            centre = residuals[0]
            changes = (residuals[1:] - centre).T
            shift = point_weight * changes.sum(axis=1)
            return centre + shift, np.column_stack([point_weight**0.5 * changes, shift_weight**0.5 * shift])

        # The last column stands for the shift of the mean, which moves no weight.
        wide_root = np.column_stack([point_weight**0.5 * offsets, np.zeros(len(weights))])
        return _Evidence(wide_root, *_sum_products(map(probe, problem.blocks(stream)), wide_root.shape[1]))


def _residuals_for_each(block: Block, points: np.ndarray) -> np.ndarray:
    if isinstance(block, Measurements):
        return block.residuals_for_each(points)
    return np.array([block.residuals(weights) for weights in points])
