"""A network with its weights, as a model."""

from dataclasses import dataclass, field
from importlib import resources

import numpy as np

from ommatid.errors import InputError
from ommatid.io.model_file import ModelFile, opened
from ommatid.io.paths import PathLike
from ommatid.network import Network
from ommatid.network.settings import network_from_settings, network_to_settings
from ommatid.trained.pictures import draw_states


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
        Why training ended. A callback that ends it counts as an interruption.
    validation_losses : ndarray of shape (steps,)
        The same error on any validation data, which had no say in the weights.
    """

    network: Network
    weights: np.ndarray
    losses: np.ndarray = field(default_factory=lambda: np.zeros(0))
    stop: str = "budget"
    validation_losses: np.ndarray = field(default_factory=lambda: np.zeros(0))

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

    def states(self, inputs: np.ndarray) -> np.ndarray:
        """Compute every node of every cell after each iteration.

        Parameters
        ----------
        inputs : array_like
            As `run` takes them.

        Returns
        -------
        ndarray of float32, of shape (batch, [time,] iterations, nodes, cells...)
            On a pyramid, a coarse cell's state is repeated over the pixels that it covers.

        Raises
        ------
        InputError
            If the network does not take that shape.
        """
        return self.network.states(self.weights, inputs)

    def draw_states(self, inputs: np.ndarray, path: PathLike, *, item: int = 0) -> None:
        """Draw the `states` of up to 16 nodes. Red is above zero, and blue below.

        Parameters
        ----------
        inputs : array_like
            As `run` takes them. With a time axis, the iterations of all times follow each other.
        path : str or path-like
            A PNG, SVG or PDF gets a strip of up to 12 iterations, and a GIF an animation.
        item : int
            Which of the batch to draw.

        Raises
        ------
        InputError
            If the network does not take that shape, there is no such item, or the file cannot be written.
        """
        if not 0 <= item < len(inputs):
            raise InputError(f"item is {item}; the batch has the items 0 to {len(inputs) - 1}")
        states = self.states(np.asarray(inputs)[item : item + 1])
        lattice = self.network.lattice
        draw_states(path, states.reshape(-1, *states.shape[-1 - lattice.axes :]), lattice)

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
            If the file cannot be written, or could not hold a core or lattice of your own.
        """
        network_to_file(self).write(path)


def network_to_file(model: TrainedNetwork, prefix: str = "") -> ModelFile:
    """Return a network as a model file. Its keys start with ``prefix``, so that several can share a file."""
    network = network_to_settings(model.network)
    settings = {f"{prefix}network": network, f"{prefix}stop": model.stop}
    arrays = {f"{prefix}weights": model.weights, f"{prefix}losses": model.losses}
    return ModelFile("network", settings, arrays | {f"{prefix}validation_losses": model.validation_losses})


def network_from_file(file: ModelFile, prefix: str = "") -> TrainedNetwork:
    """Make a network from what `network_to_file` has given."""
    network = network_from_settings(file.settings[f"{prefix}network"])
    return TrainedNetwork(
        network=network,
        weights=file.array(f"{prefix}weights", network.layout.size),
        losses=file.arrays[f"{prefix}losses"],
        stop=file.settings[f"{prefix}stop"],
        validation_losses=file.arrays[f"{prefix}validation_losses"],
    )


def shipped_network(package: str, name: str) -> TrainedNetwork:
    """Load a network that is a file in a folder of ommatid itself."""
    with resources.as_file(resources.files(package) / name) as path, opened(path) as file:
        return network_from_file(file)
