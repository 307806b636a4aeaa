"""Finding out whether the structures are larger than the network can see, and so at what size it should work.

Size alone does not tell, since a wound and the cells around it differ in every small patch. So each size is tried.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ommatid.intensity.standardisation import Standardisation
from ommatid.training.strokes.discriminant import even_readout, read_out
from ommatid.training.strokes.mixtures import choose_mixing
from ommatid.training.strokes.painted import PaintedPatch, choose_patches, has_all_classes
from ommatid.training.strokes.painting import Painting
from ommatid.training.strokes.student import Sample, pretrained

_MOST_HALVINGS = 4
_SMALLEST_SIDE = 48
_PAINTED_PATCHES = 12
_TYPICAL_PATCHES = 8
# A reduction costs detail. So it is only tried if the strokes are missed at over this share of the rate of guessing,
# and each halving must lower that share by so much.
_NEAR_GUESSING = 0.55
_COST_OF_A_HALVING = 0.04
# On plain ground, half of the means of squares of this side lie within this share of the images' deviation.
_SMOOTHING = 5
_PLAIN = 0.4


class _View(NamedTuple):
    """A painting at one size. It has no ``patches`` if a reduction has left a class without any strokes."""

    standardisation: Standardisation
    patches: list[PaintedPatch]

    @classmethod
    def of(cls, painting: Painting) -> "_View":
        standardisation = painting.standardisation("relative")
        images = painting.images(standardisation)
        if not has_all_classes(images, painting.target.class_count):
            return cls(standardisation, [])
        rng = np.random.default_rng(0)
        return cls(standardisation, choose_patches(images, standardisation, _PAINTED_PATCHES, _TYPICAL_PATCHES, rng))


def choose_zoom(painting: Painting, *, are_deep: bool = False) -> float:
    """Return the share of the images' size at which the pretrained cell tells the strokes' classes apart.

    A caller may know that the strokes ``are_deep`` within their structures.
    """
    side = max(min(pair.image.shape[:2]) for pair in painting.pairs)
    halvings = [count for count in range(1, _MOST_HALVINGS + 1) if side / 2**count >= _SMALLEST_SIDE]
    if not halvings or any(pair.volume for pair in painting.pairs):
        return 1.0
    class_count = painting.target.class_count
    full_size = _View.of(painting)
    if not (are_deep or _are_on_plain_ground(full_size.patches, class_count)):
        return 1.0
    costs = [_confusion(full_size, class_count)]
    if costs[0] > _NEAR_GUESSING:
        for count in halvings:
            reduced = _View.of(painting.at_zoom(0.5**count))
            costs.append(_confusion(reduced, class_count) + _COST_OF_A_HALVING * count)
    return 0.5 ** int(np.argmin(costs))


def _are_on_plain_ground(patches: Sequence[PaintedPatch], class_count: int) -> bool:
    """Say whether there is nothing to see under two classes' strokes. Corrections are hard too, but lie on details."""
    if not patches:
        return False
    smoothed = (ndimage.uniform_filter(patch.planes, _SMOOTHING, axes=(1, 2)) for patch in patches)
    by_class = Sample.of(smoothed, patches, class_count).by_class
    quartiles = (np.percentile(np.hstack(both), [25, 75], axis=1) for both in combinations(by_class, 2))
    return any((upper - lower).max() < _PLAIN for lower, upper in quartiles)


def _confusion(view: _View, class_count: int) -> float:
    """Return how often a first picture misses the strokes of the two most alike classes, relative to guessing."""
    standardisation, patches = view
    if not patches:
        return np.inf
    mixing = choose_mixing(patches, standardisation, class_count)
    states = pretrained(mixing).sample(patches, class_count)
    readout = even_readout(states.by_class, states.everywhere)
    classes = (read_out(readout, painted).argmax(axis=0) for painted in states.by_class)
    missed = [np.mean(found != label) for label, found in enumerate(classes)]
    return float(np.sum(sorted(missed)[-2:]))
