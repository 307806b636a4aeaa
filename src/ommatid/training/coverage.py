"""Which planes have labels, and how much of them is labelled."""

import logging
from collections.abc import Sequence
from itertools import groupby

from ommatid.operators.pairs import Pair, by_volume
from ommatid.training.base import Options

# Strokes cover far less than this share of their images, unless those are tiny.
_FILLED_SHARE = 1 / 3
_LEAST_FILLED = 2000
# Someone who labels a few planes of a volume leaves gaps between them. An object spans more planes in a row than this.
_MOST_IN_A_ROW = 3
_log = logging.getLogger(__name__)


def are_filled(pairs: Sequence[Pair]) -> bool:
    """Say whether scribbles cover so much of their images that they show outlines, and the classes' true shares."""
    area = sum(pair.truth.shape[0] * pair.truth.shape[1] for pair in pairs if pair.labelled_pixels)
    return sum(pair.labelled_pixels for pair in pairs) > max(_LEAST_FILLED, _FILLED_SHARE * area)


def labelled_pairs(pairs: Sequence[Pair], options: Options) -> list[Pair]:
    """Return the pairs without those that are blank, where blank can only mean unlabelled."""
    has_strokes = options.labelling == "strokes"
    if has_strokes and not options.corrects:
        return [pair for pair in pairs if pair.labelled_pixels] or list(pairs)
    kept = []
    for volume, members in by_volume(pairs):
        is_used = [volume is None or pair.labelled_pixels > 0 for pair in members]
        if volume and any(is_used) and (has_strokes or _are_few(is_used)):
            members = [pair for pair, used in zip(members, is_used, strict=True) if used]
            if not has_strokes:
                _log.info("Most planes of the target for %s are blank, so those count as unlabelled.", volume.name)
        kept += members
    return kept


def _are_few(is_used: Sequence[bool]) -> bool:
    longest = max(len(list(run)) for used, run in groupby(is_used) if used)
    return longest <= _MOST_IN_A_ROW and 2 * sum(is_used) < len(is_used)
