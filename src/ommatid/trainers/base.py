"""What all training methods have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from ommatid.errors import InputError
from ommatid.trainers.problem import Problem


class Trainer(ABC):
    """A training method with its settings.

    Attributes
    ----------
    max_weights : float
        The most weights that it can handle in reasonable time.
    default_steps : int
        The budget where the caller names none.
    """

    max_weights: ClassVar[float] = np.inf
    default_steps: ClassVar[int] = 1000

    @abstractmethod
    def steps(
        self, problem: Problem, weights: np.ndarray, budget: int | None, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, float]]:
        """Train, one step at a time, for as long as the caller goes on.

        Parameters
        ----------
        problem : Problem
            What to minimise.
        weights : ndarray of shape (weights,)
            Where to start. The array is not changed.
        budget : int or None
            How many steps the caller will take, for methods that settle towards the end. None is no end.
        rng : numpy.random.Generator
            For the method's own random choices.

        Yields
        ------
        weights : ndarray of shape (weights,)
            The current ones, which later steps leave alone.
        loss : float
            Theirs, on the current batch.
        """


def check_size(trainer: Trainer, weights: int, remedy: str = "use a smaller cell") -> None:
    """Refuse more weights than a trainer can handle in reasonable time.

    Parameters
    ----------
    trainer : Trainer
        The method.
    weights : int
        How many the network has.
    remedy : str
        What the message advises.

    Raises
    ------
    InputError
        If there are too many.
    """
    if weights > trainer.max_weights:
        raise InputError(
            f"the network has {weights:,} weights, and the {type(trainer).__name__} trains at most "
            f"{trainer.max_weights:,}; {remedy}, or train with BPTT"
        )
