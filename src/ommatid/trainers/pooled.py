"""Least squares on one number for each image: the mean of its cells' outputs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ommatid.network import Layout, Network


@dataclass(frozen=True)
class Pooled:
    """A `Problem` that is its own `Block`. ``inputs`` are (images, planes, rows, columns), with a target each."""

    network: Network
    inputs: np.ndarray
    targets: np.ndarray
    batched = False

    @property
    def layout(self) -> Layout:
        return self.network.layout

    @property
    def streams(self) -> int:
        return len(self.inputs)

    def next_batch(self) -> None:
        pass

    def residuals(self, weights: np.ndarray) -> np.ndarray:
        return self.network.run(weights, self.inputs).mean(axis=(1, 2, 3)) - self.targets

    def linearise(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the residuals and their Jacobian, of which one backward pass gives an image's row."""
        tape = self.network.tape(self.inputs[:1].shape)
        means, rows = [], []
        for image in self.inputs:
            outputs = tape.forward(weights, image[None])
            means.append(outputs.mean())
            rows.append(tape.backward(np.full_like(outputs, 1 / outputs.size)))
        return np.array(means) - self.targets, np.array(rows)

    def loss(self, weights: np.ndarray) -> float:
        return float(np.mean(self.residuals(weights) ** 2))

    def loss_and_gradient(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        residuals, rows = self.linearise(weights)
        return float(np.mean(residuals**2)), 2 * residuals @ rows / len(rows)

    def blocks(self, stream: int | None = None) -> Iterator["Pooled"]:
        yield self if stream is None else replace(self, inputs=self.inputs[[stream]], targets=self.targets[[stream]])
