"""Comparing a model's results with the ground truth of some pairs."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ommatid.images.blocks import read_frame
from ommatid.images.frame import Frame, as_plane
from ommatid.intensity.planes import check_one_scale
from ommatid.operators.pairs import Pair, by_volume
from ommatid.operators.predictor import Predictor
from ommatid.operators.scores import mean_scores
from ommatid.operators.targets import ObjectTarget, Piece, Target
from ommatid.operators.targets.classes import value_keys
from ommatid.threads import Progress, Workers


def score_results(
    predictor: Predictor, target: Target, pairs: Sequence[Pair], workers: Workers, progress: Progress | None = None
) -> dict[str, float]:
    """Return the mean of the images' scores. A volume counts as one image if the model takes it as a whole."""

    def result(frame: Frame) -> np.ndarray:
        return as_plane(read_frame(predictor.result(frame, workers), workers))

    groups: list[tuple[Frame | None, list[Pair]]] = []
    for volume, members in by_volume(pairs):
        groups += [(volume, members)] if volume and predictor.takes_volumes else [(None, [pair]) for pair in members]
    scores = []
    for volume, members in groups:
        if volume:
            scores.append(_score_volume(target, result(volume), members))
        else:
            (pair,) = members
            scores.append(target.score([_piece(target, result(pair.plane)[0], pair)]))
        if progress:
            progress(len(scores), len(groups))
    return mean_scores(scores)


def _piece(target: Target, result: np.ndarray, pair: Pair) -> Piece:
    if not target.class_count:
        check_truth_scale(result, pair)
    return Piece(result, target.for_score(pair.truth, pair.truth_name), pair.known)


def _score_volume(target: Target, result: np.ndarray, pairs: Sequence[Pair]) -> dict[str, float]:
    """Score a volume over all its labelled voxels together."""
    results = result[[pair.depth for pair in pairs]]
    if not isinstance(target, ObjectTarget):
        return target.score(map(partial(_piece, target), results, pairs))
    from ommatid.objects.given_labels import renumbered_volume

    truth = renumbered_volume(np.stack([value_keys(pair.truth) for pair in pairs]), pairs[0].truth_name)
    counted = np.stack([np.ones(truth.shape[1:], bool) if pair.known is None else pair.known for pair in pairs])
    return target.score([Piece(results, truth, counted)])


def check_truth_scale(result: np.ndarray, pair: Pair) -> None:
    """Refuse an image as a truth if its values are on another scale than a model's result."""
    check_one_scale([result, pair.truth], ["the model's result", pair.truth_name])
