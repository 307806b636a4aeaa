"""A warp whose movements come from two networks, one for each axis (section 5.2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ommatid.errors import InputError, check_choice
from ommatid.io.model_file import ModelFile
from ommatid.io.paths import PathLike
from ommatid.network import Cell, Grid, Network
from ommatid.trained import TrainedNetwork, network_from_file, network_to_file, train_network
from ommatid.warps.exact import centred_positions, movements, resample

# The dissertation's 76 weights: 5 GMLP nodes that see x, y and the parameter, 4 neighbours, 10 iterations.
PAPER_NETWORK = Network(Cell(externals=3), Grid(4), 10)


@dataclass(frozen=True)
class WarpTask:
    """What was learned. Networks see positions and parameters scaled to -1..1, and answer in those units."""

    kind: str
    shape: Sequence[int]
    parameter_range: Sequence[float]
    encoding: str
    mapping: str

    def inputs(self, parameters: Sequence[float], shape: Sequence[int]) -> np.ndarray:
        low, high = self.parameter_range
        positions = centred_positions(tuple(shape)) / radius_of(shape)
        return np.array(
            [[*positions, np.full(shape, (2 * p - low - high) / (high - low or 1))] for p in parameters], np.float32
        )

    def offset(self, shape: Sequence[int]) -> np.ndarray:
        """Return what the encoding adds to a movement."""
        return centred_positions(tuple(shape)) * (self.encoding == "position")


def radius_of(shape: Sequence[int]) -> float:
    """Return the unit of a network's positions and movements, in pixels."""
    return max(1, max(shape) - 1) / 2


@dataclass(frozen=True, eq=False)
class LearnedWarp:
    """A family of transforms, as two networks. `learn_warp` makes one, and `ommatid.load` opens it.

    Parameters
    ----------
    task : WarpTask
        What was learned: its ``kind``, ``shape``, ``parameter_range``, ``encoding`` and ``mapping``.
    axes : tuple of ommatid.TrainedNetwork
        The networks for x and y.
    """

    task: WarpTask
    axes: tuple[TrainedNetwork, ...]

    def movements(self, parameter: float, shape: Sequence[int] | None = None) -> np.ndarray:
        """Compute how far each pixel moves, as `ommatid.warps.movements` does exactly.

        Parameters
        ----------
        parameter : float
            Within the learned range.
        shape : (int, int), optional
            The rows and columns, by default the learned ones.
            Without neighbours, a rotation or scaling takes any square.

        Returns
        -------
        ndarray of shape (2, rows, columns)
            In x and y, in pixels.

        Raises
        ------
        InputError
            If the parameter or the shape was not learned.
        """
        shape = tuple(self.task.shape if shape is None else shape)
        trained = tuple(self.task.shape)
        free = self.task.kind != "translation" and self.axes[0].network.lattice == Grid(0) and trained[0] == trained[1]
        if shape != trained and not (free and shape[0] == shape[1]):
            raise InputError(
                f"the image has shape {shape} but the warp was learned for {trained}; pad it, or learn another"
            )
        low, high = self.task.parameter_range
        if not low <= parameter <= high:
            raise InputError(
                f"parameter is {parameter} but the warp was learned from {low} to {high}; stay within that"
            )
        inputs = self.task.inputs([parameter], shape)
        return np.array([axis.run(inputs)[0, 0] for axis in self.axes]) * radius_of(shape) - self.task.offset(shape)

    def apply(self, image: np.ndarray, parameter: float, *, padding: int = 0) -> np.ndarray:
        """Warp an image.

        Parameters
        ----------
        image : ndarray of shape (rows, columns) or (rows, columns, channels)
            With its padding, of a size that `movements` takes.
        parameter : float
            Within the learned range.
        padding : int
            Pixels of zeros to add on each side first, so that nothing moves out of the image (5.2.2.4).

        Returns
        -------
        ndarray
            Of the padded image's shape and type.

        Raises
        ------
        InputError
            If the parameter or the size was not learned.
        """
        image = np.pad(image, [(padding, padding)] * 2 + [(0, 0)] * (image.ndim - 2))
        return resample(image, self.movements(parameter, image.shape[:2]), self.task.mapping)

    def describe(self) -> dict[str, str]:
        """Sum the model up in words.

        Returns
        -------
        dict
            The facts that ``ommatid info`` prints, under their headings.
        """
        task = self.task
        low, high = task.parameter_range
        learned = f"{task.kind} from {low:g} to {high:g}, at {task.shape[1]}x{task.shape[0]}"
        return self.axes[0].describe() | {
            "Kind": "warp",
            "Learned": f"{learned}, {task.encoding} encoding, {task.mapping} mapping",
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
        warp_to_file(self).write(path)


def warp_to_file(warp: LearnedWarp) -> ModelFile:
    """Return a warp's task and its two networks as a model file."""
    task = {
        "kind": warp.task.kind,
        "shape": warp.task.shape,
        "parameter_range": warp.task.parameter_range,
        "encoding": warp.task.encoding,
        "mapping": warp.task.mapping,
    }
    x = network_to_file(warp.axes[0], "x_")
    y = network_to_file(warp.axes[1], "y_")
    return ModelFile("warp", {"task": task} | x.settings | y.settings, x.arrays | y.arrays)


def warp_from_file(file: ModelFile) -> LearnedWarp:
    """Make a warp from the file that `LearnedWarp.save` has written."""
    task = file.settings["task"]
    return LearnedWarp(
        WarpTask(task["kind"], task["shape"], task["parameter_range"], task["encoding"], task["mapping"]),
        (network_from_file(file, "x_"), network_from_file(file, "y_")),
    )


def learn_warp(
    kind: str,
    parameters: Sequence[float],
    shape: tuple[int, int],
    *,
    encoding: str = "movement",
    mapping: str = "inverse",
    network: Network = PAPER_NETWORK,
    precision: float = 0.005,
    rounded: bool = False,
    **training: Any,
) -> LearnedWarp:
    """Learn a family of transforms from its exact movements at some ``parameters``.

    Parameters
    ----------
    kind : {"translation", "rotation", "scaling"}
        The family.
    parameters : sequence of float
        Pixels to the right, degrees anticlockwise, or factors.
    shape : (int, int)
        The images' rows and columns, with any padding.
    encoding : {"movement", "position"}
        Whether a cell gives how far its pixel moves, or where to.
    mapping : {"inverse", "forward"}
        See `movements`.
    network : ommatid.network.Network
        With three external inputs and one output.
    precision : float
        Stop at this root mean squared error, in pixels.
    rounded : bool
        Learn movements in whole pixels, as the dissertation does.
    **training
        The ``trainer``, ``steps``, ``seed`` and ``scale`` of `ommatid.train_network`.
        The outputs' unit is half the image's side.

    Returns
    -------
    LearnedWarp
        For any parameter between the least and the greatest of those given.

    Raises
    ------
    InputError
        If a choice is unknown, or there are no parameters.

    Examples
    --------
    >>> warp = learn_warp("translation", [0, 1, 2], (1, 4))
    >>> warp.apply(np.array([[1, 2, 3, 4]]), 1)
    array([[0, 1, 2, 3]])
    """
    check_choice("encoding", encoding, ("movement", "position"))
    if not len(parameters):
        raise InputError("parameters is empty; give the values to learn from")
    task = WarpTask(kind, list(map(int, shape)), [float(min(parameters)), float(max(parameters))], encoding, mapping)
    exact = np.array([movements(kind, parameter, shape, mapping) for parameter in parameters])
    targets = ((np.rint(exact) if rounded else exact) + task.offset(shape)) / radius_of(shape)
    inputs = task.inputs(parameters, shape)
    tolerance = (precision / radius_of(shape)) ** 2
    return LearnedWarp(
        task,
        tuple(train_network(network, inputs, targets[:, [axis]], tolerance=tolerance, **training) for axis in (0, 1)),
    )
