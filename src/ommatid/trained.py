"""Any network with its weights: train it on arrays, run it, save it."""

from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from ommatid.errors import InputError
from ommatid.io.model_file import ModelFile
from ommatid.io.outputs import PathLike
from ommatid.metrics import mean_curve
from ommatid.network import Grid, Network, Tiles
from ommatid.network.settings import network_from_settings, network_to_settings
from ommatid.trainers import Fit, Regression, Trainer, find_trainer, fit


@dataclass(frozen=True, eq=False)
class TrainedNetwork:
    """A network, its weights, the loss at each step of training, and why that stopped."""

    network: Network
    weights: np.ndarray
    losses: np.ndarray = field(default_factory=lambda: np.zeros(0))
    stop: str = "budget"

    def run(self, inputs: np.ndarray) -> np.ndarray:
        """See `ommatid.network.Network.run`."""
        return self.network.run(self.weights, inputs)

    def describe(self) -> dict[str, str]:
        """The facts that ``ommatid info`` prints."""
        return {
            "Kind": "network",
            "Network": str(self.network),
            "Training": f"{len(self.losses):,} steps, stop: {self.stop}",
        }

    def to_file(self, name: str = "") -> ModelFile:
        """Its entries start with ``name``, so that several networks can share a file."""
        settings = {f"{name}network": network_to_settings(self.network), f"{name}stop": self.stop}
        return ModelFile("network", settings, {f"{name}weights": self.weights, f"{name}losses": self.losses})

    def save(self, path: PathLike) -> None:
        """Write a model file, which `ommatid.load` opens."""
        self.to_file().write(path)

    @classmethod
    def from_file(cls, file: ModelFile, name: str = "") -> "TrainedNetwork":
        network = network_from_settings(file.settings[f"{name}network"])
        return cls(network, file.arrays[f"{name}weights"], file.arrays[f"{name}losses"], file.settings[f"{name}stop"])


def train_network(
    network: Network,
    inputs: np.ndarray,
    targets: np.ndarray,
    *,
    trainer: str | Trainer = "ekf",
    steps: int | None = None,
    tolerance: float = 0.0,
    batch: int | None = None,
    scale: float | None = None,
    seed: int = 0,
) -> TrainedNetwork:
    """Fit a network's outputs to ``targets`` by least squares.

    Parameters
    ----------
    network : Network
        On `Tiles` that are not joined, each tile's network is trained by itself (sub-image processing).
    inputs, targets : arrays
        As `Network.run` takes and gives them. A target of NaN is left out.
    trainer : str or trainer
        A name in `ommatid.trainers.TRAINERS`, or one of those classes with your settings.
    steps : int, optional
        By default 50 for the Kalman filters and 1,000 for the rest.
    tolerance : float
        Stop once the mean squared error is below this.
    batch : int, optional
        Use this many random items at each step, not all.
    scale : float, optional
        The first scaling weight. By default twice the largest target.
    seed : int

    Examples
    --------
    >>> from ommatid.network import Cell
    >>> images = np.random.default_rng(0).random((4, 1, 8, 8))
    >>> model = train_network(Network(Cell(pixels=1), Grid(0), 1), images, images**2, tolerance=1e-5)
    >>> model.stop, round(model.run(np.full((1, 1, 1, 1), 0.5)).item(), 2)
    ('converged', 0.25)
    """
    method = find_trainer(trainer)
    inputs = np.asarray(inputs)
    targets = np.asarray(targets, np.float32)
    options: dict[str, Any] = {
        "steps": method.default_steps if steps is None else steps,
        "tolerance": tolerance,
        "rng": seed,
    }

    def train(network: Network, inputs: np.ndarray, targets: np.ndarray) -> Fit:
        problem = Regression(network, inputs, targets, batch=batch, rng=seed)
        first_scale = scale or 2 * float(np.nanmax(np.abs(targets))) or 1.0
        return fit(problem, method, network.initial_weights(seed, scale=first_scale), **options)

    tiles = network.lattice
    if not isinstance(tiles, Tiles) or tiles.joined or tiles.weight_sets == 1:
        result = train(network, inputs, targets)
        return TrainedNetwork(network, result.weights, result.losses, result.stop)
    if inputs.shape[-2:] != tiles.shape or targets.shape[-2:] != tiles.shape:
        raise InputError(
            f"inputs and targets have shapes {inputs.shape} and {targets.shape}; both must end in {tiles.shape}"
        )
    single, fits = replace(network, lattice=Grid(tiles.neighbours)), []
    for top, left in product(range(0, tiles.shape[0], tiles.side), range(0, tiles.shape[1], tiles.side)):
        tile = np.s_[..., top : top + tiles.side, left : left + tiles.side]
        fits.append(train(single, inputs[tile], targets[tile]))
        if fits[-1].stop == "interrupted":
            raise KeyboardInterrupt  # Without all tiles there is no model to keep.
    return _joined(network, single, fits)


def _joined(network: Network, single: Network, fits: list[Fit]) -> TrainedNetwork:
    """One network from those of its tiles. It reports their mean loss, and the worst reason to stop."""
    matrices = [single.layout.split(result.weights) for result in fits]
    weights = network.layout.join({name: np.stack([own[name] for own in matrices]) for name in single.layout.masks})
    losses = mean_curve([result.losses for result in fits])
    stop = next(stop for stop in ("diverged", "budget", "converged") if any(result.stop == stop for result in fits))
    return TrainedNetwork(network, weights, losses, stop)
