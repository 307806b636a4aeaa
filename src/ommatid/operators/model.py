"""A learned image operator: apply it by tiles, score it, save it."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from ommatid.errors import InputError
from ommatid.intensity import Standardisation, channel_count
from ommatid.io.model_file import ModelFile
from ommatid.io.outputs import PathLike
from ommatid.network import Network
from ommatid.network.settings import network_from_settings, network_to_settings
from ommatid.operators.codings import Classes, Coding, Tones, softmax
from ommatid.operators.examples import Pair
from ommatid.threads import Map, thread_count, thread_map
from ommatid.tiles import Tile, tiles, with_halo

# All threads' tiles together stay near this many bytes.
_TILE_MEMORY = 200e6


def describe_scores(scores: dict[str, float]) -> str:
    """
    >>> describe_scores({"dice": 91.23, "accuracy": 99.0})
    'Dice 91.2, 99.00% of pixels right'
    """
    words = {
        "dice": "Dice {:.1f}",
        "accuracy": "{:.2f}% of pixels right",
        "psnr": "PSNR {:.2f} dB",
        "rmse": "RMS error {:.3g}",
    }
    return ", ".join(text.format(scores[measure]) for measure, text in words.items() if measure in scores)


@dataclass(frozen=True)
class Summary:
    """How a model was trained.

    ``turns`` lists the flips and turns that the task proved indifferent to. ``held_out`` holds
    the scores on pixels that were not trained on, and is empty if the images were too small to spare any.
    """

    effort: str = ""
    seed: int = 0
    pairs: int = 0
    steps: int = 0
    stop: str = "budget"
    turns: list[int] = field(default_factory=list)
    held_out: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Operator:
    """What `ommatid.train` returns and `ommatid.load` opens.

    ``losses`` is the learning curve, at up to 200 evenly spaced points. ``palette`` holds the
    colours in which the targets' files showed their values, if they had any.
    """

    network: Network
    weights: np.ndarray
    standardisation: Standardisation
    coding: Coding
    summary: Summary = field(default_factory=Summary)
    losses: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    palette: np.ndarray | None = None

    def apply(self, image: np.ndarray, *, threads: int | None = None, tile: int | None = None) -> np.ndarray:
        """Do to ``image`` what turned the training inputs into their targets.

        Parameters
        ----------
        image : array of shape (rows, columns) or (rows, columns, channels)
            8-bit, 16-bit or float, of any size. A Dask array is read once for its statistics, and gives a Dask array.
        threads : int, optional
            All cores by default.
        tile : int, optional
            The side of the tiles. Neither this nor ``threads`` changes the result.

        Returns
        -------
        array of the image's size, with the targets' type, values and channels
        """
        return self._of_any(image, False, threads, tile)

    def probabilities(self, image: np.ndarray, *, threads: int | None = None, tile: int | None = None) -> np.ndarray:
        """Each class's probability, as float32 (rows, columns, classes), in the order of ``coding.values``."""
        return self._of_any(image, True, threads, tile)

    def _of_any(self, image: Any, probabilities: bool, threads: int | None, tile: int | None) -> np.ndarray:
        if not type(image).__module__.startswith("dask."):
            return self.assemble(np.asarray(image), "the image", probabilities, threads, tile)
        from ommatid.operators.dask_arrays import apply_lazily

        return apply_lazily(self, image, "the image", probabilities, self.tile_side(1, tile))

    def export(self, path: PathLike) -> None:
        """Write the model as an ONNX file."""
        from ommatid.operators.export import export_onnx

        export_onnx(self, path)

    def score(self, image: np.ndarray, target: np.ndarray, *, threads: int | None = None) -> dict[str, float]:
        """``dice`` and ``accuracy`` in percent for classes; ``psnr`` in dB and ``rmse`` for images."""
        return self.score_pair(Pair(np.asarray(image), np.asarray(target), "the image", "the target"), threads)

    def score_pair(self, pair: Pair, threads: int | None) -> dict[str, float]:
        """`score`, with the pair's names in any message."""
        result = self.assemble(pair.input, pair.input_name, False, threads)
        return self.coding.scores(self.coding.tally(result, pair.target, slice(None), pair.target_name))

    def result_form(self, probabilities: bool) -> tuple[tuple[int, ...], np.dtype]:
        """The shape of a result beyond its rows and columns, and its type."""
        if isinstance(self.coding, Tones):
            if probabilities:
                raise InputError("this model gives images, not classes, so it has no probabilities; apply it without")
            channels = self.coding.outputs
        else:
            channels = self.coding.outputs if probabilities else len(self.coding.values[0])
        return (channels,) * (channels > 1), np.dtype(np.float32 if probabilities else self.coding.dtype)

    def tile_function(
        self, image: np.ndarray, probabilities: bool, name: str, each: Map = map
    ) -> Callable[[Tile], np.ndarray]:
        """Pass over ``image`` for its statistics, and return a function that gives the result on an aligned tile."""
        constants = self.standardisation.constants_for(image, name, each)

        def compute(tile: Tile) -> np.ndarray:
            outer, inner = with_halo(tile, self.network.halo, image.shape)
            return self.process(np.asarray(image[outer]), constants, inner, probabilities)

        return compute

    def process(self, pixels: np.ndarray, constants: np.ndarray, inner: Tile, probabilities: bool) -> np.ndarray:
        """The result on the part ``inner`` of a piece of an image whose standardising constants are known."""
        planes = self.standardisation.apply(pixels, constants)
        step = max(self.network.spacings)
        margins = [(0, 0), *((0, -side % step) for side in pixels.shape[:2])]
        padded = np.pad(planes, margins, "symmetric") if np.any(margins) else planes
        outputs = self.network.run(self.weights, padded[None])[0][:, *inner]
        result = (
            np.moveaxis(softmax(outputs, 0), 0, 2) if probabilities else self.coding.decode(outputs, planes[:, *inner])
        )
        return result[..., 0] if channel_count(result) == 1 else result

    def tile_side(self, threads: int, wanted: int | None = None) -> int:
        """Of aligned tiles: large, since halos are wasted work, but within the memory of all threads."""
        halo, step = self.network.halo, max(16, *self.network.spacings)
        bytes_a_pixel = 16 * (self.network.cell.inputs + self.coding.outputs)
        side = wanted or min(1024, int((_TILE_MEMORY / threads / bytes_a_pixel) ** 0.5) - 2 * halo)
        return -(-max(side, 2 * halo) // step) * step

    def _even_tiles(self, shape: tuple[int, ...], threads: int, side: int | None) -> Iterator[Tile]:
        """Aligned tiles of equal size, and enough of them for all threads."""
        side = side or min(self.tile_side(threads), int((shape[0] * shape[1] / threads) ** 0.5 * 1.2) + 256)
        step = max(self.network.spacings)
        rows, columns = (-(-length // -(-length // max(side, 1)) // step) * step for length in shape[:2])
        return tiles(shape, (rows, columns))

    def assemble(
        self, image: np.ndarray, name: str, probabilities: bool, threads: int | None, tile: int | None = None
    ) -> np.ndarray:
        """`apply` or `probabilities`, with the image's name in any message."""
        extra, dtype = self.result_form(probabilities)
        threads = thread_count(threads)
        with thread_map(threads) as each:
            compute = self.tile_function(image, probabilities, name, each)
            result = np.empty(image.shape[:2] + extra, dtype)

            def fill(tile: Tile) -> None:
                result[tile] = compute(tile)

            list(each(fill, self._even_tiles(image.shape, threads, tile)))
        return result

    def describe(self) -> dict[str, str]:
        """The facts that ``ommatid info`` prints."""
        standard, summary = self.standardisation, self.summary
        inputs = {1: "grey (colour is converted)", 3: "colour"}.get(standard.channels, f"{standard.channels} channels")
        return {
            "Kind": "image operator",
            "Inputs": f"{inputs}, trained on {' and '.join(standard.types)}",
            "Brightness": "relative to each image" if standard.relative else "absolute",
            "Outputs": self.coding.describe(),
            "Network": str(self.network),
            "Sees": f"up to {self.network.halo} pixels in each direction",
            "Training": f"{summary.pairs} pairs, effort {summary.effort}, seed {summary.seed}",
            "Steps": f"{summary.steps:,}, stop: {summary.stop}",
            "Flips and turns": f"{len(summary.turns)} of 8 used",
            "Held-out score": describe_scores(summary.held_out) or "none; the images were too small to spare pixels",
        }

    def save(self, path: PathLike) -> None:
        """Write the model as one safetensors file."""
        settings = {
            "network": network_to_settings(self.network),
            "standardisation": asdict(self.standardisation),
            "coding": asdict(self.coding),
            "summary": asdict(self.summary),
        }
        arrays = {"weights": self.weights, "losses": self.losses} | (
            {} if self.palette is None else {"palette": self.palette}
        )
        ModelFile("operator", settings, arrays).write(path)

    @classmethod
    def from_file(cls, file: ModelFile) -> "Operator":
        settings: dict[str, Any] = file.settings
        coding = (Tones if settings["coding"]["kind"] == "image" else Classes)(**settings["coding"])
        return cls(
            network_from_settings(settings["network"]),
            file.arrays["weights"],
            Standardisation(**settings["standardisation"]),
            coding,
            Summary(**settings["summary"]),
            file.arrays["losses"],
            file.arrays.get("palette"),
        )
