"""Operators on files: reading pairs, and scoring a model on them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ommatid.errors import InputError
from ommatid.io import Image, read_stack
from ommatid.io.chunked import Chunked
from ommatid.io.readers import read_target
from ommatid.operators.examples import Pair
from ommatid.operators.kinds import holds_classes
from ommatid.operators.model import Operator


def named_planes(image: Image | Chunked, path: Path) -> list[tuple[Any, str]]:
    """Each plane, and what messages call it."""
    planes = image.planes()
    return [(plane, f"{path} (plane {i + 1})" if len(planes) > 1 else str(path)) for i, plane in enumerate(planes)]


def _pairs(source: Image, target: Image, paths: tuple[Path, Path]) -> list[Pair]:
    inputs, targets = named_planes(source, paths[0]), named_planes(target, paths[1])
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
