"""Least squares: make a network's outputs match targets."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from ommatid.errors import InputError
from ommatid.network import Network

# The derivatives that a tile carries stay near this many floats. Small items are grouped to fit in cache.
_TILE_FLOATS, _GROUP_FLOATS = 2**22, 2**18


@dataclass(frozen=True)
class Measurements:
    """A `Block`: the outputs for ``inputs`` where ``used``, which has their shape, against ``targets``."""

    network: Network
    inputs: np.ndarray
    targets: np.ndarray
    used: np.ndarray

    def residuals(self, weights: np.ndarray) -> np.ndarray:
        return (self.network.tape(self.inputs.shape).forward(weights, self.inputs) - self.targets)[self.used]

    def linearise(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outputs, jacobian = self.network.jacobian(weights, self.inputs)
        return (outputs - self.targets)[self.used], jacobian[self.used]


class Regression:
    """The mean squared error of a network's outputs.

    Parameters
    ----------
    network : Network
    inputs, targets : arrays with the batch first
        As `Network.run` takes and gives them. A target of NaN is left out.
    batch : int, optional
        Take this many random items at each step, not all.
    rng : Generator or seed
    """

    def __init__(
        self,
        network: Network,
        inputs: np.ndarray,
        targets: np.ndarray,
        *,
        batch: int | None = None,
        rng: np.random.Generator | int = 0,
    ) -> None:
        self.network, self.layout = network, network.layout
        self._all = np.asarray(inputs, np.float32), np.asarray(targets, np.float32)
        self.batched = batch is not None and batch < len(self._all[0])
        self.streams = batch if batch and self.batched else len(self._all[0])
        self._tape = network.tape((self.streams, *self._all[0].shape[1:]))
        self._rng = np.random.default_rng(rng)
        wanted = list(self._all[0].shape)
        wanted[-1 - network.lattice.axes] = network.cell.outputs
        if self._all[1].shape != tuple(wanted):
            raise InputError(f"targets has shape {self._all[1].shape}; for these inputs give {tuple(wanted)}")
        if not np.isfinite(self._all[0]).all() or np.isinf(self._all[1]).any() or np.isnan(self._all[1]).all():
            raise InputError("the inputs hold NaN or infinity, or the targets hold infinity or only NaN; give numbers")
        self.use(*(array[: self.streams] for array in self._all))

    def use(self, inputs: np.ndarray, targets: np.ndarray) -> None:
        """Make these, which have the shape of a batch, the current one."""
        self._inputs = inputs
        self._targets = np.nan_to_num(targets)
        self._used = ~np.isnan(targets)

    def next_batch(self) -> None:
        if self.batched:
            chosen = self._rng.choice(len(self._all[0]), self.streams, replace=False)
            self.use(*(array[chosen] for array in self._all))

    def _errors(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        errors = (self._tape.forward(weights, self._inputs) - self._targets) * self._used
        count = max(1, self._used.sum())
        return float(np.square(errors).sum(dtype=float) / count), errors * np.float32(2 / count)

    def loss(self, weights: np.ndarray) -> float:
        return self._errors(weights)[0]

    def loss_and_gradient(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, errors = self._errors(weights)
        return loss, self._tape.backward(errors)

    def blocks(self, stream: int | None = None) -> Iterator[Measurements]:
        items = slice(None) if stream is None else slice(stream, stream + 1)
        return split_measurements(
            Measurements(self.network, self._inputs[items], self._targets[items], self._used[items])
        )


def split_measurements(whole: Measurements) -> Iterator[Measurements]:
    """Groups of small items, or tiles of large ones with a halo that makes their Jacobian rows exact."""
    network, axes = whole.network, whole.network.lattice.axes
    shape = whole.inputs.shape[-axes:]
    times = whole.inputs.shape[1] if whole.inputs.ndim - axes == 3 else 1
    floats = network.layout.size * (network.cell.size + times * network.cell.outputs)
    halo, step = network.halo * times, max(network.spacings)
    side = max(2 * halo, (int((_TILE_FLOATS / floats) ** 0.5) - 2 * halo) // step * step)
    if network.lattice.fixed_shape or max(shape) <= side + 2 * halo:
        items = max(1, _GROUP_FLOATS // (floats * int(np.prod(shape))))
        for part in (slice(first, first + items) for first in range(0, len(whole.inputs), items)):
            yield Measurements(network, whole.inputs[part], whole.targets[part], whole.used[part])
        return
    for item, top, left in product(range(len(whole.inputs)), range(0, shape[0], side), range(0, shape[1], side)):
        outer = np.s_[
            item : item + 1, ..., max(0, top - halo) : top + side + halo, max(0, left - halo) : left + side + halo
        ]
        inside = np.zeros(whole.used[outer].shape[-2:], bool)
        inside[min(top, halo) :, min(left, halo) :][:side, :side] = True
        yield Measurements(network, whole.inputs[outer], whole.targets[outer], whole.used[outer] & inside)
