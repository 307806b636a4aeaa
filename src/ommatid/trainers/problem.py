"""What a trainer sees of a task."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np

from ommatid.network import Layout


class Block(Protocol):
    """Some of a batch's measurements: few enough that their Jacobian fits in memory."""

    def residuals(self, weights: np.ndarray) -> np.ndarray:
        """Outputs minus targets, flat."""

    def linearise(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The residuals, and their Jacobian with a column for each weight."""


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
        """The items of a batch, such as images."""

    def next_batch(self) -> None:
        """Move on to another batch."""

    def loss(self, weights: np.ndarray) -> float:
        """The loss."""

    def loss_and_gradient(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and its gradient."""

    def blocks(self, stream: int | None = None) -> Iterable[Block]:
        """The measurements of one stream, or of all, for the Kalman filters."""
