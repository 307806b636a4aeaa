"""A learned image operator: apply it, score it, save it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ommatid.backends.cpu import CpuRunner
from ommatid.intensity.standardisation import Standardisation
from ommatid.io.model_file import ModelFile
from ommatid.io.outputs import PathLike, replacing
from ommatid.network import Network
from ommatid.network.settings import network_from_settings, network_to_settings
from ommatid.operators.engine import Engine
from ommatid.operators.export import to_onnx
from ommatid.operators.pairs import Pair
from ommatid.operators.scores import describe_scores
from ommatid.operators.targets import Piece, Target, target_from_settings


@dataclass(frozen=True)
class Summary:
    """How a model was trained.

    Attributes
    ----------
    effort : str
        As it was asked for.
    seed, pairs, steps : int
        The seed, the number of pairs, and the steps taken, trials included.
    stop : {"budget", "diverged", "interrupted"}
        Why training ended.
    symmetries : list of int
        The flips and turns that the task proved indifferent to.
    held_out : dict
        The scores on pixels that were not trained on. It is empty if none could be spared.
    """

    effort: str = ""
    seed: int = 0
    pairs: int = 0
    steps: int = 0
    stop: str = "budget"
    symmetries: list[int] = field(default_factory=list)
    held_out: dict[str, float] = field(default_factory=dict)

    def to_settings(self) -> dict[str, Any]:
        """Plain values under the keys of the model format."""
        return {
            "effort": self.effort,
            "seed": self.seed,
            "pairs": self.pairs,
            "steps": self.steps,
            "stop": self.stop,
            "turns": self.symmetries,
            "held_out": self.held_out,
        }

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> "Summary":
        """The inverse of `to_settings`."""
        return cls(
            effort=settings["effort"],
            seed=settings["seed"],
            pairs=settings["pairs"],
            steps=settings["steps"],
            stop=settings["stop"],
            symmetries=settings["turns"],
            held_out=settings["held_out"],
        )


@dataclass(frozen=True, eq=False)
class Operator:
    """A model that turns images into images, masks or classes. `ommatid.train` makes one, and `ommatid.load` opens it.

    Parameters
    ----------
    network : ommatid.network.Network
        The architecture.
    weights : ndarray of shape (network.layout.size,)
        Its flat weights.
    standardisation : Standardisation
        How stored values become the network's inputs.
    target : Target
        How its outputs become a result. One of classes lists their stored ``values``.
    summary : Summary
        How it was trained: ``steps``, why it came to a ``stop``, and the ``held_out`` scores.
    losses : ndarray of shape (points,)
        The learning curve, at up to 200 evenly spaced points.
    palette : ndarray of uint8, of shape (256, 3), or None
        The colours in which the targets' files showed their values, if they had any.
    """

    network: Network
    weights: np.ndarray
    standardisation: Standardisation
    target: Target
    summary: Summary = field(default_factory=Summary)
    losses: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    palette: np.ndarray | None = None

    def apply(self, image: np.ndarray, *, threads: int | None = None, tile: int | None = None) -> np.ndarray:
        """Do to an image what turned the training inputs into their targets.

        Parameters
        ----------
        image : array_like of shape (rows, columns) or (rows, columns, channels)
            Of 8 bits, 16 bits or floats, and of any size. A Dask array is read once for its statistics.
        threads : int, optional
            All cores by default.
        tile : int, optional
            The side of the tiles, in pixels. Neither this nor ``threads`` changes the result.

        Returns
        -------
        ndarray
            Of the image's size, with the targets' type, values and channels. A Dask array gives a Dask array.

        Raises
        ------
        InputError
            If the image has other channels than the model, values on another scale, or NaN.
        """
        return _apply(make_engine(self), image, threads, tile)

    def probabilities(self, image: np.ndarray, *, threads: int | None = None, tile: int | None = None) -> np.ndarray:
        """Compute each class's probability at each pixel.

        Parameters
        ----------
        image : array_like
            As for `apply`.
        threads, tile : int, optional
            As for `apply`.

        Returns
        -------
        ndarray of float32, of shape (rows, columns, classes)
            The classes are in the order of ``target.values``, which is that of their stored values.

        Raises
        ------
        InputError
            If the model gives images, or `apply` would refuse this one.
        """
        return _apply(make_engine(self, probabilities=True), image, threads, tile)

    def score(self, image: np.ndarray, target: np.ndarray, *, threads: int | None = None) -> dict[str, float]:
        """Compare the result for an image with what it should be.

        Parameters
        ----------
        image, target : array_like
            One pair, as `ommatid.train` takes them.
        threads : int, optional
            All cores by default.

        Returns
        -------
        dict
            For classes, ``dice`` and ``accuracy`` in percent. For images, ``psnr`` in dB and ``rmse`` in stored values.

        Raises
        ------
        InputError
            If the two differ in size, the target holds what the model cannot give, or `apply` refuses the image.
        """
        pair = Pair(np.asarray(image), np.asarray(target), "the image", "the target")
        return score_pair(self, pair, threads)

    def export(self, path: PathLike) -> None:
        """Write the model as an ONNX file, with its standardisation inside.

        Parameters
        ----------
        path : str or path-like
            The file appears whole or not at all.

        Raises
        ------
        InputError
            If the extra ``ommatid[onnx]`` is missing, or the file cannot be written.
        """
        content = to_onnx(self.standardisation, self.network.program, self.weights, self.target)
        with replacing(path) as partial:
            partial.write_bytes(content)

    def describe(self) -> dict[str, str]:
        """Sum the model up in words.

        Returns
        -------
        dict
            The facts that ``ommatid info`` prints, under their headings.
        """
        channels = self.standardisation.channels
        inputs = {1: "grey (colour is converted)", 3: "colour"}.get(channels, f"{channels} channels")
        summary = self.summary
        return {
            "Kind": "image operator",
            "Inputs": f"{inputs}, trained on {' and '.join(self.standardisation.types)}",
            "Brightness": "relative to each image" if self.standardisation.relative else "absolute",
            "Outputs": self.target.describe(),
            "Network": str(self.network),
            "Sees": f"up to {self.network.halo} pixels in each direction",
            "Training": f"{summary.pairs} pairs, effort {summary.effort}, seed {summary.seed}",
            "Steps": f"{summary.steps:,}, stop: {summary.stop}",
            "Flips and turns": f"{len(summary.symmetries)} of 8 used",
            "Held-out score": describe_scores(summary.held_out) or "none; the images were too small to spare pixels",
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
        settings = {
            "network": network_to_settings(self.network),
            "standardisation": self.standardisation.to_settings(),
            "coding": self.target.to_settings(),
            "summary": self.summary.to_settings(),
        }
        arrays = {"weights": self.weights, "losses": self.losses}
        if self.palette is not None:
            arrays["palette"] = self.palette
        ModelFile("operator", settings, arrays).write(path)


def operator_from_file(file: ModelFile) -> Operator:
    """The inverse of `Operator.save`."""
    return Operator(
        network=network_from_settings(file.settings["network"]),
        weights=file.arrays["weights"],
        standardisation=Standardisation.from_settings(file.settings["standardisation"]),
        target=target_from_settings(file.settings["coding"]),
        summary=Summary.from_settings(file.settings["summary"]),
        losses=file.arrays["losses"],
        palette=file.arrays.get("palette"),
    )


def make_engine(model: Operator, *, probabilities: bool = False) -> Engine:
    """The engine that gives a model's results, or its classes' probabilities."""
    decoder = model.target.probabilities() if probabilities else model.target
    return Engine(model.standardisation, CpuRunner(model.network, model.weights), decoder)


def score_pair(model: Operator, pair: Pair, threads: int | None) -> dict[str, float]:
    """`Operator.score`, with the pair's names in any message."""
    result = make_engine(model).apply(pair.image, pair.image_name, threads)
    encoded = model.target.encode(pair.truth, pair.truth_name)
    return model.target.score([Piece(result, encoded)])


def _apply(engine: Engine, image: Any, threads: int | None, tile: int | None) -> np.ndarray:
    # Dask is an extra, and slow to import, so its arrays are known by their module.
    if type(image).__module__.startswith("dask."):
        from ommatid.operators.dask_arrays import apply_lazily

        return apply_lazily(engine, image, "the image", engine.tile_side(1, tile))
    return engine.apply(np.asarray(image), "the image", threads, tile)
