"""The loop that drives every trainer."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ommatid.errors import check_at_least
from ommatid.threads import one_blas_thread
from ommatid.trainers.base import Trainer, check_size
from ommatid.trainers.problem import Problem

Stop = Literal["converged", "budget", "diverged", "interrupted"]

# A loss this many times the first one is not coming back.
_DIVERGED = 1e6
_KEEPS_INTERRUPTED = ContextVar("keeps_interrupted", default=True)


@contextmanager
def all_or_nothing() -> Iterator[None]:
    """Within this, Ctrl-C passes through training, and no half-trained model is returned."""
    token = _KEEPS_INTERRUPTED.set(False)
    try:
        yield
    finally:
        _KEEPS_INTERRUPTED.reset(token)


def keeps_interrupted() -> bool:
    """Say whether training that Ctrl-C ends returns what it has."""
    return _KEEPS_INTERRUPTED.get()


class Run:
    """A training that its caller advances one step at a time. `fit` explains the parameters.

    Attributes
    ----------
    losses : list of float
        The loss at each step so far.
    stop : str or None
        Why it has ended, once it has. With ``steps=None`` there is no budget.
    """

    def __init__(
        self,
        problem: Problem,
        trainer: Trainer,
        weights: np.ndarray,
        *,
        steps: int | None,
        tolerance: float = 0.0,
        rng: np.random.Generator | int | None = 0,
    ) -> None:
        if steps is not None:
            check_at_least("steps", steps, 1)
        check_size(trainer, len(weights))
        self.losses: list[float] = []
        self.stop: Stop | None = None
        self._updates = trainer.steps(problem, weights, steps, np.random.default_rng(rng))
        self._budget = steps
        self._tolerance = tolerance
        self._batched = problem.batched
        self._last = weights
        self._best = weights
        self._lowest_loss = math.inf

    @property
    def weights(self) -> np.ndarray:
        """The best weights so far. Where batches differ, a low loss may be luck, so the last count as the best."""
        if self._batched and self.stop != "diverged":
            return self._last
        return self._best

    @property
    def latest(self) -> np.ndarray:
        """The weights that the last loss belongs to."""
        return self._last

    def step(self) -> bool:
        """Take a step. Returns False if it diverged, in which case it does not count."""
        # Both settings must not outlast the step, since the caller may do anything between two.
        with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
            try:
                weights, loss = next(self._updates)
            except np.linalg.LinAlgError:
                weights, loss = self._last, math.nan
        if self._has_diverged(loss):
            self.stop = "diverged"
            return False

        self._last = weights
        self.losses.append(loss)
        if loss < self._lowest_loss:
            self._best = weights
            self._lowest_loss = loss
        if loss < self._tolerance:
            self.stop = "converged"
        elif len(self.losses) == self._budget:
            self.stop = "budget"
        return True

    def _has_diverged(self, loss: float) -> bool:
        first_loss = self.losses[0] if self.losses else loss
        return not math.isfinite(loss) or loss > _DIVERGED * (abs(first_loss) + 1e-6)


@dataclass(frozen=True)
class Fit:
    """The outcome of a training.

    Parameters
    ----------
    weights : ndarray of shape (weights,)
        The best that were found.
    losses : ndarray of shape (steps,)
        The loss at each step.
    stop : {"converged", "budget", "diverged", "interrupted"}
        Why it ended.
    """

    weights: np.ndarray
    losses: np.ndarray
    stop: Stop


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
    """Minimise a problem's loss. Ctrl-C ends the run and returns it.

    Parameters
    ----------
    problem : Problem
        What to minimise.
    trainer : Trainer
        The method.
    weights : ndarray of shape (weights,)
        Where to start.
    steps : int
        The most to take.
    tolerance : float
        Stop once the loss is below this.
    rng : numpy.random.Generator or int, optional
        For the trainer's random choices.
    on_step : callable, optional
        Called after each step with the weights so far.

    Returns
    -------
    Fit
        With the best weights seen. Where batches differ it has the last, unless the run diverged.

    Raises
    ------
    InputError
        If ``steps`` is below 1, or there are more weights than the trainer can handle.
    """
    run = Run(problem, trainer, weights, steps=steps, tolerance=tolerance, rng=rng)
    try:
        while run.stop is None:
            if run.step() and on_step:
                on_step(run.weights)
    except KeyboardInterrupt:
        if not keeps_interrupted():
            raise
        return Fit(run.weights, np.array(run.losses), "interrupted")
    return Fit(run.weights, np.array(run.losses), run.stop)
