"""Particle swarms (Anderson 2013, section 8.5). They need only the loss."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import ClassVar

import numpy as np

from ommatid.trainers.base import Trainer
from ommatid.trainers.problem import Problem


@dataclass(frozen=True, kw_only=True)
class PSO(Trainer):
    """Particle swarm optimisation, equations (8.22) and (8.23).

    Parameters
    ----------
    particles : int
        How many sets of weights move at once.
    inertia, own_pull, swarm_pull : float
        The equations' w, c1 and c2.
    scatter : float
        The deviation of the first positions around the given weights.
    restart : int or None
        Scatter the particles afresh every so many steps, keeping all bests.
    narrowing : bool
        Scatter them around the swarm's best, ever closer as the budget runs out. Otherwise they are
        drawn as the first ones were, which is the regeneration of 8.5.2.
    """

    particles: int = 30
    inertia: float = 0.85
    own_pull: float = 0.8
    swarm_pull: float = 0.8
    scatter: float = 0.1
    restart: int | None = None
    narrowing: bool = True
    max_weights: ClassVar[float] = 1500

    def steps(
        self, problem: Problem, weights: np.ndarray, budget: int | None, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, float]]:
        shape = (self.particles, len(weights))
        bests = np.tile(weights, (self.particles, 1))
        best_losses = np.full(self.particles, np.inf)
        leader = 0
        for step in count():
            problem.next_batch()
            if step == 0:
                # One particle remembers the given weights. The others take their first position as their best.
                best_losses[:1] = _losses(problem, bests[:1])
            elif problem.batched:
                # On a new batch, old losses mean nothing.
                best_losses = _losses(problem, bests)

            if step == 0 or (self.restart and step % self.restart == 0):
                remaining = 1 if budget is None or not self.narrowing else 1 - step / (budget + 1)
                scatter = self.scatter * remaining**2
                centre = bests[leader] if self.narrowing else weights
                positions = centre + rng.normal(0, scatter, shape)
                velocities = rng.normal(0, scatter / 2, shape)

            losses = _losses(problem, positions)
            better = losses < best_losses
            bests[better] = positions[better]
            best_losses[better] = losses[better]
            leader = int(np.argmin(best_losses))
            yield bests[leader].copy(), float(best_losses[leader])

            velocities *= self.inertia
            velocities += self.own_pull * rng.random(shape) * (bests - positions)
            velocities += self.swarm_pull * rng.random(shape) * (bests[leader] - positions)
            positions = positions + velocities


def _losses(problem: Problem, positions: np.ndarray) -> np.ndarray:
    """Return the loss at each position. NaN counts as the worst."""
    losses = [problem.loss(position) for position in positions]
    return np.nan_to_num(losses, nan=np.inf, posinf=np.inf)


@dataclass(frozen=True, kw_only=True)
class SPPSO(PSO):
    """Small-population PSO (8.5.2): few particles, regenerated often.

    Parameters
    ----------
    particles : int
        How many sets of weights move at once.
    inertia, own_pull, swarm_pull, scatter : float
        As for `PSO`.
    restart : int or None
        The steps between regenerations.
    narrowing : bool
        As for `PSO`.
    """

    particles: int = 5
    inertia: float = 0.73
    own_pull: float = 1.5
    swarm_pull: float = 1.5
    scatter: float = 0.03
    restart: int | None = 20
