"""Comparing an engine's results with the truths of some pairs."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from ommatid.intensity.planes import check_one_scale
from ommatid.operators.applying import takes_volumes, volume_result
from ommatid.operators.engine import Engine
from ommatid.operators.pairs import Pair
from ommatid.operators.scores import mean_scores
from ommatid.operators.targets import ObjectTarget, Piece, Target
from ommatid.operators.targets.classes import value_keys

if TYPE_CHECKING:
    from ommatid.operators.instances import ObjectFinder


def score_results(
    engine: "Engine | ObjectFinder", target: Target, pairs: Sequence[Pair], threads: int | None
) -> dict[str, float]:
    """The mean over the images, where a volume counts as one."""
    scores = []
    for volume, group in groupby(
        pairs, lambda pair: pair.layer.volume if pair.layer and takes_volumes(engine) else None
    ):
        if volume:
            scores.append(_score_volume(target, volume_result(engine, volume, threads, None), list(group)))
            continue
        for pair in group:
            result = engine.apply(pair.image, pair.image_name, threads)
            scores.append(target.score([_piece(target, result, pair)]))
    return mean_scores(scores)


def _piece(target: Target, result: np.ndarray, pair: Pair) -> Piece:
    if not target.class_count:
        check_truth_scale(result, pair)
    return Piece(result, target.for_score(pair.truth, pair.truth_name), pair.known)


def _score_volume(target: Target, result: np.ndarray, pairs: Sequence[Pair]) -> dict[str, float]:
    """Over all its labelled voxels together."""
    results = result[[pair.layer.depth for pair in pairs if pair.layer]]
    if not isinstance(target, ObjectTarget):
        return target.score(map(partial(_piece, target), results, pairs))
    from ommatid.objects.label_volumes import renumbered_volume

    truth = renumbered_volume(np.stack([value_keys(pair.truth) for pair in pairs]), pairs[0].truth_name)
    counted = np.stack([np.ones(truth.shape[1:], bool) if pair.known is None else pair.known for pair in pairs])
    return target.score([Piece(results, truth, counted)])


def check_truth_scale(result: np.ndarray, pair: Pair) -> None:
    """Refuse an image as a truth if its values are on another scale than a model's result."""
    check_one_scale([result, pair.truth], ["the model's result", pair.truth_name])
