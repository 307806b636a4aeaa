"""The loop that drives every trainer."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar, Literal, Protocol

import numpy as np

from ommatid.errors import InputError, check_at_least
from ommatid.threads import one_blas_thread
from ommatid.trainers.problem import Problem

Stop = Literal["converged", "budget", "diverged", "interrupted"]

# A loss this many times the first one is not coming back.
_DIVERGED = 1e6


class Trainer(Protocol):
    """A training method with its settings."""

    max_weights: ClassVar[float]
    default_steps: ClassVar[int]

    def steps(
        self, problem: Problem, weights: np.ndarray, budget: int, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, float]]:
        """Yield weights and their loss, once a step, for at least ``budget`` steps."""


@dataclass(frozen=True)
class Fit:
    """The weights found, the loss at each step, and why training stopped."""

    weights: np.ndarray
    losses: np.ndarray
    stop: Stop


def check_size(trainer: Trainer, weights: int, remedy: str = "use a smaller cell") -> None:
    """Refuse more weights than a trainer can handle in reasonable time."""
    if weights > trainer.max_weights:
        raise InputError(
            f"the network has {weights:,} weights, and the {type(trainer).__name__} trains at most "
            f"{trainer.max_weights:,}; {remedy}, or train with BPTT"
        )


def fit(
    problem: Problem,
    trainer: Trainer,
    weights: np.ndarray,
    *,
    steps: int,
    tolerance: float = 0.0,
    rng: np.random.Generator | int | None = 0,
    on_step: Callable[[np.ndarray], None] | None = None,
) -> Fit:
    """Train from ``weights`` for ``steps`` steps, or until the loss is below ``tolerance``.

    The result holds the best weights seen. Where batches differ it holds the last, unless the run
    diverged. Ctrl-C ends the run and returns it. ``on_step`` is called with each step's weights.
    """
    check_at_least("steps", steps, 1)
    check_size(trainer, len(weights))
    losses: list[float] = []
    last, best, lowest = weights, weights, math.inf
    stop: Stop = "budget"
    with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
        try:
            for last, loss in islice(trainer.steps(problem, weights, steps, np.random.default_rng(rng)), steps):
                if not math.isfinite(loss) or (losses and loss > _DIVERGED * (losses[0] + 1e-6)):
                    stop = "diverged"
                    break
                losses.append(loss)
                if loss < lowest:
                    best, lowest = last, loss
                if on_step:
                    on_step(last)
                if loss < tolerance:
                    stop = "converged"
                    break
        except KeyboardInterrupt:
            stop = "interrupted"
        except np.linalg.LinAlgError:
            stop = "diverged"
    return Fit(last if problem.batched and stop != "diverged" else best, np.array(losses), stop)
