"""Correcting a model with a few strokes, where it has learned from whole masks.

Strokes alone would make it forget all else. So its own result is the truth at scattered pixels too.
Those are so few that, on whatever looks like the strokes, the strokes outvote them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ommatid.errors import InputError
from ommatid.operators.model import Operator, make_engine
from ommatid.operators.pairs import Pair
from ommatid.operators.predict import predict_plane

_KEPT_SHARE = 0.1
# A mistake usually reaches beyond the stroke that marks it.
_CLEAR_PIXELS = 8


def as_corrections(pairs: Sequence[Pair], start: Operator, threads: int, rng: np.random.Generator) -> list[Pair]:
    """Turn pairs of strokes into pairs in the values that the model gives."""
    truths = [pair.truth for pair in pairs]
    classes = start.target.read_strokes(truths, [pair.truth_name for pair in pairs])
    engine = make_engine(start)
    corrections = []
    for pair, (strokes, painted) in zip(pairs, classes, strict=True):
        if pair.known is not None:
            painted &= pair.known
        truth = predict_plane(engine, pair.frame, pair.depth, threads)
        truth[painted] = strokes[painted]
        near = ndimage.maximum_filter(painted, 2 * _CLEAR_PIXELS + 1)
        kept = (rng.random(painted.shape, np.float32) < _KEPT_SHARE) & ~near
        corrections.append(replace(pair, truth=truth, known=painted | kept, corrected=painted))
    if not any(np.any(pair.corrected) for pair in corrections):
        raise InputError(f"{pairs[0].truth_name} has no strokes; paint over the model's mistakes")
    return corrections
