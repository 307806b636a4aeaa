"""Registration in two stages (section 9.4.2): one network estimates the parameter, and a learned warp applies it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ommatid.errors import InputError
from ommatid.io.model_file import ModelFile
from ommatid.io.paths import PathLike
from ommatid.network import Cell, Grid, Network
from ommatid.trained import TrainedNetwork, network_from_file, network_to_file
from ommatid.trainers import Trainer, find_trainer, fit
from ommatid.trainers.pooled import Pooled
from ommatid.warps.exact import centred_positions
from ommatid.warps.learned import LearnedWarp, learn_warp, radius_of, warp_from_file, warp_to_file

ESTIMATOR = Network(Cell(externals=3), Grid(4), 3)
# A few cells must move the mean of all, so the scaling weight starts large.
_FIRST_SCALE = 20


def pixel_inputs(images: np.ndarray) -> np.ndarray:
    """Return what the cells of chapter 6 see of images in 0..1: their x, their y and their pixel, each in -1..1."""
    positions = centred_positions(images.shape[1:]) / radius_of(images.shape[1:])
    return np.array([[*positions, 2 * image - 1] for image in images], np.float32)


def _checked(images: Any, shape: Sequence[int] | None = None) -> np.ndarray:
    images = np.asarray(images, float)
    if images.ndim != 3 or not images.size or (shape and images.shape[1:] != tuple(shape)):
        wanted = f"of shape {tuple(shape)}" if shape else "in a stack of shape (images, rows, columns)"
        raise InputError(f"an image has shape {images.shape[1:]}; give grey images {wanted}")
    if not 0 <= images.min() <= images.max() <= 1:
        raise InputError(f"the images run from {images.min():g} to {images.max():g}; scale them to 0..1")
    return images


@dataclass(frozen=True, eq=False)
class LearnedRegistration:
    """Puts one subject upright. `learn_registration` makes one, and `ommatid.load` opens it.

    Parameters
    ----------
    estimator : ommatid.TrainedNetwork
        The mean of its outputs is the parameter, scaled to -1..1.
    warp : LearnedWarp
        It applies that parameter.
    """

    estimator: TrainedNetwork
    warp: LearnedWarp

    def estimate(self, image: np.ndarray) -> float:
        """Find the parameter that puts an image right.

        Parameters
        ----------
        image : array_like of shape (rows, columns)
            In 0..1, of the learned size.

        Returns
        -------
        float
            Within the learned range.

        Raises
        ------
        InputError
            If the image has another size or range.
        """
        low, high = self.warp.task.parameter_range
        scaled = self.estimator.run(pixel_inputs(_checked([image], self.warp.task.shape))).mean()
        return float(np.interp(scaled, (-1, 1), (low, high)))

    def apply(self, image: np.ndarray) -> np.ndarray:
        """Register an image.

        Parameters
        ----------
        image : array_like of shape (rows, columns)
            In 0..1, of the learned size.

        Returns
        -------
        ndarray
            Of its shape and type.

        Raises
        ------
        InputError
            If the image has another size or range.
        """
        return self.warp.apply(np.asarray(image), self.estimate(image))

    def describe(self) -> dict[str, str]:
        """Sum the model up in words.

        Returns
        -------
        dict
            The facts that ``ommatid info`` prints, under their headings.
        """
        return self.warp.describe() | {"Kind": "registration", "Estimator": str(self.estimator.network)}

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
        warp = warp_to_file(self.warp)
        estimator = network_to_file(self.estimator, "estimator_")
        ModelFile("registration", warp.settings | estimator.settings, warp.arrays | estimator.arrays).write(path)


def registration_from_file(file: ModelFile) -> LearnedRegistration:
    """Make a registration from the file that `LearnedRegistration.save` has written."""
    return LearnedRegistration(network_from_file(file, "estimator_"), warp_from_file(file))


def learn_registration(
    kind: str,
    images: Any,
    parameters: Sequence[float],
    *,
    network: Network = ESTIMATOR,
    trainer: str | Trainer = "ekf",
    steps: int = 60,
    seed: int = 0,
) -> LearnedRegistration:
    """Learn to register a subject from distorted copies of it.

    Parameters
    ----------
    kind : {"translation", "rotation", "scaling"}
        The family of transforms.
    images : array_like of shape (images, rows, columns)
        Grey, in 0..1.
    parameters : sequence of float
        For each image, the one that puts it right, as `learn_warp` takes them.
    network : ommatid.network.Network
        The estimator, with three inputs: x, y and the pixel.
    trainer : str or ommatid.trainers.Trainer
        The estimator's.
    steps : int
        The most that it takes.
    seed : int
        For the first weights of both stages.

    Returns
    -------
    LearnedRegistration
        For that subject, at parameters between the least and the greatest.

    Raises
    ------
    InputError
        If the images are not as described, or there is not one parameter for each, with at least two that differ.

    Examples
    --------
    >>> dots = np.eye(4)[:, None]  # A dot at each place of an image of one row.
    >>> model = learn_registration("translation", dots, [0, -1, -2, -3])
    >>> model.apply(dots[2])
    array([[1., 0., 0., 0.]])
    """
    images = _checked(images)
    if len(parameters) != len(images) or len(set(parameters)) < 2:
        raise InputError(f"there are {len(images)} images; give a parameter for each, and at least two that differ")
    warp = learn_warp(kind, parameters, (images.shape[1], images.shape[2]), seed=seed)
    wanted = np.interp(parameters, warp.task.parameter_range, (-1, 1))
    problem = Pooled(network, pixel_inputs(images), wanted)
    start = network.initial_weights(seed, scale=_FIRST_SCALE)
    result = fit(problem, find_trainer(trainer), start, steps=steps, tolerance=1e-4, rng=seed)
    return LearnedRegistration(TrainedNetwork(network, result.weights, result.losses, result.stop), warp)
