"""Any network with its weights: train it on arrays, run it, save it."""

from dataclasses import dataclass, field, replace

import numpy as np

from ommatid.errors import InputError
from ommatid.io.model_file import ModelFile
from ommatid.io.paths import PathLike
from ommatid.metrics import mean_curve
from ommatid.network import Grid, Network, Tiles
from ommatid.network.settings import network_from_settings, network_to_settings
from ommatid.tiles import tiles
from ommatid.trainers import Fit, Regression, Trainer, find_trainer, fit


@dataclass(frozen=True, eq=False)
class TrainedNetwork:
    """A network with its weights. `ommatid.train_network` makes one, and `ommatid.load` opens it.

    Parameters
    ----------
    network : ommatid.network.Network
        The architecture.
    weights : ndarray of shape (network.layout.size,)
        Its flat weights.
    losses : ndarray of shape (steps,)
        The mean squared error at each step of training.
    stop : {"converged", "budget", "diverged", "interrupted"}
        Why training ended.
    """

    network: Network
    weights: np.ndarray
    losses: np.ndarray = field(default_factory=lambda: np.zeros(0))
    stop: str = "budget"

    def run(self, inputs: np.ndarray) -> np.ndarray:
        """Compute the outputs.

        Parameters
        ----------
        inputs : array_like of shape (batch, [time,] planes, cells...)
            The cells are (rows, columns) on a grid, and one axis on a graph.

        Returns
        -------
        ndarray of float32
            Of the inputs' shape, with the cell's outputs for planes.

        Raises
        ------
        InputError
            If the network does not take that shape.
        """
        return self.network.run(self.weights, inputs)

    def describe(self) -> dict[str, str]:
        """Sum the model up in words.

        Returns
        -------
        dict
            The facts that ``ommatid info`` prints, under their headings.
        """
        return {
            "Kind": "network",
            "Network": str(self.network),
            "Training": f"{len(self.losses):,} steps, stop: {self.stop}",
        }

    def save(self, path: PathLike) -> None:
        """Write the model as one safetensors file, which `ommatid.load` opens.

        Parameters
        ----------
        path : str or path-like
            Any name. The file appears whole or not at all.

        Raises
        ------
        InputError
            If the file cannot be written.
        """
        network_to_file(self).write(path)


def network_to_file(model: TrainedNetwork, prefix: str = "") -> ModelFile:
    """Its keys start with ``prefix``, so that several networks can share a file."""
    settings = {f"{prefix}network": network_to_settings(model.network), f"{prefix}stop": model.stop}
    arrays = {f"{prefix}weights": model.weights, f"{prefix}losses": model.losses}
    return ModelFile("network", settings, arrays)


def network_from_file(file: ModelFile, prefix: str = "") -> TrainedNetwork:
    """The inverse of `network_to_file`."""
    network = network_from_settings(file.settings[f"{prefix}network"])
    return TrainedNetwork(
        network=network,
        weights=file.array(f"{prefix}weights", network.layout.size),
        losses=file.arrays[f"{prefix}losses"],
        stop=file.settings[f"{prefix}stop"],
    )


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
    network : ommatid.network.Network
        On `Tiles` that are not joined, each tile's network is trained by itself (sub-image processing).
    inputs, targets : array_like of shape (batch, [time,] planes, cells...)
        As `Network.run` takes and gives them. A target of NaN is left out.
    trainer : str or ommatid.trainers.Trainer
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
        For the first weights, and all other random choices.

    Returns
    -------
    TrainedNetwork
        With the best weights that training met.

    Raises
    ------
    InputError
        If the shapes do not fit the network, or it has more weights than the trainer can handle.

    Examples
    --------
    >>> from ommatid.network import Cell
    >>> images = np.random.default_rng(0).random((4, 1, 8, 8))
    >>> model = train_network(Network(Cell(pixels=1), Grid(0), 1), images, images**2, tolerance=1e-5)
    >>> model.stop, round(model.run(np.full((1, 1, 1, 1), 0.5)).item(), 2)
    ('converged', 0.25)
    """
    method = find_trainer(trainer)
    budget = method.default_steps if steps is None else steps
    inputs = np.asarray(inputs)
    targets = np.asarray(targets, np.float32)

    def train(network: Network, inputs: np.ndarray, targets: np.ndarray) -> Fit:
        problem = Regression(network, inputs, targets, batch=batch, rng=seed)
        first_scale = scale or 2 * float(np.nanmax(np.abs(targets))) or 1.0
        weights = network.initial_weights(seed, scale=first_scale)
        return fit(problem, method, weights, steps=budget, tolerance=tolerance, rng=seed)

    lattice = network.lattice
    if not isinstance(lattice, Tiles) or lattice.joined or lattice.weight_sets == 1:
        result = train(network, inputs, targets)
        return TrainedNetwork(network, result.weights, result.losses, result.stop)

    if inputs.shape[-2:] != lattice.shape or targets.shape[-2:] != lattice.shape:
        raise InputError(
            f"inputs and targets have shapes {inputs.shape} and {targets.shape}; both must end in {lattice.shape}"
        )
    single = replace(network, lattice=Grid(lattice.neighbours))
    fits = []
    for tile in tiles(lattice.shape, (lattice.side, lattice.side)):
        fits.append(train(single, inputs[..., *tile], targets[..., *tile]))
        if fits[-1].stop == "interrupted":
            raise KeyboardInterrupt  # Without all tiles there is no model to keep.
    return _joined(network, single, fits)


def _joined(network: Network, single: Network, fits: list[Fit]) -> TrainedNetwork:
    """One network from those of its tiles. It reports their mean loss, and the worst reason to stop."""
    of_tiles = [single.layout.split(result.weights) for result in fits]
    stacked = {name: np.stack([matrices[name] for matrices in of_tiles]) for name in single.layout.masks}
    losses = mean_curve([result.losses for result in fits])
    stops = {result.stop for result in fits}
    worst = next(stop for stop in ("diverged", "budget", "converged") if stop in stops)
    return TrainedNetwork(network, network.layout.join(stacked), losses, worst)
