"""Which planes have labels, and how much of them is labelled."""

import logging
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from ommatid.operators.pairs import Pair

# Strokes cover far less than this share of their images, unless those are tiny.
_FILLED_SHARE = 1 / 3
_LEAST_FILLED = 2000
# Someone who labels a few planes of a volume leaves gaps between them. An object spans more planes in a row than this.
_MOST_IN_A_ROW = 3
_log = logging.getLogger(__name__)


def are_filled(pairs: Sequence[Pair]) -> bool:
    """Whether scribbles cover so much of their images that they show outlines, and the classes' true shares."""
    painted = [np.atleast_3d(pair.truth).any(axis=2) & (True if pair.known is None else pair.known) for pair in pairs]
    area = sum(own.size for own in painted if own.any())
    return sum(map(np.count_nonzero, painted)) > max(_LEAST_FILLED, _FILLED_SHARE * area)


def labelled_pairs(pairs: Sequence[Pair], kind: str) -> list[Pair]:
    """Without the blank planes of volumes, where blank can only mean unlabelled."""
    kept = []
    for volume, group in groupby(pairs, lambda pair: pair.layer and pair.layer.volume):
        own = list(group)
        is_used = [volume is None or bool(pair.truth.any()) for pair in own]
        if volume and any(is_used) and (kind == "scribbles" or _are_few(is_used)):
            own = [pair for pair, used in zip(own, is_used, strict=True) if used]
            if kind != "scribbles":
                _log.info("Most planes of the target for %s are blank, so those count as unlabelled.", volume.name)
        kept += own
    return kept


def _are_few(is_used: Sequence[bool]) -> bool:
    longest = max(len(list(run)) for used, run in groupby(is_used) if used)
    return longest <= _MOST_IN_A_ROW and 2 * sum(is_used) < len(is_used)
