"""What a trainer sees of a task."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np

from ommatid.network import Layout


class Block(Protocol):
    """Some of a batch's measurements: few enough that their Jacobian fits in memory."""

    def residuals(self, weights: np.ndarray) -> np.ndarray:
        """Compute the outputs minus the targets.

        Parameters
        ----------
        weights : ndarray of shape (weights,)
            The flat weights.

        Returns
        -------
        ndarray of shape (measurements,)
            In the targets' units.
        """

    def linearise(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Compute the residuals and their derivatives.

        Parameters
        ----------
        weights : ndarray of shape (weights,)
            The flat weights.

        Returns
        -------
        residuals : ndarray of shape (measurements,)
            As `residuals` gives them.
        jacobian : ndarray of shape (measurements, weights)
            Each one's derivative by each weight.
        """


class Problem(Protocol):
    """What is to be minimised. Everything refers to the current batch."""

    @property
    def layout(self) -> Layout:
        """The weight matrices."""

    @property
    def batched(self) -> bool:
        """Whether batches differ, so that losses of different steps cannot be compared."""

    @property
    def streams(self) -> int:
        """How many items, such as images, a batch has."""

    def next_batch(self) -> None:
        """Move on to another batch."""

    def loss(self, weights: np.ndarray) -> float:
        """Compute the loss.

        Parameters
        ----------
        weights : ndarray of shape (weights,)
            The flat weights.

        Returns
        -------
        float
            Never negative.
        """

    def loss_and_gradient(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """Compute the loss and its gradient.

        Parameters
        ----------
        weights : ndarray of shape (weights,)
            The flat weights.

        Returns
        -------
        loss : float
            As `loss` gives it.
        gradient : ndarray of shape (weights,)
            Its derivative by each weight.
        """

    def blocks(self, stream: int | None = None) -> Iterable[Block]:
        """Give the measurements that the Kalman filters fit.

        Parameters
        ----------
        stream : int, optional
            One item of the batch. By default all.

        Returns
        -------
        iterable of Block
            Each measurement is in exactly one.
        """
