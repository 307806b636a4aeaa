"""Pairs in files: reading them to train on, and scoring a model on them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.io import Image, read_stack
from ommatid.io.image import plane_names
from ommatid.io.readers import read_target
from ommatid.operators.model import Operator, score_pair
from ommatid.operators.pairs import Pair
from ommatid.operators.scores import mean_scores
from ommatid.operators.targets import holds_classes


def read_pairs(files: Sequence[tuple[Path, Path]], kind: str, axes: str | None) -> tuple[list[Pair], np.ndarray | None]:
    """The pairs of planes in these files, and the palette if all truths are labels under the same one."""
    readings = [read_target(truth_path) for _, truth_path in files]
    truths = [shown for shown, _ in readings]
    indexed = [image for _, image in readings if image is not None]

    # Labels keep their indices, so that results open as the truths do. A photograph's palette is only its storage.
    palette = None
    if len(indexed) == len(truths) and _are_labels_of_one_palette(indexed, kind):
        truths = indexed
        palette = indexed[0].palette

    pairs = []
    for paths, truth in zip(files, truths, strict=True):
        pairs += _pair_planes(read_stack(paths[0], axes=axes), truth, paths)
    return pairs, palette


def _are_labels_of_one_palette(images: Sequence[Image], kind: str) -> bool:
    palettes = np.array([image.palette for image in images])
    if (palettes != palettes[0]).any():
        return False
    return holds_classes([plane for image in images for plane in image.planes()], kind)


def score_file(model: Operator, paths: tuple[Path, Path], axes: str | None, threads: int | None) -> dict[str, float]:
    """The scores of one pair of files, averaged over their planes."""
    shown, indexed = read_target(paths[1])
    truth = indexed if indexed and model.palette is not None else shown
    pairs = _pair_planes(read_stack(paths[0], axes=axes), truth, paths)
    return mean_scores([score_pair(model, pair, threads) for pair in pairs])


def _pair_planes(image: Image, truth: Image, paths: tuple[Path, Path]) -> list[Pair]:
    image_path, truth_path = paths
    images = image.planes()
    truths = truth.planes()
    if len(images) != len(truths):
        raise InputError(
            f"{truth_path} has {len(truths)} planes but {image_path} has {len(images)}; "
            "give a target for each plane, or name the input's axes with --axes"
        )
    return list(map(Pair, images, truths, plane_names(image_path, len(images)), plane_names(truth_path, len(truths))))
