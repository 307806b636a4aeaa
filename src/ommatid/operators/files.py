"""Operators on files: reading pairs, naming results, and applying a model to a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.io import Image, read_stack, write_image
from ommatid.io.folders import Listing
from ommatid.io.naming import name_results
from ommatid.io.outputs import check_outputs
from ommatid.io.readers import read_target
from ommatid.io.writers import check_format
from ommatid.operators.examples import Pair
from ommatid.operators.kinds import holds_classes
from ommatid.operators.model import Operator


def _planes(image: Image, path: Path) -> list[tuple[np.ndarray, str]]:
    planes = image.planes()
    return [(plane, f"{path} (plane {i + 1})" if len(planes) > 1 else str(path)) for i, plane in enumerate(planes)]


def _pairs(source: Image, target: Image, paths: tuple[Path, Path]) -> list[Pair]:
    inputs, targets = _planes(source, paths[0]), _planes(target, paths[1])
    if len(inputs) != len(targets):
        raise InputError(
            f"{paths[1]} has {len(targets)} planes but {paths[0]} has {len(inputs)}; "
            "give a target for each plane, or name the input's axes with --axes"
        )
    return [Pair(a, b, a_name, b_name) for (a, a_name), (b, b_name) in zip(inputs, targets, strict=True)]


def read_pairs(files: Sequence[tuple[Path, Path]], kind: str, axes: str | None) -> tuple[list[Pair], np.ndarray | None]:
    """The pairs of planes in these files, and the palette if all targets are labels under the same one."""
    shown, indexed = zip(*(read_target(target) for _, target in files), strict=True)
    same = all(image and np.array_equal(image.palette, indexed[0].palette) for image in indexed)
    by_index = same and holds_classes([plane for image in indexed for plane in image.planes()], kind)
    targets = zip(files, indexed if by_index else shown, strict=True)
    pairs = [pair for paths, target in targets for pair in _pairs(read_stack(paths[0], axes=axes), target, paths)]
    return pairs, indexed[0].palette if by_index else None


def score_file(model: Operator, paths: tuple[Path, Path], axes: str | None, threads: int | None) -> dict[str, float]:
    """The scores of one pair of files, averaged over their planes."""
    shown, indexed = read_target(paths[1])
    target = indexed if indexed and model.palette is not None else shown
    return mean_scores(
        [model.score_pair(pair, threads) for pair in _pairs(read_stack(paths[0], axes=axes), target, paths)]
    )


def mean_scores(scores: Sequence[dict[str, float]]) -> dict[str, float]:
    return {measure: float(np.mean([score[measure] for score in scores])) for measure in scores[0]}


@dataclass(frozen=True)
class Application:
    """A model, and how it is to be applied to files."""

    model: Operator
    probabilities: bool = False
    axes: str | None = None
    threads: int | None = None

    def name_results(self, inputs: Listing, output: Path, suffix: str | None, model_path: Path) -> dict[Path, Path]:
        """Where each input's result goes. Refuses names that collide or that are inputs."""
        results = name_results(inputs, output, suffix, self._form())
        check_outputs(results.values(), [*inputs.images, model_path])
        return results

    def _form(self) -> tuple[np.dtype, str]:
        extra, dtype = self.model.result_form(self.probabilities)
        return dtype, "YX" if not extra else "YXS" if extra == (3,) and not self.probabilities else "CYX"

    def apply(self, path: Path, result: Path) -> None:
        """Read one file, apply the model to each plane, and write the result."""
        source, (dtype, axes) = read_stack(path, axes=self.axes), self._form()
        check_format(result, dtype, source.axes[: len(source.stack_shape)] + axes)
        planes = [
            self.model.assemble(plane, name, self.probabilities, self.threads) for plane, name in _planes(source, path)
        ]
        image = source.with_planes(planes, colour=axes == "YXS")
        write_image(result, replace(image, palette=None if self.probabilities else self.model.palette))
